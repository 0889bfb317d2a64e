// Package scope_test covers mapping, failed records and the command line where they need a server or a running process.
package scope_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var servers = []testdb.Engine{testdb.Postgres, testdb.MySQL}

// each runs a test for some engines, side by side.
func each(t *testing.T, engines []testdb.Engine, test func(*testing.T, testdb.Engine)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// project has the connections erp and shop, and one broadcast, named flow, with these keys.
func project(t *testing.T, erp, shop, keys string) *harness.Project {
	return harness.New(t, harness.Connections(map[string]string{"erp": erp, "shop": shop})+"broadcasts:\n  flow: {"+keys+"}\n")
}

const (
	itemsTable  = "CREATE TABLE items (id INTEGER PRIMARY KEY, qty INTEGER)"
	strictItems = "CREATE TABLE items (id INTEGER PRIMARY KEY, qty INTEGER CHECK (qty >= 0))"
	itemsToShop = "from: erp/items, to: shop"
)

// withTables returns a new database in which a script has run.
func withTables(t *testing.T, engine testdb.Engine, script string) *testdb.DB {
	db := testdb.New(t, engine)
	db.Exec(script)
	return db
}

// addItems gives a SQLite or PostgreSQL source the ids from one to another, with a qty computed from id.
func addItems(db *testdb.DB, from, to int, qty string) {
	db.Exec(fmt.Sprintf("WITH RECURSIVE n(id) AS (SELECT %d UNION ALL SELECT id + 1 FROM n WHERE id < %d) INSERT INTO items SELECT id, %s FROM n", from, to, qty))
}

func awaitRows(t *testing.T, db *testdb.DB, query string, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error { return harness.DiffLines(want, harness.Lines(db, query)) })
}

// awaitFailed waits until exactly these records are parked, each written as "ID KIND COLUMN".
func awaitFailed(t *testing.T, p *harness.Project, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error { return harness.DiffLines(want, failedLines(p)) })
}

func wantFailed(t *testing.T, p *harness.Project, want ...string) {
	t.Helper()
	if err := harness.DiffLines(want, failedLines(p)); err != nil {
		t.Fatalf("failed records: %v", err)
	}
}

func failedLines(p *harness.Project) (lines []string) {
	for _, failed := range p.Failed() {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", failed.Key["id"], failed.Error.Kind, failed.Error.Column)))
	}
	return lines
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// wantUntouched fails unless Tidemark has nothing in the databases.
func wantUntouched(t *testing.T, databases ...*testdb.DB) {
	t.Helper()
	for _, db := range databases {
		harness.Holds(t, db, "SELECT name FROM ("+map[testdb.Engine]string{
			testdb.SQLite: "SELECT name FROM sqlite_schema",
			testdb.MySQL: `SELECT table_name AS name FROM information_schema.tables WHERE table_schema = database()
				UNION ALL SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = database()`,
			testdb.Postgres: `SELECT relname AS name FROM pg_class UNION ALL SELECT proname FROM pg_proc UNION ALL SELECT tgname FROM pg_trigger
				UNION ALL SELECT nspname FROM pg_namespace UNION ALL SELECT pubname FROM pg_publication
				UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()`,
		}[db.Engine]+") names WHERE name LIKE '%tidemark%'")
	}
}
