package deliver

import (
	"context"
	"errors"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// mostSteps bounds the rows that a way out writes one at a time.
const mostSteps = 2000

// wayOut prepares the ground for changes that block each other. It reports whether it wrote anything.
type wayOut func(ctx context.Context, blocked []*change) (bool, error)

// untangle tries the ways to apply changes that may be blocking each other, gentlest first.
func (tx *Tx) untangle(ctx context.Context, blocked []*change) error {
	// Together, with deferrable constraints checked only at the end.
	err := tx.Inner.Try(ctx, func() error { return tx.writeAll(ctx, groups(blocked, true)) })
	if err == nil {
		for _, c := range blocked {
			c.err = nil
		}
	}
	if connector.AsRefusal(err) == nil {
		return err
	}
	blocked = pick(blocked, func(c *change) bool { return !c.route.appends() && !c.route.Unindexed })
	for _, way := range []wayOut{tx.replayHistory, tx.moveKeys, tx.loosen, tx.evict, tx.standAside} {
		if err := tx.tryWayOut(ctx, way, blocked); err != nil {
			return err
		}
		blocked = pick(blocked, refused)
	}
	tx.d.reportCycles(ctx, blocked)
	return nil
}

var errUndo = errors.New("some changes are still refused")

// tryWayOut keeps what a way out wrote only if all of the changes that it was for then go
// through. Otherwise it tries again for those that did.
func (tx *Tx) tryWayOut(ctx context.Context, way wayOut, blocked []*change) error {
	const mostTries = 4
	for try := 0; len(blocked) > 0 && try < mostTries; try++ {
		causes := make([]*record.Error, len(blocked))
		for i, c := range blocked {
			causes[i] = c.err
		}
		var through []*change
		err := tx.Inner.Try(ctx, func() error {
			wrote, err := way(ctx, blocked)
			if err == nil && wrote {
				_, err = tx.passes(ctx, blocked)
				through = pick(blocked, accepted)
			}
			if err == nil && len(through) < len(blocked) {
				return errUndo
			}
			return err
		})
		if !errors.Is(err, errUndo) && connector.AsRefusal(err) == nil {
			return err
		}
		for i, c := range blocked {
			c.err = causes[i]
		}
		blocked = through
	}
	return nil
}

// step applies a write that only prepares for its changes, and reports whether any row of it was accepted.
func (tx *Tx) step(ctx context.Context, write connector.Write) (bool, error) {
	standIns := make([]*change, len(write.Rows))
	for i := range standIns {
		standIns[i] = new(change)
	}
	err := tx.isolate(ctx, write, standIns)
	return slices.ContainsFunc(standIns, accepted), err
}

// replayHistory takes the rows through the states that they had at the source, such as the
// spare value by way of which two of them swapped.
func (tx *Tx) replayHistory(ctx context.Context, blocked []*change) (wrote bool, err error) {
	history := slices.Clone(blocked)
	for _, c := range blocked {
		for earlier := c.previous; earlier != nil; earlier = earlier.previous {
			if earlier.err == nil && earlier.op().Writes() {
				earlier.action = earlier.chooseAction(nil)
				history = append(history, earlier)
			}
		}
	}
	if len(history) == len(blocked) || len(history) > mostSteps {
		return false, nil
	}
	slices.SortFunc(history, bySourceOrder)
	for i := range history {
		if _, err := tx.step(ctx, groups(history[i:i+1], true)[0].write()); err != nil {
			return false, err
		}
	}
	return true, nil
}

// moveKeys changes a row's key in place, as the source did, where the row cannot stand beside its old self.
func (tx *Tx) moveKeys(ctx context.Context, blocked []*change) (wrote bool, err error) {
	for _, c := range blocked[:min(len(blocked), mostSteps)] {
		old := c.origin()
		if old == nil || old.overtaken || old.action != connector.Delete || !old.blocked() || c.action == connector.Delete {
			continue
		}
		write := groups([]*change{c}, true)[0].write()
		write.Action, write.From = connector.Move, []record.Row{old.row()}
		moved, err := tx.step(ctx, write)
		if err != nil {
			return false, err
		}
		wrote = wrote || moved
	}
	return wrote, nil
}

// origin returns the Delete of the key that the change's row had before all of its moves, or nil.
func (c *change) origin() (origin *change) {
	for c != nil {
		if c.movedFrom != nil {
			origin = c.movedFrom
			c = origin
		}
		c = c.previous
	}
	return origin
}

// loosen first writes the rows with NULL in the columns by which they could block each other.
func (tx *Tx) loosen(ctx context.Context, blocked []*change) (wrote bool, err error) {
	for _, g := range groups(blocked, true) {
		columns := g.looseColumns(len(blocked))
		if g.action != connector.Upsert && g.action != connector.Update || len(columns) == 0 {
			continue
		}
		write, loosened := g.write(), record.NewBatch(g.shape.view.Schema)
		for _, row := range write.Rows {
			values := row.Values(nil)
			for _, column := range columns {
				values[column] = record.Value{}
			}
			loosened.AddRow(row.Op(), row.At(), values)
		}
		write.Rows = loosened.Rows()
		some, err := tx.step(ctx, write)
		if err != nil {
			return false, err
		}
		wrote = wrote || some
	}
	return wrote, nil
}

// looseColumns returns the columns that may be NULL among those of the unique indexes and
// references that could tie the group's rows to others of so many.
func (g *group) looseColumns(blocked int) (columns []int) {
	view := g.shape.view
	if g.refusedAs(record.Unique) > 1 {
		columns = slices.Concat(view.Unique...)
	}
	if g.route.cyclic && blocked > 1 {
		for _, reference := range view.Parents {
			for _, name := range reference.ChildColumns {
				columns = append(columns, view.Find(name))
			}
		}
	}
	return slices.DeleteFunc(columns, func(column int) bool { return column < 0 || view.Columns[column].NotNull || !mayVary(view, column) })
}

func (g *group) refusedAs(kind record.ErrorKind) int {
	return len(pick(g.changes, func(c *change) bool { return c.err != nil && c.err.Kind == kind }))
}

// evict deletes rows so that they can be inserted again. It leaves those that anything refers
// to, and tables with columns of their own, whose values would be lost.
func (tx *Tx) evict(ctx context.Context, blocked []*change) (wrote bool, err error) {
	for _, g := range groups(blocked, true) {
		target := g.route.Target
		written := len(slices.DeleteFunc(slices.Clone(target.Traits), func(t connector.Traits) bool { return t.Generated }))
		whole := g.present == "" && len(g.shape.all) == written
		if g.action != connector.Upsert || !whole || g.refusedAs(record.Unique) < 2 || g.route.Spec.Deletes != (config.Deletes{}) {
			continue
		}
		write := g.write()
		write.Action, write.Columns, write.Guard = connector.Delete, write.Table.Key, target.Children
		if len(write.Guard) > 0 && len(write.Rows) > mostSteps {
			continue
		}
		some, err := tx.step(ctx, write)
		if err != nil {
			return false, err
		}
		wrote = wrote || some
	}
	return wrote, nil
}
