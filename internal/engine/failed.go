package engine

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// FailedRecord is a failed record as users see it. Key and Row are the source's.
type FailedRecord struct {
	ID          int64           `json:"id"`
	Flow        string          `json:"flow"`
	Destination string          `json:"destination"`
	Table       string          `json:"table"`
	Op          string          `json:"op"`
	Key         json.RawMessage `json:"key"`
	Row         json.RawMessage `json:"row"`
	Error       *record.Error   `json:"error"`
	At          time.Time       `json:"at"`
}

// Failed yields the failed records that a filter picks, oldest first, a page in memory at a time.
func (e *Engine) Failed(ctx context.Context, filter store.FailedFilter) iter.Seq2[FailedRecord, error] {
	return func(yield func(FailedRecord, error) bool) {
		state, err := e.failedStore(ctx, filter)
		for after := int64(0); state != nil && err == nil; {
			var page []store.Failed
			if page, err = state.FailedPage(ctx, filter, after); len(page) == 0 {
				break
			}
			for _, f := range page {
				shown := FailedRecord{f.ID, f.Flow, f.Destination, f.Table, f.Row.Op().String(), f.Row.KeyJSON(), f.Row.JSON(), f.Err, f.At}
				if after = f.ID; !yield(shown, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(FailedRecord{}, err)
		}
	}
}

// failedStore opens the store, which may be nil, and makes sure that the filter's flow exists.
func (e *Engine) failedStore(ctx context.Context, filter store.FailedFilter) (*store.Store, error) {
	state, err := e.openStore(ctx, false)
	var flow store.Flow
	if err == nil && state != nil {
		flow, err = state.FindFlow(ctx, filter.Flow)
	}
	if err == nil && filter.Flow != "" && flow.ID == 0 {
		_, err = e.flows([]string{filter.Flow})
	}
	return state, err
}

// CountFailed returns the number of failed records that a filter picks.
func (e *Engine) CountFailed(ctx context.Context, filter store.FailedFilter) (int64, error) {
	state, err := e.failedStore(ctx, filter)
	if state == nil || err != nil {
		return 0, err
	}
	return state.CountFailed(ctx, filter)
}

// DropFailed deletes the failed records that a filter picks, and returns their number.
func (e *Engine) DropFailed(ctx context.Context, filter store.FailedFilter) (int64, error) {
	state, err := e.failedStore(ctx, filter)
	if state == nil || err != nil {
		return 0, err
	}
	dropped, err := state.DropFailed(ctx, filter)
	return dropped, errors.Join(err, state.Shrink(ctx))
}

// RetryFailed sends the failed records that a filter picks again.
func (e *Engine) RetryFailed(ctx context.Context, filter store.FailedFilter) (total deliver.Retried, err error) {
	state, err := e.failedStore(ctx, filter)
	if state == nil || err != nil {
		return total, err
	}
	flows, err := state.Flows(ctx)
	problems := []error{err}
	for _, flow := range flows {
		own := filter
		if own.Flow = flow.Name; filter.Flow != "" && filter.Flow != flow.Name {
			continue
		}
		before, err := state.CountFailed(ctx, own)
		if err == nil && before > 0 {
			problems = append(problems, e.submit(ctx, state, request{Flow: flow.Name, Retry: &own}, nil))
			// Counting what is left also covers those that went through by themselves meanwhile.
			var left int64
			left, err = state.CountFailed(ctx, own)
			total.Delivered, total.Failed = total.Delivered+max(before-left, 0), total.Failed+left
		}
		problems = append(problems, err)
	}
	return total, errors.Join(problems...)
}
