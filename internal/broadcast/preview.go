package broadcast

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/load"
	"example.com/tidemark/internal/record"
)

// MostPreviewed is how many rows of a table a preview reads for one destination, however few pass its filter.
const MostPreviewed = 10_000

// Sample is the first records of one table as one destination would get them.
type Sample struct {
	Table       string          `json:"table"`
	Destination string          `json:"destination"`
	Into        string          `json:"into"`
	Records     []SampledRecord `json:"records"`
	Read        int             `json:"read"` // Rows of the source that were looked at.
	More        bool            `json:"more"` // The source may have rows beyond those.
}

// SampledRecord is one record of a Sample. A value that would be refused is left out of Row.
type SampledRecord struct {
	Key   json.RawMessage `json:"key"` // The source's.
	Row   json.RawMessage `json:"row"`
	Error *record.Error   `json:"error"`
}

// Preview samples up to limit records of each table for each destination, and changes nothing.
// It returns the samples that it could take along with the problems of the others.
func Preview(ctx context.Context, env Env, spec *config.Broadcast, limit int) ([]Sample, error) {
	c, connection := &checker{env: env, spec: spec}, spec.From[0].Connection
	source, err := c.reach(ctx, connection)
	var resolved *capture.Resolved
	if err == nil {
		resolved, err = capture.Resolve(ctx, source, spec, false)
	}
	if c.problem(connection, err); err != nil {
		return nil, errors.Join(c.Problems...)
	}
	c.problem(connection, errors.Join(resolved.Problems...))
	var samples []Sample
	for _, to := range spec.To {
		routes, err := c.bindRoutes(ctx, to, resolved.Tables)
		c.problem(to.Into.Connection, err)
		for _, route := range routes {
			sample, err := takeSample(ctx, source, route, limit)
			if c.problem(connection, err); err == nil {
				samples = append(samples, sample)
			}
		}
	}
	return samples, errors.Join(c.Problems...)
}

// bindRoutes returns a destination's routes, bound to its tables as a run would leave them, and the problems of the rest.
func (c *checker) bindRoutes(ctx context.Context, to *config.Destination, tables []*connector.Table) (routes []*deliver.Route, err error) {
	database, err := c.reach(ctx, to.Into.Connection)
	if err != nil {
		return nil, err
	}
	states, err := readStates(ctx, c.env, c.spec, to)
	if err != nil {
		return nil, err
	}
	plans, problems := planRoutes(ctx, c.env, c.spec, to, tables)
	for _, plan := range plans {
		if _, _, err := load.Examine(ctx, database, plan.route, plan.state(states)); err != nil {
			problems = append(problems, err)
		} else {
			routes = append(routes, plan.route)
		}
	}
	return routes, errors.Join(problems...)
}

// takeSample reads ever larger key ranges from the table's start until enough rows have passed the filter.
func takeSample(ctx context.Context, source connector.Reader, route *deliver.Route, limit int) (Sample, error) {
	sample := Sample{Table: route.Source.Table, Destination: route.Spec.Name, Into: route.Name(), Records: []SampledRecord{}, More: true}
	enough := errors.New("enough rows were read")
	take := func(batch *record.Batch) error {
		expected, err := route.Expect(ctx, batch)
		for _, e := range expected[:min(len(expected), limit-len(sample.Records))] {
			sample.Records = append(sample.Records, SampledRecord{Key: e.Source.KeyJSON(), Row: e.Row.JSON(), Error: e.Refusal})
		}
		if sample.Read += batch.Len(); err == nil && (len(sample.Records) == limit || sample.Read >= MostPreviewed) {
			return enough
		}
		return err
	}
	var span connector.Range
	for rows := limit; sample.More; rows *= 4 {
		var err error
		if span.Through, err = source.Split(ctx, route.Source, span.After, min(rows, MostPreviewed-sample.Read)); err == nil {
			err = load.ReadBatches(ctx, source, route.Source, span, take)
		}
		if errors.Is(err, enough) {
			break
		} else if err != nil {
			return sample, fmt.Errorf("read %s: %w", sample.Table, err)
		}
		span.After, sample.More = span.Through, span.Through != nil
	}
	return sample, nil
}
