package deliver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// claim is a value of some columns of a table: one that a change needs, or that it stands in the way of.
type claim struct {
	table, columns, values string
	held                   bool // The row holds it now, rather than would bring it.
}

func claimOf(table string, names []string, view *connector.Table, values []record.Value, held bool) (claim, bool) {
	key := make(record.Key, len(names))
	for i, name := range names {
		if column := view.Find(name); column >= 0 {
			key[i] = values[column]
		}
	}
	return claim{table, fmt.Sprint(names), string(key.AppendIdentity(nil)), held}, key.Whole()
}

// reportCycles adds to the errors of the changes that wait, in the end, for each other.
func (d *Destination) reportCycles(ctx context.Context, blocked []*change) {
	blocked = pick(blocked, func(c *change) bool { return c.blocked() && c.action != connector.Delete })
	if len(blocked) < 2 || len(blocked) > mostSteps {
		return
	}
	owners, needs := map[claim]*change{}, map[*change][]claim{}
	for _, g := range groups(blocked, true) {
		view, current := g.shape.view, d.currentRows(ctx, g)
		for _, c := range g.changes {
			values := c.row().Values(nil)
			for _, reference := range view.Children {
				if brought, ok := claimOf(view.Table, reference.ParentColumns, view, values, false); ok && current[string(c.identity)] == nil {
					owners[brought] = c
				}
			}
			for _, reference := range view.Parents {
				if parent, ok := claimOf(reference.Parent, reference.ChildColumns, view, values, false); ok {
					parent.columns = fmt.Sprint(reference.ParentColumns)
					needs[c] = append(needs[c], parent)
				}
			}
			for _, unique := range view.Unique {
				names := view.Select(unique, nil).Names()
				if wanted, ok := claimOf(view.Table, names, view, values, true); ok {
					needs[c] = append(needs[c], wanted)
				}
				if now := current[string(c.identity)]; now != nil {
					held, _ := claimOf(view.Table, names, view, now, true)
					owners[held] = c
				}
			}
		}
	}
	// Whoever waits for no change that is still here is not part of a cycle.
	inCycle := map[*change]bool{}
	for _, c := range blocked {
		inCycle[c] = true
	}
	for before := 0; before != len(inCycle); {
		before = len(inCycle)
		for c := range inCycle {
			if !slices.ContainsFunc(needs[c], func(need claim) bool { return owners[need] != c && inCycle[owners[need]] }) {
				delete(inCycle, c)
			}
		}
	}
	for c := range inCycle {
		cause := *c.err
		cause.Message += fmt.Sprintf("; it is one of %d changes that wait for each other in a cycle: make the constraint deferrable, or let its column be NULL", len(inCycle))
		c.err = &cause
	}
}

// currentRows returns, by identity, what the destination has committed for a group's keys.
func (d *Destination) currentRows(ctx context.Context, g *group) map[string][]record.Value {
	view, current := g.shape.view, map[string][]record.Value{}
	keys := make([]record.Key, len(g.changes))
	for i, c := range g.changes {
		keys[i] = c.row().Key()
	}
	// It serves only to word an error, which stands without it.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = d.Database.Lookup(ctx, view, keys, func(values []record.Value) error {
		current[string(view.KeyOf(values).AppendIdentity(nil))] = record.Key(values).Clone()
		return nil
	})
	return current
}
