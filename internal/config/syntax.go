package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The limits of a file.
const (
	maxFileBytes = 1 << 20
	maxDepth     = 32
	maxValues    = 100_000 // With every alias written out.
)

// parseYAML returns the file's only document, or nil after reporting why there is none.
func (r *reader) parseYAML(data []byte) ast.Node {
	text := r.cleanText(data)
	if r.failed() {
		return nil
	}
	tokens := lexer.Tokenize(text)
	if r.checkTokens(tokens); r.failed() {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.syntaxError(err)
		return nil
	}
	var body ast.Node
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); directive || document.Body == nil {
			continue
		}
		if body != nil {
			r.fail(r.placeOf(document.Body), "the file holds a second YAML document", "remove the --- line before it")
			return nil
		}
		body = document.Body
	}
	if body == nil {
		r.fail(r.line(0), "the file is empty", "add connections and broadcasts")
	}
	return body
}

// cleanText drops a byte order mark, makes every line end in \n and refuses what is not plain text.
func (r *reader) cleanText(data []byte) string {
	if len(data) > maxFileBytes {
		r.fail(r.line(0), "the file is larger than 1 MiB", "check that it is the right file")
		return ""
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		r.fail(r.line(1), "the file is UTF-16", "save it as UTF-8")
		return ""
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	r.lines = strings.Split(text, "\n")
	for i, line := range r.lines {
		control := strings.ContainsFunc(line, func(c rune) bool { return c != '\t' && unicode.IsControl(c) })
		if control || !utf8.ValidString(line) {
			r.fail(r.line(i+1), "the line is not UTF-8 text", "save the file as UTF-8, without control characters")
			break
		}
	}
	return text
}

// checkTokens refuses tags, and nesting too deep to hand to the parser.
func (r *reader) checkTokens(tokens token.Tokens) {
	var brackets int
	var columns []int // Of the indented collections that are open.
	for _, t := range tokens {
		kind := t.Type
		if kind == token.InvalidType && strings.Contains(t.Error, "invalid tag") {
			kind = token.TagType
		}
		switch kind {
		case token.TagType:
			r.fail(r.line(t.Position.Line), "YAML reads a value that starts with ! as a tag, and tags are not allowed",
				r.quoteRemedy(t.Position.Line))
		case token.StringType:
			// The parser would drop the tab without a word.
			inBlock := t.Prev != nil && (t.Prev.Type == token.LiteralType || t.Prev.Type == token.FoldedType)
			if !inBlock && innerTab.MatchString(t.Origin) && !strings.Contains(t.Value, "\t") {
				r.fail(r.line(t.Position.Line), "a value without quotes holds a tab", "use a space, or "+r.quoteRemedy(t.Position.Line))
			}
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			if brackets > 0 {
				continue
			}
			column := t.Position.Column
			if t.Type == token.MappingValueType && t.Prev != nil {
				column = t.Prev.Position.Column
			}
			columns = append(slices.DeleteFunc(columns, func(open int) bool { return open >= column }), column)
		default:
		}
		if brackets+len(columns) > maxDepth {
			r.tooDeep(r.line(t.Position.Line))
			return
		}
	}
}

func (r *reader) tooDeep(place Place) {
	r.fail(place, fmt.Sprintf("values are nested more than %d deep", maxDepth), "check the brackets and the indentation")
}

var (
	noBreakSpace  = regexp.MustCompile(`(^ *-?|:)\x{a0}`)
	tabIndent     = regexp.MustCompile(`^ *\t\s*[^\s#]`)
	innerTab      = regexp.MustCompile(`\S *\t[ \t]*\S`)
	keyAndValue   = regexp.MustCompile(`^[\s-]*([^\s:'"{\[][^:]*):\s+(\S.*)$`)
	needsQuotes   = regexp.MustCompile("^[\"'!&*@`%|>?,]|: |:$")
	variableInSet = regexp.MustCompile(`(^|\s)[{\[][^"']*\$\{`)
	quotedPart    = regexp.MustCompile(`"[^"]{4,}"`)
)

// syntaxError uses the parser's message without its excerpt, which could show a password.
func (r *reader) syntaxError(err error) {
	line, message := 0, "bad syntax"
	if located := yaml.Error(nil); errors.As(err, &located) && located.GetToken() != nil {
		line, message = located.GetToken().Position.Line, quotedPart.ReplaceAllString(located.GetMessage(), "…")
	}
	for _, near := range []int{line, line + 1} {
		if noBreakSpace.MatchString(r.lineText(near)) {
			r.fail(r.line(near), "the line has a no-break space where YAML needs a plain one", "type its spaces again")
			return
		}
		if tabIndent.MatchString(r.lineText(near)) {
			r.fail(r.line(near), "the line is indented with a tab", "YAML is indented with spaces")
			return
		}
	}
	remedy := "check the indentation, and that every quote and bracket is closed"
	switch match := keyAndValue.FindStringSubmatch(r.lineText(line)); {
	case variableInSet.MatchString(r.lineText(line)):
		remedy = `inside [ ] or { }, put a value that holds ${VAR} in quotes`
	case match != nil && !strings.ContainsAny(match[2][:1], "[{") && needsQuotes.MatchString(match[2]):
		remedy = r.quoteRemedy(line)
	}
	r.fail(r.line(line), "not valid YAML: "+message, remedy)
}

// quoteRemedy shows a line's value in quotes, unless the line is in a section that may hold secrets.
func (r *reader) quoteRemedy(line int) string {
	const remedy = "put the value in quotes"
	match := keyAndValue.FindStringSubmatch(r.lineText(line))
	if match == nil || mayHoldPassword(match[0]) || r.sectionOf(line) != "broadcasts" {
		return remedy
	}
	value := withoutComment(match[2])
	if strings.ContainsAny(value[:1], "[{") {
		// Only the parser could tell where each item ends, so take the one that starts with ! or *.
		item := markedItem.FindStringSubmatch(value)
		if item == nil {
			return remedy
		}
		return remedy + ", as in " + singleQuoted(item[1])
	}
	return fmt.Sprintf("%s, as in %s: %s", remedy, match[1], singleQuoted(value))
}

var (
	markedItem  = regexp.MustCompile(`[\[,:]\s*([!*][^,\]}]*)`)
	lineComment = regexp.MustCompile(`^((?:"[^"]*"|'[^']*'|[^"'])+?)\s+#.*$`)
)

func withoutComment(value string) string { return lineComment.ReplaceAllString(value, "$1") }

func singleQuoted(value string) string {
	return "'" + strings.ReplaceAll(strings.TrimSpace(value), "'", "''") + "'"
}

// sectionOf returns the top-level key that a line is under.
func (r *reader) sectionOf(line int) string {
	for ; line > 0; line-- {
		if text := r.lineText(line); text != "" && !strings.ContainsAny(text[:1], " \t#-") {
			section, _, _ := strings.Cut(text, ":")
			return section
		}
	}
	return ""
}

func (r *reader) lineText(line int) string {
	if line < 1 || line > len(r.lines) {
		return ""
	}
	return r.lines[line-1]
}
