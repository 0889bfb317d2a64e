// Package record holds what flows through Tidemark: schemas, values, batches and blocks.
//
// A value is bytes in one canonical form per kind, so that it can pass from one
// system to another without being parsed. The forms are PostgreSQL's text forms,
// except that Bytes are raw.
package record

import "fmt"

// Kind says what a value is and so which canonical form its bytes have.
// The numbers are stored in log blocks: add kinds at the end.
type Kind uint8

// The kinds, with their canonical forms.
const (
	Null      Kind = iota // SQL's NULL; only values have this kind
	Absent                // not sent: the destination keeps what it has; only values have this kind
	Bool                  // t or f
	Int                   // -12, with no leading zeros, of any size
	Decimal               // -12.50, never with an exponent; NaN, Infinity, -Infinity
	Float                 // as AppendFloat writes it
	Text                  // UTF-8
	Bytes                 // raw
	Date                  // 2024-01-31; PostgreSQL adds longer years, " BC" and [-]infinity
	Time                  // 23:59:59.5, with no trailing zeros in the fraction
	Timestamp             // 2024-01-31 23:59:59.5, with no zone
	Instant               // 2024-01-31 23:59:59.5+00, always in UTC
	UUID                  // lower case, with dashes
	JSON                  // the document's text
	Any                   // only columns have this kind: each of their values has its own
	kindCount
)

var kindNames = [kindCount]string{
	"null", "absent", "boolean", "integer", "decimal", "float", "text", "bytes",
	"date", "time", "timestamp", "timestamp with time zone", "uuid", "json", "any",
}

func (k Kind) String() string { return kindNames[k] }

// Type is a column's kind and the limits of what it holds.
type Type struct {
	Kind      Kind `json:"kind"`
	Bits      int  `json:"bits,omitempty"`      // Int: 1 to 64. Float: 32 or 64.
	Unsigned  bool `json:"unsigned,omitempty"`  // Int
	Precision int  `json:"precision,omitempty"` // Decimal: digits in all; 0 means that neither limit applies.
	Scale     int  `json:"scale,omitempty"`     // Decimal, Time, Timestamp, Instant: digits after the point.
	Length    int  `json:"length,omitempty"`    // Text: characters. Bytes: bytes. 0 means no limit.
	Padded    bool `json:"padded,omitempty"`    // Text: trailing spaces mean nothing, as in CHAR(n).
	Span      bool `json:"span,omitempty"`      // Time: a duration, which may be negative or pass 24 hours.

	// Engine and Native name the type as its own database does, where it came from one.
	// Values pass unchecked between columns that agree on both.
	Engine string `json:"engine,omitempty"`
	Native string `json:"native,omitempty"`
}

// TypeOf returns the widest usual type of a kind.
func TypeOf(kind Kind) Type {
	switch kind {
	case Int, Float:
		return Type{Kind: kind, Bits: 64}
	case Time, Timestamp, Instant:
		return Type{Kind: kind, Scale: 6}
	default:
		return Type{Kind: kind}
	}
}

// SameNative reports whether both are the same type of the same database engine.
func (t Type) SameNative(other Type) bool {
	return t.Engine != "" && t.Engine == other.Engine && t.Native == other.Native
}

func (t Type) String() string {
	switch {
	case t.Native != "":
		return t.Native
	case t.Kind == Decimal && t.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	default:
		return t.Kind.String()
	}
}
