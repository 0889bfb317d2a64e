package broadcast

import (
	"context"
	"errors"
	"math"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/verify"
)

var errTableChanged = errors.New("the table changed while it was being verified; verify it again")

// liveTable implements verify.Flow for one table. It outlasts sessions.
type liveTable struct {
	*follower
	table load.Table
	start int64 // The destination's position when the verify began.
}

// pin keeps the log from a sequence on.
func (t *liveTable) pin(sequence int64) {
	t.start = sequence
	t.update(func() { t.pins[t] = sequence })
}

func (t *liveTable) unpin() { t.update(func() { delete(t.pins, t) }) }

func (f *follower) lowestPin() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	lowest := int64(math.MaxInt64)
	for _, sequence := range f.pins {
		lowest = min(lowest, sequence)
	}
	return lowest
}

func (t *liveTable) Watched(source connector.Reader) connector.Reader {
	return t.b.source.Reader(source)
}

func (t *liveTable) InTurn(ctx context.Context, work func(context.Context, verify.Turn) error) error {
	changed := false
	err := t.do(ctx, func(ctx context.Context, s *session) error {
		now := s.table(t.table.Source.Table)
		if changed = now == nil || now.Fingerprint != t.table.Fingerprint || !now.View().Equal(t.table.View().Schema); changed {
			return nil
		}
		ctx, cancel := s.d.Patiently(ctx)
		defer cancel()
		if err := t.b.source.Visible(ctx); err != nil {
			return err
		}
		return work(ctx, turn{s, t.start})
	})
	if changed {
		return errTableChanged
	}
	return err
}

// turn implements verify.Turn.
type turn struct {
	s     *session
	start int64
}

func (t turn) Coming(ctx context.Context, sinceStart bool, visit func(*record.Block) error) error {
	if err := t.s.b.source.Settle(ctx); err != nil {
		return err
	}
	after := t.s.position.Sequence
	if sinceStart {
		after = t.start
	}
	for head := t.s.b.log.Head().Sequence; after < head; after++ {
		entry, err := t.s.b.log.Read(ctx, after+1)
		if err == nil {
			err = visit(entry.Block)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t turn) Deliver(ctx context.Context, inputs []deliver.Input) (int64, error) {
	var outcome deliver.Result
	err := t.s.d.Deliver(ctx, inputs, func(result deliver.Result) connector.Marks {
		outcome = result
		return nil
	})
	t.s.retry.afterCommit(t.s.d.HasBlocked(), outcome.Blocked)
	return outcome.Parked, err
}
