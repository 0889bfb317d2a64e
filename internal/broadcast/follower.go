package broadcast

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/store"
)

// errReplan ends a session so that the next starts from the tables as they now are.
var errReplan = errors.New("the tables have changed")

// follower keeps one destination current. It is the destination's only writer: other work takes its turn through do.
type follower struct {
	b        *Broadcast
	spec     *config.Destination
	database Database
	logger   *slog.Logger
	health   health
	tasks    chan task
	progress load.Progress

	unlogged     int64 // Records parked since loggedParked.
	loggedParked time.Time

	mu     sync.Mutex
	stored store.Destination // Its ID is 0 until the capture has first been in force.
	status DestinationStatus
	held   []error              // Of tables that are left out.
	pins   map[*liveTable]int64 // Sequences from which the log must be kept for a verify.
	pausing
}

// task is work that waits for its turn.
type task struct {
	ctx  context.Context
	work func(context.Context, *session) error
	done chan error
}

func newFollower(ctx context.Context, b *Broadcast, spec *config.Destination, last DestinationStatus) (*follower, error) {
	f := &follower{b: b, spec: spec, logger: b.logger.With("destination", spec.Name), tasks: make(chan task), status: last}
	f.health.logger, f.status.State, f.status.Error = f.logger, Starting, ""
	f.progress.Rows.Store(last.LoadedRows)
	f.progress.Total.Store(last.TotalRows)
	known, err := b.env.Store.Destinations(ctx, b.flow.ID)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(known, func(d store.Destination) bool { return d.Name == spec.Name }); i >= 0 {
		f.stored = known[i]
	}
	paused, err := b.env.Store.Paused(ctx, b.flow.ID)
	if err != nil {
		return nil, err
	}
	f.pins, f.pausing = map[*liveTable]int64{}, newPausing(slices.Contains(paused, spec.Name))
	f.database, err = b.env.Database(spec.Into.Connection)
	return f, err
}

// enrol adds a new destination to the store. That moment is the "now" of `start: now`, whether or not it can be reached.
func (f *follower) enrol(ctx context.Context) error {
	if f.enrolled().ID != 0 {
		return nil
	}
	now, _ := f.b.log.Whole()
	stored, err := f.b.env.Store.EnsureDestination(ctx, f.b.flow.ID, f.spec.Name, f.spec.Into.Connection, now)
	if err != nil {
		return err
	}
	f.update(func() { f.stored = stored })
	return f.notePlace(ctx)
}

// notePlace records where the destination now is.
func (f *follower) notePlace(ctx context.Context) error {
	stored, place := f.enrolled(), placeOf(f.b.env.Config, f.spec)
	if stored.Place == place {
		return nil
	}
	err := f.b.env.Store.SetPlace(ctx, stored.ID, place)
	if err == nil {
		f.update(func() { f.stored.Place = place })
	}
	return err
}

func (f *follower) enrolled() store.Destination {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stored
}

func (f *follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *follower) setState(state State) { f.update(func() { f.status.State = state }) }

func (f *follower) heldTables() []error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.held
}

func (f *follower) report() DestinationStatus {
	failure := f.health.failure()
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.status
	status.Position, status.LoadedRows, status.TotalRows = f.stored.Sequence, f.progress.Rows.Load(), f.progress.Total.Load()
	if f.paused == ready {
		failure = nil
	}
	if failure != nil {
		status.State = failing(failure)
	}
	if status.State != Waiting { // The source's own status says why.
		status.Error = errorText(append([]error{failure}, f.held...)...)
	}
	return status
}

// attempt works on the destination until it fails, or has finished. stopping ends when the broadcast is told to stop.
func (f *follower) attempt(ctx, stopping context.Context) error {
	for f.awaitResume(stopping) {
		err := f.untilPaused(ctx, stopping, func(ctx, stopping context.Context) error {
			s, err := f.open(stopping)
			if err == nil {
				err = s.load(stopping)
			}
			if err == nil {
				err = s.follow(ctx, stopping)
			}
			return err
		})
		if !errors.Is(err, errReplan) {
			return err
		}
	}
	return nil
}

// do runs work between two of the destination's transactions. It fails if the destination cannot be reached now.
func (f *follower) do(ctx context.Context, work func(context.Context, *session) error) error {
	t := task{ctx: ctx, work: work, done: make(chan error, 1)}
	var err error
	select {
	case f.tasks <- t:
		if err = <-t.done; errors.Is(err, deliver.ErrAltered) {
			return f.do(ctx, work)
		}
	case <-f.whenPaused():
		err = errors.New("it is paused; run `tidemark resume` first")
	case <-f.health.hurry():
		err = f.health.failure()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%s to %s: %w", f.b.spec.Name, f.spec.Name, err)
	}
	return nil
}
