package mapping

import (
	"fmt"
	"time"

	"example.com/tidemark/internal/config"
)

var timeFunctions = map[string]function{
	"now": {gives: instant, call: func(*frame, []value) (value, error) {
		return momentValue(time.Now().Truncate(time.Microsecond), instant), nil
	}},
	"date": {takes: []kind{text | moment, text}, optional: 1, infer: inferDate, call: convertToDate},
	"duration": {takes: []kind{text}, gives: duration, call: func(_ *frame, args []value) (value, error) {
		d, ok := config.ParseDuration(string(args[0].bytes))
		if !ok {
			return value{}, notA("a duration such as 90s, 1h30m or 7d", args[0].bytes)
		}
		return value{kind: duration, n: int64(d)}, nil
	}},
	".Year":      momentPart(time.Time.Year),
	".Month":     momentPart(time.Time.Month),
	".Day":       momentPart(time.Time.Day),
	".Hour":      momentPart(time.Time.Hour),
	".Minute":    momentPart(time.Time.Minute),
	".Second":    momentPart(time.Time.Second),
	".Weekday":   momentPart(time.Time.Weekday),
	".YearDay":   momentPart(time.Time.YearDay),
	".Unix":      momentPart(time.Time.Unix),
	".UnixMilli": momentPart(time.Time.UnixMilli),
	".Format": {takes: []kind{moment, text}, gives: text, call: func(_ *frame, args []value) (value, error) {
		return textValue(args[0].time().AppendFormat(nil, string(args[1].bytes))), checkFinite(args[0])
	}},
	".Hours":   durationIn(time.Hour),
	".Minutes": durationIn(time.Minute),
	".Seconds": durationIn(time.Second),
}

func inferDate(args []*term) (gives, items kind) {
	if args[0].kinds.within(moment) {
		return date, null
	}
	return moment, null
}

// convertToDate reads text, by a Go layout if one is given, or cuts a moment to its day in UTC.
func convertToDate(_ *frame, args []value) (value, error) {
	switch v := args[0]; {
	case v.isInfinite():
		return value{kind: date, n: v.n}, nil
	case v.kind != text:
		year, month, day := v.time().Date()
		return momentValue(time.Date(year, month, day, 0, 0, 0, 0, time.UTC), date), nil
	case len(args) == 1:
		return parseMoment(v.bytes)
	default:
		t, err := time.ParseInLocation(string(args[1].bytes), string(v.bytes), time.UTC)
		// Go takes a zone's name that it does not know for UTC.
		if zone, offset := t.Zone(); err != nil || offset == 0 && zone != "" && zone != "UTC" && zone != "GMT" {
			return value{}, notA(fmt.Sprintf("a date of the layout %q", args[1].bytes), v.bytes)
		}
		return momentValue(t, instant), nil
	}
}

func checkFinite(v value) error {
	if v.isInfinite() {
		return fmt.Errorf("the %s has no parts", v)
	}
	return nil
}

func momentPart[T ~int | ~int64](part func(time.Time) T) function {
	return function{takes: []kind{moment}, gives: integer, call: func(_ *frame, args []value) (value, error) {
		return intValue(int64(part(args[0].time()))), checkFinite(args[0])
	}}
}

func durationIn(unit time.Duration) function {
	return function{takes: []kind{duration}, gives: decimal, call: func(f *frame, args []value) (value, error) {
		return f.calculate("/", intValue(args[0].n), intValue(int64(unit)))
	}}
}
