package record

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// Value is one field of a row. Its kind is normally its column's. It differs for NULL,
// for Absent, and where a loosely typed database holds something else in the column:
// 'n/a' among SQLite's integers and MySQL's zero dates are Text.
type Value struct {
	Kind  Kind
	Bytes []byte
}

// TextValue returns s as a value.
func TextValue(s string) Value { return Value{Text, []byte(s)} }

// IntValue returns n as a value.
func IntValue(n int64) Value { return Value{Int, strconv.AppendInt(nil, n, 10)} }

// BoolValue returns b as a value.
func BoolValue(b bool) Value {
	if b {
		return Value{Bool, trueBytes}
	}
	return Value{Bool, falseBytes}
}

// InstantValue returns t as a value, to the microsecond.
func InstantValue(t time.Time) Value {
	return Value{Instant, t.UTC().AppendFormat(nil, "2006-01-02 15:04:05.999999+00")}
}

var trueBytes, falseBytes = []byte("t"), []byte("f")

// Present reports whether v is neither NULL nor Absent.
func (v Value) Present() bool { return v.Kind > Absent }

// True reports whether v is the boolean true or the integer 1.
func (v Value) True() bool {
	return len(v.Bytes) == 1 && (v.Bytes[0] == 't' || v.Bytes[0] == '1')
}

// Int64 returns an integer value, or 0 where v is none.
func (v Value) Int64() int64 {
	n, _ := strconv.ParseInt(string(v.Bytes), 10, 64)
	return n
}

// Clone returns a copy of v that shares no memory with it.
func (v Value) Clone() Value { return Value{v.Kind, bytes.Clone(v.Bytes)} }

// Equal reports whether both have the same kind and bytes.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && bytes.Equal(v.Bytes, other.Bytes)
}

func (v Value) String() string { return string(v.Bytes) }

// AppendFloat appends the canonical form of f: the shortest digits that read back as
// the same float of that many bits, with an exponent where PostgreSQL would use one.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	largest := 1e15
	if bits == 32 {
		largest = 1e6
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size >= largest || bits == 32 && float32(size) < 1e-4 || bits != 32 && size < 1e-4):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// TrimFraction cuts the zeros that end the fraction of a number or a time, and then a bare point.
func TrimFraction(text []byte) []byte {
	if bytes.IndexByte(text, '.') < 0 {
		return text
	}
	for text[len(text)-1] == '0' {
		text = text[:len(text)-1]
	}
	if text[len(text)-1] == '.' {
		text = text[:len(text)-1]
	}
	return text
}

// Now returns the present as rows keep their times: in Unix microseconds.
func Now() int64 { return time.Now().UnixMicro() }
