package broadcast

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/record"
)

const (
	// A chunk, which is applied at a time, ends at the first of these. A refused change takes a kilobyte however small it is.
	chunkBytes, chunkChanges = 8 << 20, 25_000
	// Blocks that hold nothing for a destination move its position only once there are so many, or so much,
	// or once others' changes would show as its lag.
	idleBlocks, idleBytes, idleTime = 256, 1 << 20, time.Second
)

// playLog delivers the next stretch of the log in one transaction, which ends between two of the source's.
func (s *session) playLog(ctx context.Context) error {
	whole, _ := s.b.log.Whole()
	next, stale := s.position, map[*load.Table]string{}
	chunk, err := s.readChunk(ctx, &next, whole, stale)
	if err != nil {
		return err
	}
	if !chunk.open && len(chunk.inputs) == 0 && len(stale) == 0 && next.Sequence-s.committed.Sequence < idleBlocks && chunk.size < idleBytes {
		if s.position = next; chunk.size > 0 && s.idle == nil {
			s.idle = time.After(idleTime)
		}
		return nil
	}
	var outcome deliver.Result
	marks := func(result deliver.Result) connector.Marks {
		outcome, next.Delivered = result, s.position.Delivered+result.Delivered
		return next.mark(s.noteTables(stale, result.Uncleared))
	}
	if chunk.open {
		err = s.deliverLong(ctx, chunk, func() (logChunk, error) { return s.readChunk(ctx, &next, whole, stale) }, marks)
	} else {
		err = s.d.Deliver(ctx, chunk.inputs, marks)
	}
	if err != nil {
		return err
	}
	s.position = next
	s.noteCommit()
	s.health.recover()
	if outcome.Parked > 0 {
		s.noteParked(outcome.Parked)
	}
	if len(outcome.Uncleared) > 0 {
		s.publish()
	}
	s.retry.afterCommit(s.d.HasBlocked(), outcome.Blocked)
	return nil
}

// commitPosition records a position that has passed blocks with nothing for the destination.
func (s *session) commitPosition(ctx context.Context) (err error) {
	if s.position != s.committed {
		err = s.d.Mark(ctx, s.position.mark(connector.Marks{}))
	}
	if err == nil {
		s.noteCommit()
	}
	return err
}

// deliverLong applies a transaction of several chunks.
func (s *session) deliverLong(ctx context.Context, chunk logChunk, read func() (logChunk, error), marks func(deliver.Result) connector.Marks) error {
	if err := s.d.CheckTables(ctx, chunk.inputs); err != nil {
		return err
	}
	tx, err := s.d.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for {
		if err := tx.Apply(ctx, chunk.inputs, chunk.open); err != nil {
			return err
		}
		if !chunk.open {
			return tx.Commit(ctx, marks(tx.Result))
		}
		if chunk, err = read(); err != nil {
			return err
		}
	}
}

// logChunk is consecutive blocks.
type logChunk struct {
	inputs []deliver.Input // Those with changes for this destination.
	size   int
	open   bool // The last ends inside a source transaction.
}

// readChunk reads the blocks after a position, which it moves, and notes the tables that their gaps make stale.
func (s *session) readChunk(ctx context.Context, at *position, through int64, stale map[*load.Table]string) (chunk logChunk, err error) {
	for changes := 0; at.Sequence < through && chunk.size < chunkBytes && changes < chunkChanges; {
		entry, err := s.b.log.Read(ctx, at.Sequence+1)
		if errors.Is(err, changelog.ErrNoBlock) {
			return chunk, errReplan
		} else if err != nil {
			return chunk, err
		}
		block := entry.Block
		at.Position, chunk.size, chunk.open = entry.Position, chunk.size+block.Size(), block.Open
		if s.d.Wants(block) {
			changes += block.Len()
			chunk.inputs = append(chunk.inputs, deliver.Input{Block: block, Sequence: entry.Sequence})
		}
		s.noteLateDeletes(block, stale)
		if block.Gap == nil {
			continue
		}
		for _, table := range s.tables {
			if entry.Sequence > table.Since && slices.Contains(block.Gap.Tables, table.Source.Table) {
				stale[table] = block.Gap.Reason
			}
		}
	}
	select {
	case <-s.view.Outdated:
		return chunk, errReplan
	default:
		return chunk, nil
	}
}

// noteLateDeletes is for captures that poll, where a row's delete can come after the insert of the row
// that replaced it. If the mapping gives both one key the wrong row goes, and a resync must bring it back.
func (s *session) noteLateDeletes(block *record.Block, stale map[*load.Table]string) {
	if !s.b.source.Polls() || s.spec.Deletes.Ignore {
		return
	}
	for _, batch := range block.Batches {
		table := s.table(batch.Schema.Table)
		if table != nil && !table.KeysApart() && slices.ContainsFunc(batch.Rows(), func(row record.Row) bool { return row.Op() == record.Delete }) {
			stale[table] = "a row was deleted whose computed key another row may have taken"
		}
	}
}

// noteTables returns the marks that say which tables have become stale, or keep rows after a TRUNCATE.
// If they are not committed the session ends, and the next reads the marks again.
func (s *session) noteTables(stale map[*load.Table]string, uncleared []string) connector.Marks {
	marks := connector.Marks{}
	for table, reason := range stale {
		table.Stale = reason
		s.resyncing.forget(table)
		table.Mark(marks)
	}
	for _, name := range uncleared {
		table := s.table(name)
		s.logger.Warn("the source was truncated, and the rows here are kept because the table is not ours alone", "table", table.Name())
		table.Extras = true
		table.Mark(marks)
	}
	return marks
}

// noteParked logs new failed records, at most once a minute.
func (s *session) noteParked(count int64) {
	if s.unlogged += count; time.Since(s.loggedParked) > time.Minute {
		s.logger.Warn("records were refused and are parked; see `tidemark failed list`", "records", s.unlogged)
		s.unlogged, s.loggedParked = 0, time.Now()
	}
}
