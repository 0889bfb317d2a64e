package capture

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/store"
)

// watchEvery is how often the source is asked whether its tables have changed.
const watchEvery = 2 * time.Second

// ErrDown marks an error that a destination met only because the source is failing.
var ErrDown = errors.New("waiting for the source")

// Source is one flow's capture.
type Source struct {
	Spec     *config.Broadcast
	Database Database
	Timeout  time.Duration
	Store    *store.Store
	Flow     store.Flow
	Log      *changelog.Log
	Logger   *slog.Logger
	// Opened is called each time the capture is in force, before anyone sees its View.
	Opened func(ctx context.Context, method connector.Method, problems []error) error

	mu      sync.Mutex
	view    *View
	stream  *running
	poller  *poller       // Nil unless the method polls.
	failure error         // Why there is no stream.
	changed chan struct{} // Closed when any of those changes.
}

// View is the source's tables at one time. Once Outdated is closed, the log may hold changes that it does not describe.
type View struct {
	Tables   []*connector.Table
	Outdated chan struct{}
}

type running struct {
	connector.Stream
	ctx    context.Context // Ends with the stream.
	method connector.Method
}

func (s *Source) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// await waits until ready holds, or the source fails.
func (s *Source) await(ctx context.Context, ready func() bool) error {
	for {
		s.mu.Lock()
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		done, failure, changed := ready(), s.failure, s.changed
		s.mu.Unlock()
		if done {
			return nil
		}
		if failure != nil {
			return fmt.Errorf("%w: %w", ErrDown, failure)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// View returns the tables as they were last seen, so an outage of the source does not stop deliveries.
func (s *Source) View(ctx context.Context) (view *View, err error) {
	err = s.await(ctx, func() bool { view = s.view; return view != nil })
	return view, err
}

// Sync returns once all that was committed before the call is in the log and visible to readers.
func (s *Source) Sync(ctx context.Context) error {
	for {
		var stream *running
		if err := s.await(ctx, func() bool { stream = s.stream; return stream != nil && stream.ctx.Err() == nil }); err != nil {
			return err
		}
		waiting, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(stream.ctx, cancel)
		err := stream.Sync(waiting)
		stop()
		cancel()
		if err == nil || stream.ctx.Err() == nil {
			return err
		}
	}
}

// Run captures until ctx ends or an error occurs. It may be called again.
func (s *Source) Run(ctx context.Context) error {
	for {
		err := s.capture(ctx)
		if errors.Is(err, connector.ErrChanged) && ctx.Err() == nil {
			continue
		}
		s.update(func() { s.stream, s.failure = nil, err })
		return err
	}
}

func (s *Source) capture(ctx context.Context) error {
	version, err := s.version(ctx)
	if err != nil {
		return err
	}
	resolved, choice, err := s.plan(ctx)
	if err != nil {
		return s.spareApplication(ctx, err)
	}
	if err := s.adopt(ctx, choice); err != nil {
		return err
	}
	s.update(func() {
		if s.view != nil && !sameTables(s.view.Tables, resolved.Tables) {
			close(s.view.Outdated)
			s.view = nil
		}
	})
	stream, err := s.open(ctx, choice.Method, resolved.Tables)
	if err != nil {
		return err
	}
	if err := s.Opened(ctx, choice.Method, resolved.Problems); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return stream.Run(ctx) })
	group.Go(func() error { return s.watch(ctx, version, resolved) })
	s.update(func() {
		if s.stream, s.failure = (&running{stream, ctx, choice.Method}), nil; s.view == nil {
			s.view = &View{Tables: resolved.Tables, Outdated: make(chan struct{})}
		}
	})
	return group.Wait()
}

func (s *Source) spec(tables []*connector.Table) connector.Capture {
	return connector.Capture{ID: s.Store.CaptureID(s.Flow.ID), Tables: tables}
}

func (s *Source) version(ctx context.Context) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	version, err := s.Database.Version(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the source has not answered for %s", s.Timeout)
	}
	return version, err
}

// plan finds the tables and the method. Before anything is installed every problem is an error;
// afterwards a table with a problem is left out, so that the others keep flowing.
func (s *Source) plan(ctx context.Context) (*Resolved, Choice, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*s.Timeout)
	defer cancel()
	resolved, err := Resolve(ctx, s.Database, s.Spec, false)
	if err != nil {
		return nil, Choice{}, err
	}
	kept := connector.Method(s.Flow.Method)
	if len(resolved.Tables) == 0 || kept == "" && len(resolved.Problems) > 0 {
		return nil, Choice{}, errors.Join(resolved.Problems...)
	}
	choice, err := Choose(ctx, s.Database, s.Spec, s.spec(resolved.Tables), kept)
	if err == nil || kept == "" || !NeedsMending(err) {
		return resolved, choice, err
	}
	var usable []*connector.Table
	for _, table := range resolved.Tables {
		alone, problem := Choose(ctx, s.Database, s.Spec, s.spec([]*connector.Table{table}), kept)
		switch {
		case problem == nil:
			usable, choice = append(usable, table), alone
		case NeedsMending(problem):
			resolved.Problems = append(resolved.Problems, problem)
		default:
			return nil, Choice{}, problem
		}
	}
	if resolved.Tables = usable; len(usable) == 0 {
		return nil, Choice{}, err
	}
	return resolved, choice, nil
}

// watch returns connector.ErrChanged once the flow's tables are not as they were.
func (s *Source) watch(ctx context.Context, version string, known *Resolved) error {
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
		now, err := s.version(ctx)
		if err != nil {
			return err
		}
		// Mending a problem, as a GRANT does, need not change the version.
		if now == version && len(known.Problems) == 0 {
			continue
		}
		version = now
		resolved, _, err := s.plan(ctx)
		if err != nil {
			return err
		}
		if !sameTables(resolved.Tables, known.Tables) || len(resolved.Problems) != len(known.Problems) {
			return connector.ErrChanged
		}
	}
}

// sameTables compares all that a capture's installation depends on.
func sameTables(a, b []*connector.Table) bool {
	return slices.EqualFunc(a, b, func(a, b *connector.Table) bool {
		return a.Equal(b.Schema) && slices.Equal(a.Path, b.Path) && slices.EqualFunc(a.Unique, b.Unique, slices.Equal)
	})
}
