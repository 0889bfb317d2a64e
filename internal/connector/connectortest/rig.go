package connectortest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
)

const (
	connectionTimeout = 30 * time.Second
	caseTimeout       = 2 * time.Minute
)

// rig is one case's database and connector. Its methods fail the case on any error that they do not return.
type rig struct {
	*testing.T
	flavor
	subject Subject
	ctx     context.Context
	db      *testdb.DB
	conn    connector.Connector
}

func newRig(t *testing.T, subject Subject) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), caseTimeout)
	t.Cleanup(cancel)
	r := &rig{T: t, flavor: flavors[subject.Engine], subject: subject, ctx: ctx, db: testdb.New(t, subject.Engine)}
	return r.through(r.db.URL, connectionTimeout)
}

// through returns a rig with another connector to the same database.
func (r *rig) through(url string, timeout time.Duration) *rig {
	r.Helper()
	conn, err := r.subject.Open(url, timeout)
	r.must(err)
	r.Cleanup(conn.Close)
	other := *r
	other.conn = conn
	return &other
}

// part runs a subtest on the same database and connector.
func (r *rig) part(name string, test func(*rig)) {
	r.Run(name, func(t *testing.T) {
		sub := *r
		sub.T = t
		test(&sub)
	})
}

// role returns the connector in one of its roles, or skips the case.
func role[T any](r *rig) T {
	played, ok := r.conn.(T)
	if !ok {
		r.Skipf("the connector is not a %s", reflect.TypeFor[T]())
	}
	return played
}

func (r *rig) reader() connector.Reader { return role[connector.Reader](r) }
func (r *rig) writer() connector.Writer { return role[connector.Writer](r) }
func (r *rig) ledger() connector.Ledger { return role[connector.Ledger](r) }

func (r *rig) needServer() {
	if !r.server {
		r.Skipf("%s has no server", r.subject.Engine)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// sameSet is equal for lists in any order.
func (r *rig) sameSet(what string, got []string, want ...string) {
	r.Helper()
	r.equal(what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (r *rig) wantClass(what string, err error, class connector.Class) {
	r.Helper()
	if err == nil || connector.Classify(err) != class {
		r.Fatalf("%s: got %v, want an error of class %s", what, err, []string{"outage", "setup", "record"}[class])
	}
}

func (r *rig) wantRefusal(what string, err error, kind record.ErrorKind) record.Error {
	r.Helper()
	r.wantClass(what, err, connector.Record)
	refusal := connector.AsRefusal(err)
	r.equal(what+": kind of "+err.Error(), refusal.Kind, kind)
	return *refusal
}

func (r *rig) describe(name string) *connector.Table {
	r.Helper()
	table, err := r.conn.Describe(r.ctx, name)
	r.must(err)
	return table
}

// collect returns the rows that a call emits.
func (r *rig) collect(schema *record.Schema, call func(connector.Emit) error) []record.Row {
	r.Helper()
	batch := record.NewBatch(schema)
	r.must(call(func(values []record.Value) error {
		if len(values) != len(schema.Columns) {
			return fmt.Errorf("got %d values for %d columns", len(values), len(schema.Columns))
		}
		batch.AddRow(record.Upsert, 0, values)
		return nil
	}))
	return batch.Rows()
}

func (r *rig) readRange(table *connector.Table, span connector.Range) []record.Row {
	r.Helper()
	return r.collect(table.Schema, func(emit connector.Emit) error { return r.reader().Read(r.ctx, table, span, emit) })
}

func (r *rig) read(table *connector.Table) []record.Row {
	r.Helper()
	return r.readRange(table, connector.Range{})
}

func (r *rig) lookup(table *connector.Table, rows []record.Row) []record.Row {
	r.Helper()
	var keys []record.Key
	for _, row := range rows {
		keys = append(keys, row.Key())
	}
	return r.collect(table.Schema, func(emit connector.Emit) error { return r.reader().Lookup(r.ctx, table, keys, emit) })
}

// holds checks a table's rows, spelled as for rowsOf.
func (r *rig) holds(table *connector.Table, want ...string) {
	r.Helper()
	r.sameSet("rows of "+table.Table, plain(r.read(table)), want...)
}

func (r *rig) begin() connector.Tx {
	r.Helper()
	tx, err := r.writer().Begin(r.ctx)
	r.must(err)
	r.Cleanup(tx.Rollback)
	return tx
}

// apply does writes in one transaction.
func (r *rig) apply(writes ...connector.Write) error {
	r.Helper()
	tx := r.begin()
	defer tx.Rollback()
	for _, write := range writes {
		if err := tx.Write(r.ctx, write); err != nil {
			return err
		}
	}
	return tx.Commit(r.ctx, connector.Progress{})
}

// rowsOf makes rows from texts such as "1|a|NULL". Columns left off the end are Absent.
func rowsOf(table *connector.Table, texts ...string) []record.Row {
	batch := record.NewBatch(table.Schema)
	for _, text := range texts {
		for i, field := range strings.Split(text, "|") {
			if field == "NULL" {
				batch.Add(record.Value{})
			} else {
				batch.Add(record.Value{Kind: table.Columns[i].Type.Kind, Bytes: []byte(field)})
			}
		}
		batch.EndRow(record.Upsert, 0)
	}
	return batch.Rows()
}

// writeRows returns a write of the columns that the rows have.
func writeRows(table *connector.Table, action connector.Action, rows []record.Row) connector.Write {
	columns := slices.DeleteFunc(table.AllColumns(), func(column int) bool {
		return len(rows) > 0 && rows[0].Value(column).Kind == record.Absent
	})
	return connector.Write{Table: table, Action: action, Columns: columns, Rows: rows}
}

func write(table *connector.Table, action connector.Action, texts ...string) connector.Write {
	return writeRows(table, action, rowsOf(table, texts...))
}

// relabel returns rows as those of another table with the same columns.
func relabel(table *connector.Table, rows []record.Row) []record.Row {
	batch := record.NewBatch(table.Schema)
	for _, row := range rows {
		batch.AddRow(record.Upsert, 0, row.Values(nil))
	}
	return batch.Rows()
}

// plain spells rows as rowsOf takes them.
func plain(rows []record.Row) []string {
	return spell(rows, func(v record.Value) string {
		if v.Kind == record.Null {
			return "NULL"
		}
		return v.String()
	})
}

// exact spells rows with the kind of each value.
func exact(rows []record.Row) []string { return spell(rows, exactValue) }

func exactValue(v record.Value) string { return fmt.Sprintf("%s %q", v.Kind, v.Bytes) }

func spell(rows []record.Row, value func(record.Value) string) []string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		var fields []string
		for _, v := range row.Values(nil) {
			if v.Kind != record.Absent {
				fields = append(fields, value(v))
			}
		}
		texts[i] = strings.Join(fields, "|")
	}
	return texts
}

// numbered returns a format, which has the verb %[1]d, for each number from first through last.
func numbered(format string, first, last int) (texts []string) {
	for n := first; n <= last; n++ {
		texts = append(texts, fmt.Sprintf(format, n))
	}
	return texts
}
