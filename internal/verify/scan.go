package verify

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/record"
)

const (
	// A range that is compared in memory has at most so many rows, and about so many bytes.
	rangeRows, rangeBytes = 16_384, 4 << 20
	// A range whose checksums differ is cut into so many, until they have so few rows that fetching them is cheaper.
	fanOut, fetchRows = 16, 128
)

func (v *verifier) rowsAtOnce() int {
	return min(max(rangeBytes/max(v.source.RowBytes, 1), 1), rangeRows)
}

func (v *verifier) scan(ctx context.Context) error {
	spans, err := split(ctx, v.Source, v.source, connector.Range{}, v.rowsAtOnce(), -1)
	if err != nil {
		return err
	}
	if !v.aligned(spans) {
		return v.scanByKey(ctx, spans)
	}
	compare := v.compareRange
	source, sums := v.Source.(connector.Summer)
	destination, alsoSums := v.Destination.(connector.Summer)
	if sums && alsoSums && v.verbatim(v.Route) {
		compare = func(ctx context.Context, span connector.Range) error {
			return v.compareSums(ctx, source, destination, span)
		}
	}
	return inParallel(ctx, spans, compare)
}

func inParallel(ctx context.Context, spans []connector.Range, work func(context.Context, connector.Range) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(load.Workers)
	for _, span := range spans {
		group.Go(func() error { return work(ctx, span) })
	}
	return group.Wait()
}

// split cuts a range into parts of so many rows, at up to so many places, or for -1 at any number.
func split(ctx context.Context, reader connector.Reader, table *connector.Table, span connector.Range, rows, cuts int) (parts []connector.Range, err error) {
	for ; cuts != 0; cuts-- {
		bound, err := reader.Split(ctx, table, span.After, rows)
		if err != nil {
			return nil, err
		}
		if bound == nil {
			break
		}
		parts, span.After = append(parts, connector.Range{After: span.After, Through: bound}), bound
	}
	return append(parts, span), nil
}

// compareSums lets the databases compare a range, and fetches only the small parts of it that differ.
func (v *verifier) compareSums(ctx context.Context, source, destination connector.Summer, span connector.Range) error {
	var want, got connector.Sum
	var both errgroup.Group
	both.Go(func() (err error) {
		want, err = source.Sum(ctx, v.source, v.Route.Copies(), span)
		return err
	})
	got, err := destination.Sum(ctx, v.view, v.view.AllColumns(), span)
	if err := errors.Join(both.Wait(), err); err != nil {
		return err
	}
	if want == got {
		return v.note(ctx, want.Rows, nil)
	}
	// Where the counts are far apart most parts would differ.
	if apart := want.Rows - got.Rows; want.Rows <= fetchRows || max(apart, -apart) > fanOut {
		return v.compareRange(ctx, span)
	}
	size := max(want.Rows/fanOut, fetchRows/2)
	parts, err := split(ctx, v.Source, v.source, span, int(size), int((want.Rows-1)/size))
	if err != nil {
		return err
	}
	if len(parts) == 1 {
		return v.compareRange(ctx, span)
	}
	for _, part := range parts {
		if err := v.compareSums(ctx, source, destination, part); err != nil {
			return err
		}
	}
	return nil
}

// expectation is some of the source's rows as the destination should have them.
type expectation struct {
	rows       []deliver.Expected
	byIdentity map[string]int
	met        []bool
}

func newExpectation(rows []deliver.Expected) *expectation {
	e := &expectation{rows: rows, byIdentity: make(map[string]int, len(rows)), met: make([]bool, len(rows))}
	for i, row := range rows {
		if row.Identity != nil {
			e.byIdentity[string(row.Identity)] = i
		}
	}
	return e
}

// keys returns the destination's key of each row that has one.
func (e *expectation) keys() (keys []record.Key) {
	for _, i := range e.byIdentity {
		keys = append(keys, e.rows[i].Row.Key())
	}
	return keys
}

// unmet reports whether a row was not found. Where several rows have one key, the last stands for them all.
func (e *expectation) unmet(i int) bool {
	row := e.rows[i]
	return !e.met[i] && (row.Identity == nil || e.byIdentity[string(row.Identity)] == i)
}

// check passes on the suspects among the expected rows and those that read emits of the destination.
func (v *verifier) check(expected []deliver.Expected, extras bool, read func(*expectation, connector.Emit) error, found func(suspect) error) error {
	e, key := newExpectation(expected), make(record.Key, len(v.view.Key))
	var identity []byte
	err := read(e, func(values []record.Value) error {
		for i, column := range v.view.Key {
			key[i] = values[column]
		}
		identity = key.AppendIdentity(identity[:0])
		i, known := e.byIdentity[string(identity)]
		switch {
		case known:
			if e.met[i] = true; v.wrongIf(Different) && v.differing(expected[i], values) != nil {
				return found(suspectOf(expected[i]))
			}
		case extras && v.counts(values):
			return found(suspect{sourceKey: v.sourceKey(values), extraKey: key.Clone()})
		}
		return nil
	})
	for i := 0; i < len(expected) && err == nil && v.wrongIf(Missing); i++ {
		if e.unmet(i) {
			err = found(suspectOf(expected[i]))
		}
	}
	return err
}

// compareRange fetches a range from both sides.
func (v *verifier) compareRange(ctx context.Context, span connector.Range) error {
	expected, err := v.expectRange(ctx, v.Source, span)
	if err != nil {
		return err
	}
	return v.checkAndNote(ctx, expected, v.seeksExtras, func(_ *expectation, emit connector.Emit) error {
		return v.Destination.Read(ctx, v.view, span, emit)
	})
}

// checkAndNote holds suspects back while the destination is being read, unless there are very many:
// settling them waits for the destination's turn.
func (v *verifier) checkAndNote(ctx context.Context, expected []deliver.Expected, extras bool, read func(*expectation, connector.Emit) error) error {
	var suspects []suspect
	err := v.check(expected, extras, read, func(s suspect) (err error) {
		if suspects = append(suspects, s); len(suspects) >= 8*rangeRows {
			err, suspects = v.note(ctx, 0, suspects), nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return v.note(ctx, int64(len(expected)), suspects)
}

// note counts rows that were compared, and confirms the suspects once there are enough of them.
func (v *verifier) note(ctx context.Context, rows int64, suspects []suspect) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.report.Rows += rows
	if v.suspects = append(v.suspects, suspects...); len(v.suspects) < v.rowsAtOnce() {
		return nil
	}
	all := v.suspects
	v.suspects = nil
	for some := range slices.Chunk(all, v.rowsAtOnce()) {
		if err := v.confirm(ctx, some); err != nil {
			return err
		}
	}
	return nil
}
