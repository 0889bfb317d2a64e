package sqlite_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqlite"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
)

// fixture is a connector and, where a test has one, the application's connection to its file.
type fixture struct {
	testing.TB
	*sqlite.Connector
	ctx context.Context
	db  *testdb.DB
}

func openPath(t testing.TB, path string, timeout time.Duration) *fixture {
	t.Helper()
	f := &fixture{TB: t, ctx: t.Context()}
	var err error
	f.Connector, err = sqlite.Open("sqlite:"+path, timeout)
	f.must(err)
	t.Cleanup(f.Close)
	return f
}

func newFixture(t testing.TB, script string) *fixture {
	t.Helper()
	db := testdb.New(t, testdb.SQLite)
	db.Exec(script)
	f := openPath(t, strings.TrimPrefix(db.URL, "sqlite:"), 5*time.Second)
	f.db = db
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) wantError(err error, class connector.Class, words string) {
	f.Helper()
	if err == nil || connector.Classify(err) != class || !strings.Contains(err.Error(), words) {
		f.Errorf("got %v, want an error of class %d with %q", err, class, words)
	}
}

func (f *fixture) describe(name string) *connector.Table {
	f.Helper()
	table, err := f.Describe(f.ctx, name)
	f.must(err)
	return table
}

// commit does one write in a transaction of its own.
func (f *fixture) commit(write connector.Write, progress connector.Progress) error {
	tx, err := f.Begin(f.ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := tx.Write(f.ctx, write); err != nil {
		return err
	}
	return tx.Commit(f.ctx, progress)
}

func (f *fixture) write(table *connector.Table, action connector.Action, rows ...string) error {
	return f.commit(writeOf(table, action, rows...), connector.Progress{})
}

// writeOf takes rows such as "1|a|NULL".
func writeOf(table *connector.Table, action connector.Action, rows ...string) connector.Write {
	batch := record.NewBatch(table.Schema)
	for _, row := range rows {
		for i, field := range strings.Split(row, "|") {
			if field == "NULL" {
				batch.Add(record.Value{})
			} else {
				batch.Add(record.Value{Kind: table.Columns[i].Type.Kind, Bytes: []byte(field)})
			}
		}
		batch.EndRow(record.Upsert, 0)
	}
	return connector.Write{Table: table, Action: action, Columns: table.AllColumns(), Rows: batch.Rows()}
}

func idSchema(table string) *record.Schema {
	return &record.Schema{Table: table, Key: []int{0}, Columns: []record.Column{{Name: "id", Type: record.TypeOf(record.Int)}}}
}
