package broadcast

import (
	"context"
	"time"
)

// recheckEvery is how often tables that are held are tried again.
const recheckEvery = 3 * time.Second

// goal is the end of the log as of a moment, once that is known.
type goal struct {
	synced   chan error // Receives when all that was committed before the moment is in the log.
	known    bool
	sequence int64 // Then, the log's end.
	err      error // Or why the source could not say.
	met      bool
	final    bool // The session ends there.
}

func (s *session) setGoal(ctx context.Context, final bool) *goal {
	g := &goal{synced: make(chan error, 1), final: final}
	go func() {
		err := s.b.source.Sync(ctx)
		for err != nil && !final && ctx.Err() == nil {
			sleep(ctx, time.Second/4, nil)
			err = s.b.source.Sync(ctx)
		}
		g.synced <- err
	}()
	return g
}

// follow plays the log into the destination, and gives other work its turn in between.
func (s *session) follow(ctx, stopping context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { s.resyncing.abandon() }()
	s.setState(CatchingUp)
	s.retry.schedule(s.d.HasBlocked(), 0)
	next, stop := s.setGoal(ctx, s.b.once), stopping.Done()
	var recheck <-chan time.Time
	gainedColumn := s.watchIgnored(ctx)
	for {
		whole, grown := s.b.log.Whole()
		if s.position.Sequence < whole {
			grown = ready
		} else if !next.final && !s.isStale() {
			s.health.recover()
		}
		var err error
		select {
		case <-grown:
			err = s.playLog(ctx)
		case next.err = <-next.synced:
			next.sequence, _ = s.b.log.Whole()
			next.known = true
		case <-stop:
			s.resyncing.abandon()
			s.resyncing, next, stop, recheck = nil, s.setGoal(ctx, true), nil, nil
		case t := <-s.tasks:
			err = s.perform(ctx, t)
		case <-s.resyncing.ended():
			err = s.endResync(ctx)
			next = s.setGoal(ctx, next.final)
		case <-s.retry.due:
			err = s.retryBlocked(ctx)
		case <-s.idle:
			err = s.commitPosition(ctx)
		case <-recheck:
			err = errReplan
		case <-gainedColumn:
			err = errReplan
		case <-s.view.Outdated:
			err = errReplan
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		switch {
		case s.resyncing != nil:
		case next.met && s.isStale():
			next, recheck = s.setGoal(ctx, false), nil
		case next.met || !next.known || s.position.Sequence < next.sequence:
		case next.err != nil:
			return next.err
		case s.isStale() && stop != nil:
			// Changes made before the tables became stale have now been applied, and cannot undo the repair.
			s.startResync(ctx)
		case next.final:
			return s.finish(ctx)
		default:
			next.met = true
			s.setState(Following)
			if len(s.heldTables()) > 0 {
				recheck = time.After(recheckEvery)
			}
		}
	}
}

// ready is a channel that never blocks.
var ready = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (s *session) perform(ctx context.Context, t task) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	err := t.work(ctx, s)
	if t.done <- err; err != nil && t.ctx.Err() != nil {
		return errReplan // Nothing is wrong, but the marks must be read again.
	}
	return err
}

// finish ends a session that has delivered all that it must.
func (s *session) finish(ctx context.Context) error {
	if err := s.d.RetryBlocked(ctx, s.position.Sequence); err != nil {
		return err
	}
	if err := s.commitPosition(ctx); err != nil {
		return err
	}
	// The application may take over a table that we own once we have stopped.
	for _, table := range s.tables {
		if table.Route.Owned && table.HasSerial() {
			if err := s.database.Finish(ctx, table.View()); err != nil {
				return err
			}
		}
	}
	s.health.recover()
	return nil
}
