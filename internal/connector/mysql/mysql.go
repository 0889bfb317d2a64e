// Package mysql connects MariaDB 10.11 and MySQL 8, or later, as sources and as destinations.
package mysql

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

// Engine is the record.Type.Engine of this connector's columns.
const Engine = "mysql"

const (
	mostConnections = 16
	longestIdle     = time.Minute
)

// Connector is one database on one server.
type Connector struct {
	*sqldb.DB

	database string
	dialer   *dialer
	pool     *sql.DB

	transactions transactionList

	mu     sync.Mutex
	others []string // The other databases in which a table has been described.
}

var (
	_ connector.Connector  = (*Connector)(nil)
	_ connector.Reader     = (*Connector)(nil)
	_ connector.Capturable = (*Connector)(nil)
	_ connector.Writer     = (*Connector)(nil)
	_ connector.Ledger     = (*Connector)(nil)
)

// Open reads a mysql:// URL. It does not connect.
func Open(url string, timeout time.Duration) (*Connector, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	dialer, err := newDialer(config, timeout)
	if err != nil {
		return nil, err
	}
	c := &Connector{database: config.DBName, dialer: dialer, pool: sql.OpenDB(dialer)}
	c.pool.SetMaxOpenConns(mostConnections)
	c.pool.SetMaxIdleConns(mostConnections)
	c.pool.SetConnMaxIdleTime(longestIdle)
	c.DB = &sqldb.DB{Dialect: dialect, Timeout: timeout}
	c.Session = func(ctx context.Context, mode sqldb.Mode) (sqldb.Session, error) {
		s, err := c.open(ctx, mode)
		if err != nil {
			return nil, err
		}
		return s, nil
	}
	return c, nil
}

// Close implements connector.Connector.
func (c *Connector) Close() { _ = c.pool.Close() }

// server returns what a connection learnt of the server.
func (c *Connector) server(ctx context.Context) (server, error) {
	s, err := c.open(ctx, sqldb.Single)
	if err != nil {
		return server{}, err
	}
	defer s.Close()
	return s.server, nil
}

// alter runs schema changes. While one waits for a table, the application's statements queue
// behind it, so it gives up soon. Triggers keep the sql_mode in which they were made: this one
// is not strict, so that no value can make them fail.
func (c *Connector) alter(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	s, err := c.open(ctx, sqldb.Single)
	if err != nil {
		return err
	}
	defer s.Close()
	defer s.abandon()
	s.pending = "SET lock_wait_timeout = 2, sql_mode = 'NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES';"
	for _, statement := range statements {
		if _, err := s.Exec(ctx, c.SQL(statement)); err != nil {
			return err
		}
	}
	return nil
}
