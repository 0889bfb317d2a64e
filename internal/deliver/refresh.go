package deliver

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// Refresh replaces a table's failed records with their rows' present state at the source, after
// changes may have been missed. A row that has gone is delivered as a delete, so a parked delete
// is tried again and, where deletes are ignored, a parked row stays.
func (d *Destination) Refresh(ctx context.Context, source connector.Reader, table string) error {
	route := d.routes[table]
	if route == nil || route.appends() {
		return nil
	}
	filter := store.FailedFilter{Destination: d.ID, Table: table}
	// Counting bounds the work: a record that is refused again joins the end of the list.
	left, err := d.Store.CountFailed(ctx, filter)
	for after := int64(0); left > 0; {
		page, err := d.Store.FailedPage(ctx, filter, after)
		if err != nil || len(page) == 0 {
			return err
		}
		after, left = page[len(page)-1].ID, left-int64(len(page))
		present, obsolete, err := route.presentState(ctx, source, page)
		if err == nil && len(obsolete) > 0 {
			_, err = d.Store.DropFailed(ctx, store.FailedFilter{IDs: obsolete})
		}
		if err == nil {
			err = d.Deliver(ctx, []Input{{Block: record.BlockOf(present)}}, func(Result) connector.Marks { return nil })
		}
		if err != nil {
			return err
		}
	}
	return err
}

// presentState returns a change for the row of each failed record, and the ids of the records
// that no key of the source leads back to: a repair finds those rows again if they are still wrong.
func (r *Route) presentState(ctx context.Context, source connector.Reader, page []store.Failed) (present *record.Batch, obsolete []int64, err error) {
	var keys []record.Key
	for _, f := range page {
		key := f.Row.Key()
		if f.Source[0] != ofOtherSide && key.Whole() && slices.Equal(f.Row.Schema().KeyOnly().Columns, r.Source.KeyOnly().Columns) {
			keys = append(keys, key)
		} else if !r.Spec.Deletes.Ignore {
			obsolete = append(obsolete, f.ID)
		}
	}
	present, found, now := record.NewBatch(r.Source.Schema), map[string]bool{}, record.Now()
	err = source.Lookup(ctx, r.Source, keys, func(values []record.Value) error {
		present.AddRow(record.Upsert, now, values)
		found[string(r.Source.KeyOf(values).AppendIdentity(nil))] = true
		return nil
	})
	for _, key := range keys {
		if !found[string(key.AppendIdentity(nil))] {
			present.AddRow(record.Delete, now, r.Source.RowOf(key))
		}
	}
	return present, obsolete, err
}
