package capture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
)

// poller captures by watermark or by comparing. It outlasts its streams, since loads do.
type poller struct {
	source   *Source
	database connector.Pollable

	// turn is held from reading rows until they are remembered, so that an older reading never overrides a newer.
	turn       chan struct{}
	tables     []*polled          // Parents first.
	activity   connector.Activity // Just before the poll under way.
	listedAt   time.Time          // When that was asked for.
	zoneOffset time.Duration
}

func (p *poller) inTurn(ctx context.Context, work func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// open loads the tables' memories, and takes the first hashes of those that have none.
func (p *poller) open(ctx context.Context, tables []*connector.Table) (connector.Stream, error) {
	return &pollStream{poller: p, requests: make(chan chan struct{})}, p.inTurn(ctx, func() (err error) {
		if p.tables = nil; len(p.source.Spec.Watermark) > 0 {
			if p.zoneOffset, err = p.database.ZoneOffset(ctx); err != nil {
				return err
			}
		}
		for _, index := range connector.ParentsFirst(tables) {
			t, err := p.openTable(ctx, tables[index])
			if err != nil {
				return err
			}
			p.tables = append(p.tables, t)
		}
		return nil
	})
}

// poll sends the keys that are in doubt, and what each table's watermark shows.
func (p *poller) poll(ctx context.Context) (err error) {
	watermarked := len(p.source.Spec.Watermark) > 0
	if p.listedAt = time.Now(); watermarked {
		if p.activity, err = p.database.Activity(ctx); err != nil {
			return err
		}
	}
	for _, t := range p.tables {
		if err = t.settleDoubts(ctx); err == nil && watermarked {
			err = t.poll(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *poller) remembered() (recent, familiar int) {
	for _, t := range p.tables {
		recent, familiar = recent+len(t.recent), familiar+len(t.familiar)
	}
	return recent, familiar
}

func (p *poller) forgetFamiliar() {
	for _, t := range p.tables {
		t.familiar = map[uint64]struct{}{}
	}
}

// inspectPolling is connector.Capturer's Inspect for the methods that poll.
func inspectPolling(ctx context.Context, source Database, spec *config.Broadcast, tables []*connector.Table) (connector.Installation, error) {
	if len(spec.Watermark) == 0 {
		return connector.Installation{Notes: []string{"every poll reads all rows; `watermark` names a column that spares most of that"}}, nil
	}
	var notes []string
	var problems []error
	pollable, _ := source.(connector.Pollable)
	for _, table := range tables {
		w, err := findWatermark(ctx, source, spec, table)
		if err == nil {
			err = w.check(ctx, pollable, spec)
		}
		statement := ""
		if err == nil && !table.View {
			statement, err = pollable.MissingIndex(ctx, w.withStamps, w.columns)
		}
		if err != nil && !NeedsMending(err) {
			return connector.Installation{}, err
		}
		if problems = append(problems, err); statement != "" {
			notes = append(notes, fmt.Sprintf("%s has no index on %s, so every poll reads the whole table; run: %s", table.Table, spec.Watermark[0], statement))
		}
	}
	activity, err := pollable.Activity(ctx)
	if err != nil {
		return connector.Installation{}, err
	}
	if activity.Hidden != "" {
		notes = append(notes, "this user cannot see open transactions, so a commit that comes later than `overlap` waits for the next sweep; run: "+activity.Hidden)
	}
	return connector.Installation{Notes: notes}, errors.Join(problems...)
}
