package connector

import (
	"context"
	"time"

	"example.com/tidemark/internal/record"
)

// The methods that need a Pollable source and nothing installed in it.
const (
	Watermark Method = "watermark"
	Compare   Method = "compare"
)

// Polls reports whether the method only reads the source.
func (m Method) Polls() bool { return m == Watermark || m == Compare }

// Pollable is a Reader whose changes can be found with the right to read alone. A stamp is
// the value of a watermark: one column, or a date and a time column.
type Pollable interface {
	Reader
	// Activity returns what the source is doing now.
	Activity(ctx context.Context) (Activity, error)
	// ZoneOffset returns how far the source's own time zone is ahead of UTC.
	ZoneOffset(ctx context.Context) (time.Duration, error)
	// KeepsTimesAsText reports whether a stamp may be text, or a number in a column declared otherwise.
	KeepsTimesAsText() bool
	// MissingIndex returns the statement that indexes these columns of a table, or "" if an index starts with the first.
	MissingIndex(ctx context.Context, table *Table, columns []int) (string, error)
	// Latest emits so many of the highest stamps, without their rows.
	Latest(ctx context.Context, table *Table, columns []int, limit int, emit Emit) error
	// ReadWindow emits the rows of a window, in any order.
	ReadWindow(ctx context.Context, table *Table, window Window, emit Emit) error
	// SplitWithin is Split for the rows of a range.
	SplitWithin(ctx context.Context, table *Table, span Range, rows int) (record.Key, error)
	// Outside emits those of the keys whose rows exist and lie outside a range.
	Outside(ctx context.Context, table *Table, keys []record.Key, span Range, emit Emit) error
}

// Activity is a source's clock and its open transactions.
type Activity struct {
	Now time.Time
	// Open has a name for each transaction that may yet commit a row with an earlier stamp than those in sight.
	Open []string
	// Stale says that the server gave an old list this time, so that Open is not to be trusted.
	Stale bool
	// Hidden is the statement that would let the user see them, where they cannot.
	Hidden string
}

// Window is the rows whose stamps are at or after one.
type Window struct {
	Columns   []int
	From      []record.Value // For each column. Nil takes in every stamp.
	Unstamped bool           // It also has the rows whose first column is NULL.
}
