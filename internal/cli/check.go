package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/engine"
)

type checkResult struct {
	OK    bool          `json:"ok"`
	Flows []checkedFlow `json:"flows"`
	Notes []string      `json:"notes"`
}

type checkedFlow struct {
	broadcast.Report
	Problems []string `json:"problems"`
}

func (a *app) check() *cobra.Command {
	return &cobra.Command{
		Use:     "check [FLOW...]",
		Short:   "Check the config, connections, privileges and types; change nothing",
		Example: "  tidemark check",
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, flows []string) error {
			checked, err := e.Check(ctx, flows)
			if err != nil {
				return err
			}
			result := checkResult{Notes: checked.Notes}
			var problems []error
			for _, report := range checked.Flows {
				flow := checkedFlow{Report: report, Problems: []string{}}
				for _, problem := range report.Problems {
					flow.Problems, problems = append(flow.Problems, problem.Error()), append(problems, problem)
				}
				result.Flows = append(result.Flows, flow)
			}
			result.OK = len(problems) == 0
			return errors.Join(append(problems, a.print(result, func() { a.showChecked(result) }))...)
		}),
	}
}

func (a *app) showChecked(result checkResult) {
	for _, flow := range result.Flows {
		if len(flow.Problems) == 0 {
			a.say("%s: ok", flow.Name)
		} else {
			a.say("%s: %s", flow.Name, engine.Count(int64(len(flow.Problems)), "problem"))
		}
		list := func(label string, items ...string) {
			for _, item := range items {
				if item != "" {
					a.say("  %-9s %s", label, item)
				}
			}
		}
		list("tables", strings.Join(flow.Tables, ", "))
		list("capture", flow.Capture)
		list("installs", flow.Installs...)
		list("creates", flow.Creates...)
		list("note", flow.Notes...)
	}
	for _, note := range result.Notes {
		a.say("note: %s", note)
	}
}
