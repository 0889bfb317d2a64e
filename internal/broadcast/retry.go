package broadcast

import (
	"context"
	"time"

	"example.com/tidemark/internal/store"
)

const (
	soonestRetry = 200 * time.Millisecond
	latestRetry  = time.Minute
	// retryShare keeps retries of very many records to a small part of the destination's time.
	retryShare = 10
)

// retryClock says when records that were parked for a foreign key or a unique value are tried again.
type retryClock struct {
	due   <-chan time.Time // Nil while there are none.
	at    time.Time
	pause time.Duration
	cost  time.Duration // Of the last retry.
}

func (c *retryClock) schedule(blocked bool, pause time.Duration) {
	if c.due, c.pause = nil, min(max(pause, soonestRetry), latestRetry); blocked {
		wait := max(c.pause, retryShare*c.cost)
		c.due, c.at = time.After(wait), time.Now().Add(wait)
	}
}

// afterCommit brings the retry forward: what was just written may be what the records were waiting for.
func (c *retryClock) afterCommit(blocked, newlyBlocked bool) {
	pause := time.Second
	if newlyBlocked {
		pause = soonestRetry
	}
	if blocked && (c.due == nil || time.Until(c.at) > max(pause, retryShare*c.cost)) {
		c.schedule(true, pause)
	}
}

func (s *session) retryBlocked(ctx context.Context) error {
	started := time.Now()
	retried, err := s.d.Retry(ctx, store.FailedFilter{Blocked: true}, s.position.Sequence)
	pause := 2 * s.retry.pause
	if retried.Delivered > 0 {
		pause = 0
	}
	s.retry.cost = time.Since(started)
	s.retry.schedule(s.d.HasBlocked(), pause)
	return err
}
