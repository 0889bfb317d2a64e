package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// reference matches ${NAME}, the escape $${, and a ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}|\$\{`)

// inserter prepares a variable's value for its place: after the text so far, and before
// the rest, which is not yet expanded. It reports false if the value cannot stand there.
type inserter func(before, value, after string) (string, bool)

// expand replaces each ${NAME}. Values are not expanded in their turn.
func (r *reader) expand(n *node, insert inserter) (string, bool) {
	var result strings.Builder
	mistakes, done := len(r.mistakes), 0
	for _, match := range reference.FindAllStringSubmatchIndex(n.text, -1) {
		result.WriteString(n.text[done:match[0]])
		done = match[1]
		switch {
		case n.text[match[0]:done] == "$${":
			result.WriteString("${")
		case match[2] < 0:
			r.fail(n.place, "${ does not start a variable", "write ${NAME} with letters, digits and _, or $${ for a plain ${")
		default:
			result.WriteString(r.variable(n.place, n.text[match[2]:match[3]], func(value string) (string, bool) {
				return insert(result.String(), value, n.text[done:])
			}))
		}
	}
	if len(r.mistakes) > mistakes {
		return "", false
	}
	return result.String() + n.text[done:], true
}

func (r *reader) variable(place Place, name string, prepare func(string) (string, bool)) string {
	value, set := r.lookupEnv(name)
	if !set {
		r.fail(place, fmt.Sprintf("the environment variable %s is not set", name), fmt.Sprintf("set it, as in export %s=…", name))
		return ""
	}
	value, fits := prepare(value)
	if !fits {
		r.fail(place, fmt.Sprintf("the value of ${%s} does not fit its place in the URL", name),
			"give each part of the URL a variable of its own, or the whole URL a single one")
	}
	return value
}

func verbatim(_, value, _ string) (string, bool) { return value, true }

// intoURL escapes a value so that it stays within its part of the URL. One that comes
// before the :// may be a whole URL, and is left as it is.
func intoURL(before, value, after string) (string, bool) {
	scheme, rest, found := strings.Cut(before, "://")
	if !found || strings.EqualFold(scheme, "sqlite") {
		return value, true
	}
	if _, query, inQuery := strings.Cut(rest, "?"); inQuery {
		parameter := query[strings.LastIndexByte(query, '&')+1:]
		return escape(value), strings.Contains(parameter, "=") || !strings.Contains(value, "=")
	}
	if end := strings.IndexAny(after, "/?"); end >= 0 {
		after = after[:end]
	}
	if inPath, inUserinfo := strings.Contains(rest, "/"), strings.Contains(after, "@"); inPath || inUserinfo {
		return escape(value), true
	}
	return value, !strings.ContainsAny(value, "/?#@")
}

// outsideStrings matches the start of an expression in which every string is closed.
var outsideStrings = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`|[^\"'`])*")

// intoExpression escapes a value that stands inside a string, so that it cannot end the string.
func intoExpression(before, value, _ string) (string, bool) {
	switch open := before[len(outsideStrings.FindString(before)):]; {
	case open == "":
		return value, true
	case open[0] == '`':
		return strings.ReplaceAll(value, "`", "``"), true
	default:
		quoted := strconv.Quote(value)
		return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), true
	}
}
