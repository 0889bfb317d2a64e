package mysql_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/mysql"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// fixture is a database and a connector to it. Rows are written "1|a|NULL".
type fixture struct {
	*testdb.DB
	t   testing.TB
	ctx context.Context
	c   *mysql.Connector
}

func setUp(t testing.TB, script string) *fixture {
	return setUpIn(t, testdb.New(t, testdb.MySQL), script)
}

// setUpServer is setUp on a server of its own.
func setUpServer(t testing.TB, settings map[string]string, script string) *fixture {
	server, err := testdb.Start(testdb.MySQL, testdb.Options{Settings: settings})
	must(t, err)
	t.Cleanup(server.Stop)
	return setUpIn(t, server.NewDB(t), script)
}

func setUpIn(t testing.TB, db *testdb.DB, script string) *fixture {
	t.Helper()
	db.SQL.SetMaxOpenConns(1) // Session settings last from one Exec to the next.
	if script != "" {
		db.Exec(script)
	}
	return &fixture{DB: db, t: t, ctx: t.Context(), c: open(t, db.URL)}
}

func open(t testing.TB, url string) *mysql.Connector {
	t.Helper()
	c, err := mysql.Open(url, 20*time.Second)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got)\n%.3000s", diff)
	}
}

func wantSetup(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || connector.Classify(err) != connector.Setup {
		t.Fatalf("want a Setup error with %q, got %v", parts, err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("want %q in: %v", part, err)
		}
	}
}

func (f *fixture) describe(name string) *connector.Table {
	f.t.Helper()
	table, err := f.c.Describe(f.ctx, name)
	must(f.t, err)
	return table
}

func spell(values []record.Value) string {
	parts := make([]string, len(values))
	for i, v := range values {
		if parts[i] = v.String(); v.Kind == record.Null {
			parts[i] = "NULL"
		}
	}
	return strings.Join(parts, "|")
}

func (f *fixture) read(name string) (rows []string) {
	f.t.Helper()
	must(f.t, f.c.Read(f.ctx, f.describe(name), connector.Range{}, func(values []record.Value) error {
		rows = append(rows, spell(values))
		return nil
	}))
	slices.Sort(rows)
	return rows
}

func writeOf(table *connector.Table, action connector.Action, rows ...string) connector.Write {
	batch := record.NewBatch(table.Schema)
	for _, row := range rows {
		for i, text := range strings.Split(row, "|") {
			if text == "NULL" {
				batch.Add(record.Value{})
			} else {
				batch.Add(record.Value{Kind: table.Columns[i].Type.Kind, Bytes: []byte(text)})
			}
		}
		batch.EndRow(record.Upsert, 0)
	}
	return connector.Write{Table: table, Action: action, Columns: table.AllColumns(), Rows: batch.Rows()}
}

func (f *fixture) begin() connector.Tx {
	tx, err := f.c.Begin(f.ctx)
	must(f.t, err)
	f.t.Cleanup(tx.Rollback)
	return tx
}

func (f *fixture) write(write connector.Write) error {
	tx := f.begin()
	defer tx.Rollback()
	if err := tx.Write(f.ctx, write); err != nil {
		return err
	}
	return tx.Commit(f.ctx, connector.Progress{})
}

// sift returns the kind and the column of each refusal.
func (f *fixture) sift(write connector.Write) map[int]string {
	f.t.Helper()
	tx := f.begin()
	refused, err := tx.(connector.Sifter).Sift(f.ctx, write)
	must(f.t, err)
	must(f.t, tx.Commit(f.ctx, connector.Progress{}))
	kinds := map[int]string{}
	for _, refusal := range refused {
		kinds[refusal.Index] = strings.TrimSpace(string(refusal.Err.Kind) + " " + refusal.Err.Column)
	}
	return kinds
}
