package sqlite

import (
	"context"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// tx implements connector.Tx and connector.Sifter.
type tx struct {
	sqldb.Tx
	owner   *Connector
	session *session
}

// Concurrent implements connector.Writer.
func (c *Connector) Concurrent() bool { return false }

// Begin implements connector.Writer. It waits for the file's other writers.
func (c *Connector) Begin(ctx context.Context) (connector.Tx, error) {
	s, err := c.pool.session(ctx, sqldb.Write)
	if err != nil {
		return nil, err
	}
	t := &tx{owner: c, session: s}
	t.Tx = sqldb.Tx{DB: c.DB, Session: s, WriteRows: t.writeRows}
	return t, nil
}

func (t *tx) Write(ctx context.Context, write connector.Write) error {
	if t.session.lost != nil {
		return t.session.lost
	}
	if write.Action == connector.Move {
		return t.writeRows(ctx, write) // The shared statement cannot say OR ABORT.
	}
	return t.Tx.Write(ctx, write)
}

func (t *tx) writeRows(ctx context.Context, write connector.Write) error {
	if write.Action == connector.Delete {
		return t.DeleteByKey(ctx, write)
	}
	return nameColumn(newRowWriter(t.session.conn, write).write(ctx), write.Table)
}

// Sift implements connector.Sifter. With no round trips to save, trying each row beats halving.
func (t *tx) Sift(ctx context.Context, write connector.Write) (refusals []record.Refusal, err error) {
	unwatched := context.WithoutCancel(ctx)
	for i := range write.Rows {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		err := t.Try(unwatched, func() error { return t.Write(unwatched, write.Slice(i, i+1)) })
		if refusal := connector.AsRefusal(err); refusal != nil {
			refusals = append(refusals, record.Refusal{Index: i, Err: refusal})
		} else if err != nil {
			return nil, err
		}
	}
	return refusals, nil
}

// Commit refuses progress that was claimed in another file: a copy of that file has the same
// epoch, but not the same rows.
func (t *tx) Commit(ctx context.Context, progress connector.Progress) error {
	if generation, claimed := t.owner.claims.Load(progress.ID); claimed && generation != t.session.generation {
		t.Rollback()
		return t.owner.pool.errReplaced()
	}
	return t.Tx.Commit(ctx, progress)
}
