package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/connector"
)

// ErrAltered says that a destination's table is no longer as its route was bound to it.
var ErrAltered = errors.New("the table was altered")

// trustedFor is how long rows that nothing refuses are fitted to a table without another look at it.
const trustedFor = 3 * time.Second

// CheckTables returns ErrAltered if a table that the inputs are for has other columns now. Rows
// fitted to the old ones could be rounded, or parked for a fault of the setup.
func (d *Destination) CheckTables(ctx context.Context, inputs []Input) error {
	return d.checkTables(ctx, inputs, trustedFor)
}

func (d *Destination) checkTables(ctx context.Context, inputs []Input, trust time.Duration) error {
	ctx, cancel := d.Patiently(ctx)
	defer cancel()
	since := time.Now().Add(-trust)
	for _, input := range inputs {
		for _, batch := range input.Block.Batches {
			route := d.routes[batch.Schema.Table]
			if route == nil || !route.described.Before(since) {
				continue
			}
			now, err := d.Database.Describe(ctx, route.Target.Table)
			if errors.Is(err, connector.ErrNoTable) || err == nil && !takesSameRows(route.Target, now) {
				return fmt.Errorf("%s: %w", route.Name(), ErrAltered)
			} else if err != nil {
				return err
			}
			route.described = time.Now()
		}
	}
	return nil
}

func takesSameRows(before, now *connector.Table) bool {
	return slices.Equal(before.Columns, now.Columns) &&
		!slices.ContainsFunc(now.AllColumns(), func(column int) bool { return before.Required(column) != now.Required(column) })
}
