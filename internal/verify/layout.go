package verify

import (
	"bytes"
	"encoding/json"
	"math/big"
	"reflect"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// layout is how a route's table relates to its source's.
type layout struct {
	source, view *connector.Table
	origins      []deliver.Origin
	constants    []int // The key's columns that tell this route's rows from others in the table.
	soft         int   // The column that marks deleted rows, or -1.
	// keyAt has, for each column of the source's key, the column of the view that copies it. It
	// is nil unless every one has, so that a key here leads back to the source's.
	keyAt       []int
	seeksExtras bool
	owned       bool
}

func newLayout(route *deliver.Route) *layout {
	l := &layout{source: route.Source, view: route.View(), origins: route.Origins(), owned: route.Owned}
	l.soft = slices.IndexFunc(l.origins, func(o deliver.Origin) bool { return o.Soft })
	for _, column := range l.view.Key {
		if l.origins[column].Constant != nil {
			l.constants = append(l.constants, column)
		}
	}
	for _, from := range l.source.Key {
		part := slices.IndexFunc(l.view.Key, func(column int) bool { return l.origins[column].Copy == from })
		// A column without a type does not say what its values were before they were converted.
		if part < 0 || l.source.Columns[from].Type.Kind == record.Any && !l.native(l.view.Key[part]) {
			l.keyAt = nil
			break
		}
		l.keyAt = append(l.keyAt, l.view.Key[part])
	}
	return l
}

// hasOwnKeys reports whether the route's rows can be told from those of others that write its table.
func (l *layout) hasOwnKeys() bool { return len(l.constants) > 0 }

// native reports whether a column of the view is a copy of one of the very same type.
func (l *layout) native(column int) bool {
	from := l.origins[column].Copy
	return from >= 0 && l.source.Columns[from].Type.SameNative(l.view.Columns[column].Type)
}

// aligned reports whether these ranges of the source's keys are also ranges of the destination's.
// Should the two order text differently, the scan finds many suspects, and all are cleared.
func (l *layout) aligned(spans []connector.Range) bool {
	if !slices.Equal(l.keyAt, l.view.Key) {
		return false
	}
	for i, column := range l.keyAt {
		from, to := l.source.Columns[l.source.Key[i]].Type, l.view.Columns[column].Type
		loose := func(span connector.Range) bool { return span.Through != nil && span.Through[i].Kind != record.Int }
		if !l.native(column) && (to.Kind != record.Int || !to.Holds(from) || slices.ContainsFunc(spans, loose)) {
			return false
		}
	}
	return true
}

// verbatim reports whether the table should hold the very same values as some columns of the source.
func (l *layout) verbatim(route *deliver.Route) bool {
	return route.Spec.Where == nil && !slices.ContainsFunc(l.view.AllColumns(), func(column int) bool { return !l.native(column) })
}

// sourceKey returns the source's key for a row of the destination. It is nil where that cannot be
// told, and where no row of the source could have it.
func (l *layout) sourceKey(values []record.Value) (key record.Key) {
	for i, column := range l.keyAt {
		v := values[column]
		if !l.native(column) {
			from := l.source.Key[i]
			converter := record.Converter{From: l.view.Columns[column].Type, To: l.source.Columns[from].Type}
			var err *record.Error
			if v, err = converter.Convert(v); err != nil || l.source.Traits[from].Accepts != nil && l.source.Traits[from].Accepts(v) != nil {
				return nil
			}
		}
		key = append(key, v.Clone())
	}
	return key
}

// counts reports whether a row of the destination stands for one of this route's source.
func (l *layout) counts(values []record.Value) bool {
	return !l.markedDeleted(values) && l.view.KeyOf(values).Whole() && (l.owned || l.hasOwnConstants(values))
}

func (l *layout) hasOwnConstants(values []record.Value) bool {
	return !slices.ContainsFunc(l.constants, func(column int) bool { return !l.same(column, *l.origins[column].Constant, values[column]) })
}

func (l *layout) markedDeleted(values []record.Value) bool {
	if l.soft < 0 {
		return false
	}
	mark := values[l.soft]
	return mark.Present() && mark.String() != "f" && mark.String() != "0"
}

// differing returns the columns in which a row of the destination is not as expected.
func (l *layout) differing(expected deliver.Expected, actual []record.Value) (columns []int) {
	for column, got := range actual {
		switch {
		case column == l.soft:
			if l.markedDeleted(actual) {
				columns = append(columns, column)
			}
		case l.origins[column].Volatile:
		case !l.same(column, expected.Row.Value(column), got):
			columns = append(columns, column)
		}
	}
	return columns
}

// same reports whether a value is what the destination makes of the one that it was given.
func (l *layout) same(column int, want, got record.Value) bool {
	if want.Equal(got) {
		return true
	}
	if !want.Present() || !got.Present() || l.native(column) {
		return false
	}
	switch t := l.view.Columns[column].Type; {
	case t.Padded && t.Kind == record.Text:
		return bytes.Equal(bytes.TrimRight(want.Bytes, " "), bytes.TrimRight(got.Bytes, " "))
	case want.Kind == record.JSON:
		return sameJSON(want.Bytes, got.Bytes)
	case numeric(want.Kind) && numeric(got.Kind):
		a, b := number(want), number(got)
		return a != nil && b != nil && a.Cmp(b) == 0 || bytes.Equal(want.Bytes, got.Bytes)
	case want.Kind == record.Instant && got.Kind == record.Text:
		return bytes.Equal(want.Bytes, bytes.TrimSuffix(got.Bytes, []byte(":00")))
	default:
		// A loosely typed column may give back as text what it was given.
		return (want.Kind == record.Bytes) == (got.Kind == record.Bytes) && bytes.Equal(want.Bytes, got.Bytes)
	}
}

func numeric(kind record.Kind) bool {
	return kind == record.Bool || kind == record.Int || kind == record.Decimal || kind == record.Float
}

// number returns nil for NaN and the infinities.
func number(v record.Value) *big.Rat {
	converter := record.Converter{To: record.TypeOf(record.Decimal)}
	plain, _ := converter.Convert(v) // Every numeric kind converts.
	exact, _ := new(big.Rat).SetString(plain.String())
	return exact
}

// sameJSON disregards spacing, the order of members and the spelling of numbers, as a binary JSON type does.
func sameJSON(a, b []byte) bool {
	var documents [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&documents[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(withExactNumbers(documents[0]), withExactNumbers(documents[1]))
}

func withExactNumbers(node any) any {
	switch node := node.(type) {
	case json.Number:
		// The reduced decimal is one spelling for each value, whatever the size of the exponent.
		if d, _, err := apd.NewFromString(node.String()); err == nil {
			d.Reduce(d)
			return json.Number(d.Text('e'))
		}
	case []any:
		for i := range node {
			node[i] = withExactNumbers(node[i])
		}
	case map[string]any:
		for name := range node {
			node[name] = withExactNumbers(node[name])
		}
	}
	return node
}
