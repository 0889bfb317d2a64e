package main

import (
	"context"
	"fmt"
	"time"
)

// native is PostgreSQL's own logical replication, with one subscription, named
// after its database, for each destination.
type native struct{}

const (
	applyWorkers = "FROM pg_stat_subscription JOIN pg_stat_activity USING (pid) WHERE relid IS NULL"
	// The rows are committed in state f; later states only hand over to the apply worker.
	tableCopied = "SELECT bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel"
	tableReady  = "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"
)

// subscribe leaves the subscriptions disabled. Replication cannot create a table,
// so it is given one.
func (native) subscribe(t *trial) error {
	if err := t.source.exec(t.ctx, "CREATE PUBLICATION bench FOR TABLE items"); err != nil {
		return err
	}
	for _, db := range t.destinations {
		if !t.tableExists {
			if err := db.exec(t.ctx, createItems[db.engine]); err != nil {
				return err
			}
		}
		err := db.exec(t.ctx, fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION bench WITH (binary, enabled = false)",
			db.name, t.source.url))
		if err != nil {
			return err
		}
		t.later(func() error { return db.exec(context.Background(), "DROP SUBSCRIPTION "+db.name) })
	}
	return nil
}

func (native) alter(t *trial, action string) error {
	for _, db := range t.destinations {
		if err := db.exec(t.ctx, "ALTER SUBSCRIPTION "+db.name+" "+action); err != nil {
			return err
		}
	}
	return nil
}

// timeUntil enables the subscriptions and times them until done returns. The
// clock starts with the last apply worker, so the launcher's naps do not count.
func (n native) timeUntil(t *trial, done func() error) (m measurement, err error) {
	if err := t.settle(); err != nil {
		return m, err
	}
	if err := n.alter(t, "ENABLE"); err != nil {
		return m, err
	}
	if err := t.await(t.destination(), fmt.Sprintf("SELECT count(*) = %d %s", len(t.destinations), applyWorkers)); err != nil {
		return m, err
	}
	var start time.Time
	if err := t.destination().QueryRowContext(t.ctx, "SELECT max(backend_start) "+applyWorkers).Scan(&start); err != nil {
		return m, err
	}
	err = done()
	return measurement{elapsed: time.Since(start)}, err
}

func (n native) load(t *trial) (measurement, error) {
	if err := n.subscribe(t); err != nil {
		return measurement{}, err
	}
	m, err := n.timeUntil(t, func() error { return t.await(t.destination(), tableCopied) })
	if err != nil {
		return m, err
	}
	return m, t.await(t.destination(), tableReady)
}

func (n native) prepare(t *trial) error {
	if err := n.subscribe(t); err != nil {
		return err
	}
	if err := n.alter(t, "ENABLE"); err != nil {
		return err
	}
	for _, db := range t.destinations {
		if err := t.await(db, tableReady); err != nil {
			return err
		}
	}
	if err := n.alter(t, "DISABLE"); err != nil {
		return err
	}
	return t.await(t.destination(), "SELECT count(*) = 0 "+applyWorkers)
}

func (n native) catchUp(t *trial, lastID int) (measurement, error) {
	return n.timeUntil(t, func() error { return t.awaitRow(lastID) })
}

func (n native) follow(t *trial, _ context.CancelFunc) (func() (usage, error), error) {
	return func() (usage, error) { return usage{}, nil }, n.alter(t, "ENABLE")
}
