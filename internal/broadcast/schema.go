package broadcast

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/store"
)

// vanished returns a Setup error for each table that a pattern once matched and the source no longer
// offers, for as long as its copy exists. The source itself reports a table that `from` names in full.
func (s *session) vanished(ctx context.Context, states map[string]load.State) (held []error, err error) {
	for _, mark := range slices.Sorted(maps.Keys(states)) {
		name := states[mark].From
		matched := slices.ContainsFunc(s.b.spec.From, func(from config.Endpoint) bool {
			return strings.Contains(from.Name, "*") && capture.Matches(from.Name, name)
		})
		offered := slices.ContainsFunc(s.view.Tables, func(table *connector.Table) bool { return table.Table == name })
		if name == "" || offered || !matched || !takes(s.spec, name) {
			continue
		}
		into := s.spec.Into
		if into.Name == "" {
			into.Name = name
		}
		if _, err := connector.Find(ctx, s.database, into.Name); errors.Is(err, connector.ErrNoTable) {
			continue
		} else if err != nil {
			return nil, err
		}
		held = append(held, connector.Setupf("bring it back, or let it go: drop or rename "+into.String()+", or list the other tables in `only`",
			"%s/%s was dropped or renamed, or can no longer be captured, so %s gets no more of its changes", s.b.spec.From[0].Connection, name, into))
	}
	return held, nil
}

// checkTargets returns errReplan if someone has changed the columns of a table since it was bound.
func (s *session) checkTargets(ctx context.Context) error {
	ctx, cancel := s.d.Patiently(ctx)
	defer cancel()
	for _, table := range s.tables {
		now, err := s.database.Describe(ctx, table.Target.Table)
		if errors.Is(err, connector.ErrNoTable) || err == nil && !slices.Equal(now.Columns, table.Target.Columns) {
			return errReplan
		} else if err != nil {
			return err
		}
	}
	return nil
}

// watchIgnored returns a channel that receives once a table gains a column that is being ignored.
func (s *session) watchIgnored(ctx context.Context) <-chan struct{} {
	due := make(chan struct{})
	for _, table := range s.tables {
		if name, ignored := table.Target.Table, table.Layout.Ignored; len(ignored) > 0 {
			go s.awaitColumn(ctx, name, ignored, due)
		}
	}
	return due
}

func (s *session) awaitColumn(ctx context.Context, table string, columns []string, due chan<- struct{}) {
	for sleep(ctx, recheckEvery, nil); ctx.Err() == nil; sleep(ctx, recheckEvery, nil) {
		bounded, cancel := s.d.Patiently(ctx)
		now, err := s.database.Describe(bounded, table)
		cancel()
		// Deliveries report a destination that is failing.
		if err == nil && slices.ContainsFunc(columns, func(name string) bool { return now.Find(name) >= 0 }) {
			select {
			case due <- struct{}{}:
			case <-ctx.Done():
			}
			return
		}
	}
}

// readStates returns what a destination's marks say about its tables, without claiming it.
func readStates(ctx context.Context, env Env, spec *config.Broadcast, to *config.Destination) (map[string]load.State, error) {
	if env.Store == nil {
		return nil, nil
	}
	flow, err := env.Store.FindFlow(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	known, err := env.Store.Destinations(ctx, flow.ID)
	i := slices.IndexFunc(known, func(d store.Destination) bool { return d.Name == to.Name })
	if err != nil || i < 0 {
		return nil, err
	}
	database, err := env.Database(to.Into.Connection)
	if err != nil {
		return nil, err
	}
	marks, err := deliver.PeekMarks(ctx, database, env.Store, known[i].ID)
	if err != nil {
		return nil, err
	}
	return load.States(marks)
}
