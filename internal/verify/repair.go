package verify

import (
	"context"
	"slices"

	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// mends reports whether the job puts right the rows of a kind.
func (v *verifier) mends(kind Kind) bool {
	return v.Flow != nil && (v.Repair && (kind != Extra || v.Route.Owned) || v.Prune && kind == Extra)
}

// repair writes the rows that are wrong, and no others.
func (v *verifier) repair(ctx context.Context, turn Turn, findings []finding) (err error) {
	findings = slices.DeleteFunc(findings, func(f finding) bool { return !v.mends(f.kind) })
	wrong := int64(len(findings))
	if repairing := v.Flow.Repairing(v.Source); wrong > 0 && repairing != v.Source {
		if findings, err = v.examine(ctx, repairing, v.suspectsOf(findings)); err != nil {
			return err
		}
	}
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
		v.report.Repaired, v.report.Parked = v.report.Repaired+wrong-parked, v.report.Parked+parked
	}
	return err
}

func (v *verifier) suspectsOf(findings []finding) []suspect {
	suspects := make([]suspect, len(findings))
	for i, f := range findings {
		if f.kind == Extra {
			suspects[i] = suspect{sourceKey: v.sourceKey(f.actual), extraKey: v.view.KeyOf(f.actual)}
		} else {
			suspects[i] = suspectOf(f.expected)
		}
	}
	return suspects
}
