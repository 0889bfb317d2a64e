package deliver

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// shape lays the columns of a mapped schema over the destination's table.
type shape struct {
	view    *connector.Table // The table's columns that are written.
	columns []placement      // For each of them.
	all     []int
	// aligned says that mapped rows normally need checking only: they already have the view's layout and forms.
	aligned bool
}

// softColumn is the origin of the column that marks deleted rows.
const softColumn = -1

// placement says how a column of the view gets its values.
type placement struct {
	from   int // A column of the mapped schema, or softColumn.
	source record.Type
	target record.Column
	native bool // The values are of the very same type, and pass unchecked.
	holds  bool // Values of the column's own kind need no conversion.
	isKey  bool
	accept func(record.Value) *record.Error
}

func (r *Route) shapeOf(mapped *record.Schema) (*shape, error) {
	if known, ok := r.shapes.Load(mapped); ok {
		return known.(*shape), nil
	}
	s := &shape{aligned: true}
	var places, key []int
	var problems []error
	place := func(from int, column record.Column) {
		index, err := r.placeFor(column, from == softColumn)
		switch {
		case slices.Contains(r.Ignored, column.Name):
			s.aligned = false
		case err != nil:
			problems = append(problems, err)
		case slices.Contains(places, index):
			problems = append(problems, r.mistake("omit or rename one", "two columns would both go to %s of %s", r.Target.Columns[index].Name, r.Name()))
		case r.Target.Traits[index].Generated && !mapped.IsKey(from):
			s.aligned = false
		default:
			target := r.Target.Columns[index]
			p := placement{from: from, source: column.Type, target: target, isKey: mapped.IsKey(from), accept: r.Target.Traits[index].Accepts}
			p.native, p.holds = column.Type.SameNative(target.Type), target.Type.Holds(column.Type)
			places, s.columns, s.aligned = append(places, index), append(s.columns, p), s.aligned && (p.native || p.holds)
		}
	}
	for i, column := range mapped.Columns {
		place(i, column)
	}
	if soft := r.Spec.Deletes.Soft; soft != "" {
		place(softColumn, record.Column{Name: soft})
		s.aligned = false
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	for _, column := range mapped.Key {
		key = append(key, r.Target.Find(mapped.Columns[column].Name))
	}
	s.view = r.Target.Select(places, key)
	s.all = s.view.AllColumns()
	r.shapes.Store(mapped, s)
	return s, nil
}

// placeFor returns the index of the destination's column that takes a mapped one.
func (r *Route) placeFor(column record.Column, soft bool) (int, error) {
	index := r.Target.Find(column.Name)
	if index < 0 {
		remedy := "add the column there, or leave it out with `omit`"
		if near := config.Nearest(column.Name, r.Target.Names()); near != "" {
			remedy = fmt.Sprintf("if %s is meant, rename it with `set` and `omit`; otherwise %s", near, remedy)
		}
		if soft {
			remedy = "add it there, as a boolean or a timestamp, to mark deleted rows"
		}
		return 0, r.mistake(remedy, "%s has no column %s", r.Name(), column.Name)
	}
	target := r.Target.Columns[index]
	switch kind := target.Type.Kind; {
	case soft && kind != record.Bool && kind != record.Int && kind != record.Timestamp && kind != record.Instant:
		return 0, r.mistake("use a boolean or a timestamp", "the column %s of %s is of type %s, which cannot mark deleted rows", target.Name, r.Name(), target.Type)
	case soft && target.NotNull && (kind == record.Timestamp || kind == record.Instant):
		return 0, r.mistake("let it be NULL, or use a boolean", "the column %s of %s is NOT NULL, so it cannot show that a row is not deleted", target.Name, r.Name())
	case soft || column.Type.SameNative(target.Type):
	case !record.Convertible(column.Type.Kind, kind):
		return 0, r.mistake("change its type there, or convert it with `set`", "the column %s of %s is of type %s and cannot hold values of type %s",
			target.Name, r.Name(), target.Type, column.Type)
	case r.Target.Traits[index].Opaque:
		return 0, r.mistake("give it the source's type, or a plain one such as text or numeric",
			"the column %s of %s is of type %s, which may round or cut values of type %s without an error", target.Name, r.Name(), target.Type, column.Type)
	}
	return index, nil
}

// fit returns mapped rows, row for row, in the view's layout and forms. It records in refused
// each row that the destination would not store exactly; such a value becomes Absent.
func (s *shape) fit(mapped *record.Batch, appending bool, refused map[int]*record.Error) *record.Batch {
	converters := make([]record.Converter, len(s.columns))
	for i, p := range s.columns {
		converters[i] = record.Converter{From: p.source, To: p.target.Type}
	}
	if s.aligned && s.passes(mapped, appending) {
		return mapped.Relabel(s.view.Schema, nil)
	}
	fitted := record.NewBatch(s.view.Schema)
	fitted.Grow(mapped.Len(), mapped.DataSize()+mapped.DataSize()/8)
	for index := range mapped.Len() {
		row := mapped.Row(index)
		op := row.Op()
		for i := range s.columns {
			p, v := &s.columns[i], record.Value{Kind: record.Absent}
			var err *record.Error
			switch {
			case op == record.Skip || op.Clears():
			case p.from == softColumn:
				v, err = p.fit(softMark(p.target.Type, op == record.Delete, row.At()), &converters[i])
			case op.Writes() || p.isKey:
				v, err = p.fit(row.Value(p.from), &converters[i])
			case appending && op == record.Delete:
				if v = row.Value(p.from); v.Kind == record.Absent {
					v.Kind = record.Null
				}
				v, err = p.fit(v, &converters[i])
			}
			if err != nil && refused[index] == nil {
				err.Column = p.target.Name
				refused[index] = err
			}
			fitted.Add(v)
		}
		fitted.EndRow(op, row.At())
	}
	return fitted
}

// passes reports whether every value of an aligned batch can be written as it is.
func (s *shape) passes(mapped *record.Batch, appending bool) bool {
	for index := range mapped.Len() {
		row := mapped.Row(index)
		if op := row.Op(); appending && op == record.Delete {
			return false
		} else if op == record.Skip || op.Clears() {
			continue
		}
		for i, kind := range row.Kinds() {
			switch p := &s.columns[i]; {
			case kind == record.Absent:
			case kind == record.Null:
				if p.isKey || p.target.NotNull && row.Op().Writes() {
					return false
				}
			case p.native:
			case kind != p.source.Kind || p.accept != nil && p.accept(row.Value(i)) != nil:
				return false
			}
		}
	}
	return true
}

func (p *placement) fit(v record.Value, converter *record.Converter) (_ record.Value, err *record.Error) {
	switch {
	case v.Kind == record.Null && p.isKey:
		err = record.Errorf(record.NotNull, "a key cannot be NULL")
	case v.Kind == record.Null && p.target.NotNull:
		err = record.Errorf(record.NotNull, "the value is NULL and the column is NOT NULL")
	case !v.Present() || p.native:
		return v, nil
	case !p.holds || v.Kind != p.source.Kind:
		v, err = converter.Convert(v)
	}
	if err == nil && p.accept != nil {
		err = p.accept(v)
	}
	if err != nil {
		return record.Value{Kind: record.Absent}, err
	}
	return v, nil
}

// softMark returns what a soft-delete column of this type holds for a row that is deleted or not.
func softMark(t record.Type, deleted bool, at int64) record.Value {
	switch {
	case t.Kind == record.Bool || t.Kind == record.Int:
		return record.BoolValue(deleted)
	case !deleted:
		return record.Value{}
	}
	step := time.Second
	for range min(t.Scale, 6) {
		step /= 10
	}
	return record.InstantValue(time.UnixMicro(at).Truncate(step))
}
