package engine

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/store"
)

// Checked is what `check` finds.
type Checked struct {
	Flows []broadcast.Report
	// Notes are about what is installed in the sources without belonging to a flow of the config.
	Notes []string
}

// Check examines the named flows, or all, and changes nothing.
func (e *Engine) Check(ctx context.Context, names []string) (Checked, error) {
	specs, err := e.flows(names)
	if err != nil {
		return Checked{}, err
	}
	env, err := e.env(ctx, false)
	if err != nil {
		return Checked{}, err
	}
	checked := Checked{Flows: checkAll(ctx, env, specs), Notes: []string{}}
	var stored []store.Flow
	if env.Store != nil {
		if stored, err = env.Store.Flows(ctx); err != nil {
			return checked, err
		}
	}
	var accounted, visited []string
	for _, flow := range stored {
		accounted = append(accounted, env.Store.CaptureID(flow.ID))
		if _, err := e.flows([]string{flow.Name}); err != nil && flow.Method != "" {
			checked.Notes = append(checked.Notes, fmt.Sprintf("the flow %s is no longer in the config, and its capture is still in %s; `tidemark remove %[1]s` takes it out", flow.Name, flow.Connection))
		}
	}
	for i, spec := range specs {
		connection := spec.From[0].Connection
		if len(checked.Flows[i].Tables) == 0 || slices.Contains(visited, connection) {
			continue
		}
		visited = append(visited, connection)
		ids, err := e.installed(ctx, connection)
		if err != nil {
			return checked, err
		}
		for _, id := range ids {
			if !slices.Contains(accounted, id) {
				checked.Notes = append(checked.Notes, fmt.Sprintf(
					"%s has the capture %s of another installation; if that is gone, `tidemark remove --orphan %[1]s/%[2]s` takes it out", connection, id))
			}
		}
	}
	return checked, nil
}

func (e *Engine) installed(ctx context.Context, connection string) ([]string, error) {
	database, err := e.database(connection)
	if err != nil {
		return nil, err
	}
	return database.Installed(ctx)
}

func checkAll(ctx context.Context, env broadcast.Env, specs []*config.Broadcast) []broadcast.Report {
	reports := make([]broadcast.Report, len(specs))
	var group errgroup.Group
	group.SetLimit(8)
	for i, spec := range specs {
		group.Go(func() error {
			reports[i] = broadcast.Check(ctx, env, spec)
			return nil
		})
	}
	_ = group.Wait() // Problems are in the reports.
	return reports
}
