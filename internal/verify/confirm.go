package verify

import (
	"context"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// suspect is a row that the scan did not find as it should be.
type suspect struct {
	sourceKey record.Key // Nil where no row of the source can be looked up.
	extraKey  record.Key // The destination's key, where the source seemed to have no row for it.
	// keyless is the source's row where its key has a NULL, so that it cannot be read again.
	keyless []record.Value
}

func suspectOf(row deliver.Expected) suspect {
	if key := row.Source.Key(); key.Whole() {
		return suspect{sourceKey: key.Clone()}
	}
	return suspect{keyless: record.Key(row.Source.Values(nil)).Clone()}
}

// wrongIf reports whether the route's mode promises that no row is of this kind.
func (v *verifier) wrongIf(kind Kind) bool {
	mode := v.Route.Spec.Mode
	return (kind != Missing || mode != config.ModeUpdate) && (kind != Different || mode != config.ModeInsert)
}

// finding is a suspect that is still wrong when it is read again.
type finding struct {
	kind     Kind
	expected deliver.Expected // Unless it is Extra.
	actual   []record.Value   // Unless it is Missing.
	// The row's identities, as far as it has them.
	source, target string
}

// confirm reads suspects again, reports those that are wrong, and repairs them if it should.
func (v *verifier) confirm(ctx context.Context, suspects []suspect) error {
	if len(suspects) == 0 {
		return nil
	}
	if v.Flow == nil {
		findings, err := v.examine(ctx, v.Source, suspects)
		v.record(findings)
		return err
	}
	return v.Flow.InTurn(ctx, func(ctx context.Context, turn Turn) error {
		findings, err := v.examine(ctx, v.Flow.Watched(v.Source), suspects)
		if err == nil && len(findings) > 0 {
			findings, err = v.withoutMoving(ctx, turn, findings)
		}
		if err != nil {
			return err
		}
		v.record(findings)
		return v.repair(ctx, turn, findings)
	})
}

func (v *verifier) examine(ctx context.Context, source connector.Reader, suspects []suspect) (findings []finding, err error) {
	rows, now := record.NewBatch(v.source.Schema), record.Now()
	var sourceKeys, extraKeys []record.Key
	extras := map[string]string{} // The source's identity by the destination's.
	for _, s := range suspects {
		if s.keyless != nil {
			rows.AddRow(record.Loaded, now, s.keyless)
		}
		if s.sourceKey != nil {
			sourceKeys = append(sourceKeys, s.sourceKey)
		}
		if s.extraKey != nil {
			extraKeys, extras[string(s.extraKey.AppendIdentity(nil))] = append(extraKeys, s.extraKey), string(s.sourceKey.AppendIdentity(nil))
		}
	}
	err = source.Lookup(ctx, v.source, sourceKeys, func(values []record.Value) error {
		rows.AddRow(record.Loaded, now, values)
		return nil
	})
	if err != nil {
		return nil, err
	}
	expected, err := v.Route.Expect(ctx, rows)
	if err != nil {
		return nil, err
	}
	e := newExpectation(expected)
	err = v.Destination.Lookup(ctx, v.view, append(e.keys(), extraKeys...), func(values []record.Value) error {
		identity := string(v.view.KeyOf(values).AppendIdentity(nil))
		if i, known := e.byIdentity[identity]; known {
			if !e.met[i] && v.wrongIf(Different) && v.differing(expected[i], values) != nil {
				findings = append(findings, findingOf(Different, expected[i], record.Key(values).Clone()))
			}
			e.met[i] = true
		} else if origin, suspected := extras[identity]; suspected && v.counts(values) {
			delete(extras, identity)
			findings = append(findings, finding{kind: Extra, actual: record.Key(values).Clone(), source: origin, target: identity})
		}
		return nil
	})
	for i := range expected {
		if v.wrongIf(Missing) && e.unmet(i) {
			findings = append(findings, findingOf(Missing, expected[i], nil))
		}
	}
	if err != nil {
		return nil, err
	}
	return findings, nil
}

func findingOf(kind Kind, expected deliver.Expected, actual []record.Value) finding {
	return finding{kind: kind, expected: expected, actual: actual, source: string(expected.Source.AppendIdentity(nil)), target: string(expected.Identity)}
}

// withoutMoving drops the findings whose rows have a change on its way, which will settle them.
// An extra row that could not be looked up was last seen to be missing from the source during the scan.
func (v *verifier) withoutMoving(ctx context.Context, turn Turn, findings []finding) ([]finding, error) {
	bySource, byTarget := map[string]bool{}, map[string]bool{}
	sinceStart, cleared := false, false
	for _, f := range findings {
		bySource[f.source], byTarget[f.target] = false, false
		sinceStart = sinceStart || f.kind == Extra && v.keyAt == nil
	}
	touch := func(moving map[string]bool, identity []byte) {
		if _, found := moving[string(identity)]; found && len(identity) > 0 {
			moving[string(identity)] = true
		}
	}
	err := turn.Coming(ctx, sinceStart, func(block *record.Block) error {
		clears, err := v.Route.Touches(ctx, block, func(source, target []byte) {
			touch(bySource, source)
			touch(byTarget, target)
		})
		cleared = cleared || clears && v.Route.Owned
		return err
	})
	return slices.DeleteFunc(findings, func(f finding) bool { return cleared || bySource[f.source] || byTarget[f.target] }), err
}

func (v *verifier) record(findings []finding) {
	for _, f := range findings {
		switch f.kind {
		case Missing:
			v.report.Missing++
		case Different:
			v.report.Different++
		case Extra:
			if v.report.Extra++; !v.mends(f) {
				v.report.Kept++
			}
		}
		if len(v.report.Differences) < v.Limit {
			v.report.Differences = append(v.report.Differences, v.describe(f))
		}
	}
}

func (v *verifier) describe(f finding) Difference {
	d := Difference{Kind: f.kind, Refusal: f.expected.Refusal}
	switch {
	case f.kind != Missing:
		d.Key = v.view.KeyOf(f.actual).JSON(v.view.KeyNames())
	case f.expected.Identity != nil:
		d.Key = f.expected.Row.KeyJSON()
	default:
		d.Key = f.expected.Source.KeyJSON()
	}
	if f.kind != Different {
		return d
	}
	for _, column := range v.differing(f.expected, f.actual) {
		want := f.expected.Row.Value(column)
		if from := v.origins[column].Copy; want.Kind == record.Absent && from >= 0 {
			want = f.expected.Source.Value(from)
		}
		d.Columns = append(d.Columns, ColumnDifference{v.view.Columns[column].Name, shown(want), shown(f.actual[column])})
	}
	return d
}

// shown returns a value as JSON, or the start of a long one.
func shown(v record.Value) []byte {
	const longest = 200
	if len(v.Bytes) > longest {
		if v.Bytes = append(v.Bytes[:longest:longest], "…"...); v.Kind != record.Bytes {
			v.Kind = record.Text
		}
	}
	return v.AppendJSON(nil)
}
