// Package sqlite is the connector for SQLite files.
//
// SQLite types values, not columns. A stored value takes its column's kind only where writing
// the canonical form back stores the very same value; any other keeps the kind of its storage
// class. So a copy from SQLite to SQLite is exact.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

// engine is the Engine of this connector's types.
const engine = "sqlite"

// Connector is one SQLite file.
type Connector struct {
	*sqldb.DB
	pool   *pool
	claims sync.Map // For each ledger id, the generation of the file in which it was claimed.
}

var _ interface {
	connector.Connector
	connector.Reader
	connector.Capturable
	connector.Writer
	connector.Ledger
} = (*Connector)(nil)

// Open returns the connector for "sqlite:/absolute/path", without touching the file. The path
// is taken as it is, with no escapes. timeout bounds each wait for a lock.
func Open(url string, timeout time.Duration) (*Connector, error) {
	path, ok := strings.CutPrefix(url, "sqlite:")
	if !ok || !filepath.IsAbs(path) {
		return nil, connector.Setupf("write sqlite: and then the file's absolute path", "%q does not name a SQLite file", url)
	}
	c := &Connector{pool: newPool(path, timeout)}
	c.DB = &sqldb.DB{Dialect: dialect, Timeout: timeout, Session: func(ctx context.Context, mode sqldb.Mode) (sqldb.Session, error) {
		return c.pool.session(ctx, mode)
	}}
	return c, nil
}

// Close implements connector.Connector.
func (c *Connector) Close() { c.pool.close() }

// Version implements connector.Connector.
func (c *Connector) Version(ctx context.Context) (string, error) {
	s, err := c.pool.session(ctx, sqldb.Single)
	if errors.Is(err, errNoFile) {
		return "no file", nil
	}
	if err != nil {
		return "", err
	}
	defer s.Close()
	version, err := s.value(ctx, "PRAGMA schema_version")
	return fmt.Sprintf("%d.%s", s.generation, version), err
}

// Permit implements connector.Connector. SQLite has no users: the rights are those on the file and its folder.
func (c *Connector) Permit(ctx context.Context, table string, needs connector.Need) error {
	writes := needs&^connector.NeedSelect != 0
	s, err := c.pool.session(ctx, sqldb.Single)
	if errors.Is(err, errNoFile) && writes {
		return c.permitFolder()
	}
	if err != nil {
		return err
	}
	defer s.Close()
	if !writes {
		return nil
	}
	// SQLite is asked, because opening and closing the file here would drop this process's locks on it.
	if readOnly, err := s.driver.IsReadOnly("main"); readOnly || err != nil {
		return connector.Barredf("give Tidemark's user the right to write it", "%s is read-only", c.pool.path)
	}
	kind, err := s.value(ctx, "SELECT type FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type = 'view'", table)
	if err != nil {
		return err
	}
	if kind != "" {
		return connector.Setupf("name a table instead", "%s is a view, which cannot be written", table)
	}
	return c.permitFolder()
}

// permitFolder checks that the file, and the journal that SQLite keeps beside it, can be created.
func (c *Connector) permitFolder() error {
	folder := filepath.Dir(c.pool.path)
	probe, err := os.CreateTemp(folder, ".tidemark-")
	if err != nil {
		return connector.Barredf("create that folder and give Tidemark's user the right to write in it",
			"no file can be made in %s: %w", folder, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Claim implements connector.Ledger, and creates the file if it is missing.
func (c *Connector) Claim(ctx context.Context, id string) (int64, connector.Marks, error) {
	generation, err := c.pool.create(ctx)
	if err != nil {
		return 0, nil, err
	}
	c.claims.Store(id, generation)
	return c.DB.Claim(ctx, id)
}

// Peek implements connector.Ledger.
func (c *Connector) Peek(ctx context.Context, id string) (connector.Marks, error) {
	marks, err := c.DB.Peek(ctx, id)
	return marks, unlessNoFile(err)
}

// Release implements connector.Ledger.
func (c *Connector) Release(ctx context.Context, id string) error {
	c.claims.Delete(id)
	return unlessNoFile(c.DB.Release(ctx, id))
}

// unlessNoFile is for work that has nothing to do where there is no file.
func unlessNoFile(err error) error {
	if errors.Is(err, errNoFile) {
		return nil
	}
	return err
}
