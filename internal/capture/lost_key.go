package capture

import (
	"context"
	"errors"

	"example.com/tidemark/internal/connector"
)

// lostKeyError is the problem of a table that lacks the columns that should identify its rows.
type lostKeyError struct{ error }

func (e lostKeyError) Unwrap() error { return e.error }

// spareApplication takes out the triggers of a flow that cannot start for want of a key, and returns the
// problem. They may name a column that is gone, and so fail every write. The gap leads to a resync.
func (s *Source) spareApplication(ctx context.Context, problem error) error {
	if _, lost := errors.AsType[lostKeyError](problem); !lost || connector.Method(s.Flow.Method) != connector.Triggers {
		return problem
	}
	return errors.Join(problem, s.Database.Capturer(connector.Triggers).Remove(ctx, s.spec(nil).ID))
}
