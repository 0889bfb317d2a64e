package capture

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"example.com/tidemark/internal/record"
)

// stamp is a watermark's value in a form that Go can order. It never lies after the value itself.
type stamp struct {
	Form form  `json:"form"`
	At   int64 `json:"at"` // A number, or the digits of a time as Unix microseconds.
}

// form is how the source spells a stamp. The numbers are stored: add forms at the end.
type form uint8

const (
	noStamp    form = iota // NULL, or nothing that can be read as a stamp.
	number                 // Fractions are dropped.
	ordinalDay             // CYYDDD, as JD Edwards has it, and a time.
	digitsDay              // YYYYMMDD and a time.
	localTime
	instant
)

func (s stamp) before(other stamp) bool {
	return s.Form < other.Form || s.Form == other.Form && s.At < other.At
}

func later(a, b stamp) stamp {
	if a.before(b) {
		return b
	}
	return a
}

func earlier(a, b stamp) stamp {
	if a.before(b) {
		return a
	}
	return b
}

func isNumber(kind record.Kind) bool {
	return kind == record.Int || kind == record.Decimal || kind == record.Float
}

// readStamp reads the stamp in these columns of a row.
func readStamp(values []record.Value, columns []int) stamp {
	first := values[columns[0]]
	var s stamp
	switch {
	case !first.Present():
	case !isNumber(first.Kind):
		s = readMoment(first)
	case len(columns) == 1:
		s = readNumber(first.Bytes)
	default:
		s = readNumberedDay(int(readNumber(first.Bytes).At))
	}
	if len(columns) == 2 && s.Form != noStamp {
		s.At += readClock(values[columns[1]]).Microseconds()
	}
	return s
}

func readNumber(text []byte) stamp {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return stamp{number, n}
	}
	whole, _, _ := bytes.Cut(text, []byte("."))
	if n, err := strconv.ParseInt(string(whole), 10, 64); err == nil && text[0] != '-' && bytes.IndexByte(text, 'e') < 0 {
		return stamp{number, n}
	}
	if f, err := strconv.ParseFloat(string(text), 64); err == nil && math.Abs(f) < math.MaxInt64 {
		return stamp{number, int64(math.Floor(math.Nextafter(f, math.Inf(-1))))}
	}
	return stamp{}
}

// digits returns the number at a place in a text, or -1.
func digits(text []byte, from, to int) (n int) {
	if to > len(text) {
		return -1
	}
	for _, c := range text[from:to] {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}

func readDay(f form, year, month, day int) stamp {
	if year < 1000 || year > 9999 || month < 1 || month > 12 || day < 1 {
		return stamp{}
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if f == ordinalDay && midnight.Year() != year || f != ordinalDay && midnight.Day() != day {
		return stamp{}
	}
	return stamp{f, midnight.UnixMicro()}
}

func readNumberedDay(n int) stamp {
	if n >= 1000_00_00 {
		return readDay(digitsDay, n/10000, n/100%100, n%100)
	}
	return readDay(ordinalDay, 1900+n/1000, 1, n%1000)
}

// readMoment reads a date and perhaps a time. A zone in text is disregarded, as the database disregards it in comparing.
func readMoment(v record.Value) stamp {
	text, f := v.Bytes, localTime
	if v.Kind == record.Instant {
		f = instant
	}
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' || bytes.HasSuffix(text, []byte("BC")) {
		return stamp{}
	}
	s := readDay(f, digits(text, 0, 4), digits(text, 5, 7), digits(text, 8, 10))
	if clock := len(time.DateOnly) + 1; s.Form != noStamp && len(text) > clock {
		s.At += readClock(record.Value{Kind: record.Time, Bytes: text[clock:]}).Microseconds()
	}
	return s
}

// readClock reads 23:59:59.5 or the number 235959. Anything else counts as midnight.
func readClock(v record.Value) time.Duration {
	text := v.Bytes
	hour, minute, second := digits(text, 0, 2), digits(text, 3, 5), digits(text, 6, 8)
	var fraction time.Duration
	if isNumber(v.Kind) {
		n := int(readNumber(text).At)
		hour, minute, second = n/10000, n/100%100, n%100
	} else if point := len(time.TimeOnly); len(text) > point && text[point] == '.' {
		for i, unit := point+1, time.Second/10; digits(text, i, i+1) >= 0; i, unit = i+1, unit/10 {
			fraction += time.Duration(text[i]-'0') * unit
		}
	}
	if min(hour, minute, second) < 0 || hour > 23 || max(minute, second) > 59 {
		return 0
	}
	return time.Duration(hour*3600+minute*60+second)*time.Second + fraction
}

// values spells the stamp for columns of these types, rounding down. It returns nil for no stamp.
func (s stamp) values(types []record.Type) []record.Value {
	moment := time.UnixMicro(s.At).UTC()
	spell := func(kind record.Kind, layout string) record.Value {
		return record.Value{Kind: kind, Bytes: moment.AppendFormat(nil, layout)}
	}
	var first record.Value
	switch {
	case s.Form == noStamp:
		return nil
	case s.Form == number && types[0].Kind == record.Int:
		first = record.IntValue(max(s.At, -1<<(types[0].Bits-1)))
	case s.Form == number:
		first = record.IntValue(s.At)
	case s.Form == ordinalDay:
		first = record.IntValue(int64((moment.Year()-1900)*1000 + moment.YearDay()))
	case s.Form == digitsDay:
		first = spell(record.Int, "20060102")
	case len(types) == 2 || types[0].Kind == record.Date:
		first = spell(record.Date, time.DateOnly)
	case s.Form == instant:
		first = record.InstantValue(moment)
	default:
		first = spell(record.Timestamp, time.DateTime+".999999")
	}
	switch {
	case len(types) == 1:
		return []record.Value{first}
	case isNumber(types[1].Kind):
		return []record.Value{first, record.IntValue(int64(moment.Hour()*10000 + moment.Minute()*100 + moment.Second()))}
	default:
		return []record.Value{first, spell(record.Time, time.TimeOnly)}
	}
}
