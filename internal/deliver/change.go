package deliver

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/mapping"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// Input is changes to deliver, in the source's order.
type Input struct {
	Block    *record.Block
	Sequence int64 // The block's place in the log, or 0.
	// Fresh says that the Loaded rows are not in the destination yet.
	Fresh bool
	// Mapped says that the rows are Deletes of the destination's own keys, under their source table's name.
	Mapped bool
	// Origin tells the rows of this input from all others, where they are appended and so have no key to do it.
	Origin []byte

	keys [][]byte // For each change, the source key under which it was parked.
}

// Identities that are not a key's start with one of these, which no kind has.
const (
	ofOtherSide = 0xff // The other side's identity follows.
	ofNoKey     = 0xfe
)

// staged is a batch at each step of its way to the destination, row for row.
type staged struct {
	input                  *Input
	route                  *Route
	mapping                *mapping.Mapping // The route's, with what this batch looked up.
	shape                  *shape
	source, mapped, fitted *record.Batch
}

// change is one row of a staged batch, and what has become of it.
type change struct {
	*staged
	index    int
	place    int // Among its input's changes.
	order    int // Among all that are applied together.
	identity []byte
	action   connector.Action
	partial  bool // Some values are Absent.
	round    int  // Partial changes to one key are applied one after another.
	err      *record.Error

	previous  *change // The change before it with the same key.
	movedFrom *change // The Delete of the key that its row had.
	overtaken bool    // A later change has the same key.
	rulesUsed []bool
}

func (c *change) row() record.Row       { return c.fitted.Row(c.index) }
func (c *change) sourceRow() record.Row { return c.source.Row(c.index) }
func (c *change) op() record.Op         { return c.row().Op() }
func (c *change) blocked() bool         { return c.err != nil && c.err.Kind.Blocked() }

// stage maps and fits a batch, and returns a change for each of its rows.
func (r *Route) stage(ctx context.Context, input *Input, batch *record.Batch) ([]change, error) {
	s := &staged{input: input, route: r, shape: r.main, source: batch, mapped: batch}
	refused := map[int]*record.Error{}
	var err error
	if input.Mapped {
		if s.shape, err = r.shapeOf(batch.Schema); err != nil {
			return nil, err
		}
	} else {
		var refusals []record.Refusal
		s.source = r.conform(batch)
		if s.mapping, err = r.Mapping.Resolve(ctx, s.source); err != nil {
			return nil, err
		}
		s.mapped, refusals = s.mapping.Apply(s.source)
		for _, refusal := range refusals {
			refused[refusal.Index] = refusal.Err
		}
		if err := s.keepDropped(batch); err != nil {
			return nil, err
		}
	}
	s.fitted = s.shape.fit(s.mapped, r.appends(), refused)
	changes := make([]change, batch.Len())
	identities := make([]byte, 0, 12*len(changes))
	for i := range changes {
		c := &changes[i]
		c.staged, c.index = s, i
		if len(refused) > 0 {
			c.err = refused[i]
		}
		if op := c.op(); op == record.Skip || op.Clears() {
			continue
		} else if op == record.Moved && i > 0 {
			c.movedFrom = &changes[i-1]
		}
		start := len(identities)
		identities = c.classify(identities)
		c.identity = identities[start:len(identities):len(identities)]
	}
	return changes, nil
}

// classify notes what is wrong with the change on the face of it, and appends its identity at the destination.
func (c *change) classify(dst []byte) []byte {
	row := c.row()
	op, kinds := row.Op(), row.Kinds()
	c.partial = slices.Contains(kinds, record.Absent)
	switch {
	case op == record.Oversize:
		c.err = record.Errorf(record.TooLong, "the row is larger than the %d MiB that Tidemark carries; make it smaller, or leave its large column out with `omit`", record.MaxRowBytes>>20)
	case c.err == nil && c.partial && c.route.appends():
		c.err = &record.Error{Kind: record.InvalidValue, Column: row.Schema().Columns[slices.Index(kinds, record.Absent)].Name,
			Message: "the source's log left this value out, and the row is gone; REPLICA IDENTITY FULL makes it log every value"}
	}
	if c.route.appends() {
		return dst
	}
	if slices.ContainsFunc(row.Schema().Key, func(column int) bool { return kinds[column] <= record.Absent }) {
		if c.err == nil {
			c.err = record.Errorf(record.NotNull, "the change does not say which row it is for")
		}
		return append(append(dst, ofOtherSide), c.sourceKey()...)
	}
	return row.AppendIdentity(dst)
}

// keyless reports whether the change has no valid key at the destination.
func (c *change) keyless() bool { return len(c.identity) == 0 || c.identity[0] == ofOtherSide }

// sourceKey returns what tells the change's row from the others at the source.
func (c *change) sourceKey() []byte {
	row := c.sourceRow()
	switch {
	case c.input.keys != nil:
		return c.input.keys[c.place]
	case c.input.Mapped:
		return row.AppendIdentity([]byte{ofOtherSide})
	case c.route.appends():
		origin := binary.BigEndian.AppendUint64(append([]byte{ofNoKey}, c.input.Origin...), uint64(c.input.Sequence))
		return binary.BigEndian.AppendUint32(origin, uint32(c.place))
	case !row.Key().Whole():
		// Several rows may have NULL in the same key.
		hash := xxh3.New()
		_, _ = hash.Write(record.Key(row.Values(nil)).AppendIdentity(nil)) // It never fails.
		return hash.Sum([]byte{ofNoKey})
	default:
		return row.AppendIdentity(nil)
	}
}

func (c *change) failedKey() store.FailedKey {
	key := store.FailedKey{Table: c.route.Source.Table, Source: c.sourceKey()}
	if !c.keyless() {
		key.Target = c.identity
	}
	return key
}
