package capture

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// polled is one table under a polling capture. Whoever uses it holds the poller's turn.
type polled struct {
	*memory
	watermark
	poller *poller
	table  *connector.Table // As the flow sees it.
	hasher hasher
	sweep  *sweep // The one under way, if any.
	// familiar has hashes that polls have found in the pages, so that re-reading the overlap does not read those again.
	familiar map[uint64]struct{}
	warned   bool // Of rows without a stamp.
}

// openTable loads what is remembered of a table, and brings that into line with the table and the config as they now are.
func (p *poller) openTable(ctx context.Context, table *connector.Table) (*polled, error) {
	t := &polled{poller: p, table: table, hasher: hasher{schema: table.Schema}, familiar: map[uint64]struct{}{}}
	var err error
	if t.watermark, err = findWatermark(ctx, p.source.Database, p.source.Spec, table); err != nil {
		return nil, err
	}
	if err := t.load(ctx); err != nil {
		return nil, err
	}
	state, columns := t.state, describeColumns(table.Columns)
	if watermark := p.source.Spec.From[0].Connection + " " + t.describe(); state.Watermark != watermark {
		// The marks come first: whatever changes during the sweep lies after them.
		if state.Marks, err = t.firstMarks(ctx); err != nil {
			return nil, err
		}
		state.Watermark, state.Owed = watermark, true
		if err := t.commit(ctx, &change{state: &state}); err != nil {
			return nil, err
		}
	} else if state.Columns == columns {
		return t, nil
	}
	// Hashes of other columns say nothing. The sweep then only takes new ones and finds deletes, and the gap has the rows compared.
	if t.beginSweep(); state.Columns != columns {
		t.sweep.gap = &record.Gap{Tables: []string{table.Table}, Reason: "its columns changed"}
		if state.Columns == "" {
			t.sweep.gap.Reason = "polling of it began"
		}
		state.Columns = ""
		if err := t.commit(ctx, &change{state: &state}); err != nil {
			return nil, err
		}
	}
	for t.sweep != nil && err == nil {
		err = t.continueSweep(ctx)
	}
	return t, err
}

// load reads the table's memory, or starts an empty one if there is none for its key.
func (t *polled) load(ctx context.Context) (err error) {
	source, key := t.poller.source, describeColumns(t.table.KeyOnly().Columns)
	if t.memory, err = loadMemory(ctx, source, t.table.Table); err != nil || t.state.Key == key {
		return err
	}
	if t.state.Key != "" {
		if err := source.Store.ForgetPolled(ctx, t.id); err != nil {
			return err
		}
		return t.load(ctx)
	}
	t.pages = make([]page, 1)
	c := change{state: &tableState{Key: key}}
	c.pages = append(c.pages, t.pages[0].fill(nil))
	return t.commit(ctx, &c)
}

// describeColumns leaves out the limits of types: where a change of those changes a value, its hash shows it.
func describeColumns(columns []record.Column) (text string) {
	for _, column := range columns {
		text += fmt.Sprintf("%q %s;", column.Name, column.Type.Kind)
	}
	return text
}

func (t *polled) repeated(e entry) error {
	return RepeatedKey(t.poller.source.Spec, t.table, e.decodeKey())
}

func (t *polled) send(ctx context.Context, c *change, op record.Op, values []record.Value, e entry) error {
	return t.add(ctx, c, t.table.Schema, op, values, e)
}

func (t *polled) sendDelete(ctx context.Context, c *change, e entry) error {
	if !e.keyed() {
		c.notes = append(c.notes, e.with(absent))
		return nil
	}
	values := slices.Repeat([]record.Value{{Kind: record.Absent}}, len(t.table.Columns))
	for i, v := range e.decodeKey() {
		values[t.table.Key[i]] = v
	}
	return t.send(ctx, c, record.Delete, values, e.with(absent))
}

// resend reads keys again and sends their rows, or their deletion, whatever is remembered.
func (t *polled) resend(ctx context.Context, c *change, entries []entry) error {
	const keysAtOnce = 5000
	for some := range slices.Chunk(entries, keysAtOnce) {
		wanted := newRoll(some)
		if !t.table.IsUnique(t.table.Key) {
			// A first look keeps a repeated key's rows out of the log.
			if _, err := t.existing(ctx, some); err != nil {
				return err
			}
		}
		err := t.poller.database.Lookup(ctx, t.table, keysOf(some), func(values []record.Value) error {
			e := t.hasher.entry(values)
			wanted.tick(e)
			return t.send(ctx, c, record.Upsert, values, e)
		})
		if err != nil {
			return err
		}
		for _, e := range wanted.unticked() {
			if err := t.sendDelete(ctx, c, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// existing returns the identities of the rows that have these entries' keys, or an error if two have the same.
func (t *polled) existing(ctx context.Context, entries []entry) (map[string]bool, error) {
	found := map[string]bool{}
	if len(entries) == 0 {
		return found, nil
	}
	return found, t.poller.database.Lookup(ctx, t.table.Select(t.table.Key, t.table.Key), keysOf(entries), func(values []record.Value) error {
		identity := identityOf(values)
		if found[identity] {
			return RepeatedKey(t.poller.source.Spec, t.table, values)
		}
		found[identity] = true
		return nil
	})
}

// settleDoubts sends every key that is in doubt.
func (t *polled) settleDoubts(ctx context.Context) error {
	doubts := make([]entry, 0, len(t.doubts))
	for _, e := range t.doubts {
		doubts = append(doubts, e)
	}
	var c change
	if err := t.resend(ctx, &c, doubts); err != nil {
		return err
	}
	return t.commit(ctx, &c)
}
