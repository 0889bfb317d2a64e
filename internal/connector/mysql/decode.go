package mysql

import (
	"bytes"
	"database/sql/driver"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/record"
)

const zeroTimestamp = "0000-00-00 00:00:00"

// decoder gives the rows of one result their canonical forms.
type decoder struct {
	raw     []driver.Value
	types   []record.Type
	values  []record.Value
	scratch []byte
}

func newDecoder(rows driver.Rows, types []record.Type) *decoder {
	width := len(rows.Columns())
	d := &decoder{raw: make([]driver.Value, width), types: make([]record.Type, width), values: make([]record.Value, width)}
	for i := range width {
		if i < len(types) && types[i].Kind != record.Any {
			d.types[i] = types[i]
		} else {
			d.types[i] = heldType(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
		}
	}
	return d
}

// heldType returns a type for a result's column that the caller gave none.
func heldType(name string) record.Type {
	switch {
	case strings.HasSuffix(name, "INT"):
		return record.TypeOf(record.Int)
	case name == "DECIMAL":
		return record.TypeOf(record.Decimal)
	case name == "FLOAT", name == "DOUBLE":
		return record.TypeOf(record.Float)
	case strings.HasSuffix(name, "BLOB"), strings.HasSuffix(name, "BINARY"):
		return record.TypeOf(record.Bytes)
	default:
		return record.TypeOf(record.Text)
	}
}

// decode returns the row in d.raw. It is valid until the next call.
func (d *decoder) decode() []record.Value {
	d.scratch = d.scratch[:0]
	for i, raw := range d.raw {
		t, start := &d.types[i], len(d.scratch)
		switch raw := raw.(type) {
		case []byte:
			d.values[i] = d.fromText(raw, t)
		case int64:
			d.scratch = strconv.AppendInt(d.scratch, raw, 10)
			d.values[i] = record.Value{Kind: t.Kind, Bytes: d.scratch[start:]}
		case float64:
			d.values[i] = d.fromFloat(raw, t.Bits)
		case float32:
			d.values[i] = d.fromFloat(float64(raw), 32)
		default:
			d.values[i] = record.Value{}
		}
	}
	return d.values
}

func (d *decoder) fromFloat(f float64, bits int) record.Value {
	start := len(d.scratch)
	d.scratch = record.AppendFloat(d.scratch, f, bits)
	return record.Value{Kind: record.Float, Bytes: d.scratch[start:]}
}

// fromText takes a value as the server spells it.
func (d *decoder) fromText(text []byte, t *record.Type) record.Value {
	switch t.Kind {
	case record.Int, record.Decimal:
		for len(text) > 1 && text[0] == '0' && text[1] != '.' { // ZEROFILL
			text = text[1:]
		}
	case record.Float:
		f, _ := strconv.ParseFloat(string(text), 64)
		return d.fromFloat(f, t.Bits)
	case record.Time:
		text = record.TrimFraction(text)
	case record.Date, record.Timestamp, record.Instant:
		if text = record.TrimFraction(text); !realDate(text) {
			return record.Value{Kind: record.Text, Bytes: text}
		}
		if t.Kind == record.Instant {
			start := len(d.scratch)
			d.scratch = append(append(d.scratch, text...), "+00"...)
			text = d.scratch[start:]
		}
	}
	return record.Value{Kind: t.Kind, Bytes: text}
}

// realDate reports whether the server's spelling of a date starts with a day of the calendar,
// unlike 0000-00-00, 2024-00-09 and 2023-02-29.
func realDate(text []byte) bool {
	if len(text) < len(time.DateOnly) {
		return false
	}
	pair := func(at int) int { return int(text[at]-'0')*10 + int(text[at+1]-'0') }
	year, month, day := pair(0)*100+pair(2), pair(5), pair(8)
	if year == 0 || month == 0 || day == 0 {
		return false
	}
	return day <= 28 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day
}

// fromEpoch spells the result of UNIX_TIMESTAMP as a session in UTC would see its TIMESTAMP.
func fromEpoch(epoch []byte) []byte {
	whole, _, _ := bytes.Cut(epoch, []byte("."))
	fraction := record.TrimFraction(epoch)[len(whole):]
	seconds, _ := strconv.ParseInt(string(whole), 10, 64)
	if seconds == 0 && len(fraction) == 0 {
		return []byte(zeroTimestamp)
	}
	return append(time.Unix(seconds, 0).UTC().AppendFormat(nil, time.DateTime), fraction...)
}
