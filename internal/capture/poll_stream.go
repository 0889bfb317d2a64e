package capture

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const (
	defaultEvery = time.Second
	defaultSweep = time.Hour
	// restPerWork keeps the source busy for no more than a tenth of the time, where `every` is unset.
	restPerWork = 9
)

// pollStream implements connector.Stream. It polls on time, and sweeps a page at a time in between.
type pollStream struct {
	*poller
	requests chan chan struct{} // From Sync.

	waiting  []chan struct{} // Requests that only sweeps now hold up.
	sweeping []*polled
	polledAt time.Time // When the last poll began.
	nextPoll time.Time
}

// Sync polls now, and waits for the sweeps that are due.
func (s *pollStream) Sync(ctx context.Context) error {
	done := make(chan struct{})
	for requests := s.requests; ; {
		select {
		case requests <- done:
			requests = nil
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *pollStream) Run(ctx context.Context) error {
	for {
		asked := s.await(ctx)
		if err := s.inTurn(ctx, func() error { return s.step(ctx, asked) }); err != nil {
			return err
		}
		if len(s.sweeping) == 0 {
			for _, done := range s.waiting {
				close(done)
			}
			s.waiting = nil
		}
	}
}

// await waits until there is work, and reports whether Sync has asked for it.
func (s *pollStream) await(ctx context.Context) (asked bool) {
	if len(s.sweeping) == 0 {
		select {
		case done := <-s.requests:
			s.waiting, asked = append(s.waiting, done), true
		case <-time.After(time.Until(s.nextPoll)):
		case <-ctx.Done():
		}
	}
	for {
		select {
		case done := <-s.requests:
			s.waiting, asked = append(s.waiting, done), true
		default:
			return asked
		}
	}
}

func (s *pollStream) comparing() bool { return len(s.source.Spec.Watermark) == 0 }

func (s *pollStream) step(ctx context.Context, asked bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	resting := len(s.sweeping) == 0
	if asked || resting || !s.comparing() && time.Now().After(s.nextPoll) {
		s.polledAt = time.Now()
		head := s.source.Log.Head()
		if err := s.poll(ctx); err != nil {
			return err
		}
		if asked || resting {
			s.beginSweeps()
		}
		s.schedule(head == s.source.Log.Head())
	}
	if len(s.sweeping) == 0 {
		return nil
	}
	t := s.sweeping[0]
	if err := t.continueSweep(ctx); err != nil || t.sweep != nil {
		return err
	}
	if s.sweeping = s.sweeping[1:]; s.comparing() {
		s.schedule(true)
	}
	return nil
}

// beginSweeps starts the sweeps that are due. One that must see all that is committed by now starts over.
func (s *pollStream) beginSweeps() {
	recent, _ := s.remembered()
	for _, t := range s.tables {
		// The longest journals are folded in before they leave polls no room.
		due := time.Now().After(s.sweepDue(t)) || recent > mostRecent*3/4 && len(t.recent) >= recent/len(s.tables)
		if !s.comparing() && !t.state.Owed && (t.sweep != nil || !due) {
			continue
		}
		if t.beginSweep(); !slices.Contains(s.sweeping, t) {
			s.sweeping = append(s.sweeping, t)
		}
	}
}

// sweepDue returns when a table is next to be swept: at once, if our clock has been put back past the last sweep.
func (s *pollStream) sweepDue(t *polled) time.Time {
	last := time.UnixMicro(t.state.SweptAt)
	if last.After(time.Now()) {
		return time.Time{}
	}
	return last.Add(cmp.Or(s.source.Spec.Sweep, defaultSweep))
}

// schedule sets the time of the next poll, given whether the last one's time went into searching alone.
func (s *pollStream) schedule(searched bool) {
	pause := cmp.Or(s.source.Spec.Every, defaultEvery)
	if searched && s.source.Spec.Every == 0 {
		pause = max(pause, restPerWork*time.Since(s.polledAt))
	}
	s.nextPoll = time.Now().Add(pause)
	for _, t := range s.tables {
		if due := s.sweepDue(t); !s.comparing() && len(s.sweeping) == 0 && due.Before(s.nextPoll) {
			s.nextPoll = due
		}
	}
}
