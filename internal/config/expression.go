package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

// The limits of an expression.
const (
	maxExpressionBytes = 64 << 10
	maxExpressionNodes = 10_000
	maxLiteralExponent = 1000
)

var (
	decimalLiteral = regexp.MustCompile(`^[0-9_.]+([eE][-+]?[0-9_]+)?$`)
	sqlWords       = regexp.MustCompile(`[^=!<>]=[^=]|<>|\b(AND|OR|NOT|IN|IS|is|LIKE|like)\b`)
)

// Expression is the text of an expression, not yet compiled.
type Expression struct {
	Source string
	Place  Place
}

// Parse returns the expression's syntax tree, or an *Error. Base-ten numbers are
// ConstantNodes holding a json.Number without an exponent, so that none loses a digit.
func (e *Expression) Parse() (ast.Node, error) {
	tree, mistake := e.parse()
	if mistake != nil {
		return nil, mistake
	}
	return tree, nil
}

func (e *Expression) parse() (ast.Node, *Error) {
	if len(e.Source) > maxExpressionBytes {
		return nil, &Error{e.Place, "the expression is longer than 64 KiB", "shorten it"}
	}
	tokens, err := lexer.Lex(file.NewSource(e.Source))
	if err != nil {
		return nil, e.syntaxError(err)
	}
	text, restorer := []rune(e.Source), numberRestorer{numbers: map[int]json.Number{}}
	for _, token := range tokens {
		if token.Kind != lexer.Number || !decimalLiteral.MatchString(token.Value) {
			continue
		}
		number, _, err := apd.NewFromString(strings.ReplaceAll(token.Value, "_", ""))
		if err != nil || max(number.Exponent, -number.Exponent) > maxLiteralExponent {
			return nil, &Error{e.Place, "the number " + quote(token.Value) + " is out of range", "keep its exponent within ±1000"}
		}
		restorer.numbers[token.From] = json.Number(number.Text('f'))
		// The parser refuses what fits neither int64 nor float64, so it sees a zero instead.
		if !number.IsZero() && number.NumDigits()+int64(number.Exponent) > 18 {
			copy(text[token.From:token.To], []rune(strings.Repeat("0", token.To-token.From)))
		}
	}
	options := conf.CreateNew()
	options.MaxNodes = maxExpressionNodes
	tree, err := parser.ParseWithConfig(string(text), options)
	if err != nil {
		return nil, e.syntaxError(err)
	}
	if ast.Walk(&tree.Node, &restorer); restorer.visits > maxExpressionNodes {
		return nil, e.tooManyParts()
	}
	return tree.Node, nil
}

// numberRestorer puts numbers back into a tree, and counts its nodes.
type numberRestorer struct {
	numbers map[int]json.Number // By their offset in the source.
	visits  int
}

func (r *numberRestorer) Visit(node *ast.Node) {
	// The middle of a < b < c is in the tree twice, and nesting compounds that. Cutting
	// off what has been visited is the only way to end such a walk.
	if r.visits++; r.visits > maxExpressionNodes {
		*node = &ast.NilNode{}
	}
	switch (*node).(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		if number, found := r.numbers[(*node).Location().From]; found {
			ast.Patch(node, &ast.ConstantNode{Value: number})
		}
	}
}

func (e *Expression) tooManyParts() *Error {
	return &Error{e.Place, fmt.Sprintf("the expression has more than %d parts", maxExpressionNodes), "shorten it"}
}

func (e *Expression) syntaxError(err error) *Error {
	message := err.Error()
	if located := (*file.Error)(nil); errors.As(err, &located) {
		message = fmt.Sprintf("%s at character %d", located.Message, located.From+1)
	}
	remedy := "see docs/expressions.md; if it holds \" #\", YAML needs the whole value in quotes"
	switch {
	case strings.Contains(message, "exceeds maximum"):
		return e.tooManyParts()
	case mayHoldPassword(e.Source):
		message = "bad syntax"
	case sqlWords.MatchString(e.Source):
		remedy = "expressions are not SQL: write ==, !=, &&, ||, x in [1, 2], x == nil"
	}
	return &Error{e.Place, fmt.Sprintf("cannot read the expression %s: %s", quote(e.Source), message), remedy}
}

// tokens returns the expression without its spacing, comments and choice of quotes.
func (e *Expression) tokens() []string {
	tokens, err := lexer.Lex(file.NewSource(e.Source))
	if err != nil {
		return []string{e.Source}
	}
	var words []string
	for _, token := range tokens {
		switch token.Kind {
		case lexer.EOF:
		case lexer.String, lexer.Bytes:
			words = append(words, `"`+token.Value)
		default:
			words = append(words, token.Value)
		}
	}
	return words
}
