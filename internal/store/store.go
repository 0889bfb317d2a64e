// Package store keeps Tidemark's own state: flows, their logs, positions and failed records.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	_ "modernc.org/sqlite" // The embedded database.

	"example.com/tidemark/internal/record"
)

// ErrEmpty says that a state folder holds no store yet.
var ErrEmpty = errors.New("nothing has run with this state folder yet")

// Store is an open state folder. Several processes may have it open; see Lock.
type Store struct {
	// Installation is random and lasts as long as the store. It is in the name of all that is installed in users' databases.
	Installation string

	db     *sql.DB
	writer Tx
	codec  record.Codec

	queueMu sync.Mutex
	queue   []*write
	writeMu sync.Mutex // Held by whoever is committing the queue.
}

// Open opens the store in a folder. Unless create is set, a missing one is ErrEmpty.
func Open(ctx context.Context, folder string, create bool) (*Store, error) {
	s, err := open(ctx, folder, create)
	if err != nil && !errors.Is(err, ErrEmpty) {
		return nil, fmt.Errorf("open the state in %s: %w", folder, err)
	}
	return s, err
}

func open(ctx context.Context, folder string, create bool) (*Store, error) {
	path := filepath.Join(folder, "state.db")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, ErrEmpty
		}
		if err := createPrivate(path); err != nil {
			return nil, err
		}
	}
	pragmas := url.Values{"_pragma": {"busy_timeout(30000)", "foreign_keys(1)", "synchronous(FULL)", "journal_size_limit(8388608)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), OmitHost: true, RawQuery: pragmas.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(3)
	s := &Store{db: db, writer: Tx{prepared: map[string]*sql.Stmt{}}}
	if s.writer.conn, err = db.Conn(ctx); err == nil {
		err = s.migrate(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// createPrivate makes an empty file that only its owner can read: the store holds users' rows.
// SQLite gives its other files the same mode.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// Close closes the store. Every write that has returned is already on disk.
func (s *Store) Close() {
	for _, statement := range s.writer.prepared {
		_ = statement.Close()
	}
	if s.writer.conn != nil {
		_ = s.writer.conn.Close()
	}
	_ = s.db.Close()
}

// Scanner is the current row of a query.
type Scanner interface{ Scan(dest ...any) error }

// Each calls visit for every row of a query, which sees all writes that have returned.
func (s *Store) Each(ctx context.Context, visit func(Scanner) error, query string, args ...any) error {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Get returns the first row of a query; scanning none gives sql.ErrNoRows.
func (s *Store) Get(ctx context.Context, query string, args ...any) Scanner {
	return s.db.QueryRowContext(ctx, query, args...)
}

// Shrink returns free space to the file system, once there is enough of it to be worth the work.
func (s *Store) Shrink(ctx context.Context) error {
	const worthwhile, step = 256, 4096 // Pages. Appends take their turn between steps.
	for shrunk := false; ; shrunk = true {
		var free int
		if err := s.Get(ctx, "PRAGMA freelist_count").Scan(&free); err != nil {
			return err
		}
		if free < worthwhile && !shrunk {
			return nil
		}
		s.writeMu.Lock()
		pragma := fmt.Sprintf("PRAGMA incremental_vacuum(%d)", step)
		if free < worthwhile {
			pragma = "PRAGMA wal_checkpoint(PASSIVE)"
		}
		err := drain(s.writer.conn.QueryContext(context.WithoutCancel(ctx), pragma))
		s.writeMu.Unlock()
		if err != nil || free < worthwhile {
			return err
		}
	}
}

// drain steps a pragma to its end: some do their work a row at a time.
func drain(rows *sql.Rows, err error) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; {
		more = rows.Next()
	}
	return rows.Err()
}
