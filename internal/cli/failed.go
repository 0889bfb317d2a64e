package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/engine"
	"example.com/tidemark/internal/store"
)

// listed is how many failed records a list shows as text, unless all are asked for.
const listed = 100

func (a *app) failed() *cobra.Command {
	var flow string
	var all bool
	command := &cobra.Command{
		Use: "failed", Short: "List, show, retry or drop the records that destinations refused", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("`failed` needs a verb", "use list, show, retry or drop")
		},
	}
	command.PersistentFlags().StringVar(&flow, "flow", "", "only the records of this `FLOW`")
	command.PersistentFlags().BoolVar(&all, "all", false, "all failed records")
	// byIDs makes a verb that takes ids, or --all.
	byIDs := func(name, short string, verb func(context.Context, *engine.Engine, store.FailedFilter) error) *cobra.Command {
		return &cobra.Command{
			Use: name + " ID... | --all", Short: short, Example: "  tidemark failed " + name + " 17 18",
			RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, ids []string) error {
				filter, err := pickFailed(ctx, e, store.FailedFilter{Flow: flow}, ids, all)
				if err != nil {
					return err
				}
				return verb(ctx, e, filter)
			}),
		}
	}
	command.AddCommand(
		&cobra.Command{
			Use: "list [FLOW]", Short: "List failed records", Example: "  tidemark failed list --json", Args: cobra.MaximumNArgs(1),
			RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
				if len(args) > 0 {
					flow = args[0]
				}
				return a.listFailed(ctx, e, store.FailedFilter{Flow: flow}, all)
			}),
		},
		byIDs("show", "Show failed records in full", a.showFailed),
		byIDs("retry", "Send failed records again", a.retryFailed),
		byIDs("drop", "Forget failed records; their destinations stay without them", a.dropFailed),
	)
	return command
}

func pickFailed(ctx context.Context, e *engine.Engine, filter store.FailedFilter, ids []string, all bool) (store.FailedFilter, error) {
	if all == (len(ids) > 0) {
		return filter, usageError("it is not clear which records are meant", "give either their ids, which `tidemark failed list` shows, or --all")
	}
	for _, text := range ids {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return filter, usageError(fmt.Sprintf("%q is not an id", text), "`tidemark failed list` shows the ids; --flow picks a flow")
		}
		found, err := e.CountFailed(ctx, store.FailedFilter{Flow: filter.Flow, IDs: []int64{id}})
		if err == nil && found == 0 {
			err = fmt.Errorf("there is no failed record %d; it may have been delivered or superseded", id)
		}
		if err != nil {
			return filter, err
		}
		filter.IDs = append(filter.IDs, id)
	}
	return filter, nil
}

func (a *app) listFailed(ctx context.Context, e *engine.Engine, filter store.FailedFilter, all bool) error {
	if a.json {
		return a.printFailed(ctx, e, filter)
	}
	total, err := e.CountFailed(ctx, filter)
	if err != nil || total == 0 {
		if err == nil {
			a.say("No failed records.")
		}
		return err
	}
	t, shown := newTable(a.stdout, "ID", "FLOW", "DESTINATION", "TABLE", "KEY", "ERROR"), int64(0)
	for failed, err := range e.Failed(ctx, filter) {
		if err != nil {
			return err
		}
		t.row(failed.ID, failed.Flow, failed.Destination, failed.Table, string(failed.Key), failed.Error)
		if shown++; shown%listed == 0 {
			if t.flush(); !all {
				break
			}
		}
	}
	t.flush()
	if shown < total {
		a.say("… and %d more; --all or --json lists every one.", total-shown)
	}
	return nil
}

// printFailed streams a JSON array, which may be too long to hold.
func (a *app) printFailed(ctx context.Context, e *engine.Engine, filter store.FailedFilter) error {
	out := bufio.NewWriter(a.stdout)
	encoder, separator := json.NewEncoder(out), "["
	encoder.SetEscapeHTML(false)
	for failed, err := range e.Failed(ctx, filter) {
		if err == nil {
			fmt.Fprint(out, separator)
			separator, err = ",", encoder.Encode(failed)
		}
		if err != nil {
			return err
		}
	}
	if separator == "[" {
		fmt.Fprint(out, separator)
	}
	fmt.Fprintln(out, "]")
	return out.Flush()
}

func (a *app) showFailed(ctx context.Context, e *engine.Engine, filter store.FailedFilter) error {
	if a.json && len(filter.IDs) != 1 {
		return a.printFailed(ctx, e, filter)
	}
	for f, err := range e.Failed(ctx, filter) {
		if err == nil {
			err = a.print(f, func() {
				a.say("id           %d\nflow         %s\ndestination  %s\ntable        %s\nchange       %s", f.ID, f.Flow, f.Destination, f.Table, f.Op)
				a.say("failed at    %s\nerror        %s\nkey          %s\nrow          %s\n", f.At.Format(time.RFC3339), f.Error, f.Key, f.Row)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) retryFailed(ctx context.Context, e *engine.Engine, filter store.FailedFilter) error {
	retried, err := e.RetryFailed(ctx, filter)
	if err != nil {
		return err
	}
	return wrongIf(retried.Failed > 0, a.print(retried, func() {
		a.say("Delivered %s; %d refused again.", engine.Count(retried.Delivered, "record"), retried.Failed)
	}))
}

func (a *app) dropFailed(ctx context.Context, e *engine.Engine, filter store.FailedFilter) error {
	dropped, err := e.DropFailed(ctx, filter)
	if err != nil {
		return err
	}
	return a.print(map[string]int64{"dropped": dropped}, func() { a.say("Dropped %s.", engine.Count(dropped, "record")) })
}
