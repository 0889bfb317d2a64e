package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/store"
)

// Copy is a one-off load. Until it has finished it keeps a state folder in the user's cache and
// checkpoints in the destination, so the same command carries on where it was interrupted.
type Copy struct {
	engine   *Engine
	spec     *config.Broadcast
	progress load.Progress
}

// Copied is the result of a copy.
type Copied struct {
	Tables  []string `json:"tables"`
	Rows    int64    `json:"rows"` // Those that arrived.
	Failed  int64    `json:"failed"`
	Seconds float64  `json:"seconds"`
	// Refused has the first of the failed records.
	Refused []FailedRecord `json:"refused"`
}

const refusedShown = 100

// NewCopy prepares a copy of some tables, or of all.
func NewCopy(sourceURL, destinationURL string, tables []string, logger *slog.Logger) (*Copy, error) {
	source, sourceErr := config.ParseConnection("source", sourceURL, ".")
	destination, err := config.ParseConnection("destination", destinationURL, ".")
	if err := errors.Join(sourceErr, err); err != nil {
		return nil, err
	}
	if source.Database() == destination.Database() {
		return nil, &config.Error{Cause: "the source and the destination are the same database", Remedy: "name another destination"}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("find a folder for the copy's checkpoints: %w", err)
	}
	if len(tables) == 0 {
		tables = []string{"*"}
	}
	spec := &config.Broadcast{Name: "copy"}
	for _, table := range tables {
		spec.From = append(spec.From, config.Endpoint{Connection: source.Name, Name: table})
	}
	folder := fmt.Sprintf("copy-%016x", xxh3.HashString(fmt.Sprintf("%q %q %q", source.Database(), destination.Database(), tables)))
	cfg := &config.Config{
		State: filepath.Join(cache, "tidemark", folder), Broadcasts: []*config.Broadcast{spec},
		Connections: map[string]*config.Connection{source.Name: source, destination.Name: destination},
	}
	return &Copy{engine: New(cfg, logger), spec: spec}, nil
}

// Loads returns the copy's progress.
func (c *Copy) Loads() []Load {
	return []Load{{Name: "copy", Rows: c.progress.Rows.Load(), Total: c.progress.Total.Load()}}
}

// Run copies the tables.
func (c *Copy) Run(ctx context.Context) (Copied, error) {
	started, e := time.Now(), c.engine
	defer e.Close()
	source, err := e.database("source")
	if err != nil {
		return Copied{}, err
	}
	destination, err := e.database("destination")
	if err != nil {
		return Copied{}, err
	}
	_, statErr := os.Stat(e.config.State)
	routes, err := c.plan(ctx, source, destination, statErr == nil)
	if err != nil {
		return Copied{}, err
	}
	unlock, err := store.Lock(ctx, e.config.State)
	if err != nil {
		return Copied{}, err
	}
	defer unlock()
	copied, err := c.load(ctx, source, destination, routes)
	if err != nil {
		return copied, fmt.Errorf("%w\nthe same command carries on from here", err)
	}
	copied.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
	return copied, os.RemoveAll(e.config.State)
}

// plan finds every mistake before anything is written.
func (c *Copy) plan(ctx context.Context, source, destination broadcast.Database, resuming bool) ([]*deliver.Route, error) {
	resolved, err := capture.Resolve(ctx, source, c.spec, true)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	var routes []*deliver.Route
	for _, table := range resolved.Tables {
		spec := &config.Destination{Name: "destination", Into: config.Endpoint{Connection: "destination"}, Mode: config.ModeUpsert, Deletes: config.Deletes{Ignore: true}}
		if len(table.Key) == 0 {
			spec.Mode = config.ModeAppend
		}
		route, err := deliver.NewRoute(spec, table)
		if err == nil {
			routes, err = append(routes, route), examine(ctx, destination, route, resuming)
		}
		if err != nil && (!capture.NeedsMending(err) || len(routes) == 1 && route.Target == nil) {
			return nil, fmt.Errorf("destination: %w", err)
		}
		resolved.Problems = append(resolved.Problems, err)
	}
	return routes, errors.Join(resolved.Problems...)
}

func examine(ctx context.Context, destination broadcast.Database, route *deliver.Route, resuming bool) error {
	missing, _, err := load.Examine(ctx, destination, route, load.State{KeyLater: resuming})
	if err != nil || missing || resuming || len(route.Source.Key) > 0 {
		return err
	}
	empty, err := load.Empty(ctx, destination, route)
	if err == nil && !empty {
		return &config.Error{
			Cause:  route.Source.Table + " has no key and the destination's table has rows, so a copy could duplicate them",
			Remedy: "empty that table, or name the others with --table",
		}
	}
	return err
}

func (c *Copy) load(ctx context.Context, source, destination broadcast.Database, routes []*deliver.Route) (copied Copied, err error) {
	d, err := c.claim(ctx, destination)
	if err != nil {
		return copied, err
	}
	states, err := load.States(d.Marks)
	if err != nil {
		return copied, err
	}
	if len(states) > 0 {
		c.engine.logger.Info("carrying on with an interrupted copy")
	}
	byRoute := map[*deliver.Route]*load.Table{}
	for _, route := range routes {
		if byRoute[route], err = load.Prepare(ctx, d, route, states, 0, false); err != nil {
			return copied, err
		}
		copied.Tables = append(copied.Tables, route.Source.Table)
	}
	var tables []*load.Table
	for _, route := range d.SetRoutes(routes) {
		tables = append(tables, byRoute[route])
	}
	if err := load.Run(ctx, source, d, tables, &c.progress); err != nil {
		return copied, err
	}
	if err := d.RetryBlocked(ctx, 0); err != nil {
		return copied, err
	}
	for _, table := range tables {
		copied.Rows += table.LoadedRows
	}
	if err := c.tally(ctx, &copied); err != nil || !d.Atomic() {
		return copied, err
	}
	return copied, destination.Release(ctx, d.Store.LedgerID(d.ID))
}

func (c *Copy) claim(ctx context.Context, destination broadcast.Database) (*deliver.Destination, error) {
	state, err := c.engine.openStore(ctx, true)
	if err != nil {
		return nil, err
	}
	flow, err := state.EnsureFlow(ctx, c.spec.Name, "source")
	if err != nil {
		return nil, err
	}
	stored, err := state.EnsureDestination(ctx, flow.ID, "destination", "destination", 0)
	if err != nil {
		return nil, err
	}
	return deliver.Open(ctx, deliver.Options{
		Database: destination, Store: state, ID: stored.ID, Flow: flow.Name, Name: stored.Name, Timeout: c.engine.config.Connections["destination"].Timeout,
	})
}

func (c *Copy) tally(ctx context.Context, copied *Copied) (err error) {
	if copied.Failed, err = c.engine.CountFailed(ctx, store.FailedFilter{}); err != nil {
		return err
	}
	copied.Rows, copied.Refused = copied.Rows-copied.Failed, []FailedRecord{}
	for failed, err := range c.engine.Failed(ctx, store.FailedFilter{}) {
		if err != nil || len(copied.Refused) == refusedShown {
			return err
		}
		copied.Refused = append(copied.Refused, failed)
	}
	return nil
}
