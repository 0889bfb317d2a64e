package capture

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// open returns the stream of a method that has been adopted.
func (s *Source) open(ctx context.Context, method connector.Method, tables []*connector.Table) (connector.Stream, error) {
	if pollable, ok := s.Database.(connector.Pollable); ok && method.Polls() {
		if s.poller == nil {
			s.update(func() { s.poller = &poller{source: s, database: pollable, turn: make(chan struct{}, 1)} })
		}
		return s.poller.open(ctx, tables)
	}
	position, err := s.position(ctx)
	if err != nil {
		return nil, err
	}
	return s.Database.Capturer(method).Open(ctx, s.spec(tables), position, s.Log)
}

// adopt records the method before anything is installed, and takes out what another method had put in.
func (s *Source) adopt(ctx context.Context, choice Choice) error {
	connection, method := s.Spec.From[0].Connection, string(choice.Method)
	if s.Flow.Method == method && s.Flow.Connection == connection {
		return nil
	}
	if old := connector.Method(s.Flow.Method); old != "" && old != choice.Method && (!old.Polls() || !choice.Method.Polls()) {
		// A block without a position makes the new method start afresh.
		if err := s.Log.Append(ctx, new(record.Block)); err != nil {
			return err
		}
		if err := s.Store.ForgetAllPolled(ctx, s.Flow.ID); err != nil {
			return err
		}
		if slices.Contains(s.Database.Methods(), old) {
			if err := s.Database.Capturer(old).Remove(ctx, s.spec(nil).ID); err != nil {
				return err
			}
		}
	}
	if err := s.Store.SetCapture(ctx, s.Flow.ID, connection, method); err != nil {
		return err
	}
	s.Flow.Connection, s.Flow.Method = connection, method
	if choice.Why != "" {
		s.Logger.Info("capturing by "+method, "why", choice.Why)
	} else {
		s.Logger.Info("capturing by " + method)
	}
	return nil
}

func (s *Source) position(ctx context.Context) ([]byte, error) {
	head := s.Log.Head()
	if head.Sequence == 0 {
		return nil, nil
	}
	entry, err := s.Log.Read(ctx, head.Sequence)
	if err != nil || len(entry.Block.Position) == 0 {
		return nil, err
	}
	return entry.Block.Position, nil
}
