package mysql

import (
	"context"
	"sync"
	"time"

	"example.com/tidemark/internal/connector"
)

var _ connector.Pollable = (*Connector)(nil)

// transactionsRest is how long INNODB_TRX must go unread before the server brings it up to date.
const transactionsRest = 110 * time.Millisecond

// transactionList spaces the reads of INNODB_TRX.
type transactionList struct {
	mu     sync.Mutex
	readAt time.Time
	hidden string // The GRANT that the user was last found to need.
}

// Activity implements connector.Pollable.
func (c *Connector) Activity(ctx context.Context) (connector.Activity, error) {
	now, err := c.Integer(ctx, c.SQL("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"))
	if err != nil {
		return connector.Activity{}, err
	}
	activity := connector.Activity{Now: time.UnixMicro(now)}
	activity.Open, activity.Hidden, err = c.openTransactions(ctx)
	return activity, err
}

func (c *Connector) openTransactions(ctx context.Context) (open []string, hidden string, err error) {
	const askAgain = time.Minute // Each refusal costs the pool its connections.
	list := &c.transactions
	list.mu.Lock()
	defer list.mu.Unlock()
	if list.hidden != "" && time.Since(list.readAt) < askAgain {
		return nil, list.hidden, nil
	}
	time.Sleep(transactionsRest - time.Since(list.readAt))
	open, err = c.Column(ctx, c.SQL(`SELECT CONCAT(trx_mysql_thread_id, ':', trx_started) FROM information_schema.INNODB_TRX
		WHERE trx_is_read_only = 0 AND trx_autocommit_non_locking = 0 AND trx_mysql_thread_id <> 0`))
	list.readAt, list.hidden = time.Now(), ""
	if !denied(err) {
		return open, "", err
	}
	account, err := c.account(ctx)
	if err == nil {
		list.hidden = "GRANT PROCESS ON *.* TO " + account.name + ";"
	}
	return nil, list.hidden, err
}

// ZoneOffset implements connector.Pollable.
func (c *Connector) ZoneOffset(ctx context.Context) (time.Duration, error) {
	seconds, err := c.Integer(ctx, c.SQL("SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@global.time_zone))"))
	return time.Duration(seconds) * time.Second, err
}

// MissingIndex implements connector.Pollable.
func (c *Connector) MissingIndex(ctx context.Context, table *connector.Table, columns []int) (string, error) {
	database := c.database
	if len(table.Path) > 1 {
		database = table.Path[0]
	}
	found := c.SQL("SELECT 1 FROM information_schema.STATISTICS WHERE SEQ_IN_INDEX = 1 AND TABLE_SCHEMA = ").Text(database).
		Add(" AND TABLE_NAME = ").Text(table.Path[len(table.Path)-1]).Add(" AND COLUMN_NAME = ").Text(table.Columns[columns[0]].Name)
	return c.IndexUnless(ctx, found, table, columns)
}
