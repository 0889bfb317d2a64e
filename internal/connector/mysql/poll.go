package mysql

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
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
	err = c.listTransactions(ctx, &activity)
	return activity, err
}

func (c *Connector) listTransactions(ctx context.Context, activity *connector.Activity) (err error) {
	const askAgain = time.Minute // Each refusal costs the pool its connections.
	list := &c.transactions
	list.mu.Lock()
	defer list.mu.Unlock()
	if activity.Hidden = list.hidden; list.hidden != "" && time.Since(list.readAt) < askAgain {
		return nil
	}
	time.Sleep(transactionsRest - time.Since(list.readAt))
	err = c.readTransactions(ctx, activity)
	if list.readAt, list.hidden = time.Now(), ""; denied(err) {
		var user *account
		if user, err = c.account(ctx); err == nil {
			list.hidden, activity.Stale = "GRANT PROCESS ON *.* TO "+user.name+";", false
		}
	}
	activity.Hidden = list.hidden
	return err
}

// readTransactions runs in a transaction of its own: the list is up to date only if it shows this very query.
func (c *Connector) readTransactions(ctx context.Context, activity *connector.Activity) error {
	session, err := c.Session(ctx, sqldb.Snapshot)
	if err != nil {
		return err
	}
	defer session.Close()
	activity.Stale = true
	query := c.SQL("SELECT INSTR(trx_query, '", rand.Text(), `') > 0, CONCAT(trx_mysql_thread_id, ':', trx_started), trx_mysql_thread_id = CONNECTION_ID()
		FROM information_schema.INNODB_TRX WHERE trx_mysql_thread_id = CONNECTION_ID()
		OR trx_is_read_only = 0 AND trx_autocommit_non_locking = 0 AND trx_mysql_thread_id <> 0`)
	return session.Query(ctx, query, nil, func(values []record.Value) error {
		if values[2].True() {
			activity.Stale = !values[0].True()
		} else {
			activity.Open = append(activity.Open, values[1].String())
		}
		return nil
	})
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
