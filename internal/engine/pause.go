package engine

import (
	"context"

	"example.com/tidemark/internal/broadcast"
)

type pauseRequest struct {
	broadcast.Scope
	Paused bool `json:"paused"`
}

// SetPaused pauses or resumes a flow's destinations, across restarts too, and returns their names.
func (e *Engine) SetPaused(ctx context.Context, name string, scope broadcast.Scope, paused bool) (names []string, err error) {
	if _, err := e.flows([]string{name}); err != nil {
		return nil, err
	}
	state, err := e.openStore(ctx, true)
	if err == nil {
		err = e.submit(ctx, state, request{Flow: name, Pause: &pauseRequest{scope, paused}}, &names)
	}
	return names, err
}

func (e *Engine) pause(ctx context.Context, name string, r pauseRequest) (names []string, err error) {
	specs, err := e.flows([]string{name})
	if err != nil {
		return nil, err
	}
	destinations, err := r.Destinations(specs[0])
	if err != nil {
		return nil, err
	}
	state, err := e.openStore(ctx, true)
	if err != nil {
		return nil, err
	}
	flow, err := state.EnsureFlow(ctx, name, specs[0].From[0].Connection)
	if err != nil {
		return nil, err
	}
	for _, to := range destinations {
		if err := state.SetPaused(ctx, flow.ID, to.Name, r.Paused); err != nil {
			return nil, err
		}
		names = append(names, to.Name)
	}
	if running := e.runningFlow(name); running != nil {
		running.SetPaused(r.Scope, r.Paused)
	}
	return names, nil
}
