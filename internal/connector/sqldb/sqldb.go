// Package sqldb is what SQL databases share: reading by key, transactions, the position
// table and capture by triggers. An engine's connector supplies a Dialect and Sessions.
package sqldb

import (
	"context"
	"errors"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Dialect is how one engine spells things.
type Dialect struct {
	// Quote returns a name as an identifier.
	Quote func(name string) string
	// Bind adds a present value to a statement, as a literal or a parameter, so that it can be
	// stored in the column or compared with it through its index.
	Bind func(s *Statement, v record.Value, t record.Type, traits connector.Traits)
	// Fetch returns the expression that reads a column for Session.Query. Nil reads the column itself.
	Fetch func(quoted string, t record.Type) string
	// Exact returns an expression for an Inexact column that equals a bound Text value only if their bytes do.
	Exact func(quoted string) string
	// RowList goes before and after the rows of "(a, b) IN (…)".
	RowList [2]string
	// NoRowLists says that "(a, b) IN (…)" cannot be trusted to find the rows, or to use an index.
	NoRowLists bool
	// CollatedKeyIn is Statement.KeyIn for a key that has a Traits.Collation, where the engine has such keys.
	CollatedKeyIn func(s *Statement, table *connector.Table, keys []record.Key)
	// ComparesRows says that "(a, b) > (x, y)" uses an index.
	ComparesRows bool
	// TimesAsText says that times are stored, and compared, as text.
	TimesAsText bool
	// KeysPerStatement bounds the keys in one IN list.
	KeysPerStatement int
	// LedgerColumns is what follows the name in the position table's CREATE TABLE. The columns
	// are id and mark (up to 100 ASCII characters each, together the key), epoch and value (long text).
	LedgerColumns string
	// Serial is what makes a column number new rows while it accepts given numbers.
	Serial string
	// Denied reports whether an error says that the user lacks a privilege.
	Denied func(error) bool
}

// Mode says what a session is for.
type Mode uint8

// The modes.
const (
	Single   Mode = iota // Each statement stands alone. Schema changes use it, and wait only briefly for locks.
	Snapshot             // A read-only transaction in which every statement sees the same commits.
	Write                // A transaction, at READ COMMITTED where there is a choice, whose constraints wait where they can.
)

// ErrSnapshotLost says that a Snapshot session can no longer show a table as it was, and that a new one will do.
var ErrSnapshotLost = errors.New("a table was rebuilt while it was being read")

// Session is one connection, for one goroutine. Its errors are classed as connector.Classify expects.
type Session interface {
	// Exec returns the number of rows that the statement matched.
	Exec(ctx context.Context, s *Statement) (int64, error)
	// Query emits each row with its values in the canonical form of these types. Values
	// beyond the types, and those of kind Any, come as the database holds them.
	Query(ctx context.Context, s *Statement, types []record.Type, emit connector.Emit) error
	// Check returns a record error if a constraint that is waiting is broken.
	Check(ctx context.Context) error
	Commit(ctx context.Context) error
	// Close rolls back what is not committed and gives up the connection. It may be called again.
	Close()
}

// DB implements connector.Reader and connector.Ledger on a dialect.
type DB struct {
	Dialect *Dialect
	// Session opens a session.
	Session func(ctx context.Context, mode Mode) (Session, error)
	// Timeout is how long a statement that does no real work may go unanswered.
	Timeout time.Duration
}

// Exec runs statements one after another, each on its own.
func (db *DB) Exec(ctx context.Context, statements ...string) error {
	session, err := db.Session(ctx, Single)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, statement := range statements {
		if _, err := session.Exec(ctx, db.SQL(statement)); err != nil {
			return err
		}
	}
	return nil
}

// Query runs one query on its own.
func (db *DB) Query(ctx context.Context, s *Statement, types []record.Type, emit connector.Emit) error {
	session, err := db.Session(ctx, Single)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Query(ctx, s, types, emit)
}

// Strings runs one query on its own and returns its values as text, with NULL as "".
func (db *DB) Strings(ctx context.Context, s *Statement) ([][]string, error) {
	session, err := db.Session(ctx, Single)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return Strings(ctx, session, s)
}

// Column runs one query on its own and returns the first value of each row.
func (db *DB) Column(ctx context.Context, s *Statement) (column []string, err error) {
	err = db.Query(ctx, s, nil, func(values []record.Value) error {
		column = append(column, values[0].String())
		return nil
	})
	return column, err
}

// Strings returns a query's values as text, with NULL as "".
func Strings(ctx context.Context, session Session, s *Statement) (rows [][]string, err error) {
	err = session.Query(ctx, s, nil, func(values []record.Value) error {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String()
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Transact runs work in a Write session and commits it.
func (db *DB) Transact(ctx context.Context, work func(Session) error) error {
	session, err := db.Session(ctx, Write)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := work(session); err != nil {
		return err
	}
	return session.Commit(ctx)
}
