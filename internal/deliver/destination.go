package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// Database is a connector that can be a destination.
type Database interface {
	connector.Connector
	connector.Reader
	connector.Writer
	connector.Ledger
}

// CreateShared creates a table that another flow may be creating at the same moment.
func CreateShared(ctx context.Context, database Database, schema *record.Schema) error {
	err := database.Create(ctx, schema, false)
	if err != nil {
		if _, missing := connector.Find(ctx, database, schema.Table); missing == nil {
			return nil
		}
	}
	return err
}

// Options says which destination to open.
type Options struct {
	Database   Database
	Store      *store.Store
	ID         int64 // The destination's, in the store.
	Flow, Name string
	Timeout    time.Duration // How long the connection may leave a trivial statement unanswered.
}

// Destination is the one writer of a destination. Its transactions may run side by side only
// where they share no key, as the ranges of a load do.
type Destination struct {
	Options
	// Marks are the destination's marks as they were at Open.
	Marks connector.Marks

	epoch  int64             // 0 where the marks are in the store.
	routes map[string]*Route // By the source's table.
	parked parkedKeys
}

// Open claims a destination, so that no earlier writer can commit again.
func Open(ctx context.Context, options Options) (*Destination, error) {
	d := &Destination{Options: options}
	if err := d.claim(ctx); err != nil {
		return nil, err
	}
	if err := d.dropRetried(ctx, d.Marks[retriedMark]); err != nil {
		return nil, err
	}
	return d, d.parked.load(ctx, d.Store, d.ID)
}

// claim decides once where the marks are kept: moving them later would lose them.
func (d *Destination) claim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*d.Timeout)
	defer cancel()
	known, err := d.Store.Ledger(ctx, d.ID)
	if err != nil {
		return err
	}
	place := store.InStore
	if known != store.InStore {
		d.epoch, d.Marks, err = d.Database.Claim(ctx, d.Store.LedgerID(d.ID))
		if err == nil {
			place = store.InDestination
		} else if known == store.InDestination || !errors.Is(err, connector.ErrNoLedger) {
			return err
		}
	}
	if place == store.InStore {
		if d.Marks, err = d.Store.Marks(ctx, d.ID); err != nil {
			return err
		}
	}
	if known != place {
		return d.Store.SetLedger(ctx, d.ID, place)
	}
	return nil
}

// PeekMarks returns the marks of the store's destination id, without claiming it.
func PeekMarks(ctx context.Context, database Database, state *store.Store, id int64) (connector.Marks, error) {
	place, err := state.Ledger(ctx, id)
	if err != nil {
		return nil, err
	}
	if place == store.InDestination {
		return database.Peek(ctx, state.LedgerID(id))
	}
	return state.Marks(ctx, id)
}

// patience is how many timeouts a step that does real work may take before the connection counts as dead.
const patience = 20

// Patiently bounds such a step.
func (d *Destination) Patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, patience*d.Timeout)
}

// Atomic reports whether marks commit together with the rows, which is what makes delivery exactly-once.
func (d *Destination) Atomic() bool { return d.epoch != 0 }

// SetRoutes says where each table's rows go; other tables' rows are passed over. It returns the
// routes with parents before their children. They must all be bound.
func (d *Destination) SetRoutes(routes []*Route) (ordered []*Route) {
	d.routes = map[string]*Route{}
	tables, ours := make([]*connector.Table, len(routes)), map[string]*connector.Table{}
	for i, route := range routes {
		d.routes[route.Source.Table], tables[i], ours[route.Target.Table] = route, route.Target, route.Target
	}
	for rank, index := range connector.ParentsFirst(tables) {
		route := routes[index]
		route.rank, route.cyclic = rank, reaches(route.Target, route.Target.Table, ours, map[string]bool{})
		route.guard = slices.DeleteFunc(slices.Clone(route.Target.Children), func(r connector.Reference) bool {
			return r.OnDelete == connector.Restrict || ours[r.Child] == nil
		})
		ordered = append(ordered, route)
	}
	return ordered
}

// Wants reports whether a block has changes of a table that has a route.
func (d *Destination) Wants(block *record.Block) bool {
	return slices.ContainsFunc(block.Batches, func(batch *record.Batch) bool { return d.routes[batch.Schema.Table] != nil })
}

// reaches reports whether references lead from a table to the named one.
func reaches(from *connector.Table, name string, tables map[string]*connector.Table, visited map[string]bool) bool {
	visited[from.Table] = true
	return slices.ContainsFunc(from.Parents, func(r connector.Reference) bool {
		return r.Parent == name || tables[r.Parent] != nil && !visited[r.Parent] && reaches(tables[r.Parent], name, tables, visited)
	})
}

// Begin starts a transaction.
func (d *Destination) Begin(ctx context.Context) (*Tx, error) {
	opening, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(patience*d.Timeout, cancel)
	defer timer.Stop()
	inner, err := d.Database.Begin(opening)
	if err != nil {
		cancel()
		return nil, err
	}
	if enlister, ok := inner.(connector.Enlister); ok && d.Atomic() {
		enlister.Enlist(d.Store.LedgerID(d.ID))
	}
	return &Tx{d: d, Inner: inner, release: cancel}, nil
}

// Mark sets marks on their own.
func (d *Destination) Mark(ctx context.Context, marks connector.Marks) error {
	if len(marks) == 0 {
		return nil
	}
	return d.Deliver(ctx, nil, func(Result) connector.Marks { return marks })
}

// Result is what a transaction has done so far.
type Result struct {
	Delivered int64    // Changes.
	Parked    int64    // Changes.
	Blocked   bool     // Some of those parked may go through later by themselves.
	Uncleared []string // Source tables that were truncated, and whose rows here are not ours to delete.
}

// Deliver applies inputs and commits them with the marks that the result leads to.
func (d *Destination) Deliver(ctx context.Context, inputs []Input, marks func(Result) connector.Marks) error {
	// Most deliveries have no faulty row, and go without the round trips of a savepoint.
	trust := trustedFor
	for _, hopeful := range []bool{true, false} {
		if err := d.checkTables(ctx, inputs, trust); err != nil {
			return err
		}
		trust = 0 // A refusal may come from a change to the table.
		err := d.deliver(ctx, inputs, marks, hopeful)
		if err == nil || connector.Classify(err) != connector.Record {
			return err
		}
		if !hopeful {
			return fmt.Errorf("the destination refused a transaction for no one record: %s", err.Error())
		}
	}
	return nil
}

func (d *Destination) deliver(ctx context.Context, inputs []Input, marks func(Result) connector.Marks, hopeful bool) error {
	tx, err := d.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	tx.hopeful = hopeful
	if err := tx.Apply(ctx, inputs, false); err != nil {
		return err
	}
	return tx.Commit(ctx, marks(tx.Result))
}
