// Package load prepares a destination's tables and fills them from the source, in key ranges
// that are copied side by side and checkpointed.
package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
	// LoadedRows is how many rows its load read, once that is done.
	LoadedRows int64 `json:"loaded_rows,omitempty"`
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
	// Wrong is how many missing or different rows the last verify found and left.
	Wrong int64 `json:"wrong,omitempty"`
	// From is the source's table.
	From   string `json:"from,omitempty"`
	Layout Layout `json:"layout,omitzero"`
}

// Table is a bound route and its state.
type Table struct {
	*deliver.Route
	State
}

const tablePrefix, rangePrefix = "table ", "range "

// StartedMark is set once a destination's first tables are prepared. Those that come later have joined.
const StartedMark = "started"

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
	return fmt.Sprintf("%s %x", specFingerprint(route), xxh3.Hash(codec.EncodeSchema(route.Source.Schema)))
}

func specFingerprint(route *deliver.Route) string {
	return fmt.Sprintf("%.16s", route.Spec.Fingerprint())
}

// Examine binds a route to the destination's table as Prepare would leave it, created or adapted, and
// makes sure that the user may do what the route needs. It changes nothing. before is the table's state, if it has one.
func Examine(ctx context.Context, database deliver.Database, route *deliver.Route, before State) (missing bool, a Adaptation, err error) {
	needs := route.Needs()
	a.Layout = layoutOf(route)
	target, err := connector.Find(ctx, database, route.Wanted.Table)
	if missing = errors.Is(err, connector.ErrNoTable); missing {
		needs |= connector.NeedCreate
		target, err = database.Design(ctx, route.Wanted)
	} else if err == nil {
		a, target, err = plan(ctx, database, route, target, before)
	}
	if err != nil {
		return missing, a, err
	}
	route.Ignored = a.Ignored
	route.Unindexed = before.KeyLater && len(target.Unique) == 0 && len(route.Wanted.Key) > 0
	return missing, a, errors.Join(route.Bind(target), database.Permit(ctx, target.Table, needs))
}

// BindAsIs binds a route to a table as it now is, without the columns that a run would ignore.
func BindAsIs(ctx context.Context, database deliver.Database, route *deliver.Route, target *connector.Table, before State) error {
	a, _, err := plan(ctx, database, route, target, before)
	if err != nil {
		return err
	}
	route.Ignored = a.Ignored
	if err = route.Bind(target); err != nil && len(a.Alterations) > 0 {
		return connector.Setupf("`tidemark run` does that", "%s is behind its source: the next step is to %s", route.Name(), a.Alterations[0])
	}
	return err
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
	stored := before.Encode()
	before.Owned = before.Owned && !shared
	missing, adaptation, err := Examine(ctx, d.Database, route, before)
	if err == nil && len(adaptation.Alterations) > 0 {
		err = adaptation.carryOut(ctx, d, route, &before)
	}
	if err != nil {
		return nil, err
	}
	t, marks := &Table{Route: route}, connector.Marks{}
	if known && !missing {
		t.State = before
		if t.Fingerprint != fingerprint(route) || !slices.Equal(before.Layout.Ignored, adaptation.Ignored) {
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
	t.From, t.Layout = route.Source.Table, adaptation.Layout
	if missing || !known || stored != t.Encode() {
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
		_, _, err = Examine(ctx, d.Database, route, t.State)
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
	// An empty table that has joined since is not one that `start: now` found already filled.
	state.Loaded = state.Loaded && (!state.Fresh || d.Marks[StartedMark] == "")
	// Without an index nothing would refuse a key that came twice, so none may.
	state.KeyLater = missing && !shared && !state.Loaded && d.Atomic() && route.Spec.Mode != config.ModeUpdate && route.KeyStaysUnique()
	if !missing && state.Owned && !shared {
		err = d.Database.Permit(ctx, route.Target.Table, connector.NeedFinish)
	}
	return state, err
}
