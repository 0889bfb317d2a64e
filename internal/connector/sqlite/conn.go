package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	modernc "modernc.org/sqlite"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// A connection keeps up to so many prepared statements, with so much SQL among them.
const (
	maxPrepared    = 64
	maxPreparedSQL = 64 << 10
)

// driverConn is what the driver's connection offers. database/sql would hide some of it.
type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.Validator
	modernc.DBStatus
	IsReadOnly(schema string) (bool, error)
}

type driverStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// conn is one connection, for one goroutine. Its errors are classed.
type conn struct {
	driver      driverConn
	path        string // For messages.
	generation  int    // The pool's, when it was opened.
	prepared    map[string]driverStmt
	preparedSQL int
	args        []driver.NamedValue
}

func openConn(dsn, path string) (*conn, error) {
	opened, err := new(modernc.Driver).Open(dsn)
	if err != nil {
		return nil, classify(err, path)
	}
	return &conn{driver: opened.(driverConn), path: path, prepared: map[string]driverStmt{}}, nil
}

func (c *conn) close() {
	c.forgetPrepared()
	_ = c.driver.Close() // What was committed is already on disk.
}

func (c *conn) forgetPrepared() {
	for _, statement := range c.prepared {
		_ = statement.Close() // It can only repeat the error of its last run.
	}
	clear(c.prepared)
	c.preparedSQL = 0
}

// prepare returns a statement, to be given to keep. Meanwhile it is out of the cache, so that
// whatever a query's Emit does on this connection cannot disturb it.
func (c *conn) prepare(ctx context.Context, sql string) (driverStmt, error) {
	if statement := c.prepared[sql]; statement != nil {
		delete(c.prepared, sql)
		c.preparedSQL -= len(sql)
		return statement, nil
	}
	statement, err := c.driver.PrepareContext(ctx, sql)
	if err != nil {
		return nil, classify(err, c.path)
	}
	return statement.(driverStmt), nil
}

func (c *conn) keep(sql string, statement driverStmt) {
	if len(sql) > maxPreparedSQL || c.prepared[sql] != nil {
		_ = statement.Close()
		return
	}
	if len(c.prepared) >= maxPrepared || c.preparedSQL+len(sql) > maxPreparedSQL {
		c.forgetPrepared()
	}
	c.prepared[sql] = statement
	c.preparedSQL += len(sql)
}

func (c *conn) number(args []any) []driver.NamedValue {
	c.args = c.args[:0]
	for i, arg := range args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return c.args
}

// script runs statements that are not worth keeping, or that do their work as they are prepared.
func (c *conn) script(ctx context.Context, sql string) error {
	_, err := c.driver.ExecContext(ctx, sql, nil)
	return classify(err, c.path)
}

// exec returns the number of rows that the statement matched.
func (c *conn) exec(ctx context.Context, sql string, args ...any) (int64, error) {
	statement, err := c.prepare(ctx, sql)
	if err != nil {
		return 0, err
	}
	defer c.keep(sql, statement)
	result, err := statement.ExecContext(ctx, c.number(args))
	clear(c.args)
	if err != nil {
		return 0, classify(err, c.path)
	}
	return result.RowsAffected()
}

// query is sqldb.Session's Query.
func (c *conn) query(ctx context.Context, sql string, args []any, types []record.Type, emit connector.Emit) error {
	statement, err := c.prepare(ctx, sql)
	if err != nil {
		return err
	}
	defer c.keep(sql, statement)
	rows, err := statement.QueryContext(ctx, c.number(args))
	clear(c.args)
	if err != nil {
		return classify(err, c.path)
	}
	defer rows.Close()
	width := len(rows.Columns())
	stored, values, buffers := make([]driver.Value, width), make([]record.Value, width), make([][]byte, width)
	for ctx.Err() == nil {
		if err := rows.Next(stored); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return classify(err, c.path)
		}
		for i := range stored {
			if values[i] = fromStored(stored[i], buffers[i][:0]); !values[i].Present() {
				continue
			}
			buffers[i] = values[i].Bytes
			if i < len(types) {
				values[i] = toColumnKind(values[i], &types[i])
			}
		}
		if err := emit(values); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// rows returns a query's values as text, with NULL as "".
func (c *conn) rows(ctx context.Context, sql string, args ...any) (rows [][]string, err error) {
	err = c.query(ctx, sql, args, nil, func(values []record.Value) error {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String()
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// value returns a query's first value, or "".
func (c *conn) value(ctx context.Context, sql string, args ...any) (string, error) {
	rows, err := c.rows(ctx, sql, args...)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], err
}

// inWAL reports whether the file is in WAL mode, in which readers and the writer do not wait for each other.
func (c *conn) inWAL(ctx context.Context) (bool, error) {
	mode, err := c.value(ctx, "PRAGMA journal_mode")
	return mode == "wal", err
}
