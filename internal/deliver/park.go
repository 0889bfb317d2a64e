package deliver

import (
	"context"
	"slices"

	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// stillCurrent returns the refused changes that no later change of the same row overtakes, in the source's order.
func stillCurrent(all, failed []*change) []*change {
	failed = slices.DeleteFunc(failed, func(c *change) bool { return c.overtaken })
	slices.SortFunc(failed, bySourceOrder)
	// Where the destination's key does not follow from the source's, one row may have had several.
	looseKey := func(c *change) bool { return c.route.Spec.Deletes.Ignore && !c.route.appends() }
	if !slices.ContainsFunc(failed, func(c *change) bool { return looseKey(c) || c.keyless() }) {
		return failed
	}
	type row struct {
		route *Route
		key   string
	}
	last := map[row]*change{}
	for _, c := range all {
		if c.op() != record.Skip {
			last[row{c.route, string(c.sourceKey())}] = c
		}
	}
	return slices.DeleteFunc(failed, func(c *change) bool { return last[row{c.route, string(c.sourceKey())}] != c })
}

// carry keeps blocked changes for the next chunk, up to a bound, and returns the others.
func (tx *Tx) carry(failed []*change) []*change {
	const most, overhead = 4 << 20, 256 // Bytes.
	size := 0
	return slices.DeleteFunc(failed, func(c *change) bool {
		if size += c.sourceRow().Size() + overhead; !c.blocked() || size > most {
			return false
		}
		tx.carried = appendRow(tx.carried, Input{Sequence: c.input.Sequence, Fresh: c.input.Fresh, Mapped: c.input.Mapped}, c.sourceRow(), c.sourceKey())
		return true
	})
}

// appendRow adds a row, under the key that it is known by, to the last input if that is like the given one.
func appendRow(inputs []Input, like Input, row record.Row, key []byte) []Input {
	if n := len(inputs); n == 0 || inputs[n-1].Sequence != like.Sequence || inputs[n-1].Mapped != like.Mapped {
		like.Block = new(record.Block)
		inputs = append(inputs, like)
	}
	input, op := &inputs[len(inputs)-1], row.Op()
	if op == record.Moved {
		op = record.Insert // Its Delete is no longer beside it.
	}
	input.Block.Add(row.Schema(), op, row.At(), row.Values(nil))
	input.keys = append(input.keys, key)
	return inputs
}

// park stores, before the transaction commits, that these changes supersede earlier failed
// records and that some of them have failed themselves. Doing so again changes nothing.
func (tx *Tx) park(ctx context.Context, changes, failed []*change, outcome store.Outcome) error {
	for _, c := range failed {
		outcome.Parked = append(outcome.Parked, store.Failed{FailedKey: c.failedKey(), Sequence: c.input.Sequence, Row: c.sourceRow(), Err: c.err})
		tx.Blocked = tx.Blocked || c.blocked()
	}
	tx.Parked += int64(len(failed))
	anyParked := tx.retry == nil && tx.d.parked.any()
	for _, c := range changes {
		if c.op() != record.Skip && (c.err == nil || c.overtaken) {
			tx.Delivered++
		}
		// A delete that is ignored leaves the row's last values to be delivered.
		if anyParked && (c.sourceRow().Op() != record.Delete || !c.route.Spec.Deletes.Ignore) {
			if key := c.failedKey(); tx.d.parked.mayHold(key) {
				outcome.Superseded = append(outcome.Superseded, key)
			}
		}
	}
	if tx.retry != nil {
		outcome = tx.retry.note(outcome)
	}
	tx.d.parked.add(outcome.Parked)
	return tx.d.Store.Settle(ctx, tx.d.ID, outcome)
}
