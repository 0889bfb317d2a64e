package postgres

import (
	"context"
	"strings"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

var _ connector.Pollable = (*Connector)(nil)

// activitySQL needs no privilege. It lists transactions that have not written yet too, since now() is
// when they began. Our own reads and the server's workers, which have no user, are left out.
const activitySQL = `SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::int8, string_agg(l.pid || ':' || l.virtualxid, ' ')
	FROM pg_lock_status() l JOIN pg_stat_get_activity(NULL) a ON a.pid = l.pid
	WHERE l.locktype = 'virtualxid' AND l.granted AND l.pid <> pg_backend_pid() AND a.usesysid IS NOT NULL
	AND a.datid = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND (a.application_name <> 'tidemark' OR a.backend_xid IS NOT NULL)`

// Activity implements connector.Pollable.
func (c *Connector) Activity(ctx context.Context) (activity connector.Activity, err error) {
	err = c.Query(ctx, c.SQL(activitySQL), nil, func(values []record.Value) error {
		activity = connector.Activity{Now: time.UnixMicro(values[0].Int64()), Open: strings.Fields(values[1].String())}
		return nil
	})
	return activity, err
}

// ZoneOffset implements connector.Pollable. reset_val is the zone that the session had before we set UTC.
func (c *Connector) ZoneOffset(ctx context.Context) (time.Duration, error) {
	seconds, err := c.Integer(ctx, c.SQL(`SELECT extract(epoch FROM now() AT TIME ZONE reset_val - now() AT TIME ZONE 'UTC')::int8
		FROM pg_settings WHERE name = 'TimeZone'`))
	return time.Duration(seconds) * time.Second, err
}

// MissingIndex implements connector.Pollable.
func (c *Connector) MissingIndex(ctx context.Context, table *connector.Table, columns []int) (string, error) {
	found := c.SQL(`SELECT 1 FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
		WHERE indisvalid AND indpred IS NULL AND indrelid = `, c.regclass(table), ` AND attname = `, literal(table.Columns[columns[0]].Name))
	return c.IndexUnless(ctx, found, table, columns)
}
