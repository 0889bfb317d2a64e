package mapping

import (
	"fmt"
	"strconv"

	"example.com/tidemark/internal/record"
)

// decode goes by the value's own kind, which need not be its column's.
func (f *frame) decode(v record.Value) (value, error) {
	switch v.Kind {
	case record.Null:
		return value{}, nil
	case record.Bool:
		return boolValue(v.True()), nil
	case record.Int:
		return f.parseExact(v.Bytes, integer)
	case record.Decimal:
		return f.parseExact(v.Bytes, decimal)
	case record.Float:
		return parseFloat(v.Bytes)
	case record.Text:
		return textValue(v.Bytes), nil
	case record.Bytes:
		return value{kind: binary, bytes: v.Bytes}, nil
	case record.UUID:
		return value{kind: uuid, bytes: v.Bytes}, nil
	case record.Date:
		return parseCanonicalMoment(v.Bytes, date)
	case record.Timestamp:
		return parseCanonicalMoment(v.Bytes, timestamp)
	case record.Instant:
		return parseCanonicalMoment(v.Bytes, instant)
	case record.Time:
		return parseClock(v.Bytes)
	case record.JSON:
		return f.parseJSON(v.Bytes)
	default:
		if f.absentIsNull {
			return value{}, nil
		}
		return value{}, errAbsent
	}
}

// encode returns v in canonical form for a column of the given kind. A value that the kind
// does not take in keeps its own. The result is valid until the next call.
func (f *frame) encode(v value, column record.Kind) (record.Value, error) {
	var err error
	switch {
	case v.kind == null:
		return record.Value{Kind: record.Null}, nil
	case column == record.JSON || v.kind.is(container):
		f.scratch, err = f.appendJSON(f.scratch[:0], v)
		return record.Value{Kind: record.JSON, Bytes: f.scratch}, err
	case column == record.Int && v.kind == integer && v.big != nil:
		err = fmt.Errorf("the %s does not fit 64 bits; wrap the expression in decimal()", v)
	case v.nanos%1000 != 0 || v.kind == duration && v.n%1000 != 0:
		err = fmt.Errorf("the %s is finer than a microsecond", v)
	case column == record.Decimal && v.kind == integer:
		v = value{kind: decimal, big: f.asDecimal(v)}
	case column == record.Float && v.kind.is(exact):
		if nearest, err := toFloat(v); err == nil && f.compareNumbers(nearest, v) == 0 {
			v = nearest
		}
	case column == record.Text && v.kind == uuid:
		v.kind = text
	case column == record.Timestamp && v.kind == date:
		v.kind = timestamp
	case column == record.Instant && v.kind.is(moment):
		v.kind = instant
	}
	switch {
	case err != nil:
		return record.Value{}, err
	case v.kind == boolean:
		return record.BoolValue(v.isTrue()), nil
	case v.kind.is(text | binary | uuid):
		return record.Value{Kind: v.kind.recordKind(), Bytes: v.bytes}, nil
	default:
		f.scratch = appendScalar(f.scratch[:0], v)
		return record.Value{Kind: v.kind.recordKind(), Bytes: f.scratch}, nil
	}
}

// recordKind returns the record's kind for a single kind.
func (k kind) recordKind() record.Kind {
	switch k {
	case boolean:
		return record.Bool
	case integer:
		return record.Int
	case decimal:
		return record.Decimal
	case float:
		return record.Float
	case text:
		return record.Text
	case binary:
		return record.Bytes
	case uuid:
		return record.UUID
	case date:
		return record.Date
	case timestamp:
		return record.Timestamp
	case instant:
		return record.Instant
	case duration:
		return record.Time
	case list, document:
		return record.JSON
	default:
		return record.Any
	}
}

// appendScalar appends the canonical text of anything but a list. Booleans are spelled out.
func appendScalar(dst []byte, v value) []byte {
	switch {
	case v.kind == boolean:
		return strconv.AppendBool(dst, v.isTrue())
	case v.big != nil:
		return v.big.Append(dst, 'f')
	case v.kind == integer:
		return strconv.AppendInt(dst, v.n, 10)
	case v.kind == float:
		return record.AppendFloat(dst, v.float(), 64)
	case v.kind.is(moment):
		return appendMoment(dst, v)
	case v.kind == duration:
		return appendClock(dst, v.n)
	default:
		return append(dst, v.bytes...)
	}
}

func notA(what string, b []byte) error {
	return fmt.Errorf("%s is not %s", record.Excerpt(record.Value{Kind: record.Text, Bytes: b}), what)
}
