package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/store"
)

// runningFlow is a broadcast that this process runs.
type runningFlow struct {
	*broadcast.Broadcast
	stop func() // Lets it drain.
	done chan struct{}
	err  error
}

// Run runs the named flows, or all, until stop is closed and they have drained. With once it
// returns when they have delivered what was committed before the call. Ending ctx ends it at once.
func (e *Engine) Run(ctx context.Context, names []string, once bool, stop <-chan struct{}) error {
	specs, err := e.flows(names)
	if err != nil {
		return err
	}
	unlock, err := store.Lock(ctx, e.config.State)
	if err != nil {
		return err
	}
	defer unlock()
	env, err := e.env(ctx, true)
	if err != nil {
		return err
	}
	if err := checkNew(ctx, env, specs, stop); err != nil {
		return err
	}
	var flows []*runningFlow
	for _, spec := range specs {
		flow, startErr := e.start(ctx, env, spec, once)
		if err = startErr; err != nil {
			break
		}
		flows = append(flows, flow)
	}
	if !once && err == nil {
		// A run that ends by itself takes no requests: they wait, and are then carried out by their askers.
		defer e.serve(ctx, env.Store)()
		select {
		case <-stop:
		case <-ctx.Done():
		}
	}
	problems := []error{err, finish(flows, stop, !once || err != nil)}
	if once && err == nil {
		problems = append(problems, failedRecords(ctx, env.Store, specs))
	}
	return errors.Join(problems...)
}

// finish waits for flows to end, and tells them to when stop is closed, or with now at once.
func finish(flows []*runningFlow, stop <-chan struct{}, now bool) error {
	var problems []error
	for _, flow := range flows {
		if !now {
			select {
			case <-flow.done:
			case <-stop:
				now = true
			}
		}
		for _, other := range flows {
			if now {
				other.stop()
			}
		}
		<-flow.done
		problems = append(problems, flow.err)
	}
	return errors.Join(problems...)
}

func (e *Engine) start(ctx context.Context, env broadcast.Env, spec *config.Broadcast, once bool) (*runningFlow, error) {
	b, err := broadcast.New(ctx, env, spec, once)
	if err != nil {
		return nil, err
	}
	stop := make(chan struct{})
	flow := &runningFlow{Broadcast: b, stop: sync.OnceFunc(func() { close(stop) }), done: make(chan struct{})}
	e.mu.Lock()
	e.running[spec.Name] = flow
	e.mu.Unlock()
	go func() {
		defer close(flow.done)
		flow.err = b.Run(ctx, stop)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.running, spec.Name)
	}()
	return flow, nil
}

// checkNew refuses to start while a flow that has installed nothing yet has a fault that needs
// mending. A system that is merely out of reach is waited for.
func checkNew(ctx context.Context, env broadcast.Env, specs []*config.Broadcast, stop <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	var fresh []*config.Broadcast
	for _, spec := range specs {
		// The flow's id is in the names of what it installs, and so in the grants that it needs.
		if flow, err := env.Store.EnsureFlow(ctx, spec.Name, spec.From[0].Connection); err != nil {
			return err
		} else if flow.Method == "" {
			fresh = append(fresh, spec)
		}
	}
	var problems []error
	for _, report := range checkAll(ctx, env, fresh) {
		problems = append(problems, slices.DeleteFunc(report.Problems, func(err error) bool { return !capture.NeedsMending(err) })...)
	}
	return errors.Join(problems...)
}

func failedRecords(ctx context.Context, state *store.Store, specs []*config.Broadcast) error {
	var problems []error
	for _, spec := range specs {
		status, err := broadcast.ReadStatus(ctx, state, spec, false)
		var count int64
		for _, d := range status.Destinations {
			count += d.Failed
		}
		if count > 0 {
			err = fmt.Errorf("%s has %s; see `tidemark failed list`", spec.Name, Count(count, "failed record"))
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// Count words a number of things.
func Count(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Loads returns the loads that this process has under way.
func (e *Engine) Loads() (loads []Load) {
	e.mu.Lock()
	flows := slices.Collect(maps.Values(e.running))
	e.mu.Unlock()
	for _, flow := range flows {
		status := flow.Status()
		for _, d := range status.Destinations {
			if d.State == broadcast.Loading {
				loads = append(loads, Load{Name: status.Name + " to " + d.Name, Rows: d.LoadedRows, Total: d.TotalRows})
			}
		}
	}
	return loads
}

// Load is how far a first load has come. Total is an estimate.
type Load struct {
	Name        string
	Rows, Total int64
}
