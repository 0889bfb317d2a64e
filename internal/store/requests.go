package store

import (
	"context"
	"database/sql"
	"errors"
)

// ErrWithdrawn says that a request is no longer in the store.
var ErrWithdrawn = errors.New("the request was withdrawn")

// Ask leaves a request for the process that holds the lock, and returns its id.
func (s *Store) Ask(ctx context.Context, request string) (id int64, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		return tx.Get("INSERT INTO requests (request) VALUES ($1) RETURNING id", request).Scan(&id)
	})
	return id, err
}

// Reply returns the reply to a request, or "" while there is none.
func (s *Store) Reply(ctx context.Context, id int64) (string, error) {
	var reply sql.NullString
	err := s.Get(ctx, "SELECT reply FROM requests WHERE id = $1", id).Scan(&reply)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrWithdrawn
	}
	return reply.String, err
}

// Withdraw forgets a request and its reply.
func (s *Store) Withdraw(ctx context.Context, id int64) error {
	_, err := s.Exec(ctx, "DELETE FROM requests WHERE id = $1", id)
	return err
}

// WithdrawAll forgets the requests that were meant for an earlier process.
func (s *Store) WithdrawAll(ctx context.Context) error {
	_, err := s.Exec(ctx, "DELETE FROM requests")
	return err
}

// EachRequest visits, in order, the requests that follow an id.
func (s *Store) EachRequest(ctx context.Context, after int64, visit func(id int64, request string)) error {
	return s.Each(ctx, func(row Scanner) error {
		var request string
		if err := row.Scan(&after, &request); err != nil {
			return err
		}
		visit(after, request)
		return nil
	}, "SELECT id, request FROM requests WHERE id > $1 ORDER BY id", after)
}

// Answer records the reply to a request.
func (s *Store) Answer(ctx context.Context, id int64, reply string) error {
	_, err := s.Exec(ctx, "UPDATE requests SET reply = $2 WHERE id = $1", id, reply)
	return err
}
