package deliver

import (
	"context"
	"fmt"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// followRules takes refused changes through their failure rules. Each rule serves a change once:
// the first that matches and has a `set` sends it again, and if it is refused again the others get their turn.
func (tx *Tx) followRules(ctx context.Context, failed []*change) (outcome store.Outcome, err error) {
	for len(failed) > 0 {
		var amended []*change
		for _, c := range failed {
			if tx.nextRule(c, &outcome) {
				amended = append(amended, c)
			}
		}
		if err := tx.apply(ctx, amended); err != nil {
			return outcome, err
		}
		failed = pick(amended, refused)
	}
	return outcome, nil
}

// nextRule follows a change's unused rules up to one that amends it, and reports whether one did.
func (tx *Tx) nextRule(c *change, outcome *store.Outcome) bool {
	rules := c.route.Mapping.Rules()
	if len(rules) == 0 || c.input.Mapped {
		return false
	}
	if c.rulesUsed == nil {
		c.rulesUsed = make([]bool, len(rules))
	}
	for i, rule := range rules {
		if c.rulesUsed[i] {
			continue
		}
		source, mapped := c.sourceRow(), c.mapped.Row(c.index)
		matches, err := rule.Matches(source, mapped, c.err)
		if matches {
			c.rulesUsed[i] = true
			// A record that retries by itself was copied when it first failed.
			if into := rule.Into(); into != nil && (tx.retry == nil || !tx.retry.automatic) {
				outcome.Copies = append(outcome.Copies, store.Copy{Endpoint: into.String(), Row: tx.d.copyOf(c)})
			}
			if !rule.Amends() || c.op() == record.Oversize || c.action == connector.Delete {
				continue
			}
			if mapped, err = rule.Amend(source, mapped, c.err); err == nil {
				if err = c.restage(mapped); err == nil {
					return true
				}
			}
		}
		if err != nil {
			c.rulesUsed[i] = true
			cause := *c.err
			cause.Message += fmt.Sprintf("; failure rule %d failed too: %v", i+1, err)
			c.err = &cause
		}
	}
	return false
}

// restage makes the change that of an amended row.
func (c *change) restage(amended record.Row) error {
	layout, err := c.route.shapeOf(amended.Schema())
	if err != nil {
		return err
	}
	source, alone := c.sourceRow(), record.NewBatch(c.source.Schema)
	alone.AddRow(source.Op(), source.At(), source.Values(nil))
	refusals := map[int]*record.Error{}
	if unmended := c.mapping.Unmended(source, amended); unmended != nil {
		refusals[0] = unmended
	}
	fitted := layout.fit(amended.Batch, c.route.appends(), refusals)
	c.staged, c.index = &staged{input: c.input, route: c.route, mapping: c.mapping, shape: layout, source: alone, mapped: amended.Batch, fitted: fitted}, 0
	c.err = refusals[0]
	c.classify(nil)
	return nil
}
