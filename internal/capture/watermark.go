package capture

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// sampledStamps is how many of the highest stamps are searched for one that can be a mark.
const sampledStamps = 1000

// watermark is where a table has its stamps.
type watermark struct {
	// withStamps is the table as the flow sees it, followed by the watermark's columns if those are omitted.
	withStamps *connector.Table
	columns    []int // Of withStamps; nil without a watermark.
}

func (w watermark) selected() (columns []record.Column) {
	for _, column := range w.columns {
		columns = append(columns, w.withStamps.Columns[column])
	}
	return columns
}

func (w watermark) types() (types []record.Type) {
	for _, column := range w.selected() {
		types = append(types, column.Type)
	}
	return types
}

func (w watermark) describe() string { return describeColumns(w.selected()) }

// findWatermark returns a *config.Error if the table lacks a column that the config names.
func findWatermark(ctx context.Context, source Database, spec *config.Broadcast, table *connector.Table) (watermark, error) {
	w := watermark{withStamps: table}
	for _, name := range spec.Watermark {
		if w.withStamps.Find(name) < 0 {
			whole, err := source.Describe(ctx, table.Table)
			if err != nil {
				return w, err
			}
			omitted := whole.Find(name)
			if omitted < 0 {
				return w, missingWatermark(spec, whole, name)
			}
			wider, schema := *w.withStamps, *w.withStamps.Schema
			schema.Columns = append(slices.Clip(schema.Columns), whole.Columns[omitted])
			wider.Schema, wider.Traits = &schema, append(slices.Clip(wider.Traits), whole.Traits[omitted])
			w.withStamps = &wider
		}
		w.columns = append(w.columns, w.withStamps.Find(name))
	}
	return w, nil
}

func missingWatermark(spec *config.Broadcast, table *connector.Table, name string) error {
	remedy := "its columns are " + strings.Join(table.Names(), ", ")
	if near := config.Nearest(name, table.Names()); near != "" {
		remedy = "did you mean " + near + "?"
	}
	return &config.Error{Place: spec.WatermarkPlace, Cause: fmt.Sprintf("`watermark` names %s, which %s does not have", name, table.Table), Remedy: remedy}
}

// check returns a *config.Error unless the columns can be ordered as stamps, and the overlap suits them.
func (w watermark) check(ctx context.Context, source connector.Pollable, spec *config.Broadcast) error {
	columns, loose := w.selected(), source.KeepsTimesAsText()
	allowed := [][]record.Kind{{record.Date, record.Timestamp, record.Instant}}
	if len(columns) == 2 {
		allowed = [][]record.Kind{{record.Date}, {record.Time}}
	}
	for i, column := range columns {
		kind := column.Type.Kind
		if !isNumber(kind) && !slices.Contains(allowed[i], kind) && (!loose || kind != record.Text && kind != record.Any) {
			return w.unordered(spec, column, "is of type "+column.Type.String())
		}
	}
	first := columns[0]
	numeric := len(columns) == 1 && isNumber(first.Type.Kind)
	switch overlap := spec.Overlap; {
	case numeric && overlap.Duration > 0 && !overlap.None():
		return &config.Error{Place: overlap.Place, Cause: "`overlap` is a duration, and " + first.Name + " is a number", Remedy: "write a number, as in overlap: 1000"}
	case !numeric && overlap.Number > 0 && first.Type.Kind != record.Any:
		return &config.Error{Place: overlap.Place, Cause: "`overlap` is a number, and " + first.Name + " is a time", Remedy: "write a duration, as in overlap: 5m"}
	case first.Type.Kind != record.Text && first.Type.Kind != record.Any:
		return nil
	}
	example, readable := "", false
	err := w.eachLatest(ctx, source, func(s stamp, v record.Value) { example, readable = record.Excerpt(v), readable || s.Form != noStamp })
	if err == nil && example != "" && !readable {
		return w.unordered(spec, first, "holds values such as "+example)
	}
	return err
}

func (w watermark) unordered(spec *config.Broadcast, column record.Column, why string) error {
	return &config.Error{
		Place:  spec.WatermarkPlace,
		Cause:  fmt.Sprintf("%s of %s %s, and cannot be ordered as a watermark", column.Name, w.withStamps.Table, why),
		Remedy: "name a timestamp, a date and a time column, or an increasing number; or use `capture: compare`",
	}
}

// eachLatest visits the highest stamps, each with the value of its first column.
func (w watermark) eachLatest(ctx context.Context, source connector.Pollable, visit func(stamp, record.Value)) error {
	inOrder := []int{0, 1}[:len(w.columns)]
	return source.Latest(ctx, w.withStamps, w.columns, sampledStamps, func(values []record.Value) error {
		visit(readStamp(values, inOrder), values[0])
		return nil
	})
}
