package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/engine"
	"example.com/tidemark/internal/verify"
)

// mostListed bounds --limit: the differences travel in one reply.
const mostListed = 100_000

func scopeFlags(command *cobra.Command, scope *broadcast.Scope, tables bool) {
	command.Flags().StringArrayVar(&scope.To, "to", nil, "only the destinations of this `CONNECTION`")
	if tables {
		command.Flags().StringArrayVar(&scope.Tables, "table", nil, "only the source's table of this `NAME`")
	}
}

func (a *app) verify() *cobra.Command {
	var v broadcast.Verification
	command := &cobra.Command{
		Use:   "verify FLOW",
		Short: "Compare the destinations with the source; list missing, different and extra rows",
		Long: "Compares each destination with the source, through the flow's filter and mapping. While the flow runs,\n" +
			"a change that is on its way is no difference. It exits with 1 if any row is left wrong.",
		Example: "  tidemark verify customers\n  tidemark verify customers --repair --to shop",
		Args:    cobra.ExactArgs(1),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			if v.Limit < 0 || v.Limit > mostListed {
				return usageError("--limit is out of range", fmt.Sprintf("give a number from 0 to %d", mostListed))
			}
			return a.runVerify(ctx, e, args[0], v)
		}),
	}
	command.Flags().BoolVar(&v.Repair, "repair", false, "write the missing and different rows; delete extra ones from tables that Tidemark owns")
	command.Flags().BoolVar(&v.Prune, "prune", false, "delete extra rows from any table")
	command.Flags().IntVar(&v.Limit, "limit", 100, "list up to `N` differences for each table; all are counted")
	scopeFlags(command, &v.Scope, true)
	return command
}

func (a *app) resync() *cobra.Command {
	v := broadcast.Verification{Options: verify.Options{Repair: true}, Resync: true}
	command := &cobra.Command{
		Use:     "resync FLOW",
		Short:   "Bring destinations back in step, writing only what differs, while the rest keeps running",
		Example: "  tidemark resync orders --table order_lines --to shop",
		Args:    cobra.ExactArgs(1),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			return a.runVerify(ctx, e, args[0], v)
		}),
	}
	scopeFlags(command, &v.Scope, true)
	return command
}

func (a *app) runVerify(ctx context.Context, e *engine.Engine, flow string, v broadcast.Verification) error {
	reports, err := e.Verify(ctx, flow, v)
	if err != nil && len(reports) == 0 {
		return err
	}
	wrong := slices.ContainsFunc(reports, func(r verify.Report) bool { return r.Wrong() > 0 })
	result := struct {
		Flow   string          `json:"flow"`
		OK     bool            `json:"ok"`
		Tables []verify.Report `json:"tables"`
	}{flow, !wrong && err == nil, append([]verify.Report{}, reports...)}
	return wrongIf(wrong, errors.Join(err, a.print(result, func() {
		for _, report := range reports {
			a.showVerified(report, v)
		}
	})))
}

func (a *app) showVerified(r verify.Report, v broadcast.Verification) {
	found, outcome := r.Missing+r.Different+r.Extra, "equal"
	if found > 0 {
		outcome = fmt.Sprintf("%d missing, %d different, %d extra", r.Missing, r.Different, r.Extra)
	}
	if r.Merged > 0 {
		outcome = fmt.Sprintf("%d missing, %d different, %d extra, %d merged", r.Missing, r.Different, r.Extra, r.Merged)
	}
	if found > 0 && v.Writes() {
		outcome += fmt.Sprintf("; %d repaired", r.Repaired)
	}
	a.say("%s in %s: %s, %s", r.Table, r.Destination, engine.Count(r.Rows, "row"), outcome)
	for _, d := range r.Differences {
		details := []string{fmt.Sprintf("  %-9s %s", d.Kind, d.Key)}
		for _, column := range d.Columns {
			details = append(details, fmt.Sprintf("%s: %s at the source, %s there", column.Name, column.Source, column.Destination))
		}
		if d.Refusal != nil {
			details = append(details, "refused: "+d.Refusal.Error())
		}
		a.say("%s", strings.Join(details, "  "))
	}
	if more := found - int64(len(r.Differences)); more > 0 && len(r.Differences) > 0 {
		a.say("  … and %d more; --limit lists more", more)
	}
	if r.Parked > 0 {
		a.say("  %s refused; see `tidemark failed list`", engine.Count(r.Parked, "row"))
	}
	if r.Kept > 0 && v.Repair {
		a.say("  %s kept, since Tidemark cannot be sure that it wrote them; `tidemark verify --prune` deletes extra rows", engine.Count(r.Kept, "extra row"))
	}
	if r.Note != "" {
		a.say("  note: %s", r.Note)
	}
}

// pause makes the verb pause, or for false the verb resume.
func (a *app) pause(paused bool) *cobra.Command {
	verb, done, short := "resume", "Resumed", "Deliver to paused destinations again"
	if paused {
		verb, done, short = "pause", "Paused", "Stop delivering to a flow's destinations; their changes wait in the log"
	}
	var scope broadcast.Scope
	command := &cobra.Command{
		Use: verb + " FLOW", Short: short, Example: "  tidemark " + verb + " customers --to shop", Args: cobra.ExactArgs(1),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			names, err := e.SetPaused(ctx, args[0], scope, paused)
			if err != nil {
				return err
			}
			return a.print(map[string]any{"flow": args[0], "destinations": names, "paused": paused}, func() {
				a.say("%s %s to %s.", done, args[0], strings.Join(names, ", "))
			})
		}),
	}
	scopeFlags(command, &scope, false)
	return command
}
