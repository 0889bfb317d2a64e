// Package engine builds the flows of a config and supervises them. It is the one place that names connectors.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector/mysql"
	"example.com/tidemark/internal/connector/postgres"
	"example.com/tidemark/internal/connector/sqlite"
	"example.com/tidemark/internal/store"
)

// Engine does what the verbs of the command line ask. Each works whether or not another process is running the flows.
type Engine struct {
	config *config.Config
	logger *slog.Logger

	starting sync.Mutex // Held while a flow runs for a request alone.

	mu        sync.Mutex
	store     *store.Store
	databases map[pool]broadcast.Database
	running   map[string]*runningFlow
}

// New returns an engine for a config, without touching anything.
func New(cfg *config.Config, logger *slog.Logger) *Engine {
	return &Engine{config: cfg, logger: logger, databases: map[pool]broadcast.Database{}, running: map[string]*runningFlow{}}
}

// Close closes the store and all connections.
func (e *Engine) Close() {
	for _, database := range e.databases {
		database.Close()
	}
	if e.store != nil {
		e.store.Close()
	}
}

// connect returns a new connector for a connection.
func (e *Engine) connect(name string) (database broadcast.Database, err error) {
	connection := e.config.Connections[name]
	if connection == nil {
		return nil, &config.Error{Cause: fmt.Sprintf("the connection %q is no longer in the config", name), Remedy: "put it back for this command"}
	}
	switch connection.Scheme {
	case "postgres":
		database, err = postgres.Open(connection.URL, connection.Timeout)
	case "mysql":
		database, err = mysql.Open(connection.URL, connection.Timeout)
	default:
		database, err = sqlite.Open(connection.URL, connection.Timeout)
	}
	if err != nil {
		return nil, &config.Error{Place: connection.Place, Cause: fmt.Sprintf("connection %q: %v", name, err), Remedy: "docs/connections.md lists the parameters"}
	}
	return database, nil
}

// pool names a connector that flows share.
type pool struct {
	connection string
	forLookups bool
}

func (e *Engine) database(name string) (broadcast.Database, error) {
	return e.shared(pool{connection: name})
}

func (e *Engine) lookupDatabase(name string) (broadcast.Database, error) {
	return e.shared(pool{connection: name, forLookups: true})
}

func (e *Engine) shared(p pool) (broadcast.Database, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.databases[p] == nil {
		database, err := e.connect(p.connection)
		if err != nil {
			return nil, err
		}
		e.databases[p] = database
	}
	return e.databases[p], nil
}

// openStore opens the store. Without create, it returns nil where there is none yet.
func (e *Engine) openStore(ctx context.Context, create bool) (*store.Store, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var err error
	if e.store == nil {
		if e.store, err = store.Open(ctx, e.config.State, create); errors.Is(err, store.ErrEmpty) {
			err = nil
		}
	}
	return e.store, err
}

func (e *Engine) env(ctx context.Context, create bool) (broadcast.Env, error) {
	state, err := e.openStore(ctx, create)
	return broadcast.Env{Config: e.config, Store: state, Logger: e.logger, Database: e.database, Private: e.connect, Lookups: e.lookupDatabase}, err
}

// flows returns the named flows, or all for none.
func (e *Engine) flows(names []string) ([]*config.Broadcast, error) {
	var known []string
	for _, spec := range e.config.Broadcasts {
		known = append(known, spec.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			remedy := "its flows are " + strings.Join(known, ", ")
			if near := config.Nearest(name, known); near != "" {
				remedy = "did you mean " + near + "?"
			}
			return nil, &config.Error{Cause: fmt.Sprintf("the config has no flow %q", name), Remedy: remedy}
		}
	}
	return slices.DeleteFunc(slices.Clone(e.config.Broadcasts), func(spec *config.Broadcast) bool {
		return len(names) > 0 && !slices.Contains(names, spec.Name)
	}), nil
}

// Status is what `status` shows.
type Status struct {
	Running bool               `json:"running"`
	Flows   []broadcast.Status `json:"flows"`
}

// Status returns the state of the named flows, or of all.
func (e *Engine) Status(ctx context.Context, names []string) (Status, error) {
	specs, err := e.flows(names)
	if err != nil {
		return Status{}, err
	}
	state, err := e.openStore(ctx, false)
	if err != nil {
		return Status{}, err
	}
	status := Status{Running: state != nil && store.Locked(e.config.State)}
	for _, spec := range specs {
		flow, err := broadcast.ReadStatus(ctx, state, spec, status.Running)
		if err != nil {
			return status, err
		}
		status.Flows = append(status.Flows, flow)
	}
	return status, nil
}
