package broadcast

import (
	"context"
	"sync"
)

// pausing is whether a follower is paused. A paused destination gets nothing, while the log keeps its changes.
type pausing struct {
	// Exactly one of these is closed. The follower's mutex guards them.
	paused, resumed chan struct{}
	// working is held while a session may write.
	working *sync.Mutex
}

func newPausing(paused bool) pausing {
	p := pausing{paused: make(chan struct{}), resumed: ready, working: new(sync.Mutex)}
	if paused {
		p.paused, p.resumed = ready, p.paused
	}
	return p
}

// SetPaused pauses or resumes the destinations in scope. Once it has paused them, nothing more is written to them.
func (b *Broadcast) SetPaused(scope Scope, paused bool) {
	for _, f := range b.followers {
		if scope.hasDestination(f.spec) {
			f.setPaused(paused)
		}
	}
}

func (f *follower) setPaused(paused bool) {
	f.update(func() {
		switch {
		case paused && f.paused != ready:
			close(f.paused)
			f.paused, f.resumed = ready, make(chan struct{})
			f.logger.Info("paused")
		case !paused && f.paused == ready:
			close(f.resumed)
			f.paused, f.resumed = make(chan struct{}), ready
			f.logger.Info("resumed")
		}
	})
	if paused {
		f.working.Lock()
		defer f.working.Unlock()
		f.setState(Paused)
	}
}

func (f *follower) whenPaused() chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.paused
}

func (f *follower) isPaused() bool { return f.whenPaused() == ready }

// awaitResume waits while the follower is paused, and reports whether it should go on.
func (f *follower) awaitResume(stopping context.Context) bool {
	var resumed chan struct{}
	if f.update(func() { resumed = f.resumed }); resumed == ready {
		return true
	}
	if f.setState(Paused); f.b.once {
		f.logger.Warn("it is paused, so its changes wait in the log; `tidemark resume` lets them through")
		_ = f.b.source.Sync(stopping) // The source need not hold them either.
		return false
	}
	select {
	case <-resumed:
		return true
	case <-stopping.Done():
		return false
	}
}

// untilPaused runs a session, and cuts it short with errReplan if the follower is paused.
func (f *follower) untilPaused(ctx, stopping context.Context, session func(ctx, stopping context.Context) error) error {
	f.working.Lock()
	defer f.working.Unlock()
	paused := f.whenPaused()
	if paused == ready {
		return errReplan
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opening, cancelOpening := context.WithCancel(stopping)
	defer cancelOpening()
	go func() {
		select {
		case <-paused:
			cancel()
			cancelOpening()
		case <-ctx.Done():
		}
	}()
	err := session(ctx, opening)
	if ctx.Err() != nil && stopping.Err() == nil {
		return errReplan
	}
	return err
}
