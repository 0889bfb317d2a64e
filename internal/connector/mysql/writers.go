package mysql

import (
	"context"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

// writersMark names a row of the ledger, without a value, on which a destination's transactions share a lock.
const writersMark = "writers"

// Claim implements connector.Ledger. It also waits until the transactions of earlier claimants
// have been rolled back. An insert that waits for one of their rows inherits a gap lock; ranges
// then deadlock, and InnoDB's locks can multiply until the server runs out of memory.
func (c *Connector) Claim(ctx context.Context, id string) (int64, connector.Marks, error) {
	epoch, marks, err := c.DB.Claim(ctx, id)
	if err != nil {
		return 0, nil, err
	}
	return epoch, marks, c.Transact(ctx, func(session sqldb.Session) error {
		s := c.SQL("INSERT INTO ", sqldb.LedgerTable, " (id, mark, epoch, value) VALUES (").Text(id).Add(", ").Text(writersMark)
		_, err := session.Exec(ctx, s.Add(", 0, '') ON DUPLICATE KEY UPDATE epoch = 0"))
		return err
	})
}

// Enlist implements connector.Enlister.
func (t *tx) Enlist(id string) {
	s := t.DB.SQL("SELECT epoch INTO @tidemark_writer FROM ", sqldb.LedgerTable, " WHERE id = ").Text(id).Add(" AND mark = ").Text(writersMark)
	t.Session.(*session).pending += s.Add(" LOCK IN SHARE MODE;").String()
}
