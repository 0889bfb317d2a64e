package deliver

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Tx is a transaction of any size, applied a chunk at a time.
type Tx struct {
	Result
	// Inner is the connector's transaction, for writes that bypass decoding.
	Inner connector.Tx

	d       *Destination
	release func()
	// hopeful lets a refusal by the database end the transaction, which must then be done again.
	hopeful bool
	carried []Input
	retry   *retryPage // Set while parked records are retried.
}

// Apply writes one chunk, and parks what is refused. With more, another chunk follows, and rows
// that are blocked may wait for it.
func (tx *Tx) Apply(ctx context.Context, inputs []Input, more bool) error {
	ctx, cancel := tx.d.Patiently(ctx)
	defer cancel()
	inputs, tx.carried = append(tx.carried, inputs...), nil
	changes, err := tx.d.changesOf(ctx, inputs)
	if err != nil {
		return err
	}
	// What came before a TRUNCATE is applied before it.
	for len(changes) > 0 {
		clears := changes[0].op().Clears()
		end := slices.IndexFunc(changes, func(c *change) bool { return c.op().Clears() != clears })
		if end < 0 {
			end = len(changes)
		}
		if clears {
			err = tx.clear(ctx, changes[:end])
		} else {
			err = tx.write(ctx, changes[:end], more && end == len(changes))
		}
		if err != nil {
			return err
		}
		changes = changes[end:]
	}
	return nil
}

// changesOf stages inputs and returns their changes in order.
func (d *Destination) changesOf(ctx context.Context, inputs []Input) ([]*change, error) {
	total := 0
	for _, input := range inputs {
		total += input.Block.Len()
	}
	all := make([]*change, 0, total)
	for i := range inputs {
		input := &inputs[i]
		staged := make([][]change, len(input.Block.Batches))
		for b, batch := range input.Block.Batches {
			if route := d.routes[batch.Schema.Table]; route != nil {
				var err error
				if staged[b], err = route.stage(ctx, input, batch); err != nil {
					return nil, err
				}
			}
		}
		place := 0
		for b, row := range input.Block.Changes() {
			if staged[b] != nil {
				c := &staged[b][row.Index]
				c.place, c.order = place, len(all)
				all = append(all, c)
			}
			place++
		}
	}
	return all, nil
}

// write applies changes of rows, and settles their failed records.
func (tx *Tx) write(ctx context.Context, changes []*change, more bool) error {
	byRoute := map[*Route][]*change{}
	var routes []*Route
	for _, c := range changes {
		if c.op() == record.Skip {
			continue
		}
		if c.op() == record.Delete && c.keyless() && !c.route.appends() && !slices.Contains(kinds(c.sourceRow().Key()), record.Absent) {
			// No row there can have this key, so there is none to delete.
			c.err = nil
			continue
		}
		if byRoute[c.route] == nil {
			routes = append(routes, c.route)
		}
		byRoute[c.route] = append(byRoute[c.route], c)
	}
	var kept []*change
	for _, route := range routes {
		collapsed, err := tx.keepStamps(ctx, route, collapse(byRoute[route]))
		if err != nil {
			return err
		}
		kept = append(kept, collapsed...)
	}
	if err := tx.apply(ctx, kept); err != nil {
		return err
	}
	failed := stillCurrent(changes, pick(kept, refused))
	if more {
		failed = tx.carry(failed)
	}
	outcome, err := tx.followRules(ctx, failed)
	if err != nil {
		return err
	}
	return tx.park(ctx, changes, pick(failed, refused), outcome)
}

func kinds(values []record.Value) []record.Kind {
	all := make([]record.Kind, len(values))
	for i, v := range values {
		all[i] = v.Kind
	}
	return all
}

// apply writes the changes that have not been refused yet, and gives an error to each that the database refuses.
func (tx *Tx) apply(ctx context.Context, changes []*change) error {
	valid := changes
	if slices.ContainsFunc(changes, refused) {
		valid, tx.hopeful = pick(changes, accepted), false
	}
	if len(valid) == 0 {
		return nil
	}
	if tx.hopeful {
		return tx.writeAll(ctx, groups(valid, false))
	}
	err := tx.Inner.Try(ctx, func() error { return tx.writeAll(ctx, groups(valid, false)) })
	if connector.AsRefusal(err) != nil {
		return tx.settle(ctx, valid)
	}
	return err
}

func (tx *Tx) writeAll(ctx context.Context, all []*group) error {
	for _, g := range all {
		if err := tx.Inner.Write(ctx, g.write()); err != nil {
			return fmt.Errorf("write %s: %w", g.route.Name(), err)
		}
	}
	return nil
}

// Commit commits the rows, and the marks with them or, failing that, after them.
func (tx *Tx) Commit(ctx context.Context, marks connector.Marks) error {
	ctx, cancel := tx.d.Patiently(ctx)
	defer cancel()
	if len(tx.carried) > 0 {
		if err := tx.Apply(ctx, nil, false); err != nil {
			return err
		}
	}
	if tx.d.Atomic() {
		return tx.Inner.Commit(ctx, connector.Progress{ID: tx.d.Store.LedgerID(tx.d.ID), Epoch: tx.d.epoch, Marks: marks})
	}
	if err := tx.Inner.Commit(ctx, connector.Progress{}); err != nil {
		return err
	}
	return tx.d.Store.SetMarks(context.WithoutCancel(ctx), tx.d.ID, marks)
}

// Rollback ends the transaction, unless it has ended.
func (tx *Tx) Rollback() {
	tx.Inner.Rollback()
	tx.release()
}
