package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// follower is a contender that captures changes.
type follower interface {
	// prepare installs capture and fills the destinations. Changes made after it
	// wait for catchUp or follow.
	prepare(t *trial) error
	// catchUp times the delivery of a backlog whose last commit inserted lastID.
	catchUp(t *trial, lastID int) (measurement, error)
	// follow delivers in the background until stop, and calls abort if it ends sooner.
	follow(t *trial, abort context.CancelFunc) (stop func() (usage, error), err error)
}

func drain(f follower) func(*trial) (measurement, error) {
	return func(t *trial) (measurement, error) {
		if err := f.prepare(t); err != nil {
			return measurement{}, err
		}
		lastID, err := makeChanges(t.ctx, t.source, t.rows)
		if err != nil {
			return measurement{}, err
		}
		return f.catchUp(t, lastID)
	}
}

// announceArrivals spares the latency runs from polling: PostgreSQL sends a
// notification once its transaction is visible.
const announceArrivals = `
	CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NOTIFY arrived; RETURN NULL; END $$;
	CREATE TRIGGER announce AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION announce();
	ALTER TABLE items ENABLE ALWAYS TRIGGER announce`

func latency(f follower) func(*trial) (measurement, error) {
	return func(t *trial) (m measurement, err error) {
		if err := f.prepare(t); err != nil {
			return m, err
		}
		if err := t.destination().exec(t.ctx, announceArrivals); err != nil {
			return m, err
		}
		if err := t.settle(); err != nil {
			return m, err
		}
		ctx, abort := context.WithCancel(t.ctx)
		defer abort()
		stop, err := f.follow(t, abort)
		if err != nil {
			return m, err
		}
		delays, sampleErr := sampleDelays(ctx, t)
		m.usage, err = stop()
		if err := errors.Join(err, sampleErr); err != nil {
			return m, err
		}
		slices.Sort(delays)
		m.elapsed, m.p99 = delays[len(delays)/2], delays[(len(delays)-1)*99/100]
		return m, nil
	}
}

// sampleDelays inserts one row at a time, and times each from the source's
// acknowledgement of the commit until the row is visible at the destination.
func sampleDelays(ctx context.Context, t *trial) ([]time.Duration, error) {
	const warmUp = 300 // Until then files are still growing, which makes each sync slower than it stays.
	listener, err := pgx.Connect(ctx, t.destination().url)
	if err != nil {
		return nil, err
	}
	defer listener.Close(ctx)
	if _, err := listener.Exec(ctx, "LISTEN arrived"); err != nil {
		return nil, err
	}
	var delays []time.Duration
	for i := range warmUp + t.samples {
		// An uneven pause keeps the commits out of step with any poller.
		time.Sleep(5*time.Millisecond + rand.N(10*time.Millisecond))
		id := t.rows + 1 + i
		if err := t.source.exec(ctx, insertItems(id, 1)); err != nil {
			return nil, err
		}
		committed := time.Now()
		arrived, err := awaitArrival(ctx, listener, id)
		if err != nil {
			return nil, fmt.Errorf("wait for row %d: %w", id, err)
		}
		delays = append(delays, arrived.Sub(committed))
	}
	return delays[warmUp:], nil
}

// awaitArrival looks for the row, since a notification may be of an earlier one written again.
func awaitArrival(ctx context.Context, listener *pgx.Conn, id int) (arrived time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for found := false; !found && err == nil; {
		if _, err := listener.WaitForNotification(ctx); err != nil {
			return arrived, err
		}
		arrived = time.Now()
		err = listener.QueryRow(ctx, "SELECT EXISTS (SELECT FROM items WHERE id = $1)", id).Scan(&found)
	}
	return arrived, err
}
