package engine

import (
	"context"

	"example.com/tidemark/internal/broadcast"
)

// Preview returns a flow's first records as each destination would get them, and changes nothing.
func (e *Engine) Preview(ctx context.Context, flow string, limit int) ([]broadcast.Sample, error) {
	specs, err := e.flows([]string{flow})
	if err != nil {
		return nil, err
	}
	env, err := e.env(ctx, false)
	if err != nil {
		return nil, err
	}
	return broadcast.Preview(ctx, env, specs[0], limit)
}
