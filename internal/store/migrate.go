package store

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"example.com/tidemark/internal/record"
)

// migrations are applied in the order of their names. The store's format is the number applied.
// A released one never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (s *Store) migrate(ctx context.Context) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	format, err := s.readIdentity(len(names))
	if err != nil || format == len(names) {
		return err
	}
	if format == 0 {
		if err := s.layOut(ctx); err != nil {
			return err
		}
	}
	return s.Write(ctx, func(tx *Tx) error {
		// Another process may have come first.
		if format, err = s.readIdentity(len(names)); err != nil {
			return err
		}
		script := ""
		if format == 0 {
			s.Installation = strings.ToLower(rand.Text()[:8])
			script = "CREATE TABLE identity (format BIGINT NOT NULL, installation TEXT NOT NULL); INSERT INTO identity VALUES (0, '" + s.Installation + "');"
		}
		for _, name := range names[format:] {
			text, err := migrations.ReadFile(name)
			if err != nil {
				return err
			}
			script += string(text) + "\n"
		}
		_, err := tx.conn.ExecContext(ctx, script+fmt.Sprintf("UPDATE identity SET format = %d", len(names)))
		return err
	})
}

// layOut sets a new file's modes. Where another process is doing the same, SQLite fails at once rather than wait.
func (s *Store) layOut(ctx context.Context) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		_, err := s.writer.conn.ExecContext(ctx, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
		if failure, ok := errors.AsType[*sqlite.Error](err); !ok || failure.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// readIdentity sets Installation and returns the format, which is 0 for a new store.
func (s *Store) readIdentity(known int) (format int, err error) {
	var tables int
	if err := s.writer.Get("SELECT count(*) FROM sqlite_schema WHERE name = 'identity'").Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	if err := s.writer.Get("SELECT format, installation FROM identity").Scan(&format, &s.Installation); err != nil {
		return 0, err
	}
	if format > known {
		return 0, &record.NewerFormatError{What: "the store", Found: format, Known: known}
	}
	return format, nil
}
