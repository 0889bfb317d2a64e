package deliver_test

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqlite"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
	"example.com/tidemark/internal/testdb"
)

// The destination refuses a NULL qty before the write, a qty in banned by a trigger, a code
// that a stale row still holds, and the delete of a row that is pinned.
const destinationSchema = `PRAGMA journal_mode = WAL;
	CREATE TABLE items (id INTEGER PRIMARY KEY, code INTEGER UNIQUE, qty INTEGER NOT NULL);
	CREATE TABLE pinned (id INTEGER PRIMARY KEY REFERENCES items);
	CREATE TABLE banned (qty INTEGER PRIMARY KEY);
	CREATE TRIGGER ban_insert BEFORE INSERT ON items WHEN NEW.qty IN banned BEGIN SELECT RAISE(ABORT, 'banned'); END;
	CREATE TRIGGER ban_update BEFORE UPDATE ON items WHEN NEW.qty IN banned BEGIN SELECT RAISE(ABORT, 'banned'); END`

var sourceSchema = &record.Schema{Table: "items", Key: []int{0}, Columns: []record.Column{
	{Name: "id", Type: record.TypeOf(record.Int)}, {Name: "code", Type: record.TypeOf(record.Int)}, {Name: "qty", Type: record.TypeOf(record.Int)},
}}

// item is a row without its id. A qty of 0 stands for NULL.
type item struct{ code, qty int64 }

var ids, codes, quantities = rapid.Int64Range(1, 8), rapid.Int64Range(1, 10), rapid.Int64Range(0, 5)

// model is a source, and the destination that is sent its changes.
type model struct {
	ctx      context.Context
	options  deliver.Options
	sql      *sql.DB
	d        *deliver.Destination
	source   map[int64]item
	sequence int64
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newModel(t *rapid.T) *model {
	folder, err := os.MkdirTemp("", "tidemark-model-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	m, path := &model{ctx: t.Context(), source: map[int64]item{}}, filepath.Join(folder, "shop.db")
	m.sql, err = testdb.OpenSQLite(path)
	must(t, err)
	t.Cleanup(func() { _ = m.sql.Close() })
	m.exec(t, destinationSchema)
	database, err := sqlite.Open("sqlite:"+path, time.Minute)
	must(t, err)
	t.Cleanup(database.Close)
	state, err := store.Open(m.ctx, folder, true)
	must(t, err)
	t.Cleanup(state.Close)
	flow, err := state.EnsureFlow(m.ctx, "flow", "erp")
	must(t, err)
	stored, err := state.EnsureDestination(m.ctx, flow.ID, "shop", "shop", 0)
	must(t, err)
	m.options = deliver.Options{Database: database, Store: state, ID: stored.ID, Flow: "flow", Name: "shop", Timeout: time.Minute}
	m.restart(t)
	return m
}

func (m *model) exec(t *rapid.T, script string, args ...any) {
	_, err := m.sql.Exec(script, args...)
	must(t, err)
}

func (m *model) restart(t *rapid.T) {
	route, err := deliver.NewRoute(&config.Destination{Into: config.Endpoint{Connection: "shop"}, Mode: config.ModeUpsert}, &connector.Table{Schema: sourceSchema})
	must(t, err)
	target, err := m.options.Database.Describe(m.ctx, "items")
	must(t, err)
	must(t, route.Bind(target))
	m.d, err = deliver.Open(m.ctx, m.options)
	must(t, err)
	m.d.SetRoutes([]*deliver.Route{route})
}

// write makes a change at the source, where codes are unique, and adds it to a block.
func (m *model) write(block *record.Block, op record.Op, id int64, row item) {
	values := []record.Value{record.IntValue(id), record.IntValue(row.code), record.IntValue(row.qty)}
	if m.source[id] = row; op == record.Delete {
		values[1].Kind, values[2].Kind, values[1].Bytes, values[2].Bytes = record.Absent, record.Absent, nil, nil
		delete(m.source, id)
	} else if row.qty == 0 {
		values[2] = record.Value{}
	}
	block.Add(sourceSchema, op, 0, values)
}

func (m *model) change(t *rapid.T, block *record.Block) {
	id, other := ids.Draw(t, "id"), ids.Draw(t, "other")
	old, exists := m.source[id]
	theirs, taken := m.source[other]
	row := item{qty: quantities.Draw(t, "qty"), code: codes.Draw(t, "code")}
	for slices.ContainsFunc(slices.Collect(maps.Values(m.source)), func(held item) bool { return held.code == row.code && held != old }) {
		row.code++
	}
	switch kind := rapid.SampledFrom([]string{"update", "delete", "move", "swap"}).Draw(t, "kind"); {
	case !exists:
		m.write(block, record.Insert, id, row)
	case kind == "delete":
		m.write(block, record.Delete, id, old)
	case kind == "move" && !taken:
		m.write(block, record.Delete, id, old)
		m.write(block, record.Moved, other, old)
	case kind == "swap" && taken:
		m.write(block, record.Upsert, id, theirs)
		m.write(block, record.Upsert, other, old)
	default:
		m.write(block, record.Upsert, id, row)
	}
}

// transact delivers a transaction of several blocks, perhaps after attempts that never commit.
func (m *model) transact(t *rapid.T) {
	inputs := make([]deliver.Input, rapid.IntRange(1, 4).Draw(t, "blocks"))
	for i := range inputs {
		m.sequence++
		inputs[i] = deliver.Input{Block: new(record.Block), Sequence: m.sequence}
		for range rapid.IntRange(1, 5).Draw(t, "changes") {
			m.change(t, inputs[i].Block)
		}
	}
	if rapid.IntRange(0, 3).Draw(t, "crash") == 3 {
		m.applyInChunks(t, inputs[:rapid.IntRange(1, len(inputs)).Draw(t, "reached")]).Rollback()
		m.restart(t)
	}
	if rapid.Bool().Draw(t, "at once") {
		must(t, m.d.Deliver(m.ctx, inputs, func(deliver.Result) connector.Marks { return nil }))
		return
	}
	tx := m.applyInChunks(t, inputs)
	defer tx.Rollback()
	must(t, tx.Commit(m.ctx, nil))
}

func (m *model) applyInChunks(t *rapid.T, inputs []deliver.Input) *deliver.Tx {
	size := rapid.IntRange(1, len(inputs)).Draw(t, "chunk")
	tx, err := m.d.Begin(m.ctx)
	must(t, err)
	t.Cleanup(tx.Rollback)
	for start := 0; start < len(inputs); start += size {
		must(t, tx.Apply(m.ctx, inputs[start:min(start+size, len(inputs))], start+size < len(inputs)))
	}
	return tx
}

func (m *model) retry(t *rapid.T) {
	_, err := m.d.Retry(m.ctx, store.FailedFilter{}, m.sequence)
	must(t, err)
}

func (m *model) parked(t *rapid.T) []store.Failed {
	page, err := m.options.Store.FailedPage(m.ctx, store.FailedFilter{}, 0)
	must(t, err)
	return page
}

// check demands that the destination, with the parked records laid over it, equals the source.
func (m *model) check(t *rapid.T) {
	rows, err := m.sql.Query("SELECT id, code, qty FROM items")
	must(t, err)
	defer rows.Close()
	got := map[int64]item{}
	for rows.Next() {
		var id int64
		var row item
		must(t, rows.Scan(&id, &row.code, &row.qty))
		got[id] = row
	}
	must(t, rows.Err())
	story := fmt.Sprint("the destination has ", got)
	for _, failed := range m.parked(t) {
		number := func(column int) int64 {
			n, _ := strconv.ParseInt(string(failed.Row.Value(column).Bytes), 10, 64) // NULL gives 0.
			return n
		}
		if got[number(0)] = (item{number(1), number(2)}); failed.Row.Op() == record.Delete {
			delete(got, number(0))
		}
		story += fmt.Sprintf("\nparked: %s %s (%v)", failed.Row.Op(), failed.Row.JSON(), failed.Err)
	}
	if !maps.Equal(got, m.source) {
		t.Fatalf("the source has %v\n%s", m.source, story)
	}
}

// mend takes away every reason to refuse a record, after which none may stay parked.
func (m *model) mend(t *rapid.T) {
	m.exec(t, "DELETE FROM banned; DELETE FROM pinned")
	m.sequence++
	input := deliver.Input{Block: new(record.Block), Sequence: m.sequence}
	for _, id := range slices.Sorted(maps.Keys(m.source)) {
		if row := m.source[id]; row.qty == 0 {
			m.write(input.Block, record.Upsert, id, item{row.code, 1})
		}
	}
	must(t, m.d.Deliver(m.ctx, []deliver.Input{input}, func(deliver.Result) connector.Marks { return nil }))
	m.retry(t)
	m.check(t)
	for _, failed := range m.parked(t) {
		t.Errorf("still parked: %s %s (%v)", failed.Row.Op(), failed.Row.JSON(), failed.Err)
	}
}

// Its seed is fixed, unless -rapid.seed gives another.
func TestDestinationAndParkedRecordsEqualTheSource(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		t.Repeat(map[string]func(*rapid.T){
			"":               m.check,
			"transact":       m.transact,
			"transact again": m.transact,
			"retry":          m.retry,
			"retry blocked":  func(t *rapid.T) { must(t, m.d.RetryBlocked(m.ctx, m.sequence)) },
			"restart":        m.restart,
			"ban": func(t *rapid.T) {
				m.exec(t, "DELETE FROM banned; INSERT INTO banned VALUES (?)", quantities.Draw(t, "qty"))
			},
			"pin": func(t *rapid.T) {
				m.exec(t, "DELETE FROM pinned; INSERT INTO pinned SELECT id FROM items WHERE id = ?", ids.Draw(t, "id"))
			},
		})
		m.mend(t)
	})
}
