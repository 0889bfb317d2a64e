package deliver

import (
	"context"

	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// Expected is what a row of the source should be at the destination.
type Expected struct {
	Source record.Row
	// Row starts with the columns of the route's View. A value that would be refused is Absent.
	Row record.Row
	// Identity is that of Row's key, or nil where the row has no valid key there.
	Identity []byte
	Refusal  *record.Error
}

// Expect maps a batch of Loaded rows as a delivery would, and returns those that belong at the
// destination. Failure rules amend the rows that can be seen to fail without asking the database.
func (r *Route) Expect(ctx context.Context, batch *record.Batch) ([]Expected, error) {
	changes, err := r.stage(ctx, &Input{}, batch)
	if err != nil {
		return nil, err
	}
	expected := make([]Expected, 0, len(changes))
	dryRun := &Tx{retry: &retryPage{automatic: true}}
	for i := range changes {
		c := &changes[i]
		if c.op() == record.Skip {
			continue
		}
		for amended := true; amended && c.err != nil; {
			amended = dryRun.nextRule(c, new(store.Outcome))
		}
		e := Expected{Source: batch.Row(i), Row: c.row(), Refusal: c.err}
		if !c.keyless() {
			e.Identity = c.identity
		}
		expected = append(expected, e)
	}
	return expected, nil
}

// Touches visits the identities, at the source and at the destination, of the route's rows that a
// block changes. It reports whether the block clears the table, and so changes them all.
func (r *Route) Touches(ctx context.Context, block *record.Block, visit func(source, target []byte)) (clears bool, err error) {
	for _, batch := range block.Batches {
		if batch.Schema.Table != r.Source.Table {
			continue
		}
		changes, err := r.stage(ctx, &Input{}, batch)
		if err != nil {
			return false, err
		}
		for i := range changes {
			if c := &changes[i]; c.op().Clears() {
				clears = true
			} else {
				visit(c.sourceRow().AppendIdentity(nil), c.identity)
			}
		}
	}
	return clears, nil
}

// Origin says how a column of View gets its values.
type Origin struct {
	Copy     int           // The source's column of which it is a plain copy, or -1.
	Constant *record.Value // In the column's form, where every row has the same.
	Volatile bool          // Computing it again would give another value.
	Soft     bool          // It marks deleted rows.
}

// Origins returns the origin of each column of View.
func (r *Route) Origins() []Origin {
	origins := make([]Origin, len(r.main.columns))
	for i, p := range r.main.columns {
		if origins[i] = (Origin{Copy: -1, Soft: p.from == softColumn}); origins[i].Soft {
			continue
		}
		origins[i].Copy, origins[i].Volatile = r.Mapping.CopiedFrom(p.from), r.Mapping.Volatile(p.from)
		if constant, fixed := r.Mapping.Constant(p.from); fixed {
			if v, err := p.fit(constant, &record.Converter{From: p.source, To: p.target.Type}); err == nil {
				origins[i].Constant = &v
			}
		}
	}
	return origins
}
