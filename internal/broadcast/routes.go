package broadcast

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
)

// routePlan is a route that is not bound yet.
type routePlan struct {
	route  *deliver.Route
	shared bool // Something else in the config writes its table too.
}

// state returns what the marks say about the plan's table, as a run would take it.
func (p routePlan) state(states map[string]load.State) load.State {
	state := states[load.MarkName(p.route.Source.Table)]
	state.Owned = state.Owned && !p.shared
	return state
}

// planRoutes compiles a destination for each of the source's tables that it takes, and returns the mistakes of the others.
func planRoutes(ctx context.Context, env Env, flow *config.Broadcast, to *config.Destination, tables []*connector.Table) (plans []routePlan, problems []error) {
	for _, table := range tables {
		if !takes(to, table.Table) {
			continue
		}
		route, err := deliver.NewRouteWith(to, table, env.catalog(ctx))
		plan := routePlan{route: route}
		if err == nil {
			plan.shared, err = checkSharing(env.Config, flow, route, tables)
			route.Shared = plan.shared
		}
		if err != nil {
			problems = append(problems, err)
		} else {
			plans = append(plans, plan)
		}
	}
	return plans, problems
}

func takes(to *config.Destination, table string) bool {
	return len(to.Only) == 0 || slices.ContainsFunc(to.Only, func(only string) bool { return capture.Matches(only, table) })
}

// writer is a destination of the config, for one of its source's tables where that is known.
type writer struct {
	flow  *config.Broadcast
	to    *config.Destination
	table string
}

// checkSharing reports whether others write a route's table, and refuses it if they could overwrite each other's rows.
func checkSharing(cfg *config.Config, flow *config.Broadcast, route *deliver.Route, tables []*connector.Table) (shared bool, err error) {
	own := writer{flow, route.Spec, route.Source.Table}
	sameDatabase := func(a, b string) bool { return cfg.Connections[a].Database() == cfg.Connections[b].Database() }
	if sameDatabase(flow.From[0].Connection, own.to.Into.Connection) && slices.ContainsFunc(tables, func(table *connector.Table) bool {
		return strings.EqualFold(table.Table, route.Wanted.Table)
	}) {
		return false, &config.Error{Place: own.to.Place, Cause: route.Name() + " is also a source of this broadcast", Remedy: "send it to another table or database"}
	}
	for _, otherFlow := range cfg.Broadcasts {
		for _, to := range otherFlow.To {
			if !sameDatabase(to.Into.Connection, own.to.Into.Connection) {
				continue
			}
			for _, other := range writersOf(route.Wanted.Table, otherFlow, to, otherFlow == flow, tables) {
				if other == own {
					continue
				}
				if shared = true; own.mayCollide(other) {
					return true, &config.Error{
						Place:  own.to.Place,
						Cause:  fmt.Sprintf("%s is also written from %s by %s, with keys that can collide", route.Name(), other.table, otherFlow.Name),
						Remedy: "put a column into `key` that `set` gives a different constant for each, or say `shared: true` on both",
					}
				}
			}
		}
	}
	return shared, nil
}

// writersOf returns the ways in which a destination writes the named table. The source's tables
// are known for our own flow only; for others the config's names stand in.
func writersOf(target string, flow *config.Broadcast, to *config.Destination, ours bool, tables []*connector.Table) (writers []writer) {
	if to.Into.Name != "" && !strings.EqualFold(to.Into.Name, target) {
		return nil
	}
	var names []string
	if ours {
		for _, table := range tables {
			names = append(names, table.Table)
		}
	} else {
		for _, from := range flow.From {
			names = append(names, from.Name)
		}
	}
	for _, name := range names {
		switch {
		case to.Into.Name != "" && (takes(to, name) || strings.Contains(name, "*")):
			writers = append(writers, writer{flow, to, name})
		case to.Into.Name == "" && ours && name == target && takes(to, name),
			to.Into.Name == "" && !ours && capture.Matches(name, target) && takes(to, target):
			writers = append(writers, writer{flow, to, target})
		}
	}
	return writers
}

func (w writer) mayCollide(other writer) bool {
	if w.to.Shared && other.to.Shared || w.to.Mode == config.ModeAppend && other.to.Mode == config.ModeAppend {
		return false
	}
	return !slices.ContainsFunc(w.to.Key, func(column string) bool {
		ours, fixed := w.constant(column)
		theirs, alsoFixed := other.constant(column)
		return fixed && alsoFixed && !strings.EqualFold(ours, theirs)
	})
}

// constant returns what a column of the key holds in every row that the writer writes.
func (w writer) constant(column string) (string, bool) {
	if !slices.ContainsFunc(w.to.Key, func(key string) bool { return strings.EqualFold(key, column) }) {
		return "", false
	}
	for _, assignment := range slices.Concat(w.to.Map, w.to.Set) {
		switch {
		case !strings.EqualFold(assignment.Column, column):
		case assignment.Constant != nil:
			return assignment.Constant.String(), true
		case strings.TrimSpace(assignment.Expression.Source) == "change.table":
			return w.table, !strings.Contains(w.table, "*")
		}
	}
	return "", false
}
