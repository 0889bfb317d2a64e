package mysql

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/tidemark/internal/record"
)

// acceptor returns a column's connector.Traits.Accepts. Even in strict mode the server rounds
// numbers, respells ENUMs and cuts trailing spaces with no error.
func acceptor(t record.Type, n native) func(record.Value) *record.Error {
	switch {
	case n.name == "year":
		return only(t, "it holds 0 and the years 1901 to 2155", func(v record.Value) bool {
			return n.first != 2 && (v.Int64() == 0 || v.Int64() >= 1901 && v.Int64() <= 2155)
		})
	case t.Kind == record.Decimal, t.Kind == record.Float:
		return only(t, "it would be rounded, or is out of range", func(v record.Value) bool { return holdsNumber(v.Bytes, t, n) })
	case t.Kind == record.Date, t.Kind == record.Timestamp:
		return only(t, "it holds the years 1 to 9999", func(v record.Value) bool { return plainDate(v.Bytes) })
	case t.Kind == record.Instant:
		return only(t, "it holds 1970-01-01 00:00:01 to 2038-01-19 03:14:07 UTC", func(v record.Value) bool {
			return v.String() == zeroTimestamp || plainDate(v.Bytes) && v.String() >= "1970-01-01 00:00:01" && v.String() < "2038-01-19 03:14:08"
		})
	case t.Kind == record.Time:
		return only(t, "it holds up to 838:59:59", func(v record.Value) bool {
			span := strings.TrimPrefix(v.String(), "-")
			hourDigits := strings.IndexByte(span, ':')
			return v.String() != "-00:00:00" && (hourDigits == 2 || hourDigits == 3 && span[0] != '0' && span < "839")
		})
	case n.name == "enum", n.name == "set":
		return only(t, "it holds its members as they are spelled, and in their order", func(v record.Value) bool {
			_, ok := choicesOf(t.Native).number(v.Bytes)
			return ok
		})
	case n.name == "inet4", n.name == "inet6":
		return only(t, "it is no such address, or would be spelled otherwise", func(v record.Value) bool {
			address, err := netip.ParseAddr(v.String())
			return err == nil && address.Is4() == (n.name == "inet4") && spellAddress(address) == v.String()
		})
	case t.Native == "json":
		return only(t, "it would round a number or drop a repeated name", func(v record.Value) bool { return survivesBinaryJSON(v.Bytes) })
	case t.Kind == record.Text:
		return func(v record.Value) *record.Error { return refuseText(v, t, n) }
	default:
		return nil
	}
}

func only(t record.Type, reason string, holds func(record.Value) bool) func(record.Value) *record.Error {
	return func(v record.Value) *record.Error {
		if holds(v) {
			return nil
		}
		return record.Errorf(record.InvalidValue, "type %s cannot hold %s: %s", t, record.Excerpt(v), reason)
	}
}

func plainDate(text []byte) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && !bytes.HasSuffix(text, []byte(" BC"))
}

func holdsNumber(text []byte, t record.Type, n native) bool {
	switch {
	case record.NonFinite(text), n.unsigned && bytes.HasPrefix(text, []byte("-")):
		return false
	case t.Kind == record.Decimal:
		return true
	case n.first == 0:
		return string(text) != "-0" // MariaDB drops the sign.
	}
	f, _ := strconv.ParseFloat(string(text), t.Bits)
	shown, _ := strconv.ParseFloat(strconv.FormatFloat(storedFloat(f, t), 'f', n.second, 64), t.Bits)
	return shown == f && math.Abs(f) < math.Pow10(n.first-n.second) && string(text) != "-0"
}

func refuseText(v record.Value, t record.Type, n native) *record.Error {
	if !utf8.Valid(v.Bytes) {
		return record.Errorf(record.InvalidValue, "%s is not UTF-8 text", record.Excerpt(v))
	}
	limit, size := lobBytes[n.name], len(v.Bytes)
	switch {
	case limit == 0 && (n.first > 0 || n.name == "longtext"):
		return nil
	case strings.HasPrefix(n.charset, "utf8"):
	case n.characterBytes() == 1, bytes.LastIndexAny(v.Bytes, " \t\n\v\f\r") == size-1:
		size = utf8.RuneCount(v.Bytes) * n.characterBytes()
	default:
		return nil // Only the server knows the size, and it refuses to cut anything but spaces.
	}
	if size > limit {
		return record.Errorf(record.TooLong, "%s takes up to %d bytes and type %s holds %d", record.Excerpt(v), size, t, limit)
	}
	return nil
}

// spellAddress differs from netip in that MariaDB also shortens a lone group of zeros, and writes ::1.2.3.4.
func spellAddress(address netip.Addr) string {
	raw, text := address.As16(), address.WithZone("").String()
	switch {
	case address.Is4():
		return text
	case [12]byte(raw[:12]) == [12]byte{} && binary.BigEndian.Uint16(raw[12:]) != 0:
		return fmt.Sprint("::", netip.AddrFrom4([4]byte(raw[12:])))
	case strings.Contains(text, "::"):
		return text
	}
	before, after, found := strings.Cut(":"+text+":", ":0:")
	if !found {
		return text
	}
	return strings.TrimPrefix(before, ":") + "::" + strings.TrimSuffix(after, ":")
}

// survivesBinaryJSON reports whether a document means the same once MySQL has parsed it.
func survivesBinaryJSON(document []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	return json.Valid(document) && nextSurvives(decoder)
}

// nextSurvives reads one value of a valid document.
func nextSurvives(decoder *json.Decoder) bool {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Number:
		return exactInJSON(token.String())
	case json.Delim:
		names := map[json.Token]bool{}
		for decoder.More() {
			if token == '{' {
				name, _ := decoder.Token()
				if names[name] {
					return false
				}
				names[name] = true
			}
			if !nextSurvives(decoder) {
				return false
			}
		}
		_, _ = decoder.Token()
	}
	return true
}

// exactInJSON reports whether a number is an integer of 64 bits, or reads back from a double.
func exactInJSON(number string) bool {
	if whole, ok := new(big.Int).SetString(number, 10); ok && (whole.IsInt64() || whole.IsUint64()) {
		return true
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	given, ok := new(big.Rat).SetString(number)
	stored, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
	return ok && given.Cmp(stored) == 0
}
