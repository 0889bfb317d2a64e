package testdb

import (
	"database/sql"
	"net/url"
	"testing"
)

// null is how Rows and Value show NULL.
const null = "NULL"

// DB is one test's database. Its methods fail that test on any error, so call
// them from its goroutine and use SQL elsewhere. Placeholders are the engine's
// own: $1 for PostgreSQL, ? for MySQL, either for SQLite.
type DB struct {
	Engine Engine
	Name   string
	// URL is the administrator's, in the form that Tidemark takes.
	URL string
	// SQL takes scripts of several statements, in UTC and UTF-8. "name" quotes a
	// name on every engine, and foreign keys are enforced.
	SQL *sql.DB
	// Server is nil for SQLite.
	Server *Server

	t     testing.TB
	users []string
}

// Exec runs one statement or several.
func (db *DB) Exec(script string, args ...any) {
	db.t.Helper()
	if _, err := db.SQL.Exec(script, args...); err != nil {
		db.t.Fatalf("%s: %v\n%.2000s", db.Engine, err, script)
	}
}

// Rows returns a query's values in the engine's own text form (PostgreSQL's true
// is "t", the others' is "1"), with NULL as "NULL". No rows gives nil.
func (db *DB) Rows(query string, args ...any) [][]string {
	db.t.Helper()
	read := textRows
	switch db.Engine {
	case Postgres:
		read = postgresRows
	case SQLite:
		read = sqliteRows
	}
	rows, err := read(db.SQL, query, args)
	if err != nil {
		db.t.Fatalf("%s: %v\n%.2000s", db.Engine, err, query)
	}
	return rows
}

// Value returns, as Rows would, the only value that a query gives.
func (db *DB) Value(query string, args ...any) string {
	db.t.Helper()
	rows := db.Rows(query, args...)
	if len(rows) != 1 || len(rows[0]) != 1 {
		db.t.Fatalf("%s: want one value, got %.200q\n%.2000s", db.Engine, rows, query)
	}
	return rows[0][0]
}

// NewUser creates a login that can connect to this database and has no rights on
// its tables. The name can follow GRANT … TO as it is. SQLite has no logins.
func (db *DB) NewUser() (name, loginURL string) {
	db.t.Helper()
	s := db.server()
	name, password := randomName("user"), randomName("pw")
	if err := s.flavor.createUser(s.admin, db.Name, name, password); err != nil {
		db.t.Fatalf("testdb: create user: %v", err)
	}
	db.users = append(db.users, name)
	return name, databaseURL(db.Engine, url.UserPassword(name, password), s.Port, db.Name)
}

func (db *DB) server() *Server {
	db.t.Helper()
	if db.Server == nil {
		db.t.Fatalf("testdb: %s has no server", db.Engine)
	}
	return db.Server
}

// urlThrough is URL with another port.
func (db *DB) urlThrough(port int) string {
	return databaseURL(db.Engine, url.UserPassword(adminUser, db.Server.password), port, db.Name)
}

func (db *DB) drop() {
	s := db.Server
	s.pools.Delete(db.SQL)
	_ = db.SQL.Close()
	if s.process == nil {
		return
	}
	if err := s.DropDatabase(db.Name); err != nil {
		db.t.Errorf("testdb: drop database %s: %v", db.Name, err)
	}
	for _, name := range db.users {
		// A user with rights in another database stays until the server goes.
		_, _ = s.admin.Exec("DROP USER " + name)
	}
}

func textRows(pool *sql.DB, query string, args []any) ([][]string, error) {
	rows, err := pool.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return scanText(rows)
}

func scanText(rows *sql.Rows) ([][]string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var table [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = null
			if value.Valid {
				row[i] = value.String
			}
		}
		table = append(table, row)
	}
	return table, rows.Err()
}
