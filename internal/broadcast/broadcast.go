// Package broadcast runs one broadcast: a capture that fills the log, and a follower for each
// destination that loads it and then plays the log into it.
package broadcast

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/store"
)

// Database is a connector that can play either end of a broadcast.
type Database interface {
	capture.Database
	deliver.Database
}

// Env is what a broadcast needs from the engine.
type Env struct {
	Config *config.Config
	Store  *store.Store // Nil for a check before anything has run.
	Logger *slog.Logger
	// Database returns the connector that all flows share for a connection.
	Database func(connection string) (Database, error)
	// Private returns one for the caller alone to use and close, so that long reads keep nobody waiting.
	Private func(connection string) (Database, error)
	// Lookups returns a shared one that only lookup() uses, so that a transaction never waits for a pool that transactions fill.
	Lookups func(connection string) (Database, error)
}

// drainTime is how long a broadcast that is told to stop goes on delivering.
const drainTime = 20 * time.Second

// Broadcast is a running broadcast.
type Broadcast struct {
	env       Env
	spec      *config.Broadcast
	once      bool
	flow      store.Flow
	log       *changelog.Log
	logger    *slog.Logger
	source    *capture.Source
	followers []*follower
	trimmedAt int64 // The log's head when it was last trimmed.

	health     health // The source's.
	copyHealth health // Of the endpoints of failure rules.
	mu         sync.Mutex
	method     connector.Method
	problems   []error // Of source tables that are left out.
}

// New prepares a broadcast. With once, Run delivers what was committed before it started, and returns.
func New(ctx context.Context, env Env, spec *config.Broadcast, once bool) (*Broadcast, error) {
	b := &Broadcast{env: env, spec: spec, once: once, logger: env.Logger.With("flow", spec.Name)}
	connection := spec.From[0].Connection
	database, err := env.Database(connection)
	if err != nil {
		return nil, err
	}
	if b.flow, err = env.Store.EnsureFlow(ctx, spec.Name, connection); err != nil {
		return nil, err
	}
	if b.log, err = changelog.Open(ctx, env.Store, b.flow.ID); err != nil {
		return nil, err
	}
	b.method = connector.Method(b.flow.Method)
	b.health.logger, b.copyHealth.logger = b.logger.With("source", connection), b.logger
	b.source = &capture.Source{
		Spec: spec, Database: database, Timeout: env.Config.Connections[connection].Timeout,
		Store: env.Store, Flow: b.flow, Log: b.log, Logger: b.logger, Opened: b.opened,
	}
	if err := b.followRenames(ctx); err != nil {
		return nil, err
	}
	var last Status
	_ = json.Unmarshal([]byte(b.flow.Status), &last) // A flow that has not reported has no counts to carry on from.
	for _, to := range spec.To {
		f, err := newFollower(ctx, b, to, last.destination(to.Name))
		if err != nil {
			return nil, err
		}
		b.followers = append(b.followers, f)
	}
	return b, nil
}

func (b *Broadcast) opened(ctx context.Context, method connector.Method, problems []error) error {
	for _, f := range b.followers {
		if err := f.enrol(ctx); err != nil {
			return err
		}
	}
	b.health.recover()
	b.mu.Lock()
	defer b.mu.Unlock()
	if fmt.Sprint(problems) != fmt.Sprint(b.problems) {
		for _, problem := range problems {
			b.logger.Error("a table is held", "error", problem)
		}
	}
	b.method, b.problems = method, problems
	return nil
}

// Run runs the broadcast until stop is closed and what was committed by then has been
// delivered, or drainTime has passed. Ending ctx ends it at once. It returns an error only with once.
func (b *Broadcast) Run(ctx context.Context, stop <-chan struct{}) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	stopping, stopNow := context.WithCancel(ctx)
	defer stopNow()
	go func() {
		select {
		case <-stop:
			stopNow()
			sleep(ctx, drainTime, nil)
			abort()
		case <-ctx.Done():
		}
	}()
	background, endBackground := context.WithCancel(ctx)
	var helpers errgroup.Group
	helpers.Go(func() error { return b.health.persist(background, background, b.once, b.source.Run) })
	helpers.Go(func() error { b.keepHouse(background); return nil })
	helpers.Go(func() error { b.keepVerifying(background); return nil })
	helpers.Go(func() error { return b.copyHealth.persist(background, background, false, b.keepSendingCopies) })

	problems := make([]error, len(b.followers))
	var followers sync.WaitGroup
	var sourceFailure atomic.Pointer[error]
	for i, f := range b.followers {
		followers.Go(func() {
			err := f.health.persist(ctx, stopping, b.once, func(ctx context.Context) error { return f.attempt(ctx, stopping) })
			if err != nil && !errors.Is(err, capture.ErrDown) {
				problems[i] = fmt.Errorf("%s to %s: %w", b.spec.Name, f.spec.Name, err)
			} else if err != nil {
				sourceFailure.Store(&err)
			}
		})
	}
	followers.Wait()
	endBackground()
	_ = helpers.Wait() // The followers have reported whatever the source's failure kept from them.
	problems = append(problems, b.sendCopies(ctx), b.tidy(context.WithoutCancel(ctx), true))
	if !b.once {
		return nil
	}
	if err := sourceFailure.Load(); err != nil {
		problems = append(problems, fmt.Errorf("%s: %w", b.spec.Name, *err))
	}
	for _, f := range b.followers {
		problems = append(problems, f.heldTables()...)
	}
	return errors.Join(append(problems, b.problems...)...)
}

// Retry sends failed records again, each destination's in its turn.
func (b *Broadcast) Retry(ctx context.Context, filter store.FailedFilter) error {
	var problems []error
	for _, f := range b.followers {
		filter.Destination = f.enrolled().ID
		if count, err := b.env.Store.CountFailed(ctx, filter); err != nil || count == 0 || filter.Destination == 0 {
			problems = append(problems, err)
			continue
		}
		// The cause may have been mended by altering a table. Any other error shows again below.
		_ = f.do(ctx, func(ctx context.Context, s *session) error { return s.checkTargets(ctx) })
		problems = append(problems, f.do(ctx, func(ctx context.Context, s *session) error {
			_, err := s.d.Retry(ctx, filter, s.position.Sequence)
			return err
		}))
	}
	return errors.Join(problems...)
}

// sleep waits for a time, unless ctx ends or wake receives first.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(duration):
	case <-wake:
	case <-ctx.Done():
	}
}
