package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/engine"
)

func (a *app) preview() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use:   "preview FLOW",
		Short: "Show the first records as each destination would get them; write nothing",
		Long: "Shows the first records of each table after each destination's filter, mapping and types. It exits with 1 if one\n" +
			"would be refused. Unique indexes, foreign keys and checks are not tried, since that takes a write.",
		Example: "  tidemark preview customers --limit 3",
		Args:    cobra.ExactArgs(1),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			if limit < 1 || limit > broadcast.MostPreviewed {
				return usageError("--limit is out of range", fmt.Sprintf("give a number from 1 to %d", broadcast.MostPreviewed))
			}
			samples, err := e.Preview(ctx, args[0], limit)
			if err != nil && len(samples) == 0 {
				return err
			}
			refused := slices.ContainsFunc(samples, func(s broadcast.Sample) bool {
				return slices.ContainsFunc(s.Records, func(r broadcast.SampledRecord) bool { return r.Error != nil })
			})
			result := struct {
				Flow   string             `json:"flow"`
				Tables []broadcast.Sample `json:"tables"`
			}{args[0], append([]broadcast.Sample{}, samples...)}
			return wrongIf(refused, errors.Join(err, a.print(result, func() {
				for _, sample := range samples {
					a.showSample(sample)
				}
			})))
		}),
	}
	command.Flags().IntVar(&limit, "limit", 10, "show up to `N` records for each table and destination")
	return command
}

func (a *app) showSample(s broadcast.Sample) {
	a.say("%s into %s: %s from %s read", s.Table, s.Into, engine.Count(int64(len(s.Records)), "record"), engine.Count(int64(s.Read), "row"))
	for _, r := range s.Records {
		if a.say("  %s", r.Row); r.Error != nil {
			a.say("    refused: %s", r.Error)
		}
	}
}
