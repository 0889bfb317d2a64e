package deliver

import (
	"slices"

	"example.com/tidemark/internal/record"
)

// conform lays out a batch that was captured before the table last changed as the table is now.
// A column that it lacks is Absent, except where rows are appended: there it had no value.
func (r *Route) conform(batch *record.Batch) *record.Batch {
	now := r.Source.Schema
	if batch.Schema.Equal(now) {
		return batch.Relabel(now, nil)
	}
	missing := record.Value{Kind: record.Absent}
	if r.appends() {
		missing.Kind = record.Null
	}
	then, conformed := r.placesIn(batch.Schema), record.NewBatch(now)
	for _, row := range batch.Rows() {
		for _, column := range then {
			if column < 0 {
				conformed.Add(missing)
			} else {
				conformed.Add(row.Value(column))
			}
		}
		conformed.EndRow(row.Op(), row.At())
	}
	return conformed
}

// placesIn returns, for each of the source's columns, its index in an earlier schema or -1.
func (r *Route) placesIn(then *record.Schema) []int {
	now, names := r.Source.Schema, then.Names()
	places := make([]int, len(now.Columns))
	for i, column := range now.Columns {
		if places[i] = slices.Index(names, column.Name); places[i] >= 0 {
			continue
		}
		if part := slices.Index(now.Key, i); part >= 0 && len(then.Key) == len(now.Key) {
			if old := then.Columns[then.Key[part]]; now.Find(old.Name) < 0 && old.Type.Kind == column.Type.Kind {
				places[i] = then.Key[part]
			}
		} else if !r.Source.Reorders {
			places[i] = record.RenamedFrom(then.Columns, now.Columns, i)
		}
	}
	return places
}

// keepDropped adds to the mapped form of appended rows the values of columns that the source has
// dropped since it was captured, where the table has a place for them. No resync could bring them back.
func (s *staged) keepDropped(captured *record.Batch) (err error) {
	r := s.route
	if !r.appends() || len(r.Spec.Map) > 0 || captured.Schema.Equal(r.Source.Schema) {
		return nil
	}
	wider := &record.Schema{Table: s.mapped.Schema.Table, Columns: slices.Clone(s.mapped.Schema.Columns)}
	var dropped []int
	places := r.placesIn(captured.Schema)
	for i, column := range captured.Schema.Columns {
		if _, noPlace := r.placeFor(column, false); noPlace == nil && !slices.Contains(places, i) &&
			wider.Find(column.Name) < 0 && record.MatchName(r.Spec.Omit, column.Name) < 0 {
			wider.Columns, dropped = append(wider.Columns, column), append(dropped, i)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	widened := record.NewBatch(r.knownAs(wider))
	var values []record.Value
	for i, row := range s.mapped.Rows() {
		values = row.Values(values[:0])
		for _, column := range dropped {
			values = append(values, captured.Row(i).Value(column))
		}
		widened.AddRow(row.Op(), row.At(), values)
	}
	s.mapped = widened
	s.shape, err = r.shapeOf(widened.Schema)
	return err
}

// knownAs returns an equal schema that has a shape already, or else the one given.
func (r *Route) knownAs(schema *record.Schema) *record.Schema {
	for key := range r.shapes.Range {
		if known := key.(*record.Schema); known.Equal(schema) {
			return known
		}
	}
	return schema
}
