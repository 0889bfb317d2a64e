package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/tidemark/internal/record"
)

// isScalar reports a value that is not a single one.
func (r *reader) isScalar(n *node) bool {
	switch {
	case n.shape == nothing || n.shape == scalar && strings.TrimSpace(n.text) == "":
		r.fail(n.place, fmt.Sprintf("%s has no value", quote(n.key)), "give it one, or remove it")
	case n.shape != scalar:
		r.fail(n.place, fmt.Sprintf("%s takes a single value, and this is %s", quote(n.key), n.shape),
			"if it is meant as text, "+r.quoteRemedy(n.place.Line))
	default:
		return true
	}
	return false
}

// text returns a single value with its variables replaced, or "" after reporting a mistake.
// Messages quote n.text rather than the result, which may hold a secret.
func (r *reader) text(n *node) string { return r.textWith(n, verbatim) }

func (r *reader) textWith(n *node, insert inserter) string {
	if !r.isScalar(n) {
		return ""
	}
	text, ok := r.expand(n, insert)
	if ok && text == "" {
		r.fail(n.place, fmt.Sprintf("%s has no value: %s is empty", quote(n.key), quote(n.text)), "set the variable")
	}
	return text
}

func (r *reader) invalid(n *node, remedy string) {
	r.fail(n.place, fmt.Sprintf("%s cannot be %s", quote(n.key), quote(n.text)), remedy)
}

// names reads a list of distinct names, or one name.
func (r *reader) names(n *node) []string {
	seen := map[string]bool{}
	return each(r, func(item *node) string {
		name := r.text(item)
		if name != "" && seen[name] {
			r.fail(item.place, fmt.Sprintf("%s lists %s twice", quote(n.key), quote(item.text)), "keep one of them")
		}
		seen[name] = true
		return name
	})(n)
}

// oneOf makes a function that reads one of some words. Those in later are known but not supported.
func oneOf[T ~string](r *reader, words []T, later ...string) func(*node) T {
	return func(n *node) T {
		var valid []string
		for _, word := range words {
			valid = append(valid, string(word))
		}
		listed := "write " + strings.Join(valid[:len(valid)-1], ", ") + " or " + valid[len(valid)-1]
		switch word := r.text(n); {
		case word == "" || slices.Contains(valid, word):
			return T(word)
		case slices.Contains(later, word):
			r.fail(n.place, fmt.Sprintf("this version does not support %s: %s", n.key, word), listed)
		default:
			r.invalid(n, suggest(word, valid, listed))
		}
		return ""
	}
}

func (r *reader) boolean(n *node) bool {
	text := r.text(n)
	if text != "" && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
		r.invalid(n, "write true or false")
	}
	return strings.EqualFold(text, "true")
}

var leadingDays = regexp.MustCompile(`^([0-9.]+)d(.*)$`)

// ParseDuration reads a duration as Go does, after an optional number of days: 250ms, 5m, 7d, 1d12h.
func ParseDuration(text string) (duration time.Duration, ok bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	match := leadingDays.FindStringSubmatch(unsigned)
	if match == nil {
		duration, err := time.ParseDuration(text)
		return duration, err == nil
	}
	hourPerDay, daysErr := time.ParseDuration(match[1] + "h")
	rest, restErr := time.ParseDuration("0s" + match[2])
	if daysErr != nil || restErr != nil || hourPerDay > (math.MaxInt64-rest)/24 {
		return 0, false
	}
	if negative {
		return -24*hourPerDay - rest, true
	}
	return 24*hourPerDay + rest, true
}

func (r *reader) duration(n *node) time.Duration {
	text := r.text(n)
	duration, ok := ParseDuration(text)
	if text != "" && (!ok || duration <= 0) {
		r.invalid(n, "write a duration above zero with its unit, as in 250ms, 30s, 5m or 7d")
	}
	return duration
}

var sizePattern = regexp.MustCompile(`^[0-9.]+ ?(?i:([kmgtp]i?)?b)$`)

func (r *reader) size(n *node) int64 {
	text := r.text(n)
	size, err := humanize.ParseBytes(text)
	if err == nil && sizePattern.MatchString(text) && size > 0 && size <= math.MaxInt64 {
		return int64(size)
	}
	if text != "" {
		r.invalid(n, "write a size above zero with its unit, as in 10MB or 2GiB")
	}
	return 0
}

var (
	integerPattern = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)
	decimalPattern = regexp.MustCompile(`^-?(0|[1-9][0-9]*)\.[0-9]+$`)
)

// constant takes as a number only what reads back as it was typed; 00420, +31 and 1e3 are text.
// So is whatever is quoted or holds a variable.
func (r *reader) constant(n *node) *record.Value {
	value := record.TextValue(n.text)
	switch {
	case n.shape == nothing:
		value = record.Value{Kind: record.Null}
	case n.shape != scalar:
		r.isScalar(n)
	case n.quoted || strings.Contains(n.text, "${"):
		text, _ := r.expand(n, verbatim)
		value = record.TextValue(text)
	case strings.EqualFold(n.text, "true") || strings.EqualFold(n.text, "false"):
		value = record.BoolValue(strings.EqualFold(n.text, "true"))
	case integerPattern.MatchString(n.text):
		value.Kind = record.Int
	case decimalPattern.MatchString(n.text):
		value.Kind = record.Decimal
	}
	return &value
}

func (r *reader) expression(n *node) *Expression {
	expression := &Expression{strings.TrimSpace(r.textWith(n, intoExpression)), n.place}
	if expression.Source == "" {
		return expression
	}
	if _, mistake := expression.parse(); mistake != nil {
		if strings.Contains(n.text, "${") {
			mistake.Cause = fmt.Sprintf("cannot read the expression %s once its variables are replaced", quote(n.text))
			mistake.Remedy = `put a variable that holds text in quotes, as in region == "${REGION}"`
		}
		r.mistakes = append(r.mistakes, mistake)
	}
	return expression
}
