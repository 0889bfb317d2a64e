package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/postgres"
	"example.com/tidemark/internal/store"
)

const (
	changedRows = 1000
	pollRounds  = 9
	indexStamp  = "CREATE INDEX ON items (stamp)"
)

// roundStart is SQL for the stamp of a round's first change. Its changes are a second apart.
func roundStart(round int) string {
	return fmt.Sprintf("(timestamptz '2025-01-01 00:00:00+00' + interval '%d s')", round*changedRows)
}

// timePolls changes rows all over the table and times a poll, several times, and returns the median.
func (t *trial) timePolls(poll func(round int) error) (m measurement, err error) {
	if err := t.settle(); err != nil {
		return m, err
	}
	var times []time.Duration
	for round := range pollRounds {
		err := t.source.exec(t.ctx, fmt.Sprintf(`UPDATE items SET quantity = -1, stamp = %s + n * interval '1 s'
			FROM generate_series(0, %d) n WHERE id = 1 + (n * %d + %d) %% %d`, roundStart(round), changedRows-1, t.rows/changedRows, round, t.rows))
		if err != nil {
			return m, err
		}
		start := time.Now()
		if err := poll(round); err != nil {
			return m, err
		}
		times = append(times, time.Since(start))
	}
	return measurement{elapsed: median(times)}, nil
}

// bareQuery fetches what a poll must: the changes, and the default overlap before them.
func bareQuery(t *trial) (measurement, error) {
	t.destinations = nil
	if err := t.source.exec(t.ctx, indexStamp); err != nil {
		return measurement{}, err
	}
	values := make([]any, 8)
	for i := range values {
		values[i] = new(sql.RawBytes)
	}
	return t.timePolls(func(round int) error {
		rows, err := t.source.QueryContext(t.ctx, "SELECT * FROM items WHERE stamp >= "+roundStart(round)+" - interval '61 s'")
		if err != nil {
			return err
		}
		defer rows.Close()
		for err == nil && rows.Next() {
			err = rows.Scan(values...)
		}
		if err != nil {
			return err
		}
		return rows.Err()
	})
}

// tidemarkPoll times a poll up to its changes being on disk. Starting a process takes longer than
// that, so the capture runs in this one, on the state that the binary left; the binary then delivers.
func tidemarkPoll(t *trial) (measurement, error) {
	if err := t.source.exec(t.ctx, indexStamp); err != nil {
		return measurement{}, err
	}
	polling := tidemark{capture: "watermark\n    watermark: stamp\n    every: 1h"}
	if err := polling.prepare(t); err != nil {
		return measurement{}, err
	}
	m, err := t.withCapture(func(source *capture.Source) (measurement, error) {
		return t.timePolls(func(int) error { return source.Sync(t.ctx) })
	})
	if err != nil {
		return m, err
	}
	delivery, err := polling.catchUp(t, 0)
	m.peakRSS = delivery.peakRSS
	return m, err
}

func (t *trial) withCapture(work func(*capture.Source) (measurement, error)) (m measurement, err error) {
	cfg, err := config.Load(t.path(configFile))
	if err != nil {
		return m, err
	}
	source := &capture.Source{
		Spec: cfg.Broadcasts[0], Timeout: time.Minute, Logger: slog.Default(),
		Opened: func(context.Context, connector.Method, []error) error { return nil },
	}
	if source.Store, err = store.Open(t.ctx, cfg.State, false); err != nil {
		return m, err
	}
	defer source.Store.Close()
	if source.Flow, err = source.Store.FindFlow(t.ctx, flowName); err != nil {
		return m, err
	}
	if source.Log, err = changelog.Open(t.ctx, source.Store, source.Flow.ID); err != nil {
		return m, err
	}
	if source.Database, err = postgres.Open(t.source.url, source.Timeout); err != nil {
		return m, err
	}
	defer source.Database.Close()
	ctx, stop := context.WithCancel(t.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = source.Run(ctx) }) // Sync reports its failure.
	if err := source.Sync(ctx); err != nil {
		return m, err
	}
	return work(source)
}

// tidemarkSweep times a `run --once` whose sweep is due, and which must find changes that left their stamps alone.
func tidemarkSweep(t *trial) (measurement, error) {
	const due = 2 * time.Second
	if err := t.source.exec(t.ctx, indexStamp); err != nil {
		return measurement{}, err
	}
	if err := (tidemark{capture: "watermark\n    watermark: stamp"}).prepare(t); err != nil {
		return measurement{}, err
	}
	if err := t.source.exec(t.ctx, fmt.Sprintf("UPDATE items SET quantity = -1 WHERE id %% %d = 0", t.rows/changedRows)); err != nil {
		return measurement{}, err
	}
	time.Sleep(due)
	return tidemark{capture: "watermark\n    watermark: stamp\n    sweep: " + due.String()}.load(t)
}

func dumpTable(t *trial) (measurement, error) {
	m, err := t.timeScript(`psql -Xq "$SOURCE" -c 'COPY items TO STDOUT' >/dev/null`)
	t.destinations = nil
	return m, err
}
