package broadcast

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"example.com/tidemark/internal/capture"
)

const (
	longestPause = 10 * time.Second
	// onceOutage is how long a run that must end bears an outage.
	onceOutage = 3 * time.Second
)

// health keeps one part of a broadcast running, and knows why it is not.
type health struct {
	logger *slog.Logger

	mu     sync.Mutex
	err    error
	since  time.Time     // When it last stopped working.
	wake   chan struct{} // Cuts the pause short.
	failed chan struct{} // Closed at the next failure.
}

// persist calls attempt until it returns nil or stopping ends, pausing longer after each
// failure. With once it gives up on what needs mending, and on an outage that lasts.
func (h *health) persist(ctx, stopping context.Context, once bool, attempt func(context.Context) error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 1.6, MaxInterval: longestPause}
	for {
		started := time.Now()
		err := attempt(ctx)
		if err == nil || stopping.Err() != nil {
			return nil //nolint:nilerr // Being stopped is no failure.
		}
		since := h.fail(err, once)
		if time.Since(started) > longestPause {
			pauses.Reset()
		}
		if once && (capture.NeedsMending(err) || time.Since(since) > onceOutage) {
			return err
		}
		pause := pauses.NextBackOff()
		if capture.NeedsMending(err) && !errors.Is(err, capture.ErrDown) {
			pause = max(pause, time.Second)
		}
		sleep(stopping, pause, h.waker())
	}
}

func (h *health) waker() chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.wake == nil {
		h.wake = make(chan struct{}, 1)
	}
	return h.wake
}

// hurry asks for the next attempt now, and returns a channel that is closed if one fails.
func (h *health) hurry() <-chan struct{} {
	select {
	case h.waker() <- struct{}{}:
	default:
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failed == nil {
		h.failed = make(chan struct{})
	}
	return h.failed
}

// fail logs an error unless it is the same as before, and returns when the failures began.
func (h *health) fail(err error, once bool) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err == nil {
		h.since = time.Now()
	}
	switch {
	case h.err != nil && h.err.Error() == err.Error(), errors.Is(err, capture.ErrDown):
	case !capture.NeedsMending(err):
		h.logger.Warn("out of reach; retrying", "error", err)
	case !once: // Otherwise it is the run's result.
		h.logger.Error("held until this is mended", "error", err)
	}
	h.err = err
	if h.failed != nil {
		close(h.failed)
		h.failed = nil
	}
	return h.since
}

// recover notes that the part is working.
func (h *health) recover() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil && !errors.Is(h.err, capture.ErrDown) {
		h.logger.Info("working again", "after", time.Since(h.since).Round(time.Millisecond))
	}
	h.err = nil
}

func (h *health) failure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}
