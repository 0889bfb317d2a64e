package record

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Converter puts the values of one column into another column's type, or says why that
// would change them. It is not safe for concurrent use.
type Converter struct {
	From, To Type
	scratch  []byte
}

// Convertible reports whether any value of one kind can be a value of the other.
func Convertible(from, to Kind) bool {
	if from == to || from == Any || from == Text || to == Any || to == Text {
		return true
	}
	switch to {
	case Bool:
		return from == Int || from == Decimal
	case Int, Decimal, Float, JSON:
		return from == Bool || from == Int || from == Decimal || from == Float
	case Bytes:
		return from == JSON || from == UUID
	case Date, Timestamp, Instant:
		return from == Date || from == Timestamp || from == Instant
	case UUID:
		return from == Bytes
	default:
		return false
	}
}

// Holds reports whether every value of the other type's kind and limits is, byte for byte, a value of t.
func (t Type) Holds(other Type) bool {
	if t.Kind != other.Kind {
		return false
	}
	switch t.Kind {
	case Int:
		return t.Unsigned == other.Unsigned && t.Bits >= other.Bits || !t.Unsigned && t.Bits > other.Bits
	case Decimal:
		return t.Precision == 0 || other.Precision > 0 && t.Scale == other.Scale && t.Precision >= other.Precision
	case Float:
		return t.Bits == other.Bits
	case Text, Bytes:
		return !t.Padded && (t.Length == 0 || other.Length > 0 && t.Length >= other.Length)
	case Time, Timestamp, Instant:
		return t.Scale >= other.Scale && (t.Span || !other.Span)
	default:
		return true
	}
}

// Convert returns v, which must be present, in the canonical form of c.To.
// The result is valid until the next call.
func (c *Converter) Convert(v Value) (Value, *Error) {
	if c.To.Kind == Any {
		return v, nil
	}
	if !Convertible(v.Kind, c.To.Kind) {
		return Value{}, c.invalid(v)
	}
	text, err := c.convert(v)
	return Value{c.To.Kind, text}, err
}

func (c *Converter) convert(v Value) ([]byte, *Error) {
	switch c.To.Kind {
	case Bool:
		return c.toBool(v)
	case Int:
		return c.toInt(v)
	case Decimal:
		return c.toDecimal(v)
	case Float:
		return c.toFloat(v)
	case Text:
		return c.toText(v)
	case Bytes:
		return c.toBytes(v)
	case Time:
		return c.toTime(v)
	case UUID:
		return c.toUUID(v)
	case JSON:
		return c.toJSON(v)
	default:
		return c.toMoment(v)
	}
}

func (c *Converter) invalid(v Value) *Error {
	return Errorf(InvalidValue, "%s is not a value of type %s", Excerpt(v), c.To)
}

func (c *Converter) inexact(v Value) *Error {
	return Errorf(InvalidValue, "type %s cannot hold %s exactly; widen the column, or round the value in the mapping", c.To, Excerpt(v))
}

// Excerpt quotes the start of a value for a message.
func Excerpt(v Value) string {
	const longest = 60
	switch {
	case !v.Present():
		return "NULL"
	case len(v.Bytes) > longest:
		return strconv.Quote(string(v.Bytes[:longest])) + "…"
	default:
		return strconv.Quote(string(v.Bytes))
	}
}

func (c *Converter) toBool(v Value) ([]byte, *Error) {
	text := v.Bytes
	if v.Kind == Decimal {
		text = TrimFraction(text)
	}
	switch string(text) {
	case "t", "1", "true", "TRUE", "True":
		return trueBytes, nil
	case "f", "0", "false", "FALSE", "False":
		return falseBytes, nil
	}
	return nil, c.invalid(v)
}

// spelled returns a value's text, with booleans written out.
func spelled(v Value) []byte {
	if v.Kind == Bool {
		return strconv.AppendBool(nil, v.True())
	}
	return v.Bytes
}

func (c *Converter) toText(v Value) ([]byte, *Error) {
	text := spelled(v)
	if v.Kind == Bytes && !utf8.Valid(text) {
		return nil, Errorf(InvalidValue, "the bytes %s are not UTF-8 text", Excerpt(v))
	}
	if c.From.Padded && (c.To.Padded || c.To.Length > 0 && utf8.RuneCount(text) > c.To.Length) {
		text = bytes.TrimRight(text, " ")
	}
	if c.To.Length > 0 && len(text) > c.To.Length {
		if length := utf8.RuneCount(text); length > c.To.Length {
			return nil, Errorf(TooLong, "%s has %d characters and type %s holds %d", Excerpt(v), length, c.To, c.To.Length)
		}
	}
	if c.To.Padded && len(text) > 0 && text[len(text)-1] == ' ' {
		return nil, Errorf(InvalidValue, "type %s would lose the trailing spaces of %s; trim it in the mapping", c.To, Excerpt(v))
	}
	return text, nil
}

func (c *Converter) toBytes(v Value) ([]byte, *Error) {
	raw := v.Bytes
	if v.Kind == UUID {
		id, err := uuid.ParseBytes(raw)
		if err != nil {
			return nil, c.invalid(v)
		}
		raw = id[:]
	}
	if c.To.Length > 0 && len(raw) > c.To.Length {
		return nil, Errorf(TooLong, "the value has %d bytes and type %s holds %d", len(raw), c.To, c.To.Length)
	}
	if c.To.Padded && len(raw) != c.To.Length {
		return nil, Errorf(InvalidValue, "type %s would pad the value's %d bytes with zeros", c.To, len(raw))
	}
	return raw, nil
}

func (c *Converter) toUUID(v Value) ([]byte, *Error) {
	parse := uuid.ParseBytes
	switch v.Kind {
	case UUID:
		return v.Bytes, nil
	case Bytes:
		parse = uuid.FromBytes
	}
	id, err := parse(v.Bytes)
	if err != nil {
		return nil, c.invalid(v)
	}
	return []byte(id.String()), nil
}

func (c *Converter) toJSON(v Value) ([]byte, *Error) {
	text := spelled(v)
	if v.Kind != JSON && !json.Valid(text) {
		return nil, c.invalid(v)
	}
	return text, nil
}
