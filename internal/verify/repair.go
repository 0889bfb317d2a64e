package verify

import (
	"context"
	"slices"

	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// mends reports whether the job puts a row right. An extra row with another constant in its key may
// be another installation's, even in a table that we own, so only Prune deletes it.
func (v *verifier) mends(f finding) bool {
	if f.kind == Extra {
		return v.Flow != nil && (v.Prune || v.Repair && v.Route.Owned && v.hasOwnConstants(f.actual))
	}
	return v.Flow != nil && v.Repair
}

// repair writes the rows that are wrong, and no others.
func (v *verifier) repair(ctx context.Context, turn Turn, findings []finding) (err error) {
	findings = slices.DeleteFunc(findings, func(f finding) bool { return !v.mends(f) })
	rows, extras, now := record.NewBatch(v.source.Schema), record.NewBatch(v.Route.KeySchema()), record.Now()
	for _, f := range findings {
		if f.kind == Extra {
			extras.AddRow(record.Delete, now, v.view.KeyOf(f.actual))
		} else {
			rows.AddRow(f.expected.Source.Op(), now, f.expected.Source.Values(nil))
		}
	}
	var parked int64
	if len(findings) > 0 {
		parked, err = turn.Deliver(ctx, []deliver.Input{{Block: record.BlockOf(extras), Mapped: true}, {Block: record.BlockOf(rows)}})
	}
	if err == nil {
		v.report.Repaired, v.report.Parked = v.report.Repaired+int64(len(findings))-parked, v.report.Parked+parked
	}
	return err
}
