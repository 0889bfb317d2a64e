package broadcast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/store"
	"example.com/tidemark/internal/verify"
)

// Verification says what to verify.
type Verification struct {
	Scope
	verify.Options
	// Resync also brings the tables' failed records up to date, and trusts nothing that the capture remembers.
	Resync bool `json:"resync,omitempty"`
}

// Writes reports whether it changes destinations, and so needs the flow to run.
func (v Verification) Writes() bool { return v.Repair || v.Prune }

// VerifyIdle compares destinations to which nothing is being delivered. It installs and writes nothing.
func VerifyIdle(ctx context.Context, env Env, spec *config.Broadcast, v Verification) (reports []verify.Report, err error) {
	source, err := env.Database(spec.From[0].Connection)
	if err != nil {
		return nil, err
	}
	resolved, err := capture.Resolve(ctx, source, spec, false)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec.From[0].Connection, err)
	}
	tables := slices.DeleteFunc(slices.Clone(resolved.Tables), func(table *connector.Table) bool { return !v.hasTable(table.Table) })
	destinations, err := v.Destinations(spec)
	if err = errors.Join(err, v.checkTables(spec.Name, resolved.Tables), capture.CheckKeys(ctx, source, spec, tables)); err != nil {
		return nil, errors.Join(append(resolved.Problems, err)...)
	}
	problems := resolved.Problems
	for _, to := range destinations {
		plans, mistakes := planRoutes(ctx, env, spec, to, resolved.Tables)
		problems = append(problems, mistakes...)
		for _, plan := range plans {
			if !v.hasTable(plan.route.Source.Table) {
				continue
			}
			report, err := verifyIdle(ctx, env, spec, source, plan, v.Options)
			if err != nil {
				problems = append(problems, fmt.Errorf("%s to %s: %w", spec.Name, to.Name, err))
				break
			}
			reports = append(reports, report)
		}
	}
	return reports, errors.Join(problems...)
}

func verifyIdle(ctx context.Context, env Env, spec *config.Broadcast, source Database, plan routePlan, options verify.Options) (verify.Report, error) {
	database, err := env.Database(plan.route.Spec.Into.Connection)
	if err != nil {
		return verify.Report{}, err
	}
	target, err := connector.Find(ctx, database, plan.route.Wanted.Table)
	if errors.Is(err, connector.ErrNoTable) {
		err = fmt.Errorf("%s does not exist; `tidemark run %s` creates it", plan.route.Name(), spec.Name)
	}
	var states map[string]load.State
	if err == nil {
		states, err = readStates(ctx, env, spec, plan.route.Spec)
	}
	if err == nil {
		err = load.BindAsIs(ctx, database, plan.route, target, plan.state(states))
	}
	if err != nil {
		return verify.Report{}, err
	}
	plan.route.Owned = plan.state(states).Owned
	return verify.Run(ctx, verify.Job{Options: options, Route: plan.route, Source: source, Destination: database})
}

// Verify compares the destinations of a running broadcast, one after another.
func (b *Broadcast) Verify(ctx context.Context, v Verification) (reports []verify.Report, err error) {
	view, err := b.source.View(ctx)
	if err != nil {
		return nil, err
	}
	_, err = v.Destinations(b.spec)
	if err = errors.Join(err, v.checkTables(b.spec.Name, view.Tables)); err != nil {
		return nil, err
	}
	var problems []error
	for _, f := range b.followers {
		var some []verify.Report
		switch {
		case !v.hasDestination(f.spec):
			continue
		case f.isPaused() && !v.Writes():
			some, err = VerifyIdle(ctx, b.env, b.spec, Verification{Scope: Scope{Tables: v.Tables, To: []string{f.spec.Name}}, Options: v.Options})
		default:
			some, err = f.verify(ctx, v)
			err = errors.Join(append(f.heldTables(), err)...)
		}
		reports, problems = append(reports, some...), append(problems, err)
	}
	return reports, errors.Join(problems...)
}

// verify compares a destination's tables while it goes on following the log.
func (f *follower) verify(ctx context.Context, v Verification) (reports []verify.Report, err error) {
	var tables []load.Table
	err = f.do(ctx, func(ctx context.Context, s *session) error {
		for _, table := range s.tables {
			if v.hasTable(table.Source.Table) {
				tables = append(tables, *table)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f.verifyTables(ctx, tables, v)
}

// verifyTables takes copies of tables, parents first.
func (f *follower) verifyTables(ctx context.Context, tables []load.Table, v Verification) (reports []verify.Report, err error) {
	source, err := f.b.env.Private(f.b.spec.From[0].Connection)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	for _, table := range tables {
		report, err := f.verifyTable(ctx, source, table, v)
		if err != nil {
			return reports, fmt.Errorf("verify %s: %w", table.Name(), err)
		}
		reports = append(reports, report)
	}
	return reports, f.do(ctx, func(ctx context.Context, s *session) error { return s.noteVerified(ctx, reports) })
}

func (f *follower) verifyTable(ctx context.Context, source Database, table load.Table, v Verification) (verify.Report, error) {
	if err := capture.CheckKeys(ctx, source, f.b.spec, []*connector.Table{table.Source}); err != nil {
		return verify.Report{}, err
	}
	flow := &liveTable{follower: f, table: table}
	defer flow.unpin()
	err := f.do(ctx, func(ctx context.Context, s *session) error {
		if flow.pin(s.committed.Sequence); v.Resync {
			if err := f.b.source.Visible(ctx); err != nil {
				return err
			}
			return s.d.Refresh(ctx, flow.Watched(source), table.Source.Table)
		}
		return nil
	})
	if err != nil {
		return verify.Report{}, err
	}
	var reader connector.Reader = source
	if v.Resync {
		// After a gap, a capture that polls may remember values that no destination was sent.
		reader = flow.Watched(source)
	}
	return verify.Run(ctx, verify.Job{Options: v.Options, Route: table.Route, Source: reader, Destination: f.database, Flow: flow})
}

// noteVerified lets repaired rows that waited for each other through, and records what is left.
func (s *session) noteVerified(ctx context.Context, reports []verify.Report) error {
	if slices.ContainsFunc(reports, func(r verify.Report) bool { return r.Parked > 0 }) {
		if err := s.d.RetryBlocked(ctx, s.position.Sequence); err != nil {
			return err
		}
	}
	marks := connector.Marks{}
	for i := range reports {
		report := &reports[i]
		left, err := s.b.env.Store.CountFailed(ctx, store.FailedFilter{Destination: s.d.ID, Table: report.Table})
		if err != nil {
			return err
		}
		if through := report.Parked - left; through > 0 {
			report.Repaired, report.Parked = report.Repaired+through, left
		}
		if table := s.table(report.Table); table != nil && (table.Extras != (report.Kept > 0) || table.Wrong != report.Wrong()-report.Kept-report.Parked) {
			table.Extras, table.Wrong = report.Kept > 0, report.Wrong()-report.Kept-report.Parked
			table.Mark(marks)
		}
	}
	s.publish()
	return s.d.Mark(ctx, marks)
}

// keepVerifying runs `verify:` on its timer, which carries on across restarts.
func (b *Broadcast) keepVerifying(ctx context.Context) {
	const afterFailure = time.Minute
	every := b.spec.Verify.Every
	for every > 0 && !b.once && ctx.Err() == nil {
		last, err := b.env.Store.Verified(ctx, b.flow.ID)
		if err == nil && last != 0 {
			sleep(ctx, min(time.Until(time.UnixMicro(last).Add(every)), every), nil)
			err = b.verifyOnTimer(ctx)
		}
		if err == nil {
			err = b.env.Store.SetVerified(ctx, b.flow.ID, time.Now().UnixMicro())
		}
		if err != nil && ctx.Err() == nil {
			b.logger.Warn("cannot verify; trying again later", "error", err)
			sleep(ctx, min(every, afterFailure), nil)
		}
	}
}

func (b *Broadcast) verifyOnTimer(ctx context.Context) error {
	var problems []error
	for _, f := range b.followers {
		if f.isPaused() {
			continue
		}
		reports, err := f.verify(ctx, Verification{Options: verify.Options{Repair: b.spec.Verify.Repair}})
		for _, r := range reports {
			if r.Missing+r.Different+r.Extra > 0 {
				f.logger.Warn("verify found differences", counts(r)...)
			}
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func counts(r verify.Report) []any {
	return []any{"table", r.Table, "missing", r.Missing, "different", r.Different, "extra", r.Extra, "repaired", r.Repaired}
}
