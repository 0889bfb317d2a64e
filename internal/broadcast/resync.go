package broadcast

import (
	"context"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/verify"
)

// resync is a verify and repair of stale tables, which runs beside the session that started it.
// Its methods accept nil, for none.
type resync struct {
	tables  []*load.Table // Those that will no longer be stale.
	since   int64
	cancel  func()
	done    chan struct{}
	reports []verify.Report
	err     error
}

func (s *session) isStale() bool {
	return slices.ContainsFunc(s.tables, func(table *load.Table) bool { return table.Stale != "" })
}

func (s *session) startResync(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	r := &resync{since: s.position.Sequence, cancel: cancel, done: make(chan struct{})}
	var copies []load.Table
	for _, table := range s.tables {
		if table.Stale == "" {
			continue
		}
		if r.tables = append(r.tables, table); s.spec.Mode == config.ModeAppend {
			s.logger.Warn("appended rows cannot be resynced, so some changes may be missing", "table", table.Name(), "why", table.Stale)
		} else {
			s.logger.Warn("resyncing", "table", table.Name(), "why", table.Stale)
			copies = append(copies, *table)
		}
	}
	s.resyncing = r
	s.setState(Resyncing)
	go func() {
		defer close(r.done)
		r.reports, r.err = s.verifyTables(ctx, copies, Verification{Options: verify.Options{Repair: true}, Resync: true})
	}()
}

func (s *session) endResync(ctx context.Context) error {
	r := s.resyncing
	r.cancel()
	if s.resyncing = nil; r.err != nil {
		return r.err
	}
	for _, report := range r.reports {
		s.logger.Info("resynced", counts(report)...)
	}
	marks := connector.Marks{}
	for _, table := range r.tables {
		table.Stale, table.Since = "", r.since
		table.Mark(marks)
	}
	s.setState(CatchingUp)
	return s.d.Mark(ctx, marks)
}

func (r *resync) ended() <-chan struct{} {
	if r == nil {
		return nil
	}
	return r.done
}

// forget leaves a table stale: it has become so again since the resync began.
func (r *resync) forget(table *load.Table) {
	if r != nil {
		r.tables = slices.DeleteFunc(r.tables, func(t *load.Table) bool { return t == table })
	}
}

// abandon ends the resync. Its tables stay stale, so the next session starts it again.
func (r *resync) abandon() {
	if r != nil {
		r.cancel()
		<-r.done
	}
}
