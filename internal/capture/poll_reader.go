package capture

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// pollReader puts in doubt every key whose row, or absence, it hands on other than as remembered. Without that,
// a row that then changed back would look unchanged, and the destination would keep the value in between.
type pollReader struct {
	connector.Reader
	poller *poller
}

// withTable runs work in the poller's turn, on the polled table of which this one is all or part.
func (r pollReader) withTable(ctx context.Context, table *connector.Table, work func(*polled) error) error {
	return r.poller.inTurn(ctx, func() error {
		for _, t := range r.poller.tables {
			if t.table.Table == table.Table && slices.Equal(t.table.KeyNames(), table.KeyNames()) {
				return work(t)
			}
		}
		return connector.ErrChanged
	})
}

// Split ends ranges where pages end, so that a Read is compared with few of them.
func (r pollReader) Split(ctx context.Context, table *connector.Table, after record.Key, rows int) (through record.Key, err error) {
	aligned := false
	err = r.withTable(ctx, table, func(t *polled) error {
		pages := t.covering(connector.Range{After: after})
		aligned = sameKey(pages[0].After, after)
		for count := pages[0].Rows; len(pages) > 1 && count+pages[1].Rows <= rows; pages = pages[1:] {
			count += pages[1].Rows
		}
		through = pages[0].Through
		return nil
	})
	if err != nil || aligned {
		return through, err
	}
	return r.Reader.Split(ctx, table, after, rows)
}

func (r pollReader) Read(ctx context.Context, table *connector.Table, span connector.Range, emit connector.Emit) error {
	return r.watch(ctx, table, emit,
		func(whole *connector.Table, emit connector.Emit) error { return r.Reader.Read(ctx, whole, span, emit) },
		func(t *polled, seen []entry) ([]entry, error) { return t.differingInRange(ctx, span, seen) })
}

func (r pollReader) Lookup(ctx context.Context, table *connector.Table, keys []record.Key, emit connector.Emit) error {
	return r.watch(ctx, table, emit,
		func(whole *connector.Table, emit connector.Emit) error {
			return r.Reader.Lookup(ctx, whole, keys, emit)
		},
		func(t *polled, seen []entry) ([]entry, error) { return t.differingAtKeys(ctx, keys, seen) })
}

// watch reads whole rows, emits the table's columns of them, and then puts in doubt the keys that differ.
func (r pollReader) watch(ctx context.Context, table *connector.Table, emit connector.Emit,
	read func(*connector.Table, connector.Emit) error, differing func(*polled, []entry) ([]entry, error),
) error {
	var whole *connector.Table
	if err := r.withTable(ctx, table, func(t *polled) error { whole = t.table; return nil }); err != nil {
		return err
	}
	var places []int
	for _, column := range table.Columns {
		if places = append(places, slices.Index(whole.Columns, column)); slices.Contains(places, -1) {
			return connector.ErrChanged
		}
	}
	var seen []entry
	rows, selected := hasher{schema: whole.Schema}, make([]record.Value, len(places))
	err := read(whole, func(values []record.Value) error {
		seen = append(seen, rows.entry(values))
		for i, place := range places {
			selected[i] = values[place]
		}
		return emit(selected)
	})
	if err != nil {
		return err
	}
	return r.withTable(ctx, table, func(t *polled) error {
		if !t.table.Equal(whole.Schema) {
			return connector.ErrChanged
		}
		doubts, err := differing(t, seen)
		if err != nil {
			return err
		}
		return t.doubt(ctx, doubts)
	})
}

func (t *polled) differingAtKeys(ctx context.Context, keys []record.Key, seen []entry) (doubts []entry, err error) {
	found := newRoll(seen)
	for _, key := range keys {
		e := entry{string(appendValues(nil, key)), absent}
		if hash, _ := found.tick(e); hash == absent {
			seen = append(seen, e)
		}
	}
	remembered, err := t.recall(ctx, seen, stamp{})
	for i, hash := range remembered {
		if hash != seen[i].hash {
			doubts = append(doubts, seen[i])
		}
	}
	return doubts, err
}

func (t *polled) differingInRange(ctx context.Context, span connector.Range, seen []entry) (doubts []entry, err error) {
	found := newRoll(seen)
	var unseen []entry
	compare := func(remembered entry) {
		switch hash, _ := found.tick(remembered); {
		case hash == remembered.hash || remembered.hash == doubtful:
		case hash == absent:
			unseen = append(unseen, remembered)
		default:
			doubts = append(doubts, remembered)
		}
	}
	// A key that was not seen may belong to another range, which only the database can tell.
	siftUnseen := func() error {
		candidates := newRoll(unseen)
		err := t.poller.database.Outside(ctx, t.table, keysOf(unseen), span, func(key []record.Value) error {
			candidates.tick(entry{key: string(appendValues(nil, key))})
			return nil
		})
		doubts, unseen = append(doubts, candidates.unticked()...), nil
		return err
	}
	for _, p := range t.covering(span) {
		entries, err := t.entriesOf(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if _, noted := t.override(e, absent); !noted {
				compare(e)
			}
		}
		if err := siftUnseen(); err != nil {
			return nil, err
		}
	}
	for _, note := range t.recent {
		compare(note.entry)
	}
	if err := siftUnseen(); err != nil {
		return nil, err
	}
	return append(doubts, found.unticked()...), nil
}
