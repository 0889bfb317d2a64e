package record

import (
	"bytes"
	"math"
	"strconv"
)

// number is a finite number split at its point. whole has no leading zeros, except for
// "0"; fraction has no trailing zeros.
type number struct {
	negative        bool
	whole, fraction []byte
}

// NonFinite reports whether a Decimal's or a Float's text is NaN or an infinity.
func NonFinite(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// plainDigits returns a numeric value's text without an exponent.
func plainDigits(v Value) []byte {
	switch {
	case v.Kind == Bool && v.True():
		return []byte("1")
	case v.Kind == Bool:
		return []byte("0")
	case v.Kind == Float && bytes.IndexByte(v.Bytes, 'e') >= 0:
		f, _ := strconv.ParseFloat(string(v.Bytes), 64)
		return strconv.AppendFloat(nil, f, 'f', -1, 64)
	default:
		return v.Bytes
	}
}

// parseNumber reads plain digits. It refuses spellings such as 007, which are codes rather than numbers.
func parseNumber(text []byte) (n number, ok bool) {
	text, n.negative = bytes.CutPrefix(text, []byte("-"))
	whole, fraction, pointed := bytes.Cut(text, []byte("."))
	if !allDigits(whole) || pointed && !allDigits(fraction) || len(whole) > 1 && whole[0] == '0' {
		return n, false
	}
	n.whole, n.fraction = whole, bytes.TrimRight(fraction, "0")
	if whole[0] == '0' && len(n.fraction) == 0 {
		n.negative = false
	}
	return n, true
}

func allDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(text) > 0
}

// append writes n with at least scale digits after the point.
func (n number) append(dst []byte, scale int) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	dst = append(dst, n.whole...)
	if scale > 0 || len(n.fraction) > 0 {
		dst = append(append(dst, '.'), n.fraction...)
		for range scale - len(n.fraction) {
			dst = append(dst, '0')
		}
	}
	return dst
}

// magnitude returns the position of the first digit relative to the point: 3 for 123, -1 for 0.05.
func (n number) magnitude() int {
	switch {
	case n.whole[0] != '0':
		return len(n.whole)
	case len(n.fraction) == 0:
		return math.MinInt
	default:
		return len(bytes.TrimLeft(n.fraction, "0")) - len(n.fraction)
	}
}

// scale returns how many digits n needs after the point: 2 for 0.05, -2 for 300.
func (n number) scale() int {
	switch {
	case len(n.fraction) > 0:
		return len(n.fraction)
	case n.whole[0] == '0':
		return math.MinInt
	default:
		return len(bytes.TrimRight(n.whole, "0")) - len(n.whole)
	}
}

func (c *Converter) toInt(v Value) ([]byte, *Error) {
	n, ok := parseNumber(plainDigits(v))
	if !ok {
		return nil, c.invalid(v)
	}
	if len(n.fraction) > 0 {
		return nil, c.inexact(v)
	}
	limit := uint64(math.MaxUint64) >> (64 - c.To.Bits)
	switch {
	case c.To.Unsigned && n.negative:
		limit = 0
	case n.negative:
		limit = limit/2 + 1
	case !c.To.Unsigned:
		limit /= 2
	}
	if size, err := strconv.ParseUint(string(n.whole), 10, 64); err != nil || size > limit {
		return nil, c.outOfRange(v)
	}
	c.scratch = n.append(c.scratch[:0], 0)
	return c.scratch, nil
}

func (c *Converter) outOfRange(v Value) *Error {
	return Errorf(InvalidValue, "%s is out of range for type %s", Excerpt(v), c.To)
}

func (c *Converter) toDecimal(v Value) ([]byte, *Error) {
	text := plainDigits(v)
	if v.Kind != Text && NonFinite(text) {
		return text, nil
	}
	n, ok := parseNumber(text)
	switch {
	case !ok:
		return nil, c.invalid(v)
	case c.To.Precision == 0:
		return text, nil
	case n.scale() > c.To.Scale:
		return nil, c.inexact(v)
	case n.magnitude() > c.To.Precision-c.To.Scale:
		return nil, c.outOfRange(v)
	}
	c.scratch = n.append(c.scratch[:0], c.To.Scale)
	return c.scratch, nil
}

// toFloat accepts a number whose digits are those that the nearest float reads back as.
func (c *Converter) toFloat(v Value) ([]byte, *Error) {
	text := plainDigits(v)
	if v.Kind != Text && NonFinite(text) {
		return text, nil
	}
	n, ok := parseNumber(text)
	if !ok {
		return nil, c.invalid(v)
	}
	f, err := strconv.ParseFloat(string(text), c.To.Bits)
	if err != nil {
		return nil, c.outOfRange(v)
	}
	c.scratch = strconv.AppendFloat(c.scratch[:0], f, 'f', -1, c.To.Bits)
	if stored, _ := parseNumber(c.scratch); !bytes.Equal(stored.whole, n.whole) || !bytes.Equal(stored.fraction, n.fraction) {
		return nil, c.inexact(v)
	}
	c.scratch = AppendFloat(c.scratch[:0], f, c.To.Bits)
	return c.scratch, nil
}
