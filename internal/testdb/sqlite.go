package testdb

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the "sqlite" driver
)

// OpenSQLite opens or creates a file as New does, for callers without a testing.TB.
func OpenSQLite(path string) (*sql.DB, error) {
	const options = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)"
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(); err != nil {
		_ = pool.Close()
		return nil, err
	}
	return pool, nil
}

func newSQLite(t testing.TB) *DB {
	t.Helper()
	// Not t.TempDir: that holds the test's name, which might need escaping in a URL.
	dir, err := os.MkdirTemp("", "tidemark-sqlite-")
	if err != nil {
		t.Fatalf("testdb: %v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	name := randomName("db")
	path := filepath.Join(dir, name+".db")
	pool, err := OpenSQLite(path)
	if err != nil {
		t.Fatalf("testdb: open %s: %v", path, err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return &DB{Engine: SQLite, Name: name, URL: "sqlite:" + path, SQL: pool, t: t}
}

// sqliteRows returns dates as they are stored. The driver parses columns that
// are declared as dates, so those are read again through an expression.
func sqliteRows(pool *sql.DB, query string, args []any) ([][]string, error) {
	rows, err := pool.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(columns, declaredAsDate) {
		return scanText(rows)
	}
	_ = rows.Close()
	names := make([]string, len(columns))
	for i := range names {
		names[i] = fmt.Sprintf("c%d", i)
	}
	return textRows(pool, fmt.Sprintf("WITH stored(%s) AS (%s\n) SELECT +%s FROM stored",
		strings.Join(names, ", "), strings.TrimRight(query, "; \t\n"), strings.Join(names, ", +")), args)
}

func declaredAsDate(column *sql.ColumnType) bool {
	return slices.Contains([]string{"DATE", "DATETIME", "TIMESTAMP"}, column.DatabaseTypeName())
}
