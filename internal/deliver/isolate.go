package deliver

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
)

const (
	siftRows   = 2000 // The most that one Sift takes.
	fewRows    = 64   // So few are sifted rather than halved.
	mostPasses = 10
)

// settle writes changes of which the database refuses some, and gives each of those its error.
func (tx *Tx) settle(ctx context.Context, changes []*change) error {
	blocked, err := tx.passes(ctx, changes)
	if err == nil && len(blocked) > 0 {
		err = tx.untangle(ctx, blocked)
	}
	for _, c := range changes {
		if c.err != nil && c.err.Column == "" {
			c.err.Column = c.route.Target.Blame(c.err)
		}
	}
	return err
}

// passes writes changes, and then again those that were blocked for as long as that gets
// some through. It returns those that stay blocked.
func (tx *Tx) passes(ctx context.Context, changes []*change) ([]*change, error) {
	for pass := 1; ; pass++ {
		for _, g := range groups(changes, true) {
			if err := tx.isolate(ctx, g.write(), g.changes); err != nil {
				return nil, fmt.Errorf("write %s: %w", g.route.Name(), err)
			}
		}
		blocked := pick(changes, (*change).blocked)
		if len(blocked) == 0 || pass == mostPasses || !slices.ContainsFunc(changes, accepted) {
			return blocked, nil
		}
		// A chain of rows that wait for each other runs with the source's order or against it.
		slices.SortFunc(blocked, bySourceOrder)
		if pass%2 == 0 {
			slices.Reverse(blocked)
		}
		changes = blocked
	}
}

// isolate applies a write, and records for each of its changes whether it was refused.
func (tx *Tx) isolate(ctx context.Context, write connector.Write, changes []*change) error {
	failed, err := tx.attempt(ctx, write, changes)
	if err != nil || !failed {
		return err
	}
	return tx.search(ctx, write, changes)
}

// attempt applies a write whole or not at all. A refusal goes to all of its changes.
func (tx *Tx) attempt(ctx context.Context, write connector.Write, changes []*change) (failed bool, err error) {
	err = tx.Inner.Try(ctx, func() error { return tx.Inner.Write(ctx, write) })
	refusal := connector.AsRefusal(err)
	if err != nil && refusal == nil {
		return false, err
	}
	for _, c := range changes {
		c.err = refusal
	}
	return refusal != nil, nil
}

// search finds the faulty rows of a write that was refused. Halving finds a few among many
// quickly. Where both halves fail there are more, and a Sifter finds those without a round trip for each.
func (tx *Tx) search(ctx context.Context, write connector.Write, changes []*change) error {
	if len(changes) == 1 {
		return nil
	}
	sifter, sifts := tx.Inner.(connector.Sifter)
	sifts = sifts && len(write.Guard) == 0 && write.Action != connector.Move
	if sifts && len(changes) <= fewRows {
		return sift(ctx, sifter, write, changes)
	}
	middle := len(changes) / 2
	var failing [][2]int
	for _, half := range [][2]int{{0, middle}, {middle, len(changes)}} {
		failed, err := tx.attempt(ctx, write.Slice(half[0], half[1]), changes[half[0]:half[1]])
		if err != nil {
			return err
		}
		if failed {
			failing = append(failing, half)
		}
	}
	if sifts && len(failing) == 2 && len(changes) <= 2*siftRows {
		return sift(ctx, sifter, write, changes)
	}
	for _, half := range failing {
		if err := tx.search(ctx, write.Slice(half[0], half[1]), changes[half[0]:half[1]]); err != nil {
			return err
		}
	}
	return nil
}

func sift(ctx context.Context, sifter connector.Sifter, write connector.Write, changes []*change) error {
	for _, c := range changes {
		c.err = nil
	}
	for start := 0; start < len(changes); start += siftRows {
		refusals, err := sifter.Sift(ctx, write.Slice(start, min(start+siftRows, len(changes))))
		if err != nil {
			return err
		}
		for _, refusal := range refusals {
			changes[start+refusal.Index].err = refusal.Err
		}
	}
	return nil
}
