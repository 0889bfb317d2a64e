package load

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
)

// Progress counts a load's rows as it runs.
type Progress struct {
	Rows  atomic.Int64 // Read so far, those of earlier attempts included.
	Total atomic.Int64 // An estimate.
}

// Workers is how many ranges of one destination are under way at once.
var Workers = min(max(runtime.GOMAXPROCS(0), 2), 4)

type loader struct {
	source   connector.Reader
	d        *deliver.Destination
	progress *Progress
	slots    chan struct{} // One is held for each range under way.
}

// Run loads the tables that are not loaded yet; parents must come before their children. The
// source may be written meanwhile: playing the log from before the call settles those rows.
func Run(ctx context.Context, source connector.Reader, d *deliver.Destination, tables []*Table, progress *Progress) error {
	l := &loader{source: source, d: d, progress: progress, slots: make(chan struct{}, Workers)}
	if !d.Database.Concurrent() {
		l.slots = make(chan struct{}, 1)
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return t.Loaded })
	progress.Rows.Store(0)
	progress.Total.Store(0)
	for _, t := range tables {
		progress.Total.Add(t.Source.Rows)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cap(l.slots) + 1)
	finished := make([]chan struct{}, len(tables))
	for i, t := range tables {
		finished[i] = make(chan struct{})
		group.Go(func() error {
			for before, other := range tables[:i] {
				if t.refersTo(other.Target.Table) {
					select {
					case <-finished[before]:
					case <-ctx.Done():
						return ctx.Err()
					}
				}
			}
			if err := l.loadTable(ctx, t); err != nil {
				return fmt.Errorf("load %s: %w", t.Name(), err)
			}
			close(finished[i])
			return nil
		})
	}
	return group.Wait()
}

func (t *Table) refersTo(table string) bool {
	return slices.ContainsFunc(t.Target.Parents, func(r connector.Reference) bool { return r.Parent == table })
}

func (l *loader) loadTable(ctx context.Context, t *Table) error {
	done, err := t.doneParts(l.d.Marks)
	if err != nil {
		return err
	}
	var loaded atomic.Int64
	for _, part := range done {
		loaded.Add(part.Rows)
		l.progress.Rows.Add(part.Rows)
	}
	checkpoints := maps.Clone(l.d.Marks)
	var mu sync.Mutex
	group, partCtx := errgroup.WithContext(ctx)
	// Ranges that could share a key, or refer to each other, would deadlock side by side.
	if group.SetLimit(cap(l.slots)); t.refersTo(t.Target.Table) || !t.KeysApart() {
		group.SetLimit(1)
	}
	for part, splitErr := range Parts(partCtx, l.source, t.Source, done) {
		group.Go(func() error {
			if splitErr != nil {
				return splitErr
			}
			mu.Lock()
			maps.Copy(checkpoints, t.checkpoint(part))
			mu.Unlock()
			return l.inSlot(partCtx, func() error {
				rows, err := l.loadPart(partCtx, t, part)
				loaded.Add(rows)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	t.LoadedRows = loaded.Load()
	return l.inSlot(ctx, func() error { return l.finish(ctx, t, checkpoints) })
}

func (l *loader) inSlot(ctx context.Context, work func() error) error {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *loader) finish(ctx context.Context, t *Table, checkpoints connector.Marks) error {
	if t.State.Owned || t.KeyLater {
		if err := l.d.Database.Finish(ctx, t.View()); err != nil {
			return err
		}
	}
	t.Loaded, t.KeyLater, t.Unindexed = true, false, false
	return l.d.Mark(ctx, t.forgetRanges(checkpoints, t.Mark(connector.Marks{})))
}
