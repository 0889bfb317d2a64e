package connector

import (
	"context"
	"io"

	"example.com/tidemark/internal/record"
)

// Range is the rows whose keys, in the database's own order, come after one key and up to
// another. A nil key leaves that side open. Rows with a NULL in their key count as coming
// before all others.
type Range struct {
	After   record.Key `json:"after,omitempty"`
	Through record.Key `json:"through,omitempty"`
}

// Emit receives one row, whose values are valid only during the call.
type Emit func(values []record.Value) error

// Reader reads rows as they now are. A table may be a Select of what Describe returned.
type Reader interface {
	// Split returns the key that lies so many rows after another (or after the start, for
	// nil), or nil where fewer remain.
	Split(ctx context.Context, table *Table, after record.Key, rows int) (record.Key, error)
	// Read emits the rows of a range, in any order.
	Read(ctx context.Context, table *Table, span Range, emit Emit) error
	// Lookup emits the rows that have these keys, in any order.
	Lookup(ctx context.Context, table *Table, keys []record.Key, emit Emit) error
	// Repeated returns a key that several rows have, or nil.
	Repeated(ctx context.Context, table *Table) (record.Key, error)
}

// Dumper is a Reader that can hand rows to a Restorer of its own engine without decoding them.
type Dumper interface {
	// Dump writes a range's values of some columns. It returns a record error if it meets a
	// row larger than record.MaxRowBytes.
	Dump(ctx context.Context, table *Table, columns []int, span Range, w io.Writer) error
}

// Summer is a Reader that can tell whether a range is the same as in another database of its
// engine, without sending its rows.
type Summer interface {
	// Sum returns a checksum of some columns of a range, whatever the order of its rows. It is
	// comparable where the columns have the same native types.
	Sum(ctx context.Context, table *Table, columns []int, span Range) (Sum, error)
}

// Sum is the checksum of a range.
type Sum struct {
	Rows int64
	Hash string
}

// Method is a way to capture changes.
type Method string

// The methods.
const (
	Log      Method = "log"
	Triggers Method = "triggers"
)

// Capturable is a source whose changes can be followed.
type Capturable interface {
	// Methods lists the ways that this kind of system has, best first.
	Methods() []Method
	// Capturer returns one of Methods.
	Capturer(method Method) Capturer
	// Installed lists the ids of all captures in the source, whoever installed them.
	Installed(ctx context.Context) ([]string, error)
}

// Capture says what to follow.
type Capture struct {
	// ID is part of the name of all that is installed: up to 16 lower-case letters and digits.
	ID     string
	Tables []*Table
}

// Installation is what a capture would put into the source, and what that means for its application.
type Installation struct {
	Objects []string
	Notes   []string
}

// Capturer follows a source's changes by one method.
type Capturer interface {
	// Inspect changes nothing. Where the method is not safe or not allowed it returns a Setup
	// error for each reason, joined.
	Inspect(ctx context.Context, capture Capture) (Installation, error)
	// Open installs whatever is missing and returns a stream that carries on from position, which is
	// that of the last block appended, or nil. Before it returns it appends a block with a Gap for
	// the tables that it was not following all the while, new ones included.
	Open(ctx context.Context, capture Capture, position []byte, sink Sink) (Stream, error)
	// Remove takes out all that was installed under an id, if anything.
	Remove(ctx context.Context, id string) error
}

// Sink is the durable log, as a stream sees it.
type Sink interface {
	// Append returns once the block is on disk; only then may the source be told to forget
	// its changes. The block now belongs to the sink.
	Append(ctx context.Context, block *record.Block) error
}

// Stream is an open capture.
type Stream interface {
	// Run appends changes as whole rows until ctx ends or an error occurs, and then releases
	// the stream. It returns an error if the source stays silent for the connection's timeout,
	// and ErrChanged if what was installed is no longer as Open left it.
	Run(ctx context.Context) error
	// Sync returns, while Run is running, once all that was committed before the call has been
	// appended and is visible to a Reader.
	Sync(ctx context.Context) error
}

// BlockBytes is the size at which a stream ends a block when it next can between transactions.
// At twice the size it ends the block wherever it is.
const BlockBytes = 1 << 20
