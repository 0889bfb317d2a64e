package mapping

import (
	"iter"
	"math"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"example.com/tidemark/internal/record"
)

// kind is a set of bits. A value has one of them, or none if it is NULL. While
// compiling, a term has the bit of every kind that it may turn out to be.
type kind uint16

const (
	boolean kind = 1 << iota
	integer
	decimal
	float
	text
	binary
	uuid
	date
	timestamp
	instant
	duration // Also a time of day, as the time since midnight.
	list
	document // A JSON object or array.

	null      kind = 0
	exact          = integer | decimal
	number         = exact | float
	moment         = date | timestamp | instant
	container      = list | document
	anything       = document<<1 - 1
	anyJSON        = boolean | exact | text | document
)

var kindNames = map[kind]string{
	null: "nil", boolean: "boolean", integer: "integer", decimal: "decimal", float: "float", text: "text",
	binary: "bytes", uuid: "uuid", date: "date", timestamp: "timestamp", instant: "timestamp with time zone",
	duration: "duration", list: "list", document: "json",
	exact: "number", number: "number", moment: "date or timestamp", anything: "any", anyJSON: "json",
}

func (k kind) String() string {
	if name, found := kindNames[k]; found {
		return name
	}
	var names []string
	for single := range k.each() {
		names = append(names, kindNames[single])
	}
	return strings.Join(names, " or ")
}

// is reports whether k has any of the other's bits.
func (k kind) is(other kind) bool { return k&other != 0 }

// within reports whether k has only bits of the other.
func (k kind) within(other kind) bool { return k&^other == 0 }

func (k kind) each() iter.Seq[kind] {
	return func(yield func(kind) bool) {
		for single := boolean; single <= document; single <<= 1 {
			if k.is(single) && !yield(single) {
				return
			}
		}
	}
}

var kindsOfRecord = map[record.Kind]kind{
	record.Bool: boolean, record.Int: integer, record.Decimal: decimal, record.Float: float, record.Text: text,
	record.Bytes: binary, record.UUID: uuid, record.Date: date, record.Timestamp: timestamp, record.Instant: instant,
	record.Time: duration, record.JSON: anyJSON, record.Any: anything,
}

// kindOfColumn counts a 64-bit unsigned integer as any exact number, so that what is
// computed from it gets a column wide enough.
func kindOfColumn(t record.Type) kind {
	if t.Kind == record.Int && t.Unsigned && t.Bits == 64 {
		return exact
	}
	return kindsOfRecord[t.Kind]
}

// columnType returns the type of a column that holds values of these kinds.
func (k kind) columnType() record.Type {
	switch {
	case k == duration:
		span := record.TypeOf(record.Time)
		span.Span = true
		return span
	case k != null && k.within(container):
		return record.TypeOf(record.JSON)
	case k == number:
		// It comes from a column of no fixed type, whose integers must not become floats.
	case k.within(number) || k.within(moment):
		k = k.widest()
	case k == text|uuid:
		k = text
	}
	return record.TypeOf(k.recordKind())
}

// widest returns the kind of number, or of moment, to which the others in the set convert.
func (k kind) widest() (widest kind) {
	for single := range k.each() {
		widest = single
	}
	return widest
}

// value is what an expression works with. The zero value is NULL. Nothing changes a value once it is made.
type value struct {
	kind  kind
	nanos int32 // A moment's fraction of a second.
	// n is a boolean (0 or 1), an integer that fits, a float's bits, a duration's nanoseconds
	// or a moment's Unix seconds.
	n     int64
	bytes []byte       // Text, bytes, a UUID's or a document's text.
	big   *apd.Decimal // A decimal, or an integer that does not fit n.
	items *[]value     // A list.
}

func boolValue(b bool) value {
	if b {
		return value{kind: boolean, n: 1}
	}
	return value{kind: boolean}
}

func intValue(n int64) value        { return value{kind: integer, n: n} }
func floatValue(x float64) value    { return value{kind: float, n: int64(math.Float64bits(x))} }
func textValue(b []byte) value      { return value{kind: text, bytes: b} }
func listValue(items []value) value { return value{kind: list, items: &items} }

func (v value) isTrue() bool     { return v.kind == boolean && v.n == 1 }
func (v value) isSmallInt() bool { return v.kind == integer && v.big == nil }

// String describes the value in a message.
func (v value) String() string {
	if v.kind == null || v.kind == list {
		return v.kind.String()
	}
	return v.kind.String() + " " + record.Excerpt(record.Value{Kind: record.Text, Bytes: appendScalar(nil, v)})
}
