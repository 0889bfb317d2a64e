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
	if s.poller == nil {
		return private
	}
	return pollReader{private, s.poller}
}

// Visible returns once all that is already in the log is visible to readers.
func (s *Source) Visible(ctx context.Context) error {
	var stream *running
	if err := s.await(ctx, func() bool { stream = s.stream; return stream != nil }); err != nil || stream.method != connector.Log {
		return err
	}
	return s.Sync(ctx)
}
