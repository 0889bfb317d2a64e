package load

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Part is one key range of a table. Parts are numbered in the keys' order.
type Part struct {
	connector.Range
	Number int   `json:"-"`
	Rows   int64 `json:"rows"` // Once it is done.
}

// rangeRows returns how many rows of a table make a range: about 16 MiB, so that no query or
// transaction is long and a crash costs little.
func rangeRows(table *connector.Table) int {
	const bytes, fewest, most = 16 << 20, 100, 125_000
	return min(max(bytes/max(table.RowBytes, 1), fewest), most)
}

// Parts yields the ranges of a table that are not among those done, finding each one's end as it
// is asked for. Only the database compares keys: a gap is where one done part does not end with the key that the next starts after.
func Parts(ctx context.Context, source connector.Reader, table *connector.Table, done map[int]Part) iter.Seq2[Part, error] {
	return func(yield func(Part, error) bool) {
		var after record.Key
		number := 0
		for _, next := range slices.Sorted(maps.Keys(done)) {
			gap := Part{Range: connector.Range{After: after, Through: done[next].After}, Number: number}
			if !slices.EqualFunc(gap.After, gap.Through, record.Value.Equal) && !yield(gap, nil) {
				return
			}
			if after, number = done[next].Through, next+1; after == nil {
				return
			}
		}
		for ; ; number++ {
			part := Part{Range: connector.Range{After: after}, Number: number}
			var err error
			if len(table.Key) > 0 {
				part.Through, err = source.Split(ctx, table, after, rangeRows(table))
			}
			if after = part.Through; !yield(part, err) || after == nil {
				return
			}
		}
	}
}

// doneParts returns a table's checkpoints by number.
func (t *Table) doneParts(marks connector.Marks) (map[int]Part, error) {
	done := map[int]Part{}
	for name, value := range marks {
		suffix, ours := strings.CutPrefix(name, t.rangePrefix())
		if !ours {
			continue
		}
		var part Part
		number, err := strconv.Atoi(suffix)
		if err == nil {
			err = json.Unmarshal([]byte(value), &part)
		}
		if err != nil {
			return nil, fmt.Errorf("read the mark %q: %w", name, err)
		}
		done[number] = part
	}
	return done, nil
}

func (t *Table) checkpoint(part Part) connector.Marks {
	text, _ := json.Marshal(part) // Plain fields always marshal.
	return connector.Marks{t.rangePrefix() + strconv.Itoa(part.Number): string(text)}
}
