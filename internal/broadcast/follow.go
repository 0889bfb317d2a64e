package broadcast

import (
	"context"
	"time"

	"example.com/tidemark/internal/connector"
)

// recheckEvery is how often tables that are held are tried again.
const recheckEvery = 3 * time.Second

// goal is the end of the log as of a moment, once that is known.
type goal struct {
	reached  chan error // Receives when all that was committed before the moment is in the log.
	sequence int64      // Then, the log's end.
	known    bool
	final    bool // The session ends there.
}

func (s *session) setGoal(ctx context.Context, final bool) *goal {
	g := &goal{reached: make(chan error, 1), final: final}
	go func() {
		err := s.b.source.Sync(ctx)
		for err != nil && !final && ctx.Err() == nil {
			sleep(ctx, time.Second/4, nil)
			err = s.b.source.Sync(ctx)
		}
		g.reached <- err
	}()
	return g
}

// follow plays the log into the destination, and gives other work its turn in between.
func (s *session) follow(ctx, stopping context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.setState(CatchingUp)
	target, stop := s.setGoal(ctx, s.b.once), stopping.Done()
	var sourceErr error
	var recheck <-chan time.Time
	if len(s.heldTables()) > 0 && !s.b.once {
		recheck = time.After(recheckEvery)
	}
	s.retry.schedule(s.d.HasBlocked(), 0)
	for {
		whole, grown := s.b.log.Whole()
		if s.position.Sequence < whole {
			grown = ready
		} else if target == nil || !target.final {
			s.health.recover()
		}
		var tasks chan task
		if target == nil || !target.final {
			tasks = s.tasks
		}
		var reached chan error
		if target != nil {
			reached = target.reached
		}
		var err error
		select {
		case <-grown:
			err = s.playLog(ctx)
		case sourceErr = <-reached:
			target.sequence, _ = s.b.log.Whole()
			target.known = true
		case <-stop:
			target, stop = s.setGoal(ctx, true), nil
		case t := <-tasks:
			err = s.perform(ctx, t)
		case <-s.retry.due:
			err = s.retryBlocked(ctx)
		case <-recheck:
			return errReplan
		case <-s.view.Outdated:
			return errReplan
		case <-ctx.Done():
			return ctx.Err()
		}
		if err != nil {
			return err
		}
		if target == nil && s.isStale() {
			target = s.setGoal(ctx, false)
		}
		if target == nil || !target.known || s.position.Sequence < target.sequence {
			continue
		}
		switch {
		case sourceErr != nil:
			return sourceErr
		case s.isStale() && stopping.Err() == nil:
			if err := s.resync(stopping); err != nil {
				return err
			}
			target = s.setGoal(ctx, target.final)
		case target.final:
			return s.finish(ctx)
		default:
			target = nil
			s.setState(Following)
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
	if t.done <- err; err != nil {
		return errReplan // The task's owner has the error; the marks must be read again.
	}
	return nil
}

// finish ends a session that has delivered all that it must.
func (s *session) finish(ctx context.Context) error {
	if err := s.d.RetryBlocked(ctx, s.position.Sequence); err != nil {
		return err
	}
	if s.position != s.committed {
		if err := s.d.Mark(ctx, s.position.mark(connector.Marks{})); err != nil {
			return err
		}
		s.noteCommit()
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
