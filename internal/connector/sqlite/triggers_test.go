package sqlite_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// changeList is a Sink that spells each change as its op and key, and each gap as "gap".
type changeList struct {
	changes  []string
	position []byte
}

func (l *changeList) Append(_ context.Context, block *record.Block) error {
	if l.position = block.Position; block.Gap != nil {
		l.changes = append(l.changes, "gap")
	}
	for _, row := range block.Changes() {
		l.changes = append(l.changes, fmt.Sprint(row.Op(), " ", row.Key()[0]))
	}
	return nil
}

func (f *fixture) capture(table string) connector.Capture {
	return connector.Capture{ID: "a", Tables: []*connector.Table{f.describe(table)}}
}

// catchUp returns, sorted, a table's changes since the last call.
func (f *fixture) catchUp(table string, list *changeList) []string {
	f.Helper()
	list.changes = nil
	stream, err := f.Capturer(connector.Triggers).Open(f.ctx, f.capture(table), list.position, list)
	f.must(err)
	ctx, cancel := context.WithCancel(f.ctx)
	synced := make(chan error, 1)
	go func() {
		synced <- stream.Sync(ctx)
		cancel()
	}()
	ended := stream.Run(ctx)
	if cancel(); <-synced != nil {
		f.Fatal(ended)
	}
	return slices.Sorted(slices.Values(list.changes))
}

func TestReplaceIsCaptured(t *testing.T) {
	const index = "(id INTEGER PRIMARY KEY, a TEXT, b INT); CREATE UNIQUE INDEX i ON t "
	for name, c := range map[string]struct{ definition, second string }{
		"column":            {"(id INTEGER PRIMARY KEY, a TEXT UNIQUE, b INT)", "'k', 2"},
		"without rowid":     {"(id INT PRIMARY KEY, a TEXT, b INT, UNIQUE (b, a)) WITHOUT ROWID", "'k', '1'"},
		"column collation":  {"(id INTEGER PRIMARY KEY, a TEXT COLLATE RTRIM UNIQUE, b INT)", "'k  ', 2"},
		"index collation":   {index + "(a COLLATE NOCASE DESC)", "'K', 2"},
		"partial":           {index + "(a) WHERE t.b > 0 -- live rows", "'k', 2"},
		"expression":        {index + `(lower("a" /* , */) DESC, b % 2)`, "'K', 3"},
		"collated function": {index + "(substr(a, 1, 1) COLLATE NOCASE)", "'Kelp', 2"},
		"constant":          {index + "((1)) WHERE b", "'z', 2"},
		"generated":         {"(id INTEGER PRIMARY KEY, a TEXT, b INT, low AS (lower(a)), g AS (low || b) UNIQUE)", "'K', 1"},
		"default":           {"(id INTEGER PRIMARY KEY, a TEXT NOT NULL DEFAULT 'k' UNIQUE, b INT)", "NULL, 2"},
	} {
		a, b, _ := strings.Cut(c.second, ", ")
		for statement, setup := range map[string]string{
			"REPLACE INTO t (id, a, b) VALUES (2, " + c.second + ")":            "",
			"UPDATE OR REPLACE t SET a = " + a + " WHERE id = 2":                "INSERT OR IGNORE INTO t (id, a, b) VALUES (2, 'other', " + b + ")",
			"UPDATE OR REPLACE t SET a = " + a + ", b = " + b + " WHERE id = 2": "INSERT INTO t (id, a, b) VALUES (2, 'other', 0)",
		} {
			f, list := newFixture(t, "CREATE TABLE t "+c.definition), new(changeList)
			f.db.Exec("INSERT INTO t (id, a, b) VALUES (1, 'k', 1);" + setup)
			if setup != "" && f.count("t") != "2" {
				continue // The index allows no such second row.
			}
			f.catchUp("t", list)
			f.db.Exec(statement)
			f.equal(name+": "+statement, f.catchUp("t", list), []string{"delete 1", "upsert 2"})
		}
	}
}

func TestReplaceOnTheKeyIsCaptured(t *testing.T) {
	for _, table := range []string{"t", "new", "old"} {
		f, list := newFixture(t, "CREATE TABLE "+table+" (k TEXT COLLATE NOCASE PRIMARY KEY); INSERT INTO "+table+" VALUES ('a'), ('b'), ('c')"), new(changeList)
		f.catchUp(table, list)
		for _, step := range [][]string{
			{"REPLACE INTO %s VALUES ('A')", "delete a", "upsert A"},
			{"REPLACE INTO %s VALUES ('A')", "upsert A"},
			{"UPDATE OR REPLACE %s SET k = 'B' WHERE k = 'c'", "delete b", "delete c", "upsert B"},
			{"REPLACE INTO %[1]s (rowid, k) SELECT rowid, 'z' FROM %[1]s WHERE k = 'A'", "delete A", "upsert z"},
			{"INSERT OR IGNORE INTO %s VALUES ('Z')", "upsert z"},
		} {
			f.db.Exec(fmt.Sprintf(step[0], table))
			f.equal(table+": "+step[0], f.catchUp(table, list), step[1:])
		}
	}
}

func TestNewUniqueIndexIsAGap(t *testing.T) {
	f, list := newFixture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT, spare); INSERT INTO t VALUES (1, 'k', 0)"), new(changeList)
	f.catchUp("t", list)
	f.db.Exec("CREATE INDEX plain ON t (code); VACUUM")
	f.equal("after a plain index", f.catchUp("t", list), []string(nil))

	f.db.Exec("CREATE UNIQUE INDEX i ON t (code)")
	stamps, err := f.Capturer(connector.Triggers).(*sqldb.TriggerCapturer).Survey(f.ctx, f.capture("t"))
	f.must(err)
	f.equal("tables in force", len(stamps), 0)
	f.equal("after a unique index", f.catchUp("t", list), []string{"gap"})
	f.db.Exec("ALTER TABLE t DROP COLUMN spare; REPLACE INTO t VALUES (2, 'k')")
	f.equal("after REPLACE", f.catchUp("t", list), []string{"delete 1", "upsert 2"})
}

func TestNullKeysAreReported(t *testing.T) {
	f, list := newFixture(t, "CREATE TABLE t (k TEXT PRIMARY KEY)"), new(changeList)
	f.catchUp("t", list)
	f.db.Exec("INSERT INTO t VALUES (NULL), (NULL), ('a')")
	f.equal("changes", f.catchUp("t", list), []string{"upsert ", "upsert ", "upsert a"})
}

func TestTriggersLeaveTheApplicationsResults(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT UNIQUE)")
	f.catchUp("t", new(changeList))
	result, err := f.db.SQL.Exec("INSERT INTO t VALUES (70, 'a')")
	f.must(err)
	id, _ := result.LastInsertId()
	changed, _ := result.RowsAffected()
	f.equal("last id and rows changed", []int64{id, changed}, []int64{70, 1})
}

func TestInspectWarnsOfRollbackMode(t *testing.T) {
	const script = "CREATE TABLE t (id INTEGER PRIMARY KEY)"
	rollback, _ := newFile(t, script)
	for f, warned := range map[*fixture]bool{rollback: true, newFixture(t, script): false} {
		installation, err := f.Capturer(connector.Triggers).Inspect(f.ctx, f.capture("t"))
		f.must(err)
		f.equal("warned", strings.Contains(strings.Join(installation.Notes, "\n"), "not in WAL mode"), warned)
	}
	rollback.catchUp("t", new(changeList))
	rollback.equal("journal mode", rollback.journalMode(), "delete")
}
