package sqlite

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/tidemark/internal/record"
)

// fromStored returns a value with the kind of its storage class, using buffer for its bytes.
func fromStored(stored driver.Value, buffer []byte) record.Value {
	switch stored := stored.(type) {
	case int64:
		return record.Value{Kind: record.Int, Bytes: strconv.AppendInt(buffer, stored, 10)}
	case float64:
		return record.Value{Kind: record.Float, Bytes: record.AppendFloat(buffer, stored, 64)}
	case string:
		return record.Value{Kind: record.Text, Bytes: append(buffer, stored...)}
	case []byte:
		return record.Value{Kind: record.Bytes, Bytes: stored}
	case nil:
		return record.Value{Kind: record.Null}
	default:
		panic("sqlite: a date column was read without Dialect.Fetch")
	}
}

// toColumnKind gives what fromStored returned the kind of its column, if toStored would turn
// that back into the same stored value. It may overwrite v's bytes.
func toColumnKind(v record.Value, t *record.Type) record.Value {
	switch {
	case v.Kind == t.Kind:
		return v
	case v.Kind == record.Text && t.Kind == record.Instant:
		if text, ok := storedInstant(v.Bytes); ok {
			return record.Value{Kind: record.Instant, Bytes: text}
		}
	case v.Kind == record.Text && isCanonical(v.Bytes, t):
		v.Kind = t.Kind
	case v.Kind == record.Int && t.Kind == record.Bool && (string(v.Bytes) == "0" || string(v.Bytes) == "1"):
		return record.BoolValue(v.True())
	case v.Kind == record.Int && (t.Kind == record.Decimal || t.Kind == record.JSON):
		v.Kind = t.Kind
	case v.Kind == record.Float && t.Kind == record.JSON && !record.NonFinite(v.Bytes):
		v.Kind = t.Kind
	case v.Kind == record.Float && t.Kind == record.Decimal:
		if bytes.IndexByte(v.Bytes, 'e') >= 0 {
			v.Bytes = strconv.AppendFloat(v.Bytes[:0], parseFloat(v.Bytes), 'f', -1, 64)
		}
		v.Kind = t.Kind
	}
	return v
}

var (
	decimalForm  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	uuidForm     = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	durationForm = regexp.MustCompile(`^-?[1-9]?\d\d:[0-5]\d:[0-5]\d(\.\d{0,5}[1-9])?$`)
)

// isCanonical reports whether stored text is the canonical form of a value of the column's kind.
func isCanonical(text []byte, t *record.Type) bool {
	switch t.Kind {
	case record.Int:
		n, err := strconv.ParseUint(string(text), 10, 64)
		return t.Unsigned && err == nil && strconv.FormatUint(n, 10) == string(text)
	case record.Decimal:
		return (decimalForm.Match(text) || record.NonFinite(text)) && strings.HasPrefix(strings.ToUpper(t.Native), decimalText)
	case record.Date, record.Timestamp:
		return isMoment(text, t.Kind == record.Timestamp, "")
	case record.Time:
		if t.Span {
			return durationForm.Match(text)
		}
		return isClock(text) || string(text) == "24:00:00"
	case record.UUID:
		return uuidForm.Match(text)
	case record.JSON:
		return json.Valid(text) && utf8.Valid(text)
	default:
		return false
	}
}

// An instant is stored with the whole offset, without which SQLite's date functions cannot read it.
const canonicalZone, storedZone = "+00", "+00:00"

// storedInstant returns the canonical form of an instant that is stored as toStored would store it.
func storedInstant(text []byte) ([]byte, bool) {
	if !isMoment(text, true, storedZone) {
		return nil, false
	}
	if zone := bytes.IndexByte(text, '+'); zone >= 0 {
		text = append(text[:zone+len(canonicalZone)], text[zone+len(storedZone):]...)
	}
	return text, true
}

// isMoment reports whether text is a canonical date or, if timed, a canonical timestamp with this zone.
func isMoment(text []byte, timed bool, zone string) bool {
	if string(text) == "infinity" || string(text) == "-infinity" {
		return true
	}
	text, ancient := bytes.CutSuffix(text, []byte(" BC"))
	text, zoned := bytes.CutSuffix(text, []byte(zone))
	day, clock, spaced := bytes.Cut(text, []byte(" "))
	return zoned && spaced == timed && isDay(day, ancient) && (!timed || isClock(clock))
}

func isDay(text []byte, ancient bool) bool {
	digits := len(text) - len("-01-31")
	if digits < 4 || digits > 7 || digits > 4 && text[0] == '0' || text[digits] != '-' || text[digits+3] != '-' {
		return false
	}
	year, month, day := natural(text[:digits]), natural(text[digits+1:digits+3]), natural(text[digits+4:])
	if year < 1 || month < 1 || month > 12 || day < 1 {
		return false
	}
	if ancient {
		year = 1 - year
	}
	return day <= 28 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day
}

func isClock(text []byte) bool {
	text, fraction, pointed := bytes.Cut(text, []byte("."))
	if pointed && (len(fraction) > 6 || natural(fraction)%10 < 1) {
		return false
	}
	below := func(digits []byte, limit int) bool { return natural(digits) >= 0 && natural(digits) < limit }
	return len(text) == len("23:59:59") && text[2] == ':' && text[5] == ':' && below(text[:2], 24) && below(text[3:5], 60) && below(text[6:], 60)
}

// natural returns the number that a few digits spell, or -1 if they are not all digits.
func natural(digits []byte) (n int) {
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return -1
		}
		n = n*10 + int(digit-'0')
	}
	return n
}
