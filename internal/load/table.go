// Package load prepares a destination's tables and fills them from the source, in key ranges
// that are copied side by side and checkpointed.
package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// State is what a destination's marks say about one table. It is stored as JSON.
type State struct {
	// Owned says that the table was missing or empty before the first write, and that no other flow writes it.
	Owned bool `json:"owned,omitempty"`
	// Fresh says that it was missing or empty, so that no row of the load is there yet.
	Fresh  bool `json:"fresh,omitempty"`
	Loaded bool `json:"loaded,omitempty"`
	// KeyLater says that it was created without its key, which the end of the load adds.
	KeyLater bool `json:"key_later,omitempty"`
	// Since is the log's sequence when the load or the last resync began: earlier gaps do not matter.
	Since int64 `json:"since"`
	// Fingerprint is of the source's columns and of the mapping, as the rows were written.
	Fingerprint string `json:"fingerprint"`
	// Stale is why the table needs a resync, or "".
	Stale string `json:"stale,omitempty"`
	// Extras says that it may hold rows that the source lacks.
	Extras bool `json:"extras,omitempty"`
}

// Table is a bound route and its state.
type Table struct {
	*deliver.Route
	State
}

const tablePrefix, rangePrefix = "table ", "range "

func markID(sourceTable string) string { return fmt.Sprintf("%016x", xxh3.HashString(sourceTable)) }

// MarkName returns the name of the mark that holds a source table's state.
func MarkName(sourceTable string) string { return tablePrefix + markID(sourceTable) }

// Encode returns the state as a mark.
func (s State) Encode() string {
	text, _ := json.Marshal(s) // Plain fields always marshal.
	return string(text)
}

// States returns, by mark name, the state of every table that a destination has had.
func States(marks connector.Marks) (map[string]State, error) {
	states := map[string]State{}
	for name, value := range marks {
		if strings.HasPrefix(name, tablePrefix) {
			var state State
			if err := json.Unmarshal([]byte(value), &state); err != nil {
				return nil, fmt.Errorf("read the mark %q: %w", name, err)
			}
			states[name] = state
		}
	}
	return states, nil
}

// Mark adds the table's state to marks, and returns them.
func (t *Table) Mark(marks connector.Marks) connector.Marks {
	marks[MarkName(t.Source.Table)] = t.Encode()
	return marks
}

// forgetRanges adds to marks the removal of the table's checkpoints.
func (t *Table) forgetRanges(existing, marks connector.Marks) connector.Marks {
	for name := range existing {
		if strings.HasPrefix(name, t.rangePrefix()) {
			marks[name] = ""
		}
	}
	return marks
}

func (t *Table) rangePrefix() string { return rangePrefix + markID(t.Source.Table) + " " }

func fingerprint(route *deliver.Route) string {
	var codec record.Codec
	return fmt.Sprintf("%.16s %x", route.Spec.Fingerprint(), xxh3.Hash(codec.EncodeSchema(route.Source.Schema)))
}

// Examine binds a route to the destination's table or, where that is missing, to the one that
// would be created, and makes sure that the user may do what the route needs. It changes nothing.
// With midLoad, a table that has no key yet is taken for one whose load is unfinished.
func Examine(ctx context.Context, database deliver.Database, route *deliver.Route, midLoad bool) (missing bool, err error) {
	needs := route.Needs()
	target, err := connector.Find(ctx, database, route.Wanted.Table)
	if missing = errors.Is(err, connector.ErrNoTable); missing {
		needs |= connector.NeedCreate
		target, err = database.Design(ctx, route.Wanted)
	}
	if err != nil {
		return missing, err
	}
	route.Unindexed = midLoad && len(target.Unique) == 0 && len(route.Wanted.Key) > 0
	return missing, errors.Join(route.Bind(target), database.Permit(ctx, target.Table, needs))
}

// Empty reports whether a bound route's table has no rows.
func Empty(ctx context.Context, database deliver.Database, route *deliver.Route) (bool, error) {
	if route.Spec.Mode == config.ModeAppend && database.Permit(ctx, route.Target.Table, connector.NeedSelect) != nil {
		return false, ctx.Err() // Appending needs no right to read.
	}
	found := errors.New("found a row")
	err := database.Read(ctx, route.Target.Select([]int{0}, nil), connector.Range{}, func([]record.Value) error { return found })
	if errors.Is(err, found) {
		return false, nil
	}
	return err == nil, err
}

// Prepare makes a route ready for writing: it creates its table if need be, and records whether
// the table is ours before anything is written to it. states are those of States, since is
// the log's sequence now, and shared says that another flow writes the table too.
func Prepare(ctx context.Context, d *deliver.Destination, route *deliver.Route, states map[string]State, since int64, shared bool) (*Table, error) {
	before, known := states[MarkName(route.Source.Table)]
	missing, err := Examine(ctx, d.Database, route, before.KeyLater)
	if err != nil {
		return nil, err
	}
	t, marks := &Table{Route: route}, connector.Marks{}
	if known && !missing {
		t.State = before
		if t.Fingerprint != fingerprint(route) {
			t.Stale, t.Fingerprint = "its columns, filter or mapping changed", fingerprint(route)
		}
	} else {
		if t.State, err = firstState(ctx, d, route, missing, shared); err != nil {
			return nil, err
		}
		t.Since = since
		t.forgetRanges(d.Marks, marks)
	}
	t.State.Owned = t.State.Owned && !shared
	route.Owned = t.State.Owned
	if missing || !known || before != t.State {
		if err := d.Mark(ctx, t.Mark(marks)); err != nil {
			return nil, err
		}
	}
	if missing {
		if shared {
			err = deliver.CreateShared(ctx, d.Database, route.Wanted)
		} else {
			err = d.Database.Create(ctx, route.Wanted, t.KeyLater)
		}
		if err != nil {
			return nil, fmt.Errorf("create %s: %w", route.Name(), err)
		}
		_, err = Examine(ctx, d.Database, route, t.KeyLater)
	}
	return t, err
}

func firstState(ctx context.Context, d *deliver.Destination, route *deliver.Route, missing, shared bool) (state State, err error) {
	state = State{Fresh: missing, Loaded: route.Spec.Start == config.StartNow, Fingerprint: fingerprint(route)}
	if !missing {
		if state.Fresh, err = Empty(ctx, d.Database, route); err != nil {
			return state, err
		}
	}
	state.Owned = state.Fresh
	// Without an index nothing would refuse a key that came twice, so none may.
	state.KeyLater = missing && !shared && !state.Loaded && d.Atomic() && route.Spec.Mode != config.ModeUpdate && route.KeyStaysUnique()
	if !missing && state.Owned && !shared {
		err = d.Database.Permit(ctx, route.Target.Table, connector.NeedFinish)
	}
	return state, err
}
