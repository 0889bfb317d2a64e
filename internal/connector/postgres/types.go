package postgres

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"example.com/tidemark/internal/record"
)

// knownTypes are those that Tidemark understands. All others travel as their text.
var knownTypes = map[uint32]record.Type{
	pgtype.BoolOID:        {Kind: record.Bool},
	pgtype.Int2OID:        {Kind: record.Int, Bits: 16},
	pgtype.Int4OID:        {Kind: record.Int, Bits: 32},
	pgtype.Int8OID:        {Kind: record.Int, Bits: 64},
	pgtype.NumericOID:     {Kind: record.Decimal},
	pgtype.Float4OID:      {Kind: record.Float, Bits: 32},
	pgtype.Float8OID:      {Kind: record.Float, Bits: 64},
	pgtype.TextOID:        {Kind: record.Text},
	pgtype.VarcharOID:     {Kind: record.Text},
	pgtype.BPCharOID:      {Kind: record.Text, Padded: true},
	pgtype.ByteaOID:       {Kind: record.Bytes},
	pgtype.DateOID:        {Kind: record.Date},
	pgtype.TimeOID:        {Kind: record.Time, Scale: 6},
	pgtype.TimestampOID:   {Kind: record.Timestamp, Scale: 6},
	pgtype.TimestamptzOID: {Kind: record.Instant, Scale: 6},
	pgtype.UUIDOID:        {Kind: record.UUID},
	pgtype.JSONOID:        {Kind: record.JSON},
	pgtype.JSONBOID:       {Kind: record.JSON},
}

// typeOf returns a type from its id, its modifier and its name, and whether it is Opaque.
func typeOf(oid uint32, modifier int, native string) (t record.Type, opaque bool) {
	const header = 4 // Modifiers of text and numeric types count a value's length word.
	t, known := knownTypes[oid]
	switch {
	case !known:
		t = record.Type{Kind: record.Text}
		opaque = modifier >= 0 && !strings.HasPrefix(native, "bit") || native == "money" || native == "name" || native == `"char"`
	case modifier < 0:
	case t.Kind == record.Text:
		t.Length = modifier - header
	case t.Kind == record.Decimal:
		// The scale is the low 11 bits, signed.
		t.Precision, t.Scale = (modifier-header)>>16, ((modifier-header)&0x7ff^0x400)-0x400
	default:
		t.Scale = modifier
	}
	t.Engine, t.Native = engine, native
	return t, opaque
}

// accepts returns the Traits.Accepts of a type.
func accepts(t record.Type) func(record.Value) *record.Error {
	if t.Kind != record.Text && t.Kind != record.JSON {
		return nil
	}
	return func(v record.Value) *record.Error {
		switch {
		case bytes.IndexByte(v.Bytes, 0) >= 0:
			return record.Errorf(record.InvalidValue, "PostgreSQL cannot store the zero character in %s; remove it in the mapping", record.Excerpt(v))
		case !utf8.Valid(v.Bytes):
			return record.Errorf(record.InvalidValue, "%s is not UTF-8 text", record.Excerpt(v))
		}
		return nil
	}
}

// nativeFor spells the type that holds every value of another engine's type.
func nativeFor(t record.Type) string {
	switch t.Kind {
	case record.Int:
		return integerFor(t)
	case record.Decimal:
		if t.Precision > 0 && t.Scale >= 0 && t.Scale <= t.Precision {
			return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
		}
		return "numeric"
	case record.Float:
		if t.Bits == 32 {
			return "real"
		}
		return "double precision"
	case record.Text:
		const longestVarchar = 10 << 20
		if t.Length > 0 && t.Length <= longestVarchar {
			return fmt.Sprintf("character varying(%d)", t.Length)
		}
	case record.Time:
		if t.Span {
			return "interval"
		}
	}
	if native, ok := plainNatives[t.Kind]; ok {
		return native
	}
	return "text"
}

// plainNatives has json, not jsonb, because only json keeps a document's text.
var plainNatives = map[record.Kind]string{
	record.Bool: "boolean", record.Bytes: "bytea", record.Date: "date", record.Time: "time without time zone",
	record.Timestamp: "timestamp without time zone", record.Instant: "timestamp with time zone",
	record.UUID: "uuid", record.JSON: "json",
}

func integerFor(t record.Type) string {
	bits := t.Bits
	if t.Unsigned {
		bits++
	}
	switch {
	case bits <= 16:
		return "smallint"
	case bits <= 32:
		return "integer"
	case bits <= 64:
		return "bigint"
	default:
		return "numeric(20,0)"
	}
}

// builtIn reports whether a native type's binary form means the same in every database.
// Users' types, whose names have a schema, and references to the catalogue carry object ids.
func builtIn(native string) bool {
	return !strings.Contains(native, ".") && !strings.HasPrefix(native, "reg") && !strings.HasPrefix(native, "aclitem")
}
