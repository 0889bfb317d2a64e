package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync"
	"time"

	"example.com/tidemark/internal/connector"
)

const (
	maxReaders = 16 // The one writer does not count, so readers that wait for it cannot starve it.
	maxIdle    = 4
)

var errNoFile = errors.New("does not exist")

// writeTurns has a queue for each path. SQLite's own waiting is by sleeping and trying again,
// under which one busy destination would starve the others in this process.
var writeTurns sync.Map

// pool hands out connections to the file that is now at a path. An open connection would go on
// using a file that was deleted or replaced, so the path is looked at before each use.
type pool struct {
	path    string
	timeout time.Duration
	readers chan struct{}
	turn    chan struct{}

	mu         sync.Mutex
	idle       []*conn
	closed     bool
	generation int         // Counts the files that have left the path.
	file, wal  fs.FileInfo // Those in use, or nil.
	strayWAL   fs.FileInfo // What a replaced file left behind, or nil.
}

func newPool(path string, timeout time.Duration) *pool {
	turn, _ := writeTurns.LoadOrStore(path, make(chan struct{}, 1))
	return &pool{path: path, timeout: timeout, readers: make(chan struct{}, maxReaders), turn: turn.(chan struct{})}
}

// wait takes a place in p.readers or p.turn, which a receive gives back.
func (p *pool) wait(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(p.timeout):
		return fmt.Errorf("%s has been busy with Tidemark's other work for %s", p.path, p.timeout)
	}
}

func (p *pool) errReplaced() error {
	return fmt.Errorf("%s was replaced while it was open: %w", p.path, connector.ErrChanged)
}

// identify returns the generation of the file at the path. The call that finds another file there fails.
func (p *pool) identify() (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	file, err := os.Stat(p.path)
	missing := errors.Is(err, fs.ErrNotExist)
	left := p.file != nil && (missing || err == nil && !os.SameFile(p.file, file))
	if left {
		p.forgetFile()
	}
	switch {
	case missing:
		return p.generation, connector.Setupf("check the path in the connection's URL", "the SQLite file %s %w", p.path, errNoFile)
	case err != nil:
		return 0, connector.Setupf("check the path, and the rights of Tidemark's user on its folders", "%w", err)
	case file.IsDir():
		return 0, connector.Setupf("name a file in the connection's URL", "%s is a folder", p.path)
	case left:
		return 0, p.errReplaced()
	case file.Size() > 0 && p.walIsStray():
		return 0, connector.Setupf("stop what uses the file, and remove its -wal and -shm files",
			"%[1]s was replaced, but %[1]s-wal belongs to the file before it and would corrupt this one", p.path)
	}
	p.file, p.strayWAL = file, nil
	return p.generation, nil
}

func (p *pool) forgetFile() {
	p.closeIdle()
	if wal, err := os.Stat(p.path + "-wal"); err == nil && wal.Size() > 0 && p.wal != nil && os.SameFile(p.wal, wal) {
		p.strayWAL = wal
	}
	p.generation++
	p.file, p.wal = nil, nil
}

func (p *pool) walIsStray() bool {
	if p.strayWAL == nil {
		return false
	}
	wal, err := os.Stat(p.path + "-wal")
	return err == nil && os.SameFile(p.strayWAL, wal) && wal.ModTime().Equal(p.strayWAL.ModTime())
}

// create makes the file, in WAL mode, unless it has any content. It returns the file's generation.
func (p *pool) create(ctx context.Context) (int, error) {
	if _, err := p.identify(); unlessNoFile(err) != nil {
		return 0, err
	}
	if err := p.wait(ctx, p.turn); err != nil {
		return 0, err
	}
	defer func() { <-p.turn }()
	if file, err := os.Stat(p.path); err != nil || file.Size() == 0 {
		c, err := p.connect(ctx, "rwc")
		if err != nil {
			return 0, err
		}
		defer c.close()
		if err := c.script(ctx, "PRAGMA journal_mode = WAL"); err != nil {
			return 0, err
		}
	}
	return p.identify()
}

func (p *pool) connect(ctx context.Context, mode string) (*conn, error) {
	c, err := openConn((&url.URL{Scheme: "file", Path: p.path, RawQuery: "mode=" + mode}).String(), p.path)
	if err != nil {
		return nil, err
	}
	const settings = "PRAGMA busy_timeout = %d; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864"
	if err := c.script(ctx, fmt.Sprintf(settings, p.timeout.Milliseconds())); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// get returns a connection, to be given to put.
func (p *pool) get(ctx context.Context) (*conn, error) {
	generation, err := p.identify()
	if err != nil {
		return nil, err
	}
	if c := p.takeIdle(); c != nil {
		return c, nil
	}
	c, err := p.connect(ctx, "rw")
	if err != nil {
		return nil, err
	}
	c.generation = generation
	if wal, err := os.Stat(p.path + "-wal"); err == nil {
		p.mu.Lock()
		p.wal = wal
		p.mu.Unlock()
	}
	return c, nil
}

func (p *pool) takeIdle() (c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	return c
}

func (p *pool) put(c *conn, reusable bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reusable && !p.closed && c.generation == p.generation && len(p.idle) < maxIdle && c.driver.IsValid() {
		p.idle = append(p.idle, c)
	} else {
		c.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.closeIdle()
}

func (p *pool) closeIdle() {
	for _, c := range p.idle {
		c.close()
	}
	p.idle = nil
}
