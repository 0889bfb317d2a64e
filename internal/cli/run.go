package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/engine"
)

func (a *app) run() *cobra.Command {
	var once bool
	command := &cobra.Command{
		Use:   "run [FLOW...]",
		Short: "Load the destinations and keep them current",
		Long: "Runs the named flows, or all. SIGTERM or Ctrl-C delivers what has been committed and exits;\n" +
			"a second one exits at once. Nothing is lost either way.",
		Example: "  tidemark run\n  tidemark run customers --once",
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, flows []string) error {
			endProgress := a.console.showLoads(a.logger, e.Loads)
			err := e.Run(a.hard, flows, once, a.stop)
			endProgress()
			if once && err == nil {
				err = ctx.Err()
			}
			if a.json && once {
				if status, statusErr := e.Status(a.hard, flows); statusErr == nil {
					err = errors.Join(err, a.print(status, nil))
				}
			}
			return err
		}),
	}
	command.Flags().BoolVar(&once, "once", false, "deliver all that was committed before the start, then exit")
	return command
}

func (a *app) copy() *cobra.Command {
	var tables []string
	command := &cobra.Command{
		Use:     "copy SOURCE_URL DESTINATION_URL",
		Short:   "Copy tables once, with no config",
		Long:    "Copies tables, creating those that are missing. It installs nothing in the source and deletes nothing.\nIf it is interrupted, the same command carries on.",
		Example: "  tidemark copy postgres://app@db/erp sqlite:erp.db --table customers --table orders",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			job, err := engine.NewCopy(args[0], args[1], tables, a.logger)
			if err != nil {
				return err
			}
			endProgress := a.console.showLoads(a.logger, job.Loads)
			copied, err := job.Run(command.Context())
			endProgress()
			if err != nil && command.Context().Err() != nil {
				return errors.New("interrupted; the same command carries on from here")
			} else if err != nil {
				return err
			}
			return wrongIf(copied.Failed > 0, a.print(copied, func() { a.showCopied(copied) }))
		},
	}
	command.Flags().StringArrayVar(&tables, "table", nil, "a table to copy, by `NAME` or pattern; repeat it for more (default: all)")
	return command
}

func (a *app) showCopied(copied engine.Copied) {
	a.say("Copied %s of %s in %.1fs.", engine.Count(copied.Rows, "row"), engine.Count(int64(len(copied.Tables)), "table"), copied.Seconds)
	if copied.Failed == 0 {
		return
	}
	a.say("The destination refused %s:", engine.Count(copied.Failed, "row"))
	t := newTable(a.stdout, "TABLE", "KEY", "ERROR")
	for _, failed := range copied.Refused {
		t.row(failed.Table, string(failed.Key), failed.Error)
	}
	t.flush()
	if more := copied.Failed - int64(len(copied.Refused)); more > 0 {
		a.say("… and %d more. A broadcast keeps every refused row for `tidemark failed`.", more)
	}
}
