package deliver

import (
	"cmp"
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// clear applies truncates, children first. Only tables that we own lose their rows.
func (tx *Tx) clear(ctx context.Context, truncates []*change) error {
	slices.SortStableFunc(truncates, func(a, b *change) int { return cmp.Compare(b.route.rank, a.route.rank) })
	for _, c := range truncates {
		route, table := c.route, c.route.Source.Table
		if route.Spec.Deletes.Ignore || route.appends() {
			continue
		}
		if tx.d.parked.any() {
			if err := tx.d.Store.Settle(ctx, tx.d.ID, store.Outcome{Cleared: []string{table}}); err != nil {
				return err
			}
		}
		if !route.Owned {
			if c.op() == record.Truncate {
				tx.Uncleared = append(tx.Uncleared, table)
			}
			continue
		}
		tx.Delivered++
		if route.Spec.Deletes.Soft == "" {
			write := connector.Write{Table: route.View(), Action: connector.Clear, Guard: route.guard}
			err := tx.Inner.Try(ctx, func() error { return tx.Inner.Write(ctx, write) })
			if err == nil {
				continue
			}
			if connector.AsRefusal(err) == nil {
				return err
			}
		}
		if err := tx.deleteEach(ctx, route, c.row().At(), c.input.Sequence); err != nil {
			return err
		}
	}
	return nil
}

// deleteEach clears a table row by row, so that rows can be marked as deleted, or refused, on their own.
func (tx *Tx) deleteEach(ctx context.Context, route *Route, at, sequence int64) error {
	const pageRows = 10_000
	schema := route.KeySchema()
	for after := record.Key(nil); ; {
		keys := record.NewBatch(schema)
		err := tx.Inner.Keys(ctx, route.View(), after, pageRows, func(values []record.Value) error {
			keys.AddRow(record.Delete, at, values)
			return nil
		})
		if err != nil || keys.Len() == 0 {
			return err
		}
		changes, err := tx.d.changesOf(ctx, []Input{{Block: record.BlockOf(keys), Sequence: sequence, Mapped: true}})
		if err == nil {
			err = tx.write(ctx, changes, false)
		}
		if err != nil {
			return err
		}
		after = keys.Row(keys.Len() - 1).Key()
	}
}

// KeySchema returns the schema of an Input that is Mapped.
func (r *Route) KeySchema() *record.Schema {
	schema := r.View().KeyOnly()
	schema.Table = r.Source.Table
	return schema
}
