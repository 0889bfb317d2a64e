package verify

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/record"
)

// mostHashes bounds the keys that one pass remembers, at twelve bytes each.
const mostHashes = 4 << 20

// keySet is the hashes of the destination's keys that fall in one share of all hashes.
type keySet struct {
	share, shares uint64
	hashes        []uint64 // Sorted.
	wanted        []atomic.Bool
}

func (s *keySet) find(identity []byte) (int, bool) {
	return slices.BinarySearch(s.hashes, xxh3.Hash(identity))
}

// scanByKey is the scan for tables whose keys the mapping computes or converts. It looks each of the
// source's rows up at the destination. Extra rows are those whose keys no row of the source leads to.
func (v *verifier) scanByKey(ctx context.Context, spans []connector.Range) error {
	source := v.Source
	if v.keyAt == nil && v.Flow != nil {
		// An extra row cannot be looked up again, so this is the read that counts.
		source = v.Flow.Watched(source)
	}
	for keys := (&keySet{shares: 1}); keys.share < keys.shares; keys = (&keySet{share: keys.share + 1, shares: keys.shares}) {
		if err := v.gatherKeys(ctx, keys); err != nil {
			return err
		}
		err := inParallel(ctx, spans, func(ctx context.Context, span connector.Range) error {
			return v.lookUpRange(ctx, source, span, keys)
		})
		if err == nil {
			err = v.findExtras(ctx, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachKey visits the rows that count, with only their key and their mark of deletion, and calls pause between ranges.
func (v *verifier) eachKey(ctx context.Context, visit func(identity []byte, values []record.Value), pause func() error) error {
	columns := slices.Clone(v.view.Key)
	if v.soft >= 0 {
		columns = append(columns, v.soft)
	}
	narrow, row := v.view.Select(columns, v.view.Key), make([]record.Value, len(v.view.Columns))
	var identity []byte
	spans, err := split(ctx, v.Destination, narrow, connector.Range{}, 4*rangeRows, -1)
	if err != nil {
		return err
	}
	for _, span := range spans {
		err := v.Destination.Read(ctx, narrow, span, func(values []record.Value) error {
			for i, column := range columns {
				row[column] = values[i]
			}
			if v.counts(row) {
				identity = record.Key(values[:len(v.view.Key)]).AppendIdentity(identity[:0])
				visit(identity, row)
			}
			return nil
		})
		if err == nil {
			err = pause()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gatherKeys fills a set. The first pass halves its share until it fits, which settles the number of passes.
func (v *verifier) gatherKeys(ctx context.Context, keys *keySet) error {
	if !v.seeksExtras {
		return nil
	}
	elsewhere := func(hash uint64) bool { return hash%keys.shares != keys.share }
	err := v.eachKey(ctx, func(identity []byte, _ []record.Value) {
		if hash := xxh3.Hash(identity); !elsewhere(hash) {
			keys.hashes = append(keys.hashes, hash)
		}
		if keys.share == 0 && len(keys.hashes) >= mostHashes {
			keys.shares *= 2
			keys.hashes = slices.DeleteFunc(keys.hashes, elsewhere)
		}
	}, ctx.Err)
	slices.Sort(keys.hashes)
	keys.wanted = make([]atomic.Bool, len(keys.hashes))
	return err
}

// lookUpRange marks the keys that a range of the source leads to and, in the first pass, compares its rows.
func (v *verifier) lookUpRange(ctx context.Context, source connector.Reader, span connector.Range, keys *keySet) error {
	expected, err := v.expectRange(ctx, source, span)
	if err != nil {
		return err
	}
	for _, row := range expected {
		if i, found := keys.find(row.Identity); found && keys.wanted[i].Swap(true) {
			v.noteMerge(row)
		}
	}
	if keys.share > 0 {
		return nil
	}
	return v.checkAndNote(ctx, expected, false, func(e *expectation, emit connector.Emit) error {
		return v.Destination.Lookup(ctx, v.view, e.keys(), emit)
	})
}

// noteMerge counts a row whose key another row of the source led to as well.
func (v *verifier) noteMerge(row deliver.Expected) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.report.Merged++
	v.report.Note = fmt.Sprintf("the key is not unique: several rows of the source get %s; compute one that tells them apart", row.Row.KeyJSON())
}

func (v *verifier) expectRange(ctx context.Context, source connector.Reader, span connector.Range) (expected []deliver.Expected, err error) {
	err = load.ReadBatches(ctx, source, v.source, span, func(batch *record.Batch) error {
		some, err := v.Route.Expect(ctx, batch)
		expected = append(expected, some...)
		return err
	})
	return expected, err
}

func (v *verifier) findExtras(ctx context.Context, keys *keySet) error {
	unwanted := 0
	for i := range keys.wanted {
		if !keys.wanted[i].Load() {
			unwanted++
		}
	}
	if unwanted == 0 {
		return nil
	}
	var suspects []suspect
	return v.eachKey(ctx, func(identity []byte, values []record.Value) {
		if i, found := keys.find(identity); found && !keys.wanted[i].Load() {
			suspects = append(suspects, suspect{sourceKey: v.sourceKey(values), extraKey: v.view.KeyOf(values).Clone()})
		}
	}, func() error {
		found := suspects
		suspects = nil
		return v.note(ctx, 0, found)
	})
}
