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
		if route.Spec.Deletes.Soft == "" && !slices.ContainsFunc(route.keyConstants(), isSet) {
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
// It leaves those with another constant in their key, which another installation may have written.
func (tx *Tx) deleteEach(ctx context.Context, route *Route, at, sequence int64) error {
	const pageRows = 10_000
	schema, constants := route.KeySchema(), route.keyConstants()
	for after := record.Key(nil); ; {
		keys, before := record.NewBatch(schema), after
		after = nil
		err := tx.Inner.Keys(ctx, route.View(), before, pageRows, func(values []record.Value) error {
			after = record.Key(values).Clone()
			if slices.EqualFunc(constants, values, func(constant *record.Value, v record.Value) bool { return constant == nil || constant.Equal(v) }) {
				keys.AddRow(record.Delete, at, values)
			}
			return nil
		})
		if err != nil || after == nil {
			return err
		}
		changes, err := tx.d.changesOf(ctx, []Input{{Block: record.BlockOf(keys), Sequence: sequence, Mapped: true}})
		if err == nil {
			err = tx.write(ctx, changes, false)
		}
		if err != nil {
			return err
		}
	}
}

// keyConstants returns, for each column of the key, what it holds in all of the route's rows, or nil.
func (r *Route) keyConstants() (constants []*record.Value) {
	origins := r.Origins()
	for _, column := range r.View().Key {
		constants = append(constants, origins[column].Constant)
	}
	return constants
}

func isSet(v *record.Value) bool { return v != nil }

// KeySchema returns the schema of an Input that is Mapped.
func (r *Route) KeySchema() *record.Schema {
	schema := r.View().KeyOnly()
	schema.Table = r.Source.Table
	return schema
}
