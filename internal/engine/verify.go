package engine

import (
	"context"
	"fmt"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/store"
	"example.com/tidemark/internal/verify"
)

// Verify compares a flow's destinations with its source, and repairs them if asked. It returns
// the reports that it could make beside any error.
func (e *Engine) Verify(ctx context.Context, name string, v broadcast.Verification) (reports []verify.Report, err error) {
	specs, err := e.flows([]string{name})
	if err != nil {
		return nil, err
	}
	env, err := e.env(ctx, false)
	var flow store.Flow
	if err == nil && env.Store != nil {
		flow, err = env.Store.FindFlow(ctx, name)
	}
	switch {
	case err != nil:
		return nil, err
	case flow.Method == "" && v.Writes():
		return nil, &config.Error{Cause: name + " has not run yet", Remedy: fmt.Sprintf("`tidemark run %s --once` loads its destinations", name)}
	case flow.Method == "" || !v.Writes() && !store.Locked(e.config.State):
		return broadcast.VerifyIdle(ctx, env, specs[0], v)
	}
	err = e.submit(ctx, env.Store, request{Flow: name, Verify: &v}, &reports)
	return reports, err
}

func (e *Engine) verify(ctx context.Context, name string, v broadcast.Verification) (any, error) {
	if v.Writes() || e.runningFlow(name) != nil {
		return e.inFlow(ctx, name, func(b *broadcast.Broadcast) (any, error) { return b.Verify(ctx, v) })
	}
	specs, err := e.flows([]string{name})
	if err != nil {
		return nil, err
	}
	env, err := e.env(ctx, false)
	if err != nil {
		return nil, err
	}
	return broadcast.VerifyIdle(ctx, env, specs[0], v)
}
