package sqlite

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"

	"example.com/tidemark/internal/record"
)

// toStored returns what to bind for a value in a column of this affinity. Numbers are parsed
// here, not by SQLite, whose conversions from text need not give the nearest REAL.
func toStored(v record.Value, a affinity) any {
	switch v.Kind {
	case record.Null, record.Absent:
		return nil
	case record.Bool:
		if v.True() {
			return int64(1)
		}
		return int64(0)
	case record.Int, record.Decimal:
		if a != textAffinity {
			return storedNumber(v.Bytes)
		}
	case record.Float:
		if a != textAffinity {
			return parseFloat(v.Bytes)
		}
	case record.Bytes:
		if v.Bytes == nil {
			return []byte{} // The driver binds nil as NULL.
		}
		return v.Bytes
	case record.Instant:
		return strings.Replace(v.String(), canonicalZone, storedZone, 1)
	case record.JSON:
		if a.numeric() && looksNumeric.Match(v.Bytes) {
			return storedNumber(bytes.TrimSpace(v.Bytes))
		}
	}
	return v.String()
}

// storedNumber returns an int64 for digits that are one, and else the nearest float64.
func storedNumber(text []byte) any {
	if whole, fraction, _ := bytes.Cut(text, []byte(".")); len(bytes.TrimRight(fraction, "0")) == 0 {
		if n, err := strconv.ParseInt(string(whole), 10, 64); err == nil {
			return n
		}
	}
	return parseFloat(text)
}

func parseFloat(text []byte) float64 {
	f, _ := strconv.ParseFloat(string(text), 64) // Out of range it is infinite, which accepts notices.
	return f
}

// looksNumeric matches the text that numeric affinity turns into a number.
var looksNumeric = regexp.MustCompile(`^[\t-\r ]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[\t-\r ]*(\x00|$)`)

// accepts returns Traits.Accepts for a column.
func accepts(t record.Type, a affinity) func(record.Value) *record.Error {
	if a == textAffinity || t.Kind != record.Decimal && t.Kind != record.Float && t.Kind != record.JSON && t.Kind != record.Any {
		return nil
	}
	return func(v record.Value) *record.Error {
		if outcome := alteration(v, a); outcome != "" {
			return record.Errorf(record.InvalidValue, "SQLite would store %s %s; declare the column as TEXT, or change the value in the mapping",
				record.Excerpt(v), outcome)
		}
		return nil
	}
}

// alteration says how a column without text affinity would change a value, or returns "".
func alteration(v record.Value, a affinity) string {
	switch v.Kind {
	case record.Float:
		if string(v.Bytes) == "NaN" {
			return "as NULL"
		}
		if string(v.Bytes) == "-0" && a.numeric() {
			return "without its sign"
		}
	case record.Int, record.Decimal:
		if f, isReal := storedNumber(v.Bytes).(float64); isReal {
			return realAlteration(f, v.Bytes)
		}
	case record.Text:
		if a.numeric() && looksNumeric.Match(v.Bytes) {
			return "as a number"
		}
	case record.JSON:
		if a.numeric() && looksNumeric.Match(v.Bytes) && !keepsSpelling(v.Bytes) {
			return "as a number, spelled another way"
		}
	}
	return ""
}

func realAlteration(f float64, digits []byte) string {
	var buffer [32]byte
	switch {
	case math.IsNaN(f):
		return "as NULL"
	case !record.NonFinite(digits) && !bytes.Equal(strconv.AppendFloat(buffer[:0], f, 'f', -1, 64), record.TrimFraction(digits)):
		return "rounded to a REAL"
	default:
		return ""
	}
}

// keepsSpelling reports whether a number reads back from a column of numeric affinity as the same text.
func keepsSpelling(text []byte) bool {
	stored := storedNumber(text)
	if f, isReal := stored.(float64); isReal && f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		stored = int64(f)
	}
	return bytes.Equal(fromStored(stored, nil).Bytes, text)
}
