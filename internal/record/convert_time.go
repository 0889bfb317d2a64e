package record

import (
	"bytes"
	"regexp"
	"time"
)

// textLayouts are the ISO 8601 spellings that text may have to count as a date or a timestamp.
// Parsing accepts a fraction after the seconds of each.
var textLayouts = []string{
	time.DateTime, time.DateOnly, time.DateTime + "Z07:00", time.DateTime + "Z07", time.DateTime + "Z0700",
	"2006-01-02 15:04", "2006-01-02 15:04Z07:00",
}

var timeSpelling = regexp.MustCompile(`^-?\d{2,3}:[0-5]\d:[0-5]\d(\.\d+)?$`)

// parseMoment returns ISO 8601 text as a canonical Timestamp, in UTC if the text has a zone.
func parseMoment(text []byte) ([]byte, bool) {
	// Parsing takes a comma for a point, and drops the digits past the ninth.
	if fractionDigits(bytes.Replace(text, []byte(","), []byte("."), 1)) > 9 {
		return nil, false
	}
	spaced := string(bytes.Replace(text, []byte("T"), []byte(" "), 1))
	for _, layout := range textLayouts {
		if t, err := time.Parse(layout, spaced); err == nil && t.UTC().Year() > 0 {
			return t.UTC().AppendFormat(nil, time.DateTime+".999999999"), true
		}
	}
	return nil, false
}

func fractionDigits(text []byte) int {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return len(fraction) - len(bytes.TrimLeft(fraction, "0123456789"))
}

// toMoment converts among dates, timestamps and instants. A timestamp without a zone counts as UTC.
func (c *Converter) toMoment(v Value) ([]byte, *Error) {
	text := v.Bytes
	if v.Kind == Text {
		var ok bool
		if text, ok = parseMoment(text); !ok {
			return nil, c.invalid(v)
		}
	}
	if bytes.HasSuffix(text, []byte("infinity")) {
		return text, nil
	}
	text, ancient := bytes.CutSuffix(text, []byte(" BC"))
	day, clock, timed := bytes.Cut(bytes.TrimSuffix(text, []byte("+00")), []byte(" "))
	if !timed {
		clock = midnight
	}
	out := append(c.scratch[:0], day...)
	switch {
	case c.To.Kind == Date && !bytes.Equal(clock, midnight), c.To.Kind != Date && fractionDigits(clock) > c.To.Scale:
		return nil, c.inexact(v)
	case c.To.Kind == Timestamp:
		out = append(append(out, ' '), clock...)
	case c.To.Kind == Instant:
		out = append(append(append(out, ' '), clock...), "+00"...)
	}
	if ancient {
		out = append(out, " BC"...)
	}
	c.scratch = out
	return out, nil
}

var midnight = []byte("00:00:00")

func (c *Converter) toTime(v Value) ([]byte, *Error) {
	if v.Kind == Text && !timeSpelling.Match(v.Bytes) {
		return nil, c.invalid(v)
	}
	text := TrimFraction(v.Bytes)
	if fractionDigits(text) > c.To.Scale {
		return nil, c.inexact(v)
	}
	if ofDay := bytes.IndexByte(text, ':') == 2 && text[0] != '-' && string(text) <= "24:00:00"; !ofDay && !c.To.Span {
		return nil, c.outOfRange(v)
	}
	return text, nil
}
