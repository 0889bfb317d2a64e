package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

var beginnings = map[sqldb.Mode]string{
	sqldb.Snapshot: "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY;",
	sqldb.Write:    "START TRANSACTION;",
}

// session implements sqldb.Session.
type session struct {
	owner  *Connector
	lease  *sql.Conn
	server server
	// pending goes out with the next statement, which saves a round trip.
	pending       string
	inTransaction bool
}

func (c *Connector) open(ctx context.Context, mode sqldb.Mode) (*session, error) {
	lease, err := c.pool.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to MySQL: %w", classifyConnect(err))
	}
	s := &session{owner: c, lease: lease, pending: beginnings[mode], inTransaction: mode != sqldb.Single}
	return s, s.use(func(c *conn) error {
		s.server = c.server
		return nil
	})
}

// use works on the driver's own connection, as database/sql's rows would copy each value.
func (s *session) use(work func(*conn) error) error {
	return s.lease.Raw(func(raw any) error { return work(raw.(*conn)) })
}

// send hands a statement to work, unless the server would drop the connection for its size.
func (s *session) send(ctx context.Context, statement *sqldb.Statement, work func(c *conn, text string) error) error {
	if len(statement.SQL) > s.server.longestStatement() {
		return tooLarge(len(statement.SQL), s.server)
	}
	text := s.pending + string(statement.SQL)
	s.pending = ""
	err := s.use(func(c *conn) error { return work(c, text) })
	if ctx.Err() != nil {
		s.abandon() // The driver may be closing it, whether or not the statement got through.
	}
	if denied(err) || readOnly(err) {
		s.owner.dialer.retire()
	}
	return err
}

func tooLarge(size int, server server) *record.Error {
	return record.Errorf(record.TooLong, "the row takes %d bytes as SQL and the server's max_allowed_packet is %d; raise that setting",
		size, server.maxAllowedPacket)
}

func (s *session) Exec(ctx context.Context, statement *sqldb.Statement) (matched int64, err error) {
	err = s.send(ctx, statement, func(c *conn, text string) error {
		result, err := c.ExecContext(ctx, text, nil)
		if err == nil {
			matched, err = result.RowsAffected()
		}
		return classify(err)
	})
	return matched, err
}

func (s *session) Query(ctx context.Context, statement *sqldb.Statement, types []record.Type, emit connector.Emit) error {
	return s.send(ctx, statement, func(c *conn, text string) error { return c.query(ctx, text, types, emit) })
}

// query emits the rows of every result that the text gives.
func (c *conn) query(ctx context.Context, text string, types []record.Type, emit connector.Emit) error {
	result, err := c.QueryContext(ctx, text, nil)
	if err != nil {
		return classify(err)
	}
	rows := result.(driver.RowsNextResultSet)
	defer rows.Close()
	for {
		if err := c.emitRows(ctx, rows, types, emit); err != nil {
			return err
		}
		if err := rows.NextResultSet(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return classify(err)
		}
	}
}

func (c *conn) emitRows(ctx context.Context, rows driver.Rows, types []record.Type, emit connector.Emit) error {
	decoder := newDecoder(rows, types)
	for len(decoder.raw) > 0 {
		if err := rows.Next(decoder.raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return classify(err)
		}
		err := ctx.Err()
		if err == nil {
			err = emit(decoder.decode())
		}
		if err != nil {
			_ = c.Close() // The only other way out of a result is to read all of it.
			return err
		}
	}
	return nil
}

// Check has nothing to do, as no constraint can wait.
func (s *session) Check(context.Context) error { return nil }

func (s *session) Commit(ctx context.Context) error {
	_, err := s.Exec(ctx, s.owner.SQL("COMMIT"))
	s.inTransaction = err != nil
	return err
}

func (s *session) Close() {
	if s.inTransaction && s.pending == "" {
		ctx, cancel := context.WithTimeout(context.Background(), s.owner.Timeout)
		defer cancel()
		if _, err := s.Exec(ctx, s.owner.SQL("ROLLBACK")); err != nil {
			s.abandon()
		}
	}
	s.inTransaction = false
	_ = s.lease.Close()
}

// abandon keeps the connection from going back to the pool.
func (s *session) abandon() {
	_ = s.use(func(*conn) error { return driver.ErrBadConn })
}
