package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"example.com/tidemark/internal/record"
)

// recentTransactions is far more than can be between their commit record and their becoming visible.
const recentTransactions = 4096

// Sync implements connector.Stream. It commits a message to the WAL, which no client is sent, and waits until the stream has passed it.
func (s *logStream) Sync(ctx context.Context) error {
	s.syncing.Add(1)
	defer s.syncing.Add(-1)
	written, err := s.Column(ctx, s.SQL("SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'tidemark', '')"))
	if err != nil {
		return err
	}
	marker, err := pglogrepl.ParseLSN(written[0])
	if err != nil {
		return err
	}
	for {
		s.mu.Lock()
		appended, recent, moved := s.appended, s.recent, s.moved
		s.mu.Unlock()
		if appended >= marker {
			return s.awaitVisible(ctx, recent)
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitVisible waits until queries see these transactions. The log shows a commit a moment
// before they do, or for as long as a synchronous standby takes.
func (c *Connector) awaitVisible(ctx context.Context, transactions []uint32) error {
	for pause := time.Millisecond; len(transactions) > 0; pause = min(2*pause, time.Second) {
		// The first id is the lowest that has yet to finish; the others are the earlier ones still running.
		ids, err := c.Column(ctx, c.SQL(`WITH now AS MATERIALIZED (SELECT txid_current_snapshot() AS s)
			SELECT txid_snapshot_xmax(s) FROM now UNION ALL SELECT txid_snapshot_xip(s) FROM now`))
		if err != nil {
			return err
		}
		unfinished := make([]uint32, len(ids))
		for i, id := range ids {
			unfinished[i] = uint32(record.TextValue(id).Int64()) // The log has only the low 32 bits.
		}
		if !slices.ContainsFunc(transactions, func(id uint32) bool { return int32(id-unfinished[0]) >= 0 || slices.Contains(unfinished, id) }) {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
