package sqlite

import (
	"regexp"
	"slices"
	"strings"
)

// SQLite's pragmas tell neither a column's collation nor an index's expressions. Those are
// taken from the CREATE statement, which SQLite keeps as it was written and has already checked.

var tokenForm = regexp.MustCompile(`(?s)\s+|--[^\n]*|/\*.*?(?:\*/|$)|[xX]?(?:'[^']*')+|(?:"[^"]*")+|(?:` + "`[^`]*`" + `)+|\[[^\]]*\]|[\w$[:^ascii:]]+|.`)

// token is a word, a quoted name, a literal or one sign.
type token struct {
	text   string
	spaced bool // Space or a comment comes before it.
	depth  int  // How many parentheses are around it.
}

type tokens []token

func tokenize(sql string) (all tokens) {
	depth, spaced := 0, false
	for _, text := range tokenForm.FindAllString(sql, -1) {
		if text[0] <= ' ' || strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") {
			spaced = true
			continue
		}
		if text == ")" {
			depth--
		}
		all, spaced = append(all, token{text, spaced, depth}), false
		if text == "(" {
			depth++
		}
	}
	return all
}

func (t token) is(keyword string) bool { return sameName(t.text, keyword) }

// name returns the token without its quotes.
func (t token) name() string {
	switch mark := t.text[:1]; mark {
	case "[":
		return strings.TrimSuffix(t.text[1:], "]")
	case `"`, "`", "'":
		return strings.ReplaceAll(strings.TrimSuffix(t.text[1:], mark), mark+mark, mark)
	default:
		return t.text
	}
}

// String returns the SQL without its comments.
func (ts tokens) String() string {
	var sql strings.Builder
	for i, t := range ts {
		if t.spaced && i > 0 {
			sql.WriteByte(' ')
		}
		sql.WriteString(t.text)
	}
	return sql.String()
}

// list returns the items between a statement's first parentheses, and what follows them.
func (ts tokens) list() (items []tokens, rest tokens) {
	start := slices.IndexFunc(ts, func(t token) bool { return t.text == "(" }) + 1
	for i := start; start > 0 && i < len(ts); i++ {
		if ts[i].depth == 0 {
			return append(items, ts[start:i]), ts[i+1:]
		}
		if ts[i].depth == 1 && ts[i].text == "," {
			items, start = append(items, ts[start:i]), i+1
		}
	}
	return nil, nil
}

// collation returns the collation of a column's definition, in upper case.
func (ts tokens) collation() string {
	collation := binaryCollation
	for i := 1; i < len(ts); i++ {
		if ts[i-1].depth == 1 && ts[i-1].is("COLLATE") {
			collation = strings.ToUpper(ts[i].name())
		}
	}
	return collation
}

// mentions reports whether any token could be this column's name.
func (ts tokens) mentions(column string) bool {
	return slices.ContainsFunc(ts, func(t token) bool { return t.text[0] != '\'' && sameName(t.name(), column) })
}

// sameName compares names as SQLite does: only ASCII letters have a case.
func sameName(a, b string) bool {
	return len(a) == len(b) && strings.Map(lowerASCII, a) == strings.Map(lowerASCII, b)
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
