package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
)

// Quote quotes a name for testdb.DB, on any engine.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Tables returns a database's tables, Tidemark's own included.
func Tables(db *testdb.DB) (names []string) {
	query := map[testdb.Engine]string{
		testdb.Postgres: "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
		testdb.MySQL:    "SELECT table_name FROM information_schema.tables WHERE table_schema = database()",
		testdb.SQLite:   "SELECT name FROM sqlite_schema WHERE type = 'table'",
	}[db.Engine]
	for _, row := range db.Rows(query) {
		names = append(names, row[0])
	}
	slices.Sort(names)
	return names
}

// Lines returns a query's rows, sorted, each with its values joined by "|".
func Lines(db *testdb.DB, query string) (lines []string) {
	for _, row := range db.Rows(query) {
		lines = append(lines, strings.Join(row, "|"))
	}
	slices.Sort(lines)
	return lines
}

// Diff returns an error that shows how two databases' tables differ, or nil. It compares each
// engine's own text, which across engines suits integers, text and dates.
func Diff(want, got *testdb.DB, tables ...string) error {
	present := Tables(got)
	var problems []error
	for _, table := range tables {
		query := "SELECT * FROM " + Quote(table)
		if !slices.Contains(present, table) {
			problems = append(problems, fmt.Errorf("%s has no table %s", got.Engine, table))
		} else if err := DiffLines(Lines(want, query), Lines(got, query)); err != nil {
			problems = append(problems, fmt.Errorf("%s in %s: %w", table, got.Engine, err))
		}
	}
	return errors.Join(problems...)
}

// DiffLines returns an error that shows how two lists differ, in whatever order they are, or nil.
func DiffLines(want, got []string) error {
	surplus := map[string]int{}
	for _, line := range want {
		surplus[line]--
	}
	for _, line := range got {
		surplus[line]++
	}
	var missing, extra []string
	for line, count := range surplus {
		if count < 0 {
			missing = append(missing, line)
		} else if count > 0 {
			extra = append(extra, line)
		}
	}
	if len(missing)+len(extra) == 0 {
		return nil
	}
	const shown = 6
	slices.Sort(missing)
	slices.Sort(extra)
	return fmt.Errorf("%d rows missing %.120q, %d extra %.120q",
		len(missing), missing[:min(shown, len(missing))], len(extra), extra[:min(shown, len(extra))])
}

// Equal fails the test unless the tables are the same in both databases.
func Equal(t testing.TB, want, got *testdb.DB, tables ...string) {
	t.Helper()
	if err := Diff(want, got, tables...); err != nil {
		t.Fatal(err)
	}
}

// AwaitEqual waits until the tables are the same in both databases.
func AwaitEqual(t testing.TB, want, got *testdb.DB, tables ...string) {
	t.Helper()
	Eventually(t, func() error { return Diff(want, got, tables...) })
}

// Holds fails the test unless a query gives these Lines, in any order.
func Holds(t testing.TB, db *testdb.DB, query string, want ...string) {
	t.Helper()
	if err := DiffLines(want, Lines(db, query)); err != nil {
		t.Fatalf("%s in %s: %v", query, db.Engine, err)
	}
}
