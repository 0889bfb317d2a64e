package deliver

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// standAside gives rows passing values in the columns by which they block others, as the source's
// own transaction must have done: a spare one for a unique value, and NULL for the references of a
// row that is to be deleted. The changes themselves then overwrite or remove those values.
func (tx *Tx) standAside(ctx context.Context, blocked []*change) (wrote bool, err error) {
	if len(blocked) < 2 || len(blocked) > mostSteps {
		return false, nil
	}
	spare := 0
	for _, g := range groups(blocked, false) {
		if g.action == connector.Insert || g.action == connector.InsertMissing || g.route.Needs()&connector.NeedUpdate == 0 {
			continue
		}
		view, unique, references := g.shape.view, g.contestedColumns(blocked), g.referencesToDrop()
		if len(unique)+len(references) == 0 {
			continue
		}
		rows := record.NewBatch(view.Schema)
		for _, c := range g.changes {
			values := c.row().Values(nil)
			for _, column := range unique {
				values[column] = spareValue(view.Columns[column].Type, spare)
			}
			for _, column := range references {
				values[column] = record.Value{}
			}
			rows.AddRow(record.Upsert, c.row().At(), values)
			spare++
		}
		columns := slices.Compact(slices.Sorted(slices.Values(slices.Concat(view.Key, unique, references))))
		some, err := tx.step(ctx, connector.Write{Table: view, Action: connector.Update, Columns: columns, Rows: rows.Rows()})
		if err != nil {
			return false, err
		}
		wrote = wrote || some
	}
	return wrote, nil
}

// contestedColumns returns the columns that can take a spare value, if another change may be waiting for one of the group's unique values.
func (g *group) contestedColumns(blocked []*change) []int {
	waiting := pick(blocked, func(c *change) bool { return c.route == g.route && c.err != nil && c.err.Kind == record.Unique })
	if len(waiting) == 0 || len(waiting) == 1 && slices.Equal(waiting, g.changes) {
		return nil
	}
	view := g.shape.view
	return slices.DeleteFunc(slices.Concat(view.Unique...), func(column int) bool {
		described := view.Columns[column]
		overwritten := g.present == "" || g.present[column] != 0
		refers := slices.ContainsFunc(view.Parents, func(r connector.Reference) bool { return slices.Contains(r.ChildColumns, described.Name) })
		// A cascade follows a spare value there and back.
		return !overwritten || refers || view.IsKey(column) || view.Traits[column].Fixed || reacts(view, column, connector.Detach) ||
			!spareValue(described.Type, 0).Present() || g.action == connector.Delete && !mayVary(view, column)
	})
}

// referencesToDrop returns the columns by which rows that are to be deleted could keep each other alive.
func (g *group) referencesToDrop() (columns []int) {
	if g.action != connector.Delete || !g.route.cyclic {
		return nil
	}
	view := g.shape.view
	for _, reference := range view.Parents {
		for _, name := range reference.ChildColumns {
			if column := view.Find(name); column >= 0 && !view.Columns[column].NotNull && mayVary(view, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// mayVary reports whether a column can take any passing value without a trace in other rows.
func mayVary(view *connector.Table, column int) bool {
	return !view.IsKey(column) && !reacts(view, column, connector.Cascade) && !reacts(view, column, connector.Detach)
}

// reacts reports whether some children have this reaction to a new value in the column.
func reacts(view *connector.Table, column int, reaction connector.Reaction) bool {
	return slices.ContainsFunc(view.Children, func(r connector.Reference) bool {
		return r.OnUpdate == reaction && slices.ContainsFunc(r.ParentColumns, func(name string) bool { return view.Find(name) == column })
	})
}

// spareValue returns the nth of some values that real rows are unlikely to have, or NULL for a type without any.
func spareValue(t record.Type, n int) record.Value {
	switch {
	case t.Kind == record.Int && t.Bits >= 16:
		return record.IntValue(int64(uint64(1)<<(t.Bits-1)-1) - int64(n))
	case t.Kind == record.Text:
		return record.Value{Kind: record.Text, Bytes: strconv.AppendInt([]byte("~"), int64(n), 36)}
	case t.Kind == record.UUID:
		return record.Value{Kind: record.UUID, Bytes: fmt.Appendf(nil, "ffffffff-ffff-4fff-bfff-%012x", n)}
	default:
		return record.Value{}
	}
}
