package capture

import (
	"cmp"
	"math"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
)

const defaultOverlap = time.Minute

// marks say where a poll must start. Every poll first lists the open transactions and then reads.
// A transaction that was not in the last list began after it, and so has stamps no earlier than
// Settled. One that was listed is read from the Settled of its time, by the first poll that finds it ended.
type marks struct {
	Latest  stamp `json:"latest"`  // The latest stamp that has been read, those from the future aside.
	Settled stamp `json:"settled"` // Latest as it was before the last poll, unless the overlap covers that poll.
	// Open has where to start for each open transaction. Elders were open before there was a mark: only a sweep is sure to find their rows.
	Open   map[string]stamp `json:"open,omitempty"`
	Elders []string         `json:"elders,omitempty"`
	// Unlisted says that there has been no good list yet, so that any transaction may be an elder.
	Unlisted bool `json:"unlisted,omitempty"`
}

// advance returns where a poll starts, given the transactions that are open just before it, the marks
// that follow it if it reads no later stamp, and whether an elder may have ended.
func (m marks) advance(activity connector.Activity) (from stamp, next marks, elderEnded bool) {
	if activity.Stale {
		// Any transaction may have ended, and any may have begun.
		from = m.Settled
		for _, start := range m.Open {
			from = earlier(from, start)
		}
		return from, m, m.Unlisted || len(m.Elders) > 0
	}
	from, next = m.Settled, marks{Latest: m.Latest, Settled: m.Latest, Open: map[string]stamp{}}
	for _, name := range activity.Open {
		start, known := m.Open[name]
		if !known {
			start = m.Settled
		}
		next.Open[name] = start
	}
	for name, start := range m.Open {
		if _, still := next.Open[name]; !still {
			from = earlier(from, start)
		}
	}
	for _, name := range m.Elders {
		if _, still := next.Open[name]; still {
			next.Elders = append(next.Elders, name)
		}
	}
	if m.Unlisted {
		next.Elders = activity.Open
	}
	return from, next, m.Unlisted || len(next.Elders) < len(m.Elders)
}

// less returns the stamp that lies the overlap before this one.
func (s stamp) less(overlap config.Overlap) stamp {
	switch s.Form {
	case noStamp:
	case number:
		// A duration comes with a number only where SQLite holds Unix times.
		back := overlap.Number + int64(overlap.Duration.Seconds())
		s.At = max(s.At, math.MinInt64+back) - back
	default:
		back := cmp.Or(overlap.Duration, defaultOverlap)
		if s.Form != instant && mayRepeat(s.At) {
			back += time.Hour
		}
		s.At -= back.Microseconds()
	}
	return s
}

// coversPoll reports whether the overlap before this stamp takes in all that began during a poll of that length.
func (s stamp) coversPoll(overlap config.Overlap, length time.Duration) bool {
	return s.Form > number && 2*length < cmp.Or(overlap.Duration, defaultOverlap)
}

// mayRepeat reports whether a time of no known zone is at night, when clocks are put back.
func mayRepeat(at int64) bool {
	hour := time.UnixMicro(at).UTC().Hour()
	return hour >= 23 || hour < 4
}

// reached reports whether the source's clock has come to a stamp. A mark that ran ahead of it would pass over rows still to be written.
func (s stamp) reached(activity connector.Activity, zoneOffset time.Duration) bool {
	switch s.Form {
	case number:
		return true
	case instant:
		return s.At <= activity.Now.UnixMicro()
	default:
		return s.At <= activity.Now.Add(max(zoneOffset, 0)).UnixMicro()
	}
}
