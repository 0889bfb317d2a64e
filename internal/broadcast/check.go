package broadcast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/store"
)

// Report is what `check` finds for a broadcast.
type Report struct {
	Name     string   `json:"name"`
	Tables   []string `json:"tables"`
	Capture  string   `json:"capture"`
	Installs []string `json:"installs"` // In the source.
	Creates  []string `json:"creates"`  // In the destinations.
	Notes    []string `json:"notes"`
	Problems []error  `json:"-"`
}

// Check examines a broadcast's source and destinations, and changes nothing.
func Check(ctx context.Context, env Env, spec *config.Broadcast) Report {
	c := &checker{env: env, spec: spec, Report: Report{Name: spec.Name, Tables: []string{}, Installs: []string{}, Creates: []string{}, Notes: []string{}}}
	connection := spec.From[0].Connection
	tables, err := c.checkSource(ctx)
	c.problem(connection, err)
	for _, to := range spec.To {
		c.problem(to.Into.Connection, c.checkDestination(ctx, to, tables))
	}
	for _, into := range copyEndpoints(spec) {
		route, err := deliver.CopyRoute(into)
		if err == nil {
			err = c.checkRoute(ctx, routePlan{route: route, shared: true}, load.State{})
		}
		c.problem(into.Connection, err)
	}
	return c.Report
}

type checker struct {
	Report
	env  Env
	spec *config.Broadcast
}

// problem adds each of the errors in err once, under the name of the connection unless it has a place in the config.
func (c *checker) problem(connection string, err error) {
	for _, problem := range capture.Flatten(err) {
		if _, placed := errors.AsType[*config.Error](problem); !placed {
			problem = fmt.Errorf("%s: %w", connection, problem)
		}
		if !slices.ContainsFunc(c.Problems, func(known error) bool { return known.Error() == problem.Error() }) {
			c.Problems = append(c.Problems, problem)
		}
	}
}

// reach returns a connection's connector once it has answered.
func (c *checker) reach(ctx context.Context, connection string) (Database, error) {
	database, err := c.env.Database(connection)
	if err != nil {
		return nil, err
	}
	timeout := c.env.Config.Connections[connection].Timeout
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if _, err = database.Describe(bounded, connector.OwnPrefix); errors.Is(err, connector.ErrNoTable) {
		err = nil
	} else if bounded.Err() != nil {
		err = fmt.Errorf("no answer for %s", timeout)
	}
	return database, err
}

func (c *checker) checkSource(ctx context.Context) ([]*connector.Table, error) {
	source, err := c.reach(ctx, c.spec.From[0].Connection)
	if err != nil {
		return nil, err
	}
	resolved, err := capture.Resolve(ctx, source, c.spec, false)
	if err != nil {
		return nil, err
	}
	// What else the unreadable tables need is shown too, to spare the user a round.
	problems, readable := resolved.Problems, resolved.Tables
	resolved.Tables = slices.Concat(readable, resolved.Unreadable)
	if len(resolved.Tables) == 0 {
		return nil, errors.Join(problems...)
	}
	for _, table := range resolved.Tables {
		c.Tables = append(c.Tables, table.Table)
	}
	for _, omit := range c.spec.Omit {
		if !resolved.Omitted[omit] && len(resolved.Problems) == 0 {
			problems = append(problems, noSuchColumn(c.spec.Place, omit, resolved.Tables))
		}
	}
	flow, id := store.Flow{}, connector.UnknownID
	if c.env.Store != nil {
		if flow, err = c.env.Store.FindFlow(ctx, c.spec.Name); err != nil {
			return nil, err
		}
	}
	if flow.ID != 0 {
		id = c.env.Store.CaptureID(flow.ID)
	}
	choice, err := capture.Choose(ctx, source, c.spec, connector.Capture{ID: id, Tables: resolved.Tables}, connector.Method(flow.Method))
	c.Capture, c.Installs, c.Notes = string(choice.Method), append(c.Installs, choice.Objects...), append(c.Notes, choice.Notes...)
	if choice.Why != "" {
		c.Notes = append(c.Notes, "capture is "+choice.Why)
	}
	return resolved.Tables, errors.Join(append(problems, err, capture.CheckKeys(ctx, source, c.spec, readable))...)
}

func noSuchColumn(place config.Place, name string, tables []*connector.Table) error {
	var names []string
	for _, table := range tables {
		names = append(names, table.Names()...)
	}
	remedy := "correct it, since a misspelt name would let the column through"
	if near := config.Nearest(name, names); near != "" {
		remedy = "did you mean " + near + "?"
	}
	return &config.Error{Place: place, Cause: "`omit` names " + name + ", which no table has", Remedy: remedy}
}

func (c *checker) checkDestination(ctx context.Context, to *config.Destination, tables []*connector.Table) error {
	plans, problems := planRoutes(ctx, c.env, c.spec, to, tables)
	if len(tables) > 0 {
		for _, only := range to.Only {
			if !slices.ContainsFunc(c.Tables, func(table string) bool { return capture.Matches(only, table) }) {
				problems = append(problems, &config.Error{
					Place: to.Place, Cause: "`only` names " + only + ", which is not a table of this broadcast", Remedy: "its tables are " + strings.Join(c.Tables, ", "),
				})
			}
		}
		for _, omit := range to.Omit {
			if !slices.ContainsFunc(tables, func(table *connector.Table) bool { return table.Find(omit) >= 0 }) {
				problems = append(problems, noSuchColumn(to.Place, omit, tables))
			}
		}
	}
	if _, err := c.reach(ctx, to.Into.Connection); err != nil {
		return errors.Join(append(problems, err)...)
	}
	states, err := readStates(ctx, c.env, c.spec, to)
	if err != nil {
		return errors.Join(append(problems, err)...)
	}
	for _, plan := range plans {
		problems = append(problems, c.checkRoute(ctx, plan, plan.state(states)))
	}
	return errors.Join(problems...)
}

// checkRoute examines a route's table. Unless it is shared, it may become ours.
func (c *checker) checkRoute(ctx context.Context, plan routePlan, before load.State) error {
	route := plan.route
	database, err := c.reach(ctx, route.Spec.Into.Connection)
	if err != nil {
		return err
	}
	missing, adaptation, err := load.Examine(ctx, database, route, before)
	if err != nil {
		return err
	}
	for _, alteration := range adaptation.Alterations {
		c.Notes = append(c.Notes, fmt.Sprintf("in %s, `run` will %s", route.Name(), alteration))
	}
	c.Notes = append(c.Notes, adaptation.Notes(route.Name())...)
	if !route.KeysApart() && !route.Spec.Deletes.Ignore {
		c.Notes = append(c.Notes, "the key of "+route.Name()+" is computed: rows of the source that get the same one overwrite and delete each other; `verify` finds them")
	}
	if missing {
		c.Creates = append(c.Creates, route.Name())
	} else if !plan.shared && !before.Loaded {
		if empty, err := load.Empty(ctx, database, route); err != nil || !empty {
			return err
		}
		return database.Permit(ctx, route.Target.Table, connector.NeedFinish)
	}
	return nil
}
