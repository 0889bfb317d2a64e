// Package connector is the contract between Tidemark and the systems that it joins.
//
// A Connector plays whichever roles it implements: Reader and Capturer as a source,
// Writer as a destination. Connectors connect on demand, are safe for concurrent use,
// and never retry: they class each error (see Class) and leave the rest to the caller.
package connector

import (
	"context"
	"errors"

	"example.com/tidemark/internal/record"
)

// OwnPrefix starts the name of everything that Tidemark installs in a user's database.
const OwnPrefix = "_tidemark_"

// UnknownID stands for a capture's id in a check before the flow's first run, which gives it one.
const UnknownID = "ID"

// Connector is a system that holds tables.
type Connector interface {
	// Tables lists the user's tables that a pattern may match. Those outside the default
	// schema, where the system has schemas, are named "schema.table".
	Tables(ctx context.Context) ([]string, error)
	// Describe returns a table or view, or an error that wraps ErrNoTable.
	Describe(ctx context.Context, name string) (*Table, error)
	// Permit returns a Setup error, with the statement that mends it, for each need that the
	// user may not meet on the named table.
	Permit(ctx context.Context, table string, needs Need) error
	// Version returns text that changes whenever a table is created, dropped or altered. It is
	// asked every few seconds.
	Version(ctx context.Context) (string, error)
	Close()
}

// Need is a set of things to be done to a table.
type Need uint8

// The needs.
const (
	NeedSelect Need = 1 << iota
	NeedInsert
	NeedUpdate
	NeedDelete
	NeedCreate
	NeedFinish // Writer.Finish.
)

// Find is Describe, ignoring case where only one table then matches.
func Find(ctx context.Context, c Connector, name string) (*Table, error) {
	table, err := c.Describe(ctx, name)
	if !errors.Is(err, ErrNoTable) {
		return table, err
	}
	// A database that cannot list its tables yet, such as a file still to be created, has no match.
	if names, listErr := c.Tables(ctx); listErr != nil && Classify(listErr) != Setup {
		return nil, listErr
	} else if match := record.MatchName(names, name); match >= 0 {
		return c.Describe(ctx, names[match])
	}
	return nil, err
}
