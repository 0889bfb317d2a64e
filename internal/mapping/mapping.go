// Package mapping turns a source's rows into a destination's: it compiles where, map, set,
// omit, key and the failure rules against a table's columns, and applies them to batches.
package mapping

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

// Mapping is a destination's settings compiled for one source schema. It is safe for concurrent use.
type Mapping struct {
	source, output *record.Schema
	where          *program // Nil where every row passes.
	fields         []field  // One for each column of output.
	rules          []*Rule
	lookups        *lookups
	answers        *answers // Set by Resolve.

	appends, ignoresDeletes bool
	inPlace                 bool // Every column is a copy of the one at its own position.
}

// field says where an output column's value comes from: exactly one of copyOf, constant and program.
type field struct {
	column   record.Column
	place    config.Place
	copyOf   int // The source's column, or -1.
	constant *record.Value
	program  *program
	inKey    bool
}

// Compile checks a destination's settings against a source's columns.
// Its error joins a *config.Error for each mistake.
func Compile(dest *config.Destination, source *record.Schema) (*Mapping, error) {
	return CompileWith(dest, source, nil)
}

// CompileWith is Compile for expressions that may look up a catalog's tables. The catalog's errors join the mistakes.
func CompileWith(dest *config.Destination, source *record.Schema, catalog Catalog) (*Mapping, error) {
	m := &Mapping{source: source, appends: dest.Mode == config.ModeAppend, ignoresDeletes: dest.Deletes.Ignore}
	m.lookups = &lookups{catalog: catalog, tables: map[string]*lookupTable{}}
	var whereErr error
	if dest.Where != nil {
		m.where, whereErr = compileCondition("where", dest.Where, scope{source: source, lookups: m.lookups})
	}
	if err := m.compileFields(dest); err != nil {
		return nil, errors.Join(whereErr, err)
	}
	m.output = &record.Schema{Table: source.Table}
	m.inPlace = len(m.fields) == len(source.Columns)
	for i, f := range m.fields {
		if m.appends {
			f.column.NotNull, f.column.Serial = false, false
		}
		m.output.Columns = append(m.output.Columns, f.column)
		m.inPlace = m.inPlace && f.copyOf == i
	}
	mistakes := []error{whereErr, m.compileKey(dest)}
	if m.output.Equal(source) {
		m.output = source
	}
	for _, settings := range dest.OnFailure {
		rule, err := m.compileRule(settings)
		m.rules, mistakes = append(m.rules, rule), append(mistakes, err)
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Mapping) compileFields(dest *config.Destination) error {
	assignments := dest.Map
	var kept []string // The names of the source's columns that pass, which set can replace.
	if len(dest.Map) == 0 {
		assignments = dest.Set
		for i, column := range m.source.Columns {
			if !slices.ContainsFunc(dest.Omit, func(name string) bool { return m.source.Find(name) == i }) {
				m.fields = append(m.fields, field{column: column, place: dest.Place, copyOf: i})
				kept = append(kept, column.Name)
			}
		}
	}
	assigned, err := compileAssignments(assignments, kept, scope{source: m.source, lookups: m.lookups})
	for _, f := range assigned {
		if index := slices.Index(kept, f.column.Name); index >= 0 {
			m.fields[index] = f
		} else {
			m.fields = append(m.fields, f)
		}
	}
	if err == nil && len(m.fields) == 0 {
		return &config.Error{Place: dest.Place, Cause: "omit leaves no column of table " + m.source.Table, Remedy: "keep at least one"}
	}
	return err
}

// compileAssignments spells a column that is among the existing ones as it is spelled there.
func compileAssignments(assignments []config.Assignment, existing []string, names scope) ([]field, error) {
	var fields []field
	var mistakes []error
	for _, a := range assignments {
		f, err := compileAssignment(a, names)
		if f.column.Name = a.Column; record.MatchName(existing, a.Column) >= 0 {
			f.column.Name = existing[record.MatchName(existing, a.Column)]
		}
		if slices.ContainsFunc(fields, func(other field) bool { return other.column.Name == f.column.Name }) {
			err = &config.Error{Place: a.Place, Cause: fmt.Sprintf("the column %q is set twice", f.column.Name), Remedy: "keep one of them"}
		}
		fields, mistakes = append(fields, f), append(mistakes, err)
	}
	return fields, errors.Join(mistakes...)
}

func compileAssignment(a config.Assignment, names scope) (field, error) {
	f := field{place: a.Place, copyOf: -1}
	if a.Constant != nil {
		f.constant, f.column.Type = typedConstant(*a.Constant)
		return f, nil
	}
	p, err := compileExpression(a.Expression, names)
	if err != nil {
		return f, err
	}
	if f.column.Type = p.kinds.columnType(); p.isJSON {
		f.column.Type = record.TypeOf(record.JSON)
	}
	switch {
	case p.variable != nil && p.variable.source >= 0:
		f.copyOf, f.column = p.variable.source, names.source.Columns[p.variable.source]
	case p.constant != nil:
		var scratch frame
		scratch.begin(0)
		constant, err := scratch.encode(*p.constant, f.column.Type.Kind)
		if err != nil {
			return f, &config.Error{Place: a.Place, Cause: err.Error(), Remedy: "correct the expression"}
		}
		f.constant = &constant
	default:
		f.program = p
	}
	return f, nil
}

func typedConstant(v record.Value) (*record.Value, record.Type) {
	switch {
	case v.Kind == record.Null:
		return &v, record.TypeOf(record.Any)
	case v.Kind == record.Int && !record.IntValue(v.Int64()).Equal(v):
		v.Kind = record.Decimal // It passes 64 bits.
	}
	return &v, record.TypeOf(v.Kind)
}

// Output returns the schema of the rows that Apply gives.
func (m *Mapping) Output() *record.Schema { return m.output }

// Identity reports whether there is no filter and the output is the source unchanged.
// Apply may still have deletes to skip.
func (m *Mapping) Identity() bool { return m.where == nil && m.inPlace && m.output == m.source }

// CopiedFrom returns the source's column of which an output column is a copy, or -1.
func (m *Mapping) CopiedFrom(outputColumn int) int { return m.fields[outputColumn].copyOf }

// Constant returns an output column's value if it is the same in every row.
func (m *Mapping) Constant(outputColumn int) (record.Value, bool) {
	if constant := m.fields[outputColumn].constant; constant != nil {
		return *constant, true
	}
	return record.Value{}, false
}

// Rules returns the failure rules in their order.
func (m *Mapping) Rules() []*Rule { return m.rules }

// Volatile reports whether computing an output column again for the same row can give another
// value: its expression uses now() or describes the change.
func (m *Mapping) Volatile(outputColumn int) bool { return m.fields[outputColumn].program.volatile() }

// VolatileFilter is Volatile for the filter.
func (m *Mapping) VolatileFilter() bool { return m.where.volatile() }

func (p *program) volatile() bool { return p != nil && p.changes != "" }
