package deliver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// sortByKey keeps the changes of one key in order. Most comparisons end at the first bytes of
// the keys, which are gathered beforehand so that they lie together in memory.
func sortByKey(changes []*change) {
	type entry struct {
		start  uint64
		change *change
	}
	entries := make([]entry, len(changes))
	for i, c := range changes {
		var start [9]byte // The first is the kind, which is seldom what tells keys apart.
		copy(start[:], c.identity)
		entries[i] = entry{binary.BigEndian.Uint64(start[1:]), c}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(bytes.Compare(a.change.identity, b.change.identity), cmp.Compare(a.change.order, b.change.order))
	})
	for i, e := range entries {
		changes[i] = e.change
	}
}

// collapse sorts one route's changes by key, which is the order that indexes like best, and returns
// those that must be written: for each key the last, and any that it only adds to.
func collapse(changes []*change) []*change {
	if len(changes) == 0 || changes[0].route.appends() {
		for _, c := range changes {
			c.action = connector.Insert
		}
		return changes
	}
	sortByKey(changes)
	kept := make([]*change, 0, len(changes))
	for start, end := 0, 1; start < len(changes); start, end = end, end+1 {
		for ; end < len(changes) && bytes.Equal(changes[end].identity, changes[start].identity); end++ {
			changes[end].previous, changes[end-1].overtaken = changes[end-1], true
		}
		history := changes[start:end]
		base := len(history) - 1
		for base > 0 && history[base].patches() {
			base--
		}
		for round, c := range history[base:] {
			c.round, c.action = round, c.chooseAction(history[:base+round])
			kept = append(kept, c)
		}
	}
	return kept
}

// patches reports whether the change sets some columns of a row that is already there.
func (c *change) patches() bool {
	if c.op() == record.Delete {
		return c.route.Spec.Deletes.Soft != ""
	}
	return c.partial && c.err == nil && c.op() != record.Insert
}

// chooseAction picks how to write a change that follows these with the same key. Insert is a guess, which careful corrects.
func (c *change) chooseAction(earlier []*change) connector.Action {
	first := c
	if len(earlier) > 0 {
		first = earlier[0]
	}
	mode := c.route.Spec.Mode
	switch {
	case c.patches():
		return connector.Update
	case c.op() == record.Delete:
		return connector.Delete
	case mode == config.ModeUpdate:
		return connector.Update
	case first.op() == record.Insert, first.op() == record.Moved, first.op() == record.Loaded && c.input.Fresh:
		return connector.Insert
	case mode == config.ModeInsert && !slices.ContainsFunc(earlier, func(e *change) bool { return e.op() == record.Delete }):
		return connector.InsertMissing
	default:
		return connector.Upsert
	}
}

// careful returns the change's action without the guess that its row is new.
func (c *change) careful() connector.Action {
	switch {
	case c.action != connector.Insert || c.route.appends() || c.route.Unindexed:
		return c.action
	case c.route.Spec.Mode == config.ModeInsert:
		return connector.InsertMissing
	default:
		return connector.Upsert
	}
}
