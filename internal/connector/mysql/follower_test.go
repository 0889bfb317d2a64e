package mysql_test

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

const captureID = "0123456789abcdef"

// follower keeps a copy of some tables from their captured changes.
type follower struct {
	*fixture
	tables   []string
	rows     map[string]map[string]string // By table and key.
	position []byte
	gaps     []string
	ops      map[record.Op]int
	stream   connector.Stream
	stop     func()
}

func (f *fixture) capture(tables ...string) connector.Capture {
	capture := connector.Capture{ID: captureID}
	for _, name := range tables {
		capture.Tables = append(capture.Tables, f.describe(name))
	}
	return capture
}

// follow starts on tables that are empty.
func (f *fixture) follow(tables ...string) *follower {
	f.t.Helper()
	w := &follower{fixture: f, rows: map[string]map[string]string{}, ops: map[record.Op]int{}, stop: func() {}}
	f.t.Cleanup(func() { w.stop() })
	w.reopen(tables...)
	return w
}

// reopen returns the tables that have a gap.
func (w *follower) reopen(tables ...string) []string {
	w.t.Helper()
	w.stop()
	w.tables, w.gaps = tables, nil
	stream, err := w.c.Capturer(connector.Triggers).Open(w.ctx, w.capture(tables...), w.position, w)
	must(w.t, err)
	gaps := w.gaps
	ctx, cancel := context.WithCancel(w.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := stream.Run(ctx); ctx.Err() == nil {
			w.t.Errorf("the stream ended: %v", err)
		}
	}()
	w.stream, w.stop = stream, func() { cancel(); <-done }
	return gaps
}

func (w *follower) Append(_ context.Context, block *record.Block) error {
	w.position = block.Position
	if block.Gap != nil {
		w.gaps = append(w.gaps, block.Gap.Tables...)
	}
	for _, row := range block.Changes() {
		table := row.Schema().Table
		w.ops[row.Op()]++
		if w.rows[table] == nil || row.Op().Clears() {
			w.rows[table] = map[string]string{}
		}
		if row.Op().Writes() {
			w.rows[table][spell(row.Key())] = spell(row.Values(nil))
		} else if row.Op() == record.Delete {
			delete(w.rows[table], spell(row.Key()))
		}
	}
	return nil
}

// agrees checks that the copy catches up with the source.
func (w *follower) agrees() {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, 20*time.Second)
	defer cancel()
	must(w.t, w.stream.Sync(ctx))
	for _, table := range w.tables {
		equal(w.t, slices.Sorted(maps.Values(w.rows[table])), w.read(table))
	}
}

// after runs each script in turn, and checks the copy each time.
func (w *follower) after(scripts ...string) {
	w.t.Helper()
	for _, script := range scripts {
		w.Exec(script)
		if w.agrees(); w.t.Failed() {
			w.t.Fatalf("after: %s", script)
		}
	}
}
