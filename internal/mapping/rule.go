package mapping

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

// Rule is a compiled failure rule. It is safe for concurrent use. Its methods take a row
// of the mapping's source, and what Apply or an earlier Amend made of it.
type Rule struct {
	when *program // Nil matches every record.
	set  []field
	into *config.Endpoint

	mu      sync.Mutex
	layouts []*layout
}

// layout is how Amend builds a row from one of a given schema.
type layout struct {
	input, output *record.Schema
	fields        []*field // For each column of output; nil keeps the input's value.
}

func (m *Mapping) compileRule(settings config.Rule) (*Rule, error) {
	rule, names := &Rule{into: settings.Into}, scope{source: m.source, output: m.output}
	var whenErr, setErr error
	if settings.When != nil {
		rule.when, whenErr = compileCondition("when", settings.When, names)
	}
	rule.set, setErr = compileAssignments(settings.Set, m.output.Names(), names)
	mistakes := []error{whenErr, setErr}
	for _, f := range rule.set {
		if m.output.IsKey(m.output.Find(f.column.Name)) {
			mistakes = append(mistakes, &config.Error{
				Place:  f.place,
				Cause:  fmt.Sprintf("a failure rule cannot set the key column %q, since later changes would miss the row", f.column.Name),
				Remedy: "compute the key in the destination's map or set",
			})
		}
	}
	return rule, errors.Join(mistakes...)
}

// Amends reports whether the rule has a set.
func (r *Rule) Amends() bool { return len(r.set) > 0 }

// Into returns where the rule sends a copy of the record, or nil.
func (r *Rule) Into() *config.Endpoint { return r.into }

// Matches reports whether the rule's when holds. Absent columns read as NULL.
// Its error is a *record.Error.
func (r *Rule) Matches(source, mapped record.Row, cause *record.Error) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	holds, err := r.when.holds(&frame{source: source, mapped: mapped, cause: cause, absentIsNull: true})
	if err != nil {
		return false, record.Errorf(record.Expression, "when: %v", err)
	}
	return holds, nil
}

// Amend returns mapped with the rule's set applied, in a batch of its own. Its error is a *record.Error.
//
// The schema is mapped's, with any column that it lacked added at the end. A column
// whose type may not hold what is set takes that value's type, so that the destination
// checks it. Equal input schemas give the same pointer.
func (r *Rule) Amend(source, mapped record.Row, cause *record.Error) (record.Row, error) {
	plan := r.layoutFor(mapped.Schema())
	// After an expression refusal, Absent is what the failed columns hold.
	in := &frame{source: source, mapped: mapped, cause: cause, absentIsNull: cause.Kind == record.Expression}
	out := record.NewBatch(plan.output)
	for i, f := range plan.fields {
		v := absent
		if f != nil {
			var err error
			if v, err = f.value(in); err != nil {
				return record.Row{}, refusal(f.column.Name, err)
			}
		}
		if v.Kind == record.Absent && i < len(plan.input.Columns) {
			v = mapped.Value(i)
		}
		if out.DataSize()+len(v.Bytes) > record.MaxRowBytes {
			return record.Row{}, refusal(plan.output.Columns[i].Name, errRowTooLarge)
		}
		out.Add(v)
	}
	out.EndRow(mapped.Op(), mapped.At())
	return out.Row(0), nil
}

func (r *Rule) layoutFor(input *record.Schema) *layout {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.layouts {
		if known.input.Equal(input) {
			return known
		}
	}
	output := &record.Schema{Table: input.Table, Columns: slices.Clone(input.Columns), Key: input.Key}
	fields := make([]*field, len(input.Columns))
	for i := range r.set {
		f := &r.set[i]
		index := input.Find(f.column.Name)
		if index < 0 {
			output.Columns, fields = append(output.Columns, record.Column{Name: f.column.Name, Type: f.column.Type}), append(fields, f)
			continue
		}
		if fields[index] = f; !f.fits(input.Columns[index].Type) {
			output.Columns[index].Type = f.column.Type
		}
	}
	if output.Equal(input) {
		output = input
	}
	r.layouts = append(r.layouts, &layout{input, output, fields})
	return r.layouts[len(r.layouts)-1]
}

// fits reports whether all the field's values are, as they stand, values of a type.
func (f *field) fits(t record.Type) bool {
	switch {
	case f.constant == nil:
		return t.Holds(f.column.Type)
	case f.constant.Kind == record.Null:
		return true
	default:
		converter := record.Converter{From: f.column.Type, To: t}
		converted, refused := converter.Convert(*f.constant)
		return refused == nil && converted.Equal(*f.constant)
	}
}
