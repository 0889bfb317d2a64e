package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"example.com/tidemark/internal/record"
)

// The seconds of PostgreSQL's infinity and -infinity.
const (
	endOfTime   = math.MaxInt64
	startOfTime = math.MinInt64
)

var errDurationRange = errors.New("the duration is longer than 292 years")

// momentValue counts a date or a timestamp without a zone as UTC.
func momentValue(t time.Time, as kind) value {
	return value{kind: as, n: t.Unix(), nanos: int32(t.Nanosecond())}
}

func (v value) time() time.Time { return time.Unix(v.n, int64(v.nanos)).UTC() }

func (v value) isInfinite() bool {
	return v.kind.is(moment) && (v.n == endOfTime || v.n == startOfTime)
}

// parseCanonicalMoment reads record's forms, which go beyond the years that time.Parse knows.
func parseCanonicalMoment(b []byte, as kind) (value, error) {
	switch string(b) {
	case "infinity":
		return value{kind: as, n: endOfTime}, nil
	case "-infinity":
		return value{kind: as, n: startOfTime}, nil
	}
	rest, ancient := bytes.CutSuffix(b, []byte(" BC"))
	day, clock, timed := bytes.Cut(bytes.TrimSuffix(rest, []byte("+00")), []byte(" "))
	var parts [3]int
	if !splitNumbers(day, '-', parts[:]) {
		return value{}, notA("a date", b)
	}
	if ancient {
		parts[0] = 1 - parts[0]
	}
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], 0, 0, 0, 0, time.UTC)
	if int(t.Month()) != parts[1] {
		return value{}, notA("a date", b)
	}
	if timed {
		sinceMidnight, err := parseClock(clock)
		if err != nil {
			return value{}, notA("a timestamp", b)
		}
		t = t.Add(time.Duration(sinceMidnight.n))
	}
	return momentValue(t, as), nil
}

// splitNumbers reads exactly len(numbers) unsigned numbers with a separator between them.
func splitNumbers(b []byte, separator byte, numbers []int) bool {
	next, digits := 0, 0
	for _, c := range b {
		switch {
		case c >= '0' && c <= '9' && digits < 9:
			numbers[next] = numbers[next]*10 + int(c-'0')
			digits++
		case c == separator && digits > 0 && next+1 < len(numbers):
			next, digits = next+1, 0
		default:
			return false
		}
	}
	return digits > 0 && next+1 == len(numbers)
}

// parseClock reads [-]HH:MM[:SS[.fraction]] as a duration.
func parseClock(b []byte) (value, error) {
	const maxHours = math.MaxInt64/int64(time.Hour) - 1
	rest, negative := bytes.CutPrefix(b, []byte("-"))
	rest, fraction, hasFraction := bytes.Cut(rest, []byte("."))
	var parts [4]int
	count := 3
	if !hasFraction && bytes.Count(rest, []byte(":")) == 1 {
		count = 2
	}
	if !splitNumbers(rest, ':', parts[:count]) || int64(parts[0]) > maxHours || parts[1] > 59 || parts[2] > 59 ||
		hasFraction && !splitNumbers(fraction, '.', parts[3:]) {
		return value{}, notA("a time", b)
	}
	nanos := int64(parts[3])
	for range 9 - len(fraction) {
		nanos *= 10
	}
	nanos += (int64(parts[0])*3600 + int64(parts[1])*60 + int64(parts[2])) * int64(time.Second)
	if negative {
		nanos = -nanos
	}
	return value{kind: duration, n: nanos}, nil
}

var endsInZone = regexp.MustCompile(`:.*(Z|[-+][0-9:]+)$`)

// parseMoment reads ISO 8601 text as a date, a timestamp or, if it has a zone, an instant.
func parseMoment(b []byte) (value, error) {
	if string(b) == "infinity" || string(b) == "-infinity" {
		return parseCanonicalMoment(b, date)
	}
	converter := record.Converter{To: record.Type{Kind: record.Timestamp, Scale: 9}}
	canonical, refusal := converter.Convert(record.Value{Kind: record.Text, Bytes: b})
	switch {
	case refusal != nil:
		return value{}, notA("a date such as 2024-01-31 or 2024-01-31 23:59:59", b)
	case len(b) == len(time.DateOnly):
		return parseCanonicalMoment(canonical.Bytes, date)
	case endsInZone.Match(b):
		return parseCanonicalMoment(canonical.Bytes, instant)
	default:
		return parseCanonicalMoment(canonical.Bytes, timestamp)
	}
}

func appendMoment(dst []byte, v value) []byte {
	switch v.n {
	case endOfTime:
		return append(dst, "infinity"...)
	case startOfTime:
		return append(dst, "-infinity"...)
	}
	t, layout := v.time(), time.DateOnly
	if v.kind != date {
		layout = time.DateTime + ".999999999"
	}
	era := ""
	if t.Year() > 0 {
		dst = t.AppendFormat(dst, layout)
	} else {
		dst, era = t.AppendFormat(fmt.Appendf(dst, "%04d", 1-t.Year()), layout[len("2006"):]), " BC"
	}
	if v.kind == instant {
		dst = append(dst, "+00"...)
	}
	return append(dst, era...)
}

func appendClock(dst []byte, nanos int64) []byte {
	size := uint64(nanos)
	if nanos < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds := size / 1e9
	clock := fmt.Appendf(nil, "%02d:%02d:%02d.%09d", seconds/3600, seconds/60%60, seconds%60, size%1e9)
	return append(dst, record.TrimFraction(clock)...)
}

// calculateTime works on the pairs for which resultKind gives a moment or a duration.
func calculateTime(operator string, a, b value, result kind) (value, error) {
	if b.kind.is(moment) && !a.kind.is(moment) {
		a, b = b, a
	}
	switch {
	case !a.kind.is(moment):
		nanos, fits := calculateSmall(operator, a.n, b.n)
		if !fits || a.big != nil || b.big != nil || nanos == math.MinInt64 {
			return value{}, errDurationRange
		}
		return value{kind: duration, n: nanos}, nil
	case b.kind.is(moment):
		between := a.time().Sub(b.time())
		if a.isInfinite() || b.isInfinite() || between == math.MaxInt64 || between == math.MinInt64 {
			return value{}, errDurationRange
		}
		return value{kind: duration, n: int64(between)}, nil
	case a.isInfinite():
		return value{kind: result, n: a.n}, nil
	case operator == "-":
		return momentValue(a.time().Add(-time.Duration(b.n)), result), nil
	default:
		return momentValue(a.time().Add(time.Duration(b.n)), result), nil
	}
}
