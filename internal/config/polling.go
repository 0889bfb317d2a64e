package config

import (
	"fmt"
	"strconv"
	"time"
)

// Polling is the keys of the captures that only read. Zero values stand for keys that are unset.
type Polling struct {
	Watermark      []string // One column, or a date and a time column.
	WatermarkPlace Place
	Every, Sweep   time.Duration
	Overlap        Overlap
}

// Overlap is how far behind the mark each poll starts: a duration, or a number for a numeric mark.
type Overlap struct {
	Duration time.Duration
	Number   int64
	Place    Place
}

func (r *reader) overlap(n *node) Overlap {
	overlap, text := Overlap{Place: n.place}, r.text(n)
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && number > 0 {
		overlap.Number = number
	} else if duration, ok := ParseDuration(text); ok && duration > 0 {
		overlap.Duration = duration
	} else if text == "0" || ok && duration == 0 {
		overlap.Duration = time.Nanosecond // Less than any stamp can tell, and yet not unset.
	} else if text != "" {
		r.invalid(n, "write a duration, as in 30s or 5m, or a whole number for a numeric watermark")
	}
	return overlap
}

// None reports whether the overlap was given as zero, which suits a mark of any kind.
func (o Overlap) None() bool { return o.Duration == time.Nanosecond }

func (r *reader) checkPolling(b *Broadcast, n *node) {
	if n.shape != object {
		return
	}
	named := n.find("watermark") != nil
	if named {
		b.WatermarkPlace = n.placeOfKey("watermark")
	}
	switch {
	case len(b.Watermark) > 2:
		r.fail(b.WatermarkPlace, fmt.Sprintf(`"watermark" names %d columns`, len(b.Watermark)), "name one column, or a date and a time column")
	case b.Capture == "watermark" && !named:
		r.fail(n.placeOfKey("capture"), "capture: watermark needs a column", "add it, as in watermark: updated_at, or write capture: compare")
	case named && b.Capture != "" && b.Capture != "watermark":
		r.fail(b.WatermarkPlace, fmt.Sprintf(`capture: %s does not use "watermark"`, b.Capture), "remove one of the two")
	}
	for _, key := range []string{"overlap", "sweep"} {
		if n.find(key) != nil && !named && b.Capture != "watermark" {
			r.fail(n.placeOfKey(key), fmt.Sprintf("%q needs a watermark", key), "name a column with watermark, or remove it; every sets how often capture: compare reads")
		}
	}
	if n.find("every") != nil && (b.Capture == "log" || b.Capture == "triggers") {
		r.fail(n.placeOfKey("every"), fmt.Sprintf(`capture: %s does not use "every"`, b.Capture), "remove it")
	}
}

// NamedCapture returns the capture that the config asks for, or "" for the best that is safe.
func (b *Broadcast) NamedCapture() string {
	if b.Capture == "" && len(b.Watermark) > 0 {
		return "watermark"
	}
	return b.Capture
}
