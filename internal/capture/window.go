package capture

import (
	"context"
	"maps"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// These bound a flow's memory, and are shared among its tables. A poll that would pass one leaves the rest to a sweep.
const (
	mostRecent   = 160_000
	mostFamiliar = 300_000
)

// mostUnstamped is how many rows without a stamp every poll may read. More are left to sweeps.
const mostUnstamped = 10_000

// firstMarks returns the marks of a table that is about to be swept.
func (t *polled) firstMarks(ctx context.Context) (m marks, err error) {
	if t.columns == nil {
		return m, nil
	}
	before, err := t.poller.database.Activity(ctx)
	if err != nil {
		return m, err
	}
	err = t.eachLatest(ctx, t.poller.database, func(s stamp, _ record.Value) {
		if s.reached(before, t.poller.zoneOffset) {
			m.Latest = later(m.Latest, s)
		}
	})
	if err != nil {
		return m, err
	}
	// What is open after that read may hold earlier stamps. What has ended by now, the sweep will see.
	activity, err := t.poller.database.Activity(ctx)
	m.Settled, m.Elders, m.Unlisted = m.Latest, activity.Open, activity.Stale
	return m, err
}

// window is one poll's reading of a table.
type window struct {
	*polled
	latest   stamp
	crowded  bool          // It has more rows than a poll can remember.
	unknown  *record.Batch // Rows to be looked for in the pages.
	entries  []entry       // Theirs.
	earliest stamp         // Of theirs.
	unsure   []entry       // Changed rows whose keys the database does not keep unique.
	change   change
}

// poll sends the changed rows whose stamps lie after the mark, less the overlap, and then moves the mark.
func (t *polled) poll(ctx context.Context) error {
	state := t.state
	from, next, elderEnded := state.Marks.advance(t.poller.activity)
	w := &window{polled: t, latest: next.Latest, unknown: record.NewBatch(t.table.Schema)}
	span := connector.Window{Columns: t.columns, From: from.less(t.poller.source.Spec.Overlap).values(t.types()), Unstamped: t.fewUnstamped()}
	err := t.poller.database.ReadWindow(ctx, t.withStamps, span, func(values []record.Value) error { return w.see(ctx, values) })
	if err == nil {
		err = w.sendUnknown(ctx)
	}
	if err == nil {
		err = t.resend(ctx, &w.change, w.unsure)
	}
	if err != nil {
		return err
	}
	if w.crowded || elderEnded {
		if state.Owed = true; t.sweep != nil {
			t.sweep.owedAgain = true
		}
	}
	next.Latest = w.latest
	if !t.poller.activity.Stale && next.Latest.coversPoll(t.poller.source.Spec.Overlap, time.Since(t.poller.listedAt)) {
		next.Settled = next.Latest
	}
	if state.Marks = next; state.Owed != t.state.Owed || next.movedFrom(t.state.Marks) {
		w.change.state = &state
	}
	if err := t.commit(ctx, &w.change); err != nil {
		return err
	}
	t.state = state
	return nil
}

// movedFrom reports whether the marks must be stored. A transaction that starts from Settled need not be: that is assumed of any unknown one.
func (m marks) movedFrom(old marks) bool {
	behind := func(m marks) map[string]stamp {
		open := maps.Clone(m.Open)
		maps.DeleteFunc(open, func(_ string, start stamp) bool { return start == m.Settled })
		return open
	}
	return m.Latest != old.Latest || m.Settled != old.Settled || m.Unlisted != old.Unlisted ||
		len(m.Elders) != len(old.Elders) || !maps.Equal(behind(m), behind(old))
}

func (t *polled) fewUnstamped() bool {
	count := 0
	for _, p := range t.pages {
		count += p.Unstamped
	}
	if count > mostUnstamped && !t.warned {
		t.poller.source.Logger.Warn("many rows have NULL for a watermark, so only sweeps find changes to such rows",
			"table", t.table.Table, "column", t.selected()[0].Name, "rows", count)
	}
	t.warned = count > mostUnstamped
	return !t.warned
}

func (w *window) see(ctx context.Context, values []record.Value) error {
	s := readStamp(values, w.columns)
	if s.reached(w.poller.activity, w.poller.zoneOffset) {
		w.latest = later(w.latest, s)
	}
	if w.crowded {
		return nil
	}
	e := w.hasher.entry(values)
	remembered, noted := w.override(e, absent)
	if _, familiar := w.familiar[e.hash]; remembered == e.hash || familiar && !noted {
		return nil
	}
	if len(w.entries) == 0 || s.before(w.earliest) {
		w.earliest = s
	}
	w.unknown.AddRow(record.Upsert, 0, values[:len(w.table.Columns)])
	if w.entries = append(w.entries, e); w.unknown.Size() < connector.BlockBytes {
		return nil
	}
	return w.sendUnknown(ctx)
}

// sendUnknown sends those of the rows set aside that are not as remembered.
func (w *window) sendUnknown(ctx context.Context) error {
	if len(w.entries) == 0 {
		return nil
	}
	hashes, err := w.recall(ctx, w.entries, w.earliest)
	if err != nil {
		return err
	}
	var values []record.Value
	for i, e := range w.entries {
		switch row := w.unknown.Row(i); {
		case hashes[i] == e.hash:
			w.familiar[e.hash] = struct{}{}
		case e.keyed() && !w.table.IsUnique(w.table.Key):
			w.unsure = append(w.unsure, e)
		default:
			values = row.Values(values[:0])
			if err := w.send(ctx, &w.change, row.Op(), values, e); err != nil {
				return err
			}
		}
	}
	w.unknown, w.entries = record.NewBatch(w.table.Schema), w.entries[:0]
	recent, familiar := w.poller.remembered()
	if w.crowded = recent+len(w.unsure) > mostRecent || familiar > mostFamiliar; familiar > mostFamiliar {
		w.poller.forgetFamiliar()
	}
	return nil
}
