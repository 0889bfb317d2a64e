package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// sessionSettings override each default of the server that could change what a statement does.
// A long net_write_timeout lets a read wait for a slow destination. Only MariaDB reads the /*M! comment.
const sessionSettings = `SET NAMES utf8mb4, time_zone = '+00:00',
	sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES',
	autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1,
	sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1, sql_big_selects = 1,
	sql_select_limit = 18446744073709551615, max_sort_length = 4096, lc_messages = 'en_US',
	lock_wait_timeout = 60, net_write_timeout = 86400
	/*M! , explicit_defaults_for_timestamp = 1, in_predicate_conversion_threshold = 0, max_statement_time = 0,
	max_error_count = 65535 */;
	SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
	SELECT VERSION(), @@max_allowed_packet`

// packetSlack is room in a packet for its header and for what a session puts before a statement.
const packetSlack = 256

// server is what differs between servers.
type server struct {
	mariaDB          bool
	maxAllowedPacket int
}

// longestStatement returns the size of the largest statement that the server reads.
func (s server) longestStatement() int { return s.maxAllowedPacket - packetSlack }

// dialer makes the pool's connections.
type dialer struct {
	driver.Connector
	timeout    time.Duration
	generation atomic.Int64
}

type driverConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

// conn is a connection that has its settings.
type conn struct {
	driverConn
	server     server
	dialer     *dialer
	generation int64
}

func newDialer(config *mysql.Config, timeout time.Duration) (*dialer, error) {
	config.Logger = &mysql.NopLogger{}
	config.ClientFoundRows, config.MultiStatements = true, true
	config.MaxAllowedPacket = 1 << 30 // The protocol's limit. Sessions keep to the server's.
	err := config.Apply(mysql.TinyInt1IsBool(false))
	d := &dialer{timeout: timeout}
	if err == nil {
		d.Connector, err = mysql.NewConnector(config)
	}
	if err != nil {
		return nil, connector.Setupf(urlRemedy, "the MySQL URL cannot be used: %w", err)
	}
	return d, nil
}

// retire stops the reuse of the connections made so far. A connection does not see privileges
// granted on its database after it was made, nor follow a name that has moved to another server.
func (d *dialer) retire() { d.generation.Add(1) }

func (d *dialer) Connect(parent context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(parent, d.timeout)
	defer cancel()
	c, err := d.connect(ctx)
	switch {
	case err == nil:
		return c, nil
	case ctx.Err() != nil && parent.Err() == nil:
		return nil, fmt.Errorf("the server has not answered for %s", d.timeout)
	default:
		return nil, err
	}
}

func (d *dialer) connect(ctx context.Context) (*conn, error) {
	c := &conn{dialer: d, generation: d.generation.Load()}
	raw, err := d.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c.driverConn = raw.(driverConn)
	err = c.query(ctx, sessionSettings, nil, func(values []record.Value) error {
		c.server = server{strings.Contains(values[0].String(), "MariaDB"), int(values[1].Int64())}
		return nil
	})
	if err == nil && !c.server.mariaDB {
		_, err = c.ExecContext(ctx, "SET max_execution_time = 0", nil)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// ResetSession is the pool's check of a connection that it is about to reuse.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.generation != c.dialer.generation.Load() {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}
