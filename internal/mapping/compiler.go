package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"example.com/tidemark/internal/config"
)

// The expr library parses expressions. Its virtual machine knows neither decimals nor NULL
// and lets integers wrap, so the tree is checked here and turned into closures.

// term is a compiled part of an expression.
type term struct {
	kinds    kind // What it may give, besides NULL.
	items    kind // What the items may be, where it is known to give a list.
	isJSON   bool // It is the whole value of a JSON column, so even a scalar is written as JSON.
	eval     func(*frame) (value, error)
	constant *value    // Set where it is the same for every row.
	variable *variable // Set where it only reads a column or a field of the error.

	table *lookupTable // Set where it gives a row of that table.
}

// String describes the term in a message. It shows no literal, which may come from a secret.
func (t *term) String() string {
	if t.variable != nil {
		return fmt.Sprintf("%s (%s)", t.variable.name, t.kinds)
	}
	return t.kinds.String()
}

// mayBe reports whether the term can stand where one of some kinds is needed.
func (t *term) mayBe(wanted kind) bool { return t.kinds == null || t.kinds.is(wanted) }

// loose reports whether only the row can tell what the term gives.
func (t *term) loose() bool { return anyJSON.within(t.kinds) }

func constantTerm(v value) *term {
	t := &term{kinds: v.kind, constant: &v, eval: func(*frame) (value, error) { return v, nil }}
	if v.kind == integer && v.big != nil {
		t.kinds = exact
	}
	return t
}

// program is a compiled expression.
type program struct {
	*term
	locals  int
	reads   []int  // The source's columns that it names.
	changes string // What else it names that differs between two changes of one row, if anything.
	looksUp bool
}

func (p *program) run(f *frame) (value, error) {
	f.begin(p.locals)
	return p.eval(f)
}

// holds runs a condition. NULL does not hold.
func (p *program) holds(f *frame) (bool, error) {
	f.begin(p.locals)
	v, err := evalCondition(f, p.term)
	return v.isTrue(), err
}

// compiler compiles one expression.
type compiler struct {
	scope
	program
	place    config.Place
	bindings []binding // The names of let and #, innermost last.
	visited  int       // Nodes compiled so far.
	folder   frame     // Where constants are worked out.
}

// compileExpression's error is a *config.Error.
func compileExpression(e *config.Expression, names scope) (*program, error) {
	tree, err := e.Parse()
	if err != nil {
		return nil, err
	}
	c := &compiler{scope: names, place: e.Place}
	c.folder.begin(0)
	if c.term, err = c.compile(tree); err != nil {
		return nil, err
	}
	compiled := c.program
	return &compiled, nil
}

func compileCondition(key string, e *config.Expression, names scope) (*program, error) {
	p, err := compileExpression(e, names)
	if err == nil && !p.kinds.is(boolean) {
		return nil, &config.Error{
			Place: e.Place, Cause: fmt.Sprintf("%q must be true or false, and this is %s", key, p.term), Remedy: comparisonRemedy,
		}
	}
	return p, err
}

const comparisonRemedy = "compare it with something, as in x != 0 or x != nil"

func (c *compiler) fail(cause, remedy string) error {
	return &config.Error{Place: c.place, Cause: cause, Remedy: remedy}
}

func (c *compiler) compile(node ast.Node) (*term, error) {
	c.visited++
	switch node := node.(type) {
	case *ast.NilNode:
		return constantTerm(value{}), nil
	case *ast.BoolNode:
		return constantTerm(boolValue(node.Value)), nil
	case *ast.IntegerNode:
		return constantTerm(intValue(int64(node.Value))), nil
	case *ast.ConstantNode:
		digits, _ := node.Value.(json.Number)
		return c.fold(&term{eval: func(f *frame) (value, error) { return f.parseExact([]byte(digits), integer) }})
	case *ast.StringNode:
		return constantTerm(textValue([]byte(node.Value))), nil
	case *ast.BytesNode:
		return constantTerm(value{kind: binary, bytes: node.Value}), nil
	case *ast.IdentifierNode:
		return c.identifier(node.Value)
	case *ast.PointerNode:
		return c.identifier("#" + node.Name)
	case *ast.VariableDeclaratorNode:
		return c.let(node)
	case *ast.UnaryNode:
		return c.call(node.Operator, []ast.Node{node.Node})
	case *ast.BinaryNode:
		return c.binary(node)
	case *ast.ConditionalNode:
		return c.conditional(node)
	case *ast.ChainNode:
		return c.compile(node.Node)
	case *ast.MemberNode:
		return c.member(node)
	case *ast.SliceNode:
		return c.slice(node)
	case *ast.ArrayNode:
		return c.array(node)
	case *ast.MapNode:
		return c.object(node)
	case *ast.BuiltinNode:
		return c.call(node.Name, node.Arguments)
	case *ast.CallNode:
		return c.callNode(node)
	default:
		return nil, c.fail("several expressions are joined by ;", "write one, or name the earlier ones with let")
	}
}

func (c *compiler) compileAll(nodes ...ast.Node) ([]*term, error) {
	terms := make([]*term, len(nodes))
	for i, node := range nodes {
		var err error
		if terms[i], err = c.compile(node); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

// fold works a term out now if all its operands are constant, so that its mistakes show at check.
func (c *compiler) fold(t *term, operands ...*term) (*term, error) {
	if slices.ContainsFunc(operands, func(operand *term) bool { return operand.constant == nil }) {
		return t, nil
	}
	if len(c.folder.locals) < c.locals {
		c.folder.locals = make([]value, c.locals)
	}
	v, err := t.eval(&c.folder)
	if errors.Is(err, errBudget) {
		return nil, c.fail("the expression needs too much memory or time", "make its lists and texts smaller")
	}
	if err != nil {
		return nil, c.fail(err.Error(), "correct the expression: it would fail for every row")
	}
	folded := constantTerm(v)
	folded.items = t.items
	return folded, nil
}

// reserve returns the first of so many new slots in a frame's locals.
func (c *compiler) reserve(slots int) int {
	c.locals += slots
	return c.locals - slots
}

// evalAll returns a function that evaluates terms into slots of their own, without allocating.
func (c *compiler) evalAll(terms []*term) func(*frame) ([]value, error) {
	first := c.reserve(len(terms))
	return func(f *frame) (values []value, err error) {
		values = f.locals[first : first+len(terms)]
		for i, t := range terms {
			if values[i], err = t.eval(f); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}
