package sqlite

import (
	"fmt"
	"regexp"
	"strings"

	"example.com/tidemark/internal/record"
)

// affinity is the storage class that a column converts values to where it can. Traits.Base holds it.
type affinity string

const (
	integerAffinity affinity = "INTEGER"
	textAffinity    affinity = "TEXT"
	noAffinity      affinity = "BLOB"
	realAffinity    affinity = "REAL"
	numericAffinity affinity = "NUMERIC"
)

// numeric reports whether text that looks like a number is stored as one.
func (a affinity) numeric() bool {
	return a == integerAffinity || a == realAffinity || a == numericAffinity
}

// affinityOf applies SQLite's rules to a declared type.
func affinityOf(declared string) affinity {
	upper := strings.ToUpper(declared)
	has := func(part string) bool { return strings.Contains(upper, part) }
	switch {
	case has("INT"):
		return integerAffinity
	case has("CHAR"), has("CLOB"), has("TEXT"):
		return textAffinity
	case has("BLOB"), upper == "":
		return noAffinity
	case has("REAL"), has("FLOA"), has("DOUB"): //nolint:misspell // SQLite looks for these four letters.
		return realAffinity
	default:
		return numericAffinity
	}
}

// The names for values that numeric affinity would alter. Each has text affinity.
const (
	decimalText  = "DECIMAL_TEXT"
	unsignedText = "UNSIGNED_TEXT"
	durationText = "DURATION_TEXT"
	jsonText     = "JSON_TEXT"
	uuidText     = "UUID_TEXT"
)

// realDigits is how many decimal digits always survive a REAL.
const realDigits = 15

// namedKinds has the declared types that say more than their affinity does.
var namedKinds = map[string]record.Kind{
	"BOOL": record.Bool, "BOOLEAN": record.Bool,
	"NUMERIC": record.Decimal, "DECIMAL": record.Decimal, decimalText: record.Decimal,
	"DATE": record.Date, "TIME": record.Time, durationText: record.Time,
	"DATETIME": record.Timestamp, "TIMESTAMP": record.Timestamp, "TIMESTAMP WITHOUT TIME ZONE": record.Timestamp,
	"TIMESTAMPTZ": record.Instant, "TIMESTAMP WITH TIME ZONE": record.Instant,
	"UUID": record.UUID, uuidText: record.UUID,
	"JSON": record.JSON, jsonText: record.JSON,
	unsignedText: record.Int,
}

var (
	integerName   = regexp.MustCompile(`\b(TINY|SMALL|MEDIUM|BIG|U)?INT(EGER|\d+)?\b`) // Not POINT or INTERVAL.
	plainTypeName = regexp.MustCompile(`^(\w+( +\w+)*( *\( *[-+]?\d+ *(, *[-+]?\d+ *)?\))?)?$`)
)

// typeOf returns the type of a column. It has no limits, because SQLite enforces none. Native
// is spelled as CREATE TABLE takes it.
func typeOf(declared, collation string) record.Type {
	name, _, _ := strings.Cut(strings.ToUpper(declared), "(")
	name = strings.Join(strings.Fields(name), " ")
	t := record.TypeOf(kindOf(name))
	t.Unsigned, t.Span = name == unsignedText, name == durationText
	t.Engine, t.Native = engine, declared
	if !plainTypeName.MatchString(declared) {
		t.Native = quote(declared)
	}
	if collation == "NOCASE" || collation == "RTRIM" {
		t.Native = strings.TrimSpace(t.Native + " COLLATE " + collation)
	}
	return t
}

func kindOf(name string) record.Kind {
	if kind, named := namedKinds[name]; named {
		return kind
	}
	switch a := affinityOf(name); {
	case a == integerAffinity && integerName.MatchString(name):
		return record.Int
	case a == textAffinity:
		return record.Text
	case a == noAffinity && name != "":
		return record.Bytes
	case a == realAffinity:
		return record.Float
	default:
		return record.Any
	}
}

var declaredNames = map[record.Kind]string{
	record.Bool: "BOOLEAN", record.Int: "INTEGER", record.Decimal: decimalText, record.Float: "REAL",
	record.Text: "TEXT", record.Bytes: "BLOB", record.Date: "DATE", record.Time: "TIME",
	record.Timestamp: "DATETIME", record.Instant: "TIMESTAMPTZ", record.UUID: uuidText, record.JSON: jsonText,
	record.Any: "",
}

// declare returns a declared type that holds all values of t and reads back as the same kind.
func declare(t record.Type) string {
	switch {
	case t.Engine == engine:
		return t.Native
	case t.Kind == record.Int && t.Unsigned && t.Bits == 64:
		return unsignedText
	case t.Kind == record.Decimal && t.Precision > 0 && t.Precision <= realDigits && t.Scale >= 0 && t.Scale <= t.Precision:
		return fmt.Sprintf("NUMERIC(%d,%d)", t.Precision, t.Scale)
	case t.Kind == record.Time && t.Span:
		return durationText
	default:
		return declaredNames[t.Kind]
	}
}
