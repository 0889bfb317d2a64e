package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Tx is the store's write transaction. Statements are constant texts, and stay prepared.
type Tx struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func (tx *Tx) prepare(query string) (*sql.Stmt, error) {
	if statement := tx.prepared[query]; statement != nil {
		return statement, nil
	}
	statement, err := tx.conn.PrepareContext(context.Background(), query)
	if err == nil {
		tx.prepared[query] = statement
	}
	return statement, err
}

// Exec runs a statement and returns the number of rows that it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	statement, err := tx.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Get returns the first row of a statement; scanning none gives sql.ErrNoRows.
func (tx *Tx) Get(query string, args ...any) Scanner {
	return tx.conn.QueryRowContext(context.Background(), query, args...)
}

type write struct {
	work func(*Tx) error
	err  error
}

// Write runs work in a transaction and returns once that is synced to disk. Writes that wait at the
// same time share one sync; each still succeeds or fails alone. A write that has started is not cancelled.
func (s *Store) Write(ctx context.Context, work func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	own := &write{work: work}
	s.queueMu.Lock()
	s.queue = append(s.queue, own)
	s.queueMu.Unlock()

	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.queueMu.Lock()
	group := s.queue // Empty if the previous holder took ours along.
	s.queue = nil
	s.queueMu.Unlock()
	if len(group) > 0 {
		if err := s.commit(group); err != nil {
			_, _ = s.writer.Exec("ROLLBACK") // It fails if the error has already rolled back.
			for _, w := range group {
				w.err = errors.Join(w.err, fmt.Errorf("write the state: %w", err))
			}
		}
	}
	return own.err
}

// Exec is Write for one statement.
func (s *Store) Exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		changed, err = tx.Exec(query, args...)
		return err
	})
	return changed, err
}

func (s *Store) commit(group []*write) error {
	tx := &s.writer
	if _, err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if len(group) == 1 {
		if group[0].err = group[0].work(tx); group[0].err != nil {
			_, _ = tx.Exec("ROLLBACK") // It fails if the error has already rolled back.
			return nil                 //nolint:nilerr // The error is the write's, not the commit's.
		}
	} else if err := tx.each(group); err != nil {
		return err
	}
	_, err := tx.Exec("COMMIT")
	return err
}

// each runs every write under a savepoint.
func (tx *Tx) each(group []*write) error {
	for _, w := range group {
		if _, err := tx.Exec("SAVEPOINT write"); err != nil {
			return err
		}
		if w.err = w.work(tx); w.err != nil {
			if _, err := tx.Exec("ROLLBACK TO write"); err != nil {
				return w.err
			}
		}
		if _, err := tx.Exec("RELEASE write"); err != nil {
			return err
		}
	}
	return nil
}
