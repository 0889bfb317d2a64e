package config

import (
	"fmt"
	"regexp"
	"strings"
)

// Place is a line of a configuration file.
type Place struct {
	File string
	Line int // 0 where the whole file is meant.
}

func (p Place) String() string {
	if p.File == "" || p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Error is a mistake in the configuration. It never holds a password.
type Error struct {
	Place         Place
	Cause, Remedy string
}

func (e *Error) Error() string {
	text := e.Cause
	if place := e.Place.String(); place != "" {
		text = place + ": " + text
	}
	if e.Remedy != "" {
		text += "; " + e.Remedy
	}
	return text
}

// Nearest returns the candidate of which word is most likely a misspelling, or "" where none is near.
func Nearest(word string, candidates []string) string {
	typed := []rune(strings.ToLower(word))
	nearest, limit := "", min(max(1, (len(typed)+1)/3), 4)
	for _, candidate := range candidates {
		meant := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(meant), len(meant)-len(typed)) > limit {
			continue
		}
		if distance := editDistance(typed, meant); distance <= limit && distance < max(len(typed), len(meant)) {
			nearest, limit = candidate, distance-1
		}
	}
	return nearest
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func editDistance(a, b []rune) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range a {
		current[0] = i + 1
		for j := range b {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			current[j+1] = min(replace, previous[j+1]+1, current[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				current[j+1] = min(current[j+1], older[j-1]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}

func didYouMean(word string) string { return fmt.Sprintf("did you mean %q?", word) }

// suggest returns a remedy that names the nearest candidate, or else the fallback.
func suggest(word string, candidates []string, fallback string) string {
	if near := Nearest(word, candidates); near != "" {
		return didYouMean(near)
	}
	return fallback
}

var credentials = regexp.MustCompile(`://|:\S*@|(?i:password|pwd)=`)

func mayHoldPassword(text string) bool { return credentials.MatchString(text) }

// quote is how text from the file enters a message: shortened, and left out if it looks like a URL.
func quote(text string) string {
	if mayHoldPassword(text) {
		return "(not shown: it may hold a password)"
	}
	if runes := []rune(text); len(runes) > 80 {
		text = string(runes[:80]) + "…"
	}
	if strings.Contains(text, `"`) {
		return fmt.Sprintf("%#q", text)
	}
	return fmt.Sprintf("%q", text)
}
