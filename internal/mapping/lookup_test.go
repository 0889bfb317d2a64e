package mapping

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

// successors has a row for each positive id, whose next is one more.
type successors struct {
	padding       int
	fetches, keys int
}

var successorSchema = &record.Schema{
	Table: "successors", Columns: []record.Column{column("id", record.Int), column("next", record.Int), column("padding", record.Text)}, Key: []int{0},
}

func (s *successors) Schema() *record.Schema { return successorSchema }

func (s *successors) Fetch(_ context.Context, keys []record.Key, emit func([]record.Value) error) error {
	s.fetches, s.keys = s.fetches+1, s.keys+len(keys)
	for _, key := range keys {
		if id := key[0].Int64(); id > 0 {
			if err := emit([]record.Value{key[0], record.IntValue(id + 1), record.TextValue(strings.Repeat("x", s.padding))}); err != nil {
				return err
			}
		}
	}
	return nil
}

// mapper returns a function that maps the ids from one to another through an expression, and shows the last row.
func (s *successors) mapper(t *testing.T, source string) func(first, last int64) string {
	t.Helper()
	schema := successorSchema.KeyOnly()
	m, err := CompileWith(&config.Destination{Set: assign("x: " + source)}, schema, func(config.Endpoint, []string) (Table, error) { return s, nil })
	if err != nil {
		t.Fatal(err)
	}
	return func(first, last int64) string {
		in := record.NewBatch(schema)
		for id := first; id <= last; id++ {
			in.AddRow(record.Upsert, changedAt, []record.Value{record.IntValue(id)})
		}
		resolved, err := m.Resolve(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		out, refusals := resolved.Apply(in)
		if len(refusals) > 0 {
			return refusals[0].Err.Message
		}
		return show(out.Row(out.Len() - 1))
	}
}

func TestLookupsGoInRoundsAndAreCachedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table successors
		apply := table.mapper(t, `lookup("a/b", {id: lookup("a/b", {id: id}).next + 5000}).next`)
		expect := func(when, got, want string, fetches, keys int) {
			if got != want || table.fetches != fetches || table.keys != keys {
				t.Errorf("%s: %q after %d fetches of %d keys, want %q, %d and %d", when, got, table.fetches, table.keys, want, fetches, keys)
			}
			table.fetches, table.keys = 0, 0
		}
		expect("at first", apply(1, 1000), "upsert 1000 6002", 2, 2000)
		expect("again", apply(1, 1000), "upsert 1000 6002", 0, 0)
		expect("no row", apply(0, 0), "upsert 0 NULL", 1, 1)
		expect("no row again", apply(0, 0), "upsert 0 NULL", 1, 1)
		time.Sleep(cacheAge + time.Second)
		expect("later", apply(1, 1000), "upsert 1000 6002", 2, 2000)
	})
}

func TestABatchMayLookUpMoreThanTheCacheHolds(t *testing.T) {
	table := successors{padding: cacheBytes / 32}
	apply := table.mapper(t, `lookup("a/b", {id: id}).next`)
	if got := apply(1, 40); got != "upsert 40 41" || table.fetches != 1 {
		t.Errorf("%q after %d fetches", got, table.fetches)
	}
	if apply(1, 40); table.keys < 40+24 {
		t.Errorf("the cache held %d rows of a 16th of its size", 80-table.keys)
	}
}

func TestTooManyLookupsInTurnAreRefused(t *testing.T) {
	var table successors
	got := table.mapper(t, `sum(map(1..100, lookup("a/b", {id: # * id}).next))`)(1, 1)
	if got != errNotFetched.Error() || table.fetches != mostRounds {
		t.Errorf("%q after %d fetches", got, table.fetches)
	}
}
