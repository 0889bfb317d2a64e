package deliver

import (
	"context"
	"slices"

	"example.com/tidemark/internal/record"
)

// keepStamps takes out of one route's collapsed changes the deletes of rows that are already
// stamped as deleted, so that a stamp goes on telling when its row went.
func (tx *Tx) keepStamps(ctx context.Context, route *Route, changes []*change) ([]*change, error) {
	view := route.View()
	soft := len(view.Columns) - 1
	if kind := view.Columns[soft].Type.Kind; route.Spec.Deletes.Soft == "" || route.appends() || kind != record.Timestamp && kind != record.Instant {
		return changes, nil
	}
	deletes := func(c *change) bool { return c.op() == record.Delete && c.err == nil }
	var kept []*change
	var keys []record.Key
	for _, c := range changes {
		if deletes(c) && c.round > 0 && deletes(c.previous) {
			kept[len(kept)-1].overtaken = c.overtaken
			continue
		}
		if kept = append(kept, c); deletes(c) && c.round == 0 {
			keys = append(keys, c.row().Key())
		}
	}
	stamped, marks := map[string]bool{}, view.Select(append(slices.Clone(view.Key), soft), view.Key)
	err := tx.Inner.Lookup(ctx, marks, keys, func(values []record.Value) error {
		stamped[string(marks.KeyOf(values).AppendIdentity(nil))] = values[len(values)-1].Present()
		return nil
	})
	return slices.DeleteFunc(kept, func(c *change) bool { return deletes(c) && c.round == 0 && stamped[string(c.identity)] }), err
}
