package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/engine"
)

func (a *app) status() *cobra.Command {
	return &cobra.Command{
		Use:     "status [FLOW...]",
		Short:   "Show each flow's and destination's state, lag, counts and last error",
		Long:    "Shows each flow's and destination's state, lag, counts and last error.\nIt exits with 1 where there is an error or a failed record.",
		Example: "  tidemark status --json",
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, flows []string) error {
			status, err := e.Status(ctx, flows)
			if err != nil {
				return err
			}
			wrong := slices.ContainsFunc(status.Flows, func(flow broadcast.Status) bool { return !flow.Healthy() })
			return wrongIf(wrong, a.print(status, func() { a.showStatus(status) }))
		}),
	}
}

func (a *app) showStatus(status engine.Status) {
	t := newTable(a.stdout, "FLOW", "PART", "STATE", "LAG", "PENDING", "LOADED", "DELIVERED", "FAILED")
	var remarks []string
	remark := func(about, label, text string) {
		for line := range strings.Lines(text) {
			remarks = append(remarks, fmt.Sprintf("%s: %s: %s", about, label, strings.TrimSuffix(line, "\n")))
		}
	}
	for _, flow := range status.Flows {
		source := "from " + flow.Source
		if flow.Capture != "" {
			source += " by " + flow.Capture
		}
		t.row(flow.Name, source, flow.State, "-", "-", "-", "-", "-")
		remark(flow.Name, "error", flow.Error)
		for _, d := range flow.Destinations {
			lag := time.Duration(d.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond)
			t.row(flow.Name, "to "+d.Name, d.State, lag, d.Pending, d.LoadedRows, d.Delivered, d.Failed)
			remark(flow.Name+" to "+d.Name, "error", d.Error)
			if d.Differences > 0 {
				remark(flow.Name+" to "+d.Name, "error", "the last verify found "+engine.Count(d.Differences, "wrong row")+"; `tidemark verify --repair` mends that")
			}
			remark(flow.Name+" to "+d.Name, "note", strings.Join(d.Notes, "\n"))
		}
	}
	t.flush()
	if len(remarks) > 0 {
		a.say("\n%s", strings.Join(remarks, "\n"))
	}
}

func (a *app) remove() *cobra.Command {
	var orphan bool
	command := &cobra.Command{
		Use:   "remove FLOW",
		Short: "Take out a flow's slots, triggers and bookkeeping; never user data",
		Long: "Takes a flow's capture out of its source and its positions out of its destinations, and forgets its\n" +
			"log and failed records. A running flow first delivers what it has. Take the flow out of the config too,\n" +
			"or the next run starts it afresh.",
		Example: "  tidemark remove customers\n  tidemark remove --orphan erp/k3vq7m2a1",
		Args:    cobra.ExactArgs(1),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) (err error) {
			result := struct {
				Name    string `json:"name"`
				Removed bool   `json:"removed"`
			}{Name: args[0], Removed: true}
			if connection, id, _ := strings.Cut(args[0], "/"); orphan {
				err = e.RemoveOrphan(ctx, connection, id)
			} else {
				result.Removed, err = e.Remove(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return a.print(result, func() {
				if result.Removed {
					a.say("Removed %s.", result.Name)
				} else {
					a.say("%s has nothing installed.", result.Name)
				}
			})
		}),
	}
	command.Flags().BoolVar(&orphan, "orphan", false, "remove CONNECTION/ID: the capture of an installation that is gone")
	return command
}
