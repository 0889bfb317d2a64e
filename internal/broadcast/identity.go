package broadcast

import (
	"context"
	"slices"
	"strings"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/store"
)

// placeOf is a destination's name with its database in place of its connection.
func placeOf(cfg *config.Config, to *config.Destination) string {
	return cfg.Connections[to.Into.Connection].Database() + strings.TrimPrefix(to.Name, to.Into.Connection)
}

// followRenames keeps the position, failed records and pause of a destination whose connection has
// been renamed, and warns of those that have left the config with work undone.
func (b *Broadcast) followRenames(ctx context.Context) error {
	known, err := b.env.Store.Destinations(ctx, b.flow.ID)
	if err != nil {
		return err
	}
	for _, d := range known {
		if slices.ContainsFunc(b.spec.To, func(to *config.Destination) bool { return to.Name == d.Name }) {
			continue
		}
		renamed := slices.IndexFunc(b.spec.To, func(to *config.Destination) bool {
			return placeOf(b.env.Config, to) == d.Place && !slices.ContainsFunc(known, func(k store.Destination) bool { return k.Name == to.Name })
		})
		if renamed >= 0 {
			to := b.spec.To[renamed]
			err = b.env.Store.RenameDestination(ctx, b.flow.ID, d.Name, to.Name, to.Into.Connection)
		} else {
			err = b.warnOfDeparture(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Broadcast) warnOfDeparture(ctx context.Context, d store.Destination) error {
	failed, err := b.env.Store.CountFailed(ctx, store.FailedFilter{Destination: d.ID})
	if err != nil {
		return err
	}
	// Once the log is trimmed past it, it has been told of already.
	backlog, err := b.log.Backlog(ctx, d.Sequence)
	if _, trimmed := b.log.Locate(ctx, d.Sequence); failed > 0 || trimmed == nil && backlog.Changes > 0 {
		b.logger.Warn("a destination has left the config; its changes are no longer kept, and its failed records stay until they are dropped",
			"destination", d.Name, "pending", backlog.Changes, "failed", failed)
	}
	return err
}
