package broadcast

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/deliver"
)

const houseEvery = time.Second

// keepHouse reports the status and trims the log until ctx ends.
func (b *Broadcast) keepHouse(ctx context.Context) {
	var reported string
	for sleep(ctx, houseEvery/4, nil); ctx.Err() == nil; sleep(ctx, houseEvery, nil) {
		if err := b.tidy(ctx, false); err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			b.logger.Warn("cannot trim the log or record the status", "error", err)
		}
	}
}

// tidy records the status, and deletes the blocks that every destination has had. It does nothing where nothing has moved.
func (b *Broadcast) tidy(ctx context.Context, last bool) error {
	status := b.Status()
	if last {
		status.Stop()
	}
	text, err := json.Marshal(status)
	head := b.log.Head().Sequence
	if err != nil || string(text) == b.flow.Status && head == b.trimmedAt {
		return err
	}
	needed, sequences := int64(math.MaxInt64), map[int64]int64{}
	for _, f := range b.followers {
		if d := f.enrolled(); d.ID != 0 {
			needed, sequences[d.ID] = min(needed, d.Sequence, f.lowestPin()), d.Sequence
		}
	}
	if err := b.env.Store.Report(ctx, b.flow.ID, string(text), sequences); err != nil {
		return err
	}
	if err := b.log.Trim(ctx, needed, b.spec.MaxBacklog); err != nil {
		return err
	}
	b.flow.Status, b.trimmedAt = string(text), head
	return b.env.Store.Shrink(ctx)
}

// copyEndpoints returns where the failure rules send copies.
func copyEndpoints(spec *config.Broadcast) (endpoints []config.Endpoint) {
	for _, to := range spec.To {
		for _, rule := range to.OnFailure {
			if rule.Into != nil && !slices.ContainsFunc(endpoints, func(e config.Endpoint) bool { return e.String() == rule.Into.String() }) {
				endpoints = append(endpoints, *rule.Into)
			}
		}
	}
	return endpoints
}

func (b *Broadcast) keepSendingCopies(ctx context.Context) error {
	for len(copyEndpoints(b.spec)) > 0 && ctx.Err() == nil {
		if err := b.sendCopies(ctx); err != nil {
			return err
		}
		b.copyHealth.recover()
		sleep(ctx, houseEvery/2, nil)
	}
	return nil
}

func (b *Broadcast) sendCopies(ctx context.Context) error {
	var problems []error
	for _, into := range copyEndpoints(b.spec) {
		database, err := b.env.Database(into.Connection)
		if err == nil {
			err = deliver.SendCopies(ctx, b.env.Store, b.flow.ID, database, into)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
