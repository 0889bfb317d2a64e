package connector

import (
	"context"
	"io"

	"example.com/tidemark/internal/record"
)

// Writer is a destination whose writes are transactional.
type Writer interface {
	// Design returns the table that Create would make for a schema, with types that hold all
	// of its values, or a Setup error. It reads nothing that Create would change.
	Design(ctx context.Context, schema *record.Schema) (*Table, error)
	// Create makes a table. With keyLater, an engine that loads faster without a key leaves
	// it to Finish.
	Create(ctx context.Context, schema *record.Schema, keyLater bool) error
	// Finish ends the load of a table that Tidemark owns: it adds the table's Key if Create left it
	// out, and moves its sequences past its rows. It may be called again.
	Finish(ctx context.Context, table *Table) error
	// Alter changes one column of a table that Describe returned. It waits only briefly for locks.
	Alter(ctx context.Context, table *Table, alteration Alteration) error
	// Begin starts a transaction.
	Begin(ctx context.Context) (Tx, error)
	// Concurrent reports whether several transactions can write at once.
	Concurrent() bool
}

// Ledger is a Writer that keeps a destination's progress beside its data.
type Ledger interface {
	// Claim raises the epoch under id, so that no earlier claimant can commit again, and
	// returns the new one with all marks. It returns ErrNoLedger if the user may not keep them.
	Claim(ctx context.Context, id string) (epoch int64, marks Marks, err error)
	// Peek returns the marks under id, if there are any, and changes nothing.
	Peek(ctx context.Context, id string) (Marks, error)
	// Release removes all that is kept under id, and the table if nothing else is.
	Release(ctx context.Context, id string) error
}

// Marks are small named texts that record progress. Names are ASCII, of up to 100 bytes.
type Marks map[string]string

// PositionMark names the mark that changes with every transaction.
const PositionMark = "position"

// Progress is what a commit records in the Ledger. The zero value records nothing.
type Progress struct {
	ID    string
	Epoch int64
	Marks Marks // Those to set; an empty text removes one.
}

// Tx is a transaction, for one goroutine. After any error outside Try, only Rollback may be called.
// Every constraint that the database lets wait is checked only by Try and Commit.
type Tx interface {
	// Write applies all rows or returns an error. With a record error, the faulty row is not known.
	Write(ctx context.Context, write Write) error
	// Try runs attempt, checks the constraints that are waiting, and on an error undoes what
	// attempt wrote. Calls nest.
	Try(ctx context.Context, attempt func() error) error
	// Keys emits, in key order, up to limit keys that come after one (or from the start, for nil).
	Keys(ctx context.Context, table *Table, after record.Key, limit int, emit Emit) error
	// Lookup is Reader.Lookup, and sees what the transaction has written.
	Lookup(ctx context.Context, table *Table, keys []record.Key, emit Emit) error
	// Commit records progress and commits, or returns ErrFenced. A constraint that was checked
	// only now gives a record error.
	Commit(ctx context.Context, progress Progress) error
	// Rollback ends the transaction, unless it has ended.
	Rollback()
}

// Sifter is a Tx that can find the faulty rows of a write in few round trips.
type Sifter interface {
	// Sift applies each row on its own, in order, and returns those that were refused.
	Sift(ctx context.Context, write Write) ([]record.Refusal, error)
}

// Enlister is a Tx that the next Claim of an id can be made to wait for.
type Enlister interface {
	// Enlist must come before anything else.
	Enlist(id string)
}

// Restorer is a Tx that can insert what a Dumper of its own engine wrote.
type Restorer interface {
	// CanRestore reports whether a dump of one column fills another exactly.
	CanRestore(from, to record.Column) bool
	// Restore inserts a dump into these columns, and returns the number of rows.
	Restore(ctx context.Context, table *Table, columns []int, r io.Reader) (int64, error)
}

// Action is what a Write does with its rows. Keys match exactly: where a column is Inexact,
// 'x' is not 'X', and writing one beside the other is a record error of kind Unique.
type Action uint8

// The actions.
const (
	Insert        Action = iota // Adds the rows; one whose key exists is refused.
	InsertMissing               // Adds the rows whose keys do not exist.
	Update                      // Changes the rows whose keys exist.
	Upsert                      // Update, and InsertMissing. It never touches a row with another key.
	Delete                      // Removes the rows whose keys exist.
	Clear                       // Removes every row; it takes none.
	Move                        // Changes the row at each key of From, if any, into the matching one of Rows.
)

// Write is one action on some rows of one table. No key comes twice.
type Write struct {
	// Table has the same columns as the rows, in the same order, and their key: it is usually
	// a Select of what Describe returned. Values are in their columns' canonical forms,
	// except between columns of the same native type.
	Table  *Table
	Action Action
	// Columns are those to write, the key among them; none of their values is Absent.
	Columns []int
	Rows    []record.Row
	From    []record.Row // For Move.
	// Guard makes Delete and Clear a record error of kind ForeignKey where one of these
	// references points at a row, whatever its Reaction.
	Guard []Reference
}

// Slice returns the same write for the rows from one index up to another.
func (w Write) Slice(from, to int) Write {
	w.Rows = w.Rows[from:to]
	if w.From != nil {
		w.From = w.From[from:to]
	}
	return w
}
