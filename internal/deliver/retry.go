package deliver

import (
	"context"
	"encoding/json"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/store"
)

// retriedMark lists the failed records that the last retry delivered. They leave the store only
// after it has committed, and the mark keeps a crash in between from delivering them twice.
const retriedMark = "retried"

// Retried counts the outcome of a retry.
type Retried struct {
	Delivered int64 `json:"delivered"`
	Failed    int64 `json:"failed"`
}

type sourceRow struct{ table, key string }

// retryPage is the failed records that one transaction retries.
type retryPage struct {
	automatic bool
	records   map[sourceRow]store.Failed // Those not refused again so far.
}

// note keeps the records that were refused again, and spares the store those whose error is the same.
func (p *retryPage) note(outcome store.Outcome) store.Outcome {
	outcome.Parked = slices.DeleteFunc(outcome.Parked, func(again store.Failed) bool {
		row := sourceRow{again.Table, string(again.Source)}
		before, known := p.records[row]
		delete(p.records, row)
		return known && *before.Err == *again.Err
	})
	return outcome
}

// Retry sends failed records again, through today's mapping. Those that came after the
// block at position are left: their transaction never committed, and is still to be done.
func (d *Destination) Retry(ctx context.Context, filter store.FailedFilter, position int64) (total Retried, err error) {
	filter.Destination = d.ID
	for after := int64(0); ; {
		page, err := d.Store.FailedPage(ctx, filter, after)
		if err != nil {
			return total, err
		}
		if len(page) == 0 {
			break
		}
		after = page[len(page)-1].ID
		ready := slices.DeleteFunc(slices.Clone(page), func(f store.Failed) bool { return f.Sequence > position || d.routes[f.Table] == nil })
		delivered, err := d.retryPage(ctx, ready, filter.Blocked)
		if err != nil {
			return total, err
		}
		total.Delivered, total.Failed = total.Delivered+delivered, total.Failed+int64(len(page))-delivered
	}
	if total.Delivered > 0 || total.Failed == 0 {
		err = d.parked.load(ctx, d.Store, d.ID)
	}
	return total, err
}

// RetryBlocked retries the records that may go through by themselves, for as long as some do.
func (d *Destination) RetryBlocked(ctx context.Context, position int64) error {
	for d.HasBlocked() {
		if retried, err := d.Retry(ctx, store.FailedFilter{Blocked: true}, position); err != nil || retried.Delivered == 0 {
			return err
		}
	}
	return nil
}

func (d *Destination) retryPage(ctx context.Context, records []store.Failed, automatic bool) (int64, error) {
	page := &retryPage{automatic: automatic, records: map[sourceRow]store.Failed{}}
	var inputs []Input
	for _, f := range records {
		page.records[sourceRow{f.Table, string(f.Source)}] = f
		inputs = appendRow(inputs, Input{Sequence: f.Sequence, Mapped: f.Source[0] == ofOtherSide}, f.Row, f.Source)
	}
	if err := d.checkTables(ctx, inputs, 0); err != nil {
		return 0, err
	}
	tx, err := d.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback()
	tx.retry = page
	if err := tx.Apply(ctx, inputs, false); err != nil || len(page.records) == 0 {
		return 0, err
	}
	var ids []int64
	for _, f := range page.records {
		ids = append(ids, f.ID)
	}
	delivered, _ := json.Marshal(ids) // Numbers always marshal.
	if err := tx.Commit(ctx, connector.Marks{retriedMark: string(delivered)}); err != nil {
		return 0, err
	}
	return int64(len(ids)), d.dropRetried(ctx, string(delivered))
}

// dropRetried removes the failed records that a retriedMark lists, and then the mark.
func (d *Destination) dropRetried(ctx context.Context, mark string) error {
	filter := store.FailedFilter{Destination: d.ID}
	if mark == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(mark), &filter.IDs); err != nil {
		return err
	}
	if _, err := d.Store.DropFailed(ctx, filter); err != nil {
		return err
	}
	return d.Mark(ctx, connector.Marks{retriedMark: ""})
}
