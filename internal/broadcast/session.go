package broadcast

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
)

// session is a follower from one claim of its destination to the next.
type session struct {
	*follower
	view   *capture.View
	d      *deliver.Destination
	tables []*load.Table // Parents first.

	position  position // What has been dealt with; it passes committed over blocks that hold nothing for us.
	committed position
	idle      <-chan time.Time // Receives when position should be committed anyway.
	retry     retryClock
	resyncing *resync // Nil unless one is under way.
	lostPlace string  // Why the log could not carry on from the position, or "".
}

// position is the connector.PositionMark.
type position struct {
	changelog.Position
	Delivered int64 `json:"delivered"`
}

func (p position) mark(marks connector.Marks) connector.Marks {
	text, _ := json.Marshal(p) // Numbers always marshal.
	marks[connector.PositionMark] = string(text)
	return marks
}

// open claims the destination and makes its tables ready.
func (f *follower) open(ctx context.Context) (*session, error) {
	view, err := f.b.source.View(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{follower: f, view: view}
	s.d, err = deliver.Open(ctx, deliver.Options{
		Database: f.database, Store: f.b.env.Store, ID: f.enrolled().ID, Flow: f.b.spec.Name, Name: f.spec.Name,
		Timeout: f.b.env.Config.Connections[f.spec.Into.Connection].Timeout,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.d.Patiently(ctx)
	defer cancel()
	states, err := load.States(s.d.Marks)
	if err != nil {
		return nil, err
	}
	if err := s.findPosition(ctx, states); err != nil {
		return nil, err
	}
	if err := s.prepareTables(ctx, states); err != nil {
		return nil, err
	}
	s.publish()
	return s, nil
}

// findPosition reads where the destination is in the log. If the log cannot carry on from
// there, the destination moves to its end and every table becomes stale.
func (s *session) findPosition(ctx context.Context, states map[string]load.State) error {
	now, _ := s.b.log.Whole()
	mark := s.d.Marks[connector.PositionMark]
	switch {
	case mark != "":
		if err := json.Unmarshal([]byte(mark), &s.position); err != nil {
			return fmt.Errorf("read the position: %w", err)
		}
	case s.spec.Start == config.StartNow:
		s.position.Sequence = s.enrolled().Sequence
	default:
		s.position.Sequence = now
	}
	found, err := s.b.log.Locate(ctx, s.position.Sequence)
	lost := errors.Is(err, changelog.ErrNoBlock) || err == nil && mark != "" && found != s.position.Position
	// Marks that are kept in the store say nothing about another database.
	moved := !s.d.Atomic() && s.enrolled().Place != placeOf(s.b.env.Config, s.spec)
	marks := connector.Marks{}
	if lost = lost || moved; lost {
		s.lostPlace = "the log no longer reaches back to its position: it was down for longer than max_backlog allows, or restored from a backup"
		if moved {
			s.lostPlace = "its connection now names another database"
		} else if s.position.Sequence > now || err == nil {
			s.lostPlace = "its position is not in this log: the state folder was restored from a backup"
		}
		for name, state := range states {
			state.Stale = s.lostPlace
			states[name], marks[name] = state, state.Encode()
		}
		found, err = s.b.log.Locate(ctx, now)
	}
	if err != nil {
		return err
	}
	s.position.Position = found
	if mark == "" || lost {
		err = s.d.Mark(ctx, s.position.mark(marks))
	}
	if err != nil {
		return err
	}
	s.noteCommit()
	return s.notePlace(ctx)
}

func (s *session) noteCommit() {
	s.committed, s.idle = s.position, nil
	s.update(func() { s.stored.Sequence, s.status.Delivered = s.position.Sequence, s.position.Delivered })
}

// prepareTables binds every table that can be written. One that needs mending is held, and is
// resynced afterwards. Where that would leave nothing, or lose appended rows, the destination is held instead.
func (s *session) prepareTables(ctx context.Context, states map[string]load.State) error {
	since, _ := s.b.log.Whole()
	if s.spec.Start == config.StartNow {
		since = s.position.Sequence
	}
	plans, held := planRoutes(ctx, s.b.env, s.b.spec, s.spec, s.view.Tables)
	if i := slices.IndexFunc(held, func(err error) bool { return !capture.NeedsMending(err) }); i >= 0 {
		return held[i] // A table that is looked up is out of reach.
	}
	unused, byRoute := maps.Clone(states), map[*deliver.Route]*load.Table{}
	var routes []*deliver.Route
	for _, plan := range plans {
		name := load.MarkName(plan.route.Source.Table)
		table, err := s.prepare(ctx, plan, states, since)
		if err != nil && !capture.NeedsMending(err) {
			return err
		} else if err != nil {
			held = append(held, err)
			continue
		}
		if _, known := states[name]; !known && table.Loaded && s.lostPlace != "" {
			table.Stale = s.lostPlace
		}
		delete(unused, name)
		routes, byRoute[plan.route] = append(routes, plan.route), table
	}
	// With `start: now` a table that has never been written would lose its changes too.
	if len(held) > 0 && (len(routes) == 0 || s.spec.Mode == config.ModeAppend || s.spec.Start == config.StartNow && len(states) == 0) {
		return errors.Join(held...)
	}
	gone, err := s.vanished(ctx, unused)
	if err != nil {
		return err
	}
	marks := connector.Marks{}
	if s.d.Marks[load.StartedMark] == "" {
		marks[load.StartedMark] = "yes"
	}
	for name, state := range unused {
		if state.Stale == "" {
			state.Stale = "it was held or left out for a while"
			marks[name] = state.Encode()
		}
	}
	if err := s.d.Mark(ctx, marks); err != nil {
		return err
	}
	for _, route := range s.d.SetRoutes(routes) {
		s.tables = append(s.tables, byRoute[route])
	}
	s.hold(append(held, gone...))
	return nil
}

// prepare is load.Prepare for a table that is no longer ours alone once any other destination has written it, even in an earlier config.
func (s *session) prepare(ctx context.Context, plan routePlan, states map[string]load.State, since int64) (*load.Table, error) {
	target := s.b.env.Config.Connections[s.spec.Into.Connection].Database() + "/" + strings.ToLower(plan.route.Wanted.Table)
	others, err := s.b.env.Store.NoteWriter(ctx, target, s.d.ID)
	if err != nil {
		return nil, err
	}
	_, known := states[load.MarkName(plan.route.Source.Table)]
	table, err := load.Prepare(ctx, s.d, plan.route, states, since, plan.shared || known && others)
	if err == nil && others && table.Route.Owned {
		err = s.b.env.Store.NoteSoleWriter(ctx, target, s.d.ID)
	}
	return table, err
}

func (s *session) hold(held []error) {
	if errorText(held...) != errorText(s.heldTables()...) {
		for _, err := range held {
			s.logger.Error("a table is held until this is mended", "error", err)
		}
	}
	s.update(func() { s.held = held })
}

// publish shows the tables' states in the status.
func (s *session) publish() {
	notes, differences := []string{}, int64(0)
	if !s.d.Atomic() {
		notes = append(notes, "this user may not keep a position table here, so a change may be written twice after a crash, and a restore from backup needs `tidemark resync`")
	}
	for _, table := range s.tables {
		notes = append(notes, table.Layout.Notes(table.Name())...)
		if table.Extras {
			notes = append(notes, table.Name()+" may hold rows that the source lacks; `tidemark verify --prune` deletes them")
		}
		differences += table.Wrong
	}
	s.update(func() { s.status.Notes, s.status.Loaded, s.status.Differences = notes, !s.needsLoad(), differences })
}

// table returns the table that a source's table goes to, or nil.
func (s *session) table(source string) *load.Table {
	if i := slices.IndexFunc(s.tables, func(table *load.Table) bool { return table.Source.Table == source }); i >= 0 {
		return s.tables[i]
	}
	return nil
}

func (s *session) needsLoad() bool {
	return slices.ContainsFunc(s.tables, func(table *load.Table) bool { return !table.Loaded })
}

// load fills the tables that are not loaded yet.
func (s *session) load(ctx context.Context) error {
	if !s.needsLoad() {
		return nil
	}
	s.setState(Loading)
	// Whatever the log had when the tables were prepared must be visible to the copy.
	if err := s.b.source.Sync(ctx); err != nil {
		return err
	}
	source, err := s.b.env.Private(s.b.spec.From[0].Connection)
	if err != nil {
		return err
	}
	defer source.Close()
	started := time.Now()
	recovering := time.AfterFunc(2*onceOutage, s.health.recover)
	defer recovering.Stop()
	if err := load.Run(ctx, s.b.source.Reader(source), s.d, s.tables, &s.progress); err != nil {
		return err
	}
	s.health.recover()
	s.progress.Total.Store(s.progress.Rows.Load())
	s.logger.Info("loaded", "rows", s.progress.Rows.Load(), "took", time.Since(started).Round(time.Millisecond))
	s.publish()
	return nil
}
