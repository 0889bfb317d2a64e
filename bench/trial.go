package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// trial is one contender's one run, on databases of its own.
type trial struct {
	*lab
	ctx          context.Context
	dir          string
	tableExists  bool
	source       *database
	destinations []*database
	cleanups     []func() error
}

type measurement struct {
	elapsed time.Duration // for a latency, the median
	p99     time.Duration // zero unless a latency
	moved   int64         // bytes over loopback, where the workload counts them
	usage
}

// usage is what a program's own process took, without its databases.
type usage struct {
	cpu     time.Duration
	peakRSS int64
}

// try sets up, runs, checks and tears down one trial.
func (l *lab) try(ctx context.Context, label string, w workload, c contender) (m measurement, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	dir := filepath.Join(l.dir, strings.NewReplacer(" ", "-", "/", "-").Replace(label))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return m, err
	}
	t := &trial{lab: l, ctx: ctx, dir: dir, tableExists: w.tableExists}
	defer func() { err = errors.Join(err, t.cleanUp()) }()
	if err := t.createDatabases(w); err != nil {
		return m, fmt.Errorf("set up: %w", err)
	}
	if m, err = c.run(t); err != nil {
		return m, err
	}
	return m, compare(ctx, t.source, t.destinations)
}

// later adds a clean-up. They run last to first, maybe after t.ctx has ended.
func (t *trial) later(cleanup func() error) { t.cleanups = append(t.cleanups, cleanup) }

func (t *trial) cleanUp() (err error) {
	for _, cleanup := range slices.Backward(t.cleanups) {
		err = errors.Join(err, cleanup())
	}
	if !t.keep {
		err = errors.Join(err, os.RemoveAll(t.dir))
	}
	return err
}

func (t *trial) path(name string) string { return filepath.Join(t.dir, name) }

func (t *trial) destination() *database { return t.destinations[0] }

// settle finishes the set-up's background work, so that the timing pays for none of it.
func (t *trial) settle() error {
	for _, db := range append([]*database{t.source}, t.destinations...) {
		if err := db.settle(t.ctx); err != nil {
			return err
		}
	}
	syscall.Sync()
	return nil
}

// timed settles, then times work.
func (t *trial) timed(work func() error) (measurement, error) {
	if err := t.settle(); err != nil {
		return measurement{}, err
	}
	start := time.Now()
	err := work()
	return measurement{elapsed: time.Since(start)}, err
}

// await polls until a query gives true. The query must be cheap: the databases
// need the processors.
func (t *trial) await(db *database, query string) error {
	for {
		var done bool
		if err := db.QueryRowContext(t.ctx, query).Scan(&done); err != nil {
			return fmt.Errorf("wait for %s: %w", query, err)
		}
		if done {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// awaitRow waits until every destination has the row.
func (t *trial) awaitRow(id int) error {
	for _, db := range t.destinations {
		if err := t.await(db, fmt.Sprintf("SELECT EXISTS (SELECT FROM items WHERE id = %d)", id)); err != nil {
			return err
		}
	}
	return nil
}
