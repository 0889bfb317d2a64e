package sqldb

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

const (
	// The pause between polls is a tenth of the time since the last change, within these bounds.
	shortestPause = time.Millisecond
	longestPause  = 200 * time.Millisecond

	surveyEvery   = 5 * time.Second
	truncateEvery = time.Second      // How often tables without entries are checked for an unseen TRUNCATE.
	trimEvery     = 10 * time.Second // How often entries that commit in order are deleted.
	tidyAfter     = 20_000           // Entries.
	runsPerDelete = 500
)

// triggerStream polls a capture's entries and appends the rows that they name.
type triggerStream struct {
	*TriggerCapturer
	capture  connector.Capture
	sink     connector.Sink
	changes  string
	tables   map[int64]*connector.Table // By Tag.
	keyWidth int
	position triggerPosition
	syncs    chan chan struct{}

	surveyed, truncateChecked, trimmed time.Time
	trimmedThrough                     int64
	untidy                             int64
}

func newTriggerStream(c *TriggerCapturer, capture connector.Capture, sink connector.Sink) *triggerStream {
	s := &triggerStream{
		TriggerCapturer: c, capture: capture, sink: sink, changes: ChangesTable(capture.ID),
		tables: map[int64]*connector.Table{}, keyWidth: 1, syncs: make(chan chan struct{}), surveyed: time.Now(),
	}
	for _, table := range capture.Tables {
		s.tables[Tag(table.Table)] = table
		s.keyWidth = max(s.keyWidth, len(table.Key))
	}
	return s
}

// Run implements connector.Stream.
func (s *triggerStream) Run(ctx context.Context) error {
	lastChange := time.Now()
	for {
		var synced chan struct{}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case synced = <-s.syncs:
		case <-time.After(min(max(time.Since(lastChange)/10, shortestPause), longestPause)):
		}
		waiting, emptied, err := s.poll(ctx, synced != nil)
		if err != nil {
			return err
		}
		if waiting || len(emptied) > 0 {
			if err := s.drain(ctx, emptied); err != nil {
				return err
			}
			lastChange = time.Now()
		}
		s.trim(ctx)
		if synced != nil {
			close(synced)
		}
	}
}

// Sync implements connector.Stream.
func (s *triggerStream) Sync(ctx context.Context) error {
	synced := make(chan struct{})
	select {
	case s.syncs <- synced:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-synced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// poll reports whether entries are waiting, and which tables have been emptied without any.
func (s *triggerStream) poll(parent context.Context, thorough bool) (waiting bool, emptied []string, err error) {
	ctx, cancel := context.WithTimeout(parent, s.DB.Timeout)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() != nil && parent.Err() == nil {
			err = fmt.Errorf("the source has not answered for %s", s.DB.Timeout)
		}
	}()
	if time.Since(s.surveyed) > surveyEvery {
		s.surveyed = time.Now()
		stamps, err := s.Survey(ctx, s.capture)
		if err != nil {
			return false, nil, err
		}
		if !maps.Equal(stamps, s.position.Stamps) {
			return false, nil, connector.ErrChanged
		}
	}
	if thorough || time.Since(s.truncateChecked) > truncateEvery {
		s.truncateChecked = time.Now()
		if emptied, err = s.newlyEmpty(ctx, slices.Collect(maps.Keys(s.position.Stamps))); err != nil {
			return false, nil, err
		}
	}
	var first []anchor
	query := s.DB.SQL("SELECT id, at FROM ").Name(s.changes).Add(" WHERE id > ").Int(s.floor()).Add(" ORDER BY id LIMIT 2")
	err = s.DB.Query(ctx, query, nil, func(values []record.Value) error {
		first = append(first, anchor{values[0].Int64(), values[1].Int64()})
		return nil
	})
	idle := len(first) == 0 && s.position.Anchor.ID == 0 || len(first) == 1 && first[0] == s.position.Anchor
	return !idle, emptied, err
}

// floor returns an id below the anchor's and below that of any entry still to be read.
func (s *triggerStream) floor() int64 {
	if s.InOrder {
		return s.position.Anchor.ID - 1
	}
	return 0
}

// drain appends all that one snapshot shows, and then deletes exactly the entries that it read.
func (s *triggerStream) drain(ctx context.Context, emptied []string) error {
	read, err := s.readSnapshot(ctx, emptied)
	for errors.Is(err, ErrSnapshotLost) {
		read, err = s.readSnapshot(ctx, emptied)
	}
	if err != nil || s.InOrder {
		return err
	}
	deletions := s.deletionsByRange(read)
	if engine, picky := s.TriggerEngine.(EntryDeleter); picky {
		deletions = s.deletionsByID(engine, read)
	}
	for query := range deletions {
		if err := s.delete(ctx, query); err != nil {
			return fmt.Errorf("delete the entries that were read: %w", err)
		}
	}
	if s.untidy > tidyAfter && s.Tidy != nil {
		s.untidy = 0
		s.Tidy(ctx, s.capture.ID)
	}
	return nil
}

// deletionsByRange yields statements that delete the entries that were read, except the anchor.
func (s *triggerStream) deletionsByRange(read []idRun) iter.Seq[*Statement] {
	return func(yield func(*Statement) bool) {
		for runs := range slices.Chunk(read, runsPerDelete) {
			query := s.DB.SQL("DELETE FROM ").Name(s.changes).Add(" WHERE id <> ").Int(s.position.Anchor.ID).Add(" AND (")
			query.Each(len(runs), " OR ", func(i int) { query.Add("id BETWEEN ").Int(runs[i].first).Add(" AND ").Int(runs[i].last) })
			if !yield(query.Add(")")) {
				return
			}
		}
	}
}

// deletionsByID is deletionsByRange for an EntryDeleter.
func (s *triggerStream) deletionsByID(engine EntryDeleter, read []idRun) iter.Seq[*Statement] {
	return func(yield func(*Statement) bool) {
		var ids []int64
		for _, run := range read {
			for id := run.first; id <= run.last; id++ {
				if id != s.position.Anchor.ID {
					ids = append(ids, id)
				}
				if len(ids) == entriesPerPage {
					if !yield(engine.DeleteEntries(s.capture.ID, ids)) {
						return
					}
					ids = ids[:0]
				}
			}
		}
		if len(ids) > 0 {
			yield(engine.DeleteEntries(s.capture.ID, ids))
		}
	}
}

// trim deletes the entries behind the cursor. It gives way to the application: a failure only puts it off.
func (s *triggerStream) trim(ctx context.Context) {
	if !s.InOrder || s.trimmedThrough == s.position.Anchor.ID || time.Since(s.trimmed) < trimEvery {
		return
	}
	s.trimmed = time.Now()
	if s.delete(ctx, s.DB.SQL("DELETE FROM ").Name(s.changes).Add(" WHERE id < ").Int(s.position.Anchor.ID)) == nil {
		s.trimmedThrough = s.position.Anchor.ID
	}
}

func (s *triggerStream) delete(ctx context.Context, query *Statement) error {
	ctx, cancel := s.patiently(ctx)
	defer cancel()
	return s.DB.Transact(ctx, func(session Session) error {
		deleted, err := session.Exec(ctx, query)
		s.untidy += deleted
		return err
	})
}

// patiently bounds a step that does real work.
func (s *triggerStream) patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 10*s.DB.Timeout)
}
