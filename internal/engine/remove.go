package engine

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/store"
)

// Remove takes a flow's capture out of its source and its positions out of its destinations, and
// forgets its log and failed records. It leaves users' data alone, and reports whether there was anything to remove.
func (e *Engine) Remove(ctx context.Context, name string) (bool, error) {
	state, err := e.openStore(ctx, false)
	var flow store.Flow
	if err == nil && state != nil {
		flow, err = state.FindFlow(ctx, name)
	}
	if err != nil {
		return false, err
	}
	if flow.ID == 0 {
		_, err := e.flows([]string{name})
		return false, err
	}
	return true, e.submit(ctx, state, request{Flow: name, Remove: true}, nil)
}

func (e *Engine) remove(ctx context.Context, name string) error {
	e.starting.Lock()
	defer e.starting.Unlock()
	state, err := e.openStore(ctx, true)
	if err != nil {
		return err
	}
	if running := e.runningFlow(name); running != nil {
		running.stop()
		<-running.done
	}
	flow, err := state.FindFlow(ctx, name)
	if err != nil || flow.ID == 0 {
		return err
	}
	if flow.Method != "" && !connector.Method(flow.Method).Polls() {
		if err := e.uninstall(ctx, flow.Connection, state.CaptureID(flow.ID)); err != nil {
			return err
		}
	}
	if err := e.releaseLedgers(ctx, state, flow.ID); err != nil {
		return err
	}
	return state.RemoveFlow(ctx, flow.ID)
}

func (e *Engine) uninstall(ctx context.Context, connection, id string) error {
	source, err := e.database(connection)
	if err != nil {
		return err
	}
	for _, method := range source.Methods() {
		if err := source.Capturer(method).Remove(ctx, id); err != nil {
			return fmt.Errorf("%s: %w", connection, err)
		}
	}
	return nil
}

// releaseLedgers passes over connections that have left the config: a position harms nobody.
func (e *Engine) releaseLedgers(ctx context.Context, state *store.Store, flow int64) error {
	destinations, err := state.Destinations(ctx, flow)
	if err != nil {
		return err
	}
	for _, d := range destinations {
		if d.Ledger != store.InDestination || e.config.Connections[d.Connection] == nil {
			continue
		}
		database, err := e.database(d.Connection)
		if err == nil {
			err = database.Release(ctx, state.LedgerID(d.ID))
		}
		if err != nil {
			return fmt.Errorf("%s: %w; run `tidemark remove` again when it can be reached, or take the connection out of the config", d.Connection, err)
		}
	}
	return nil
}

// RemoveOrphan takes out of a source the capture of an installation that no longer exists.
func (e *Engine) RemoveOrphan(ctx context.Context, connection, id string) error {
	if e.config.Connections[connection] == nil {
		return &config.Error{Cause: fmt.Sprintf("the config has no connection %q", connection), Remedy: "write CONNECTION/ID, as `tidemark check` shows it"}
	}
	ids, err := e.installed(ctx, connection)
	if err != nil {
		return err
	}
	if !slices.Contains(ids, id) {
		return &config.Error{Cause: fmt.Sprintf("%s has no capture %q", connection, id), Remedy: "`tidemark check` lists those that it has"}
	}
	state, err := e.openStore(ctx, false)
	if err != nil {
		return err
	}
	if state != nil {
		flows, err := state.Flows(ctx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(flows, func(f store.Flow) bool { return state.CaptureID(f.ID) == id && f.Connection == connection }); i >= 0 {
			return &config.Error{Cause: "that capture belongs to the flow " + flows[i].Name, Remedy: "run `tidemark remove " + flows[i].Name + "`"}
		}
	}
	return e.uninstall(ctx, connection, id)
}
