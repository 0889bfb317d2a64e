package sqlite

import (
	"context"
	"strings"

	modernc "modernc.org/sqlite"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// session implements sqldb.Session.
type session struct {
	*conn
	pool          *pool
	mode          sqldb.Mode
	place         chan struct{} // Where it holds a place; nil once it is closed.
	inTransaction bool
	// lost is why a savepoint could not be gone back to. SQLite has then rolled back the whole
	// transaction, and would commit each later statement on its own.
	lost error
}

func (p *pool) session(ctx context.Context, mode sqldb.Mode) (*session, error) {
	s := &session{pool: p, mode: mode, place: p.readers}
	if mode == sqldb.Write {
		s.place = p.turn
	}
	err := p.wait(ctx, s.place)
	if err != nil {
		return nil, err
	}
	if s.conn, err = p.get(ctx); err != nil {
		<-s.place
		return nil, err
	}
	if err := s.begin(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) begin(ctx context.Context) (err error) {
	s.inTransaction = s.mode != sqldb.Single
	switch s.mode {
	case sqldb.Snapshot:
		_, err = s.exec(ctx, "BEGIN")
	case sqldb.Write:
		// The setting ends with each transaction.
		err = s.script(ctx, "BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON")
	}
	return err
}

func (s *session) Exec(ctx context.Context, statement *sqldb.Statement) (int64, error) {
	if s.lost != nil {
		return 0, s.lost
	}
	if s.mode == sqldb.Single {
		if err := s.pool.wait(ctx, s.pool.turn); err != nil {
			return 0, err
		}
		defer func() { <-s.pool.turn }()
	}
	sql := statement.String()
	matched, err := s.exec(ctx, sql, statement.Args...)
	if strings.HasPrefix(sql, "ROLLBACK TO ") {
		s.lost = err
	}
	return matched, err
}

func (s *session) Query(ctx context.Context, statement *sqldb.Statement, types []record.Type, emit connector.Emit) error {
	return s.query(ctx, statement.String(), statement.Args, types, emit)
}

func (s *session) Check(context.Context) error {
	broken, _, err := s.driver.Status(modernc.DBStatusDeferredFKs, false)
	if broken > 0 {
		return foreignKeyError()
	}
	return classify(err, s.path)
}

func (s *session) Commit(ctx context.Context) error {
	if err := s.checkFile(); err != nil {
		return err
	}
	if _, err := s.exec(ctx, "COMMIT"); err != nil {
		return err
	}
	s.inTransaction = false
	return nil
}

// checkFile fails if the session's file is no longer the one at the path.
func (s *session) checkFile() error {
	generation, err := s.pool.identify()
	if err == nil && generation != s.generation {
		return s.pool.errReplaced()
	}
	return err
}

func (s *session) Close() {
	if s.place == nil {
		return
	}
	var err error
	if s.inTransaction {
		_, err = s.exec(context.Background(), "ROLLBACK")
	}
	s.pool.put(s.conn, err == nil)
	<-s.place
	s.place = nil
}
