package mapping

import (
	"errors"

	"example.com/tidemark/internal/record"
)

// The values computed for one batch may take baseGrowth bytes, and growthPerByte more for each of its own.
const (
	baseGrowth    = 256 << 20
	growthPerByte = 4
)

var (
	errRowTooLarge   = errors.New("the row would be larger than 80 MiB")
	errBatchTooLarge = errors.New("the values computed for this batch of rows are too large together; retry the record")

	absent = record.Value{Kind: record.Absent}
)

// Apply maps a batch row for row. A row that the filter turns away becomes a Delete or a Skip.
// A row on which an expression fails keeps its op, has the failed columns Absent, and gets
// one Refusal. Where no column changes, the result shares the input's values, and so a
// Delete or a Skip may keep more of them than its key. Lookups need the mapping that Resolve gave for the batch.
func (m *Mapping) Apply(in *record.Batch) (*record.Batch, []record.Refusal) {
	if m.Identity() && !m.ignoresDeletes {
		if in.Schema != m.output {
			in = in.Relabel(m.output, nil)
		}
		return in, nil
	}
	run := application{Mapping: m, room: baseGrowth + growthPerByte*in.DataSize()}
	ops := make([]record.Op, in.Len())
	var out *record.Batch
	if !m.inPlace || m.appends && hasDelete(in) {
		out = record.NewBatch(m.output)
		out.Grow(in.Len(), in.DataSize())
	}
	var refusals []record.Refusal
	for i := range ops {
		run.start(in.Row(i))
		if ops[i] = run.decide(); out != nil {
			run.write(out, ops[i])
		}
		if run.failure != nil {
			refusals = append(refusals, record.Refusal{Index: i, Err: run.failure})
		}
	}
	if out == nil {
		out = in.Relabel(m.output, ops)
	}
	return out, refusals
}

func hasDelete(batch *record.Batch) bool {
	for i := range batch.Len() {
		if batch.Row(i).Op() == record.Delete {
			return true
		}
	}
	return false
}

// application is one call of Apply.
type application struct {
	*Mapping
	frame   frame
	room    int           // Bytes left for computed values.
	failure *record.Error // The current row's first.
}

func (a *application) start(row record.Row) {
	a.frame.source, a.frame.absentIsNull, a.failure = row, a.appends && row.Op() == record.Delete, nil
	a.frame.answers = a.answers
}

func (a *application) fail(column string, err error) {
	if a.failure == nil {
		a.failure = refusal(column, err)
	}
}

// refusal blames a column, or the filter if column is empty.
func refusal(column string, err error) *record.Error {
	if column == "" {
		return record.Errorf(record.Expression, "where: %v", err)
	}
	return &record.Error{Kind: record.Expression, Column: column, Message: err.Error()}
}

// decide returns the current row's op in the output.
func (a *application) decide() record.Op {
	op := a.frame.source.Op()
	switch {
	case op == record.Delete && a.ignoresDeletes:
		return record.Skip
	case (op.Writes() || op == record.Delete && a.appends) && !a.passes():
		if op == record.Loaded || a.appends || a.ignoresDeletes || !a.hasKey() {
			return record.Skip
		}
		return record.Delete
	case op == record.Moved && a.ignoresDeletes:
		return record.Insert // The Delete before it is gone.
	default:
		return op
	}
}

// passes lets through a row on which the filter cannot decide.
func (a *application) passes() bool {
	if a.where == nil {
		return true
	}
	holds, err := a.where.holds(&a.frame)
	if err != nil && !errors.Is(err, errAbsent) {
		a.fail("", err)
	}
	return holds || err != nil
}

// hasKey reports whether the current row's key can be computed. If not, the row was never written.
func (a *application) hasKey() bool {
	for _, index := range a.output.Key {
		if _, err := a.fields[index].value(&a.frame); err != nil {
			return false
		}
	}
	return true
}

func (a *application) write(out *record.Batch, op record.Op) {
	whole := op.Writes() || op == record.Delete && a.appends
	if whole || op == record.Delete || op == record.Oversize {
		start := out.DataSize()
		for i := range a.fields {
			if f := &a.fields[i]; whole || f.inKey {
				out.Add(a.valueWithin(f, record.MaxRowBytes-(out.DataSize()-start)))
			} else {
				out.Add(absent)
			}
		}
	}
	out.EndRow(op, a.frame.source.At())
}

// valueWithin returns a field's value, or Absent after noting a failure.
func (a *application) valueWithin(f *field, rowRoom int) record.Value {
	v, err := f.value(&a.frame)
	switch {
	case err != nil:
	case len(v.Bytes) > rowRoom:
		err = errRowTooLarge
	case f.program == nil:
		return v
	case len(v.Bytes) > a.room:
		err = errBatchTooLarge
	default:
		a.room -= len(v.Bytes)
		return v
	}
	a.fail(f.column.Name, err)
	return absent
}

// value is valid until the frame's next use.
func (f *field) value(in *frame) (record.Value, error) {
	switch {
	case f.constant != nil:
		return *f.constant, nil
	case f.copyOf >= 0:
		v := in.source.Value(f.copyOf)
		if v.Kind == record.Absent && in.absentIsNull {
			v.Kind = record.Null
		}
		return v, nil
	}
	v, err := f.program.run(in)
	switch {
	case err == nil:
		return in.encode(v, f.column.Type.Kind)
	case errors.Is(err, errAbsent):
		return absent, nil
	default:
		return absent, err
	}
}

// Unmended returns an expression's failure that an amended row still suffers from, or nil.
// Apply reports only a row's first failure, so ask this before sending on a row that a rule
// amended after an expression refusal: any other failed column would pass as merely Absent.
func (m *Mapping) Unmended(source, amended record.Row) *record.Error {
	run := application{Mapping: m, room: record.MaxRowBytes}
	run.start(source)
	op := run.decide()
	for i := range m.fields {
		f := &m.fields[i]
		if amended.Value(i).Kind != record.Absent || !f.inKey && !op.Writes() && !run.frame.absentIsNull {
			continue
		}
		if v := run.valueWithin(f, record.MaxRowBytes); v.Kind != record.Absent {
			run.fail(f.column.Name, errRowTooLarge) // Nothing but its size can have left it out.
		}
	}
	return run.failure
}
