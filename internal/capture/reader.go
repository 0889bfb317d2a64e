package capture

import (
	"context"

	"example.com/tidemark/internal/connector"
)

// Reader returns the reader through which rows must pass on their way to a destination, other than by the log.
// Call it once View has returned, and take ranges from its own Split.
func (s *Source) Reader(private connector.Reader) connector.Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, watched := private.(pollReader); watched || s.poller == nil {
		return private
	}
	return pollReader{private, s.poller}
}

// Settle returns once the log has every change that came before a read through Reader, for the
// rows that were read. Unlike Sync, it never compares a whole table.
func (s *Source) Settle(ctx context.Context) error {
	var p *poller
	if err := s.await(ctx, func() bool { p = s.poller; return s.stream != nil }); err != nil {
		return err
	}
	if p == nil {
		return s.Sync(ctx)
	}
	return p.inTurn(ctx, func() error { return p.poll(ctx) })
}

// Polls reports whether the capture finds changes by reading, and so in no particular order.
func (s *Source) Polls() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.poller != nil
}

// Visible returns once all that is already in the log is visible to readers.
func (s *Source) Visible(ctx context.Context) error {
	var stream *running
	if err := s.await(ctx, func() bool { stream = s.stream; return stream != nil }); err != nil || stream.method != connector.Log {
		return err
	}
	return s.Sync(ctx)
}
