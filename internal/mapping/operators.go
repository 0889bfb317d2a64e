package mapping

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

const convertRemedy = "convert one side with string(), int(), decimal() or date()"

func (c *compiler) binary(node *ast.BinaryNode) (*term, error) {
	switch node.Operator {
	case "in":
		return c.in(node)
	case "matches":
		return c.matches(node)
	case "contains", "startsWith", "endsWith", "..":
		return c.call(node.Operator, []ast.Node{node.Left, node.Right})
	}
	operands, err := c.compileAll(node.Left, node.Right)
	if err != nil {
		return nil, err
	}
	a, b := operands[0], operands[1]
	var t *term
	switch node.Operator {
	case "&&", "and":
		t, err = c.logic(node.Operator, false, a, b)
	case "||", "or":
		t, err = c.logic(node.Operator, true, a, b)
	case "??":
		t, err = c.coalesce(a, b)
	case "==", "!=":
		t, err = c.equality(node.Operator == "==", a, b)
	case "<", "<=", ">", ">=":
		t, err = c.ordering(node.Operator, a, b)
	case "^":
		t, err = c.arithmetic("**", a, b)
	default:
		t, err = c.arithmetic(node.Operator, a, b)
	}
	if err != nil {
		return nil, err
	}
	return c.fold(t, a, b)
}

// strict makes a term that is NULL if either operand is.
func strict(kinds kind, a, b *term, apply func(f *frame, x, y value) (value, error)) *term {
	return &term{kinds: kinds, eval: func(f *frame) (value, error) {
		x, err := a.eval(f)
		if err != nil {
			return value{}, err
		}
		y, err := b.eval(f)
		if err != nil || x.kind == null || y.kind == null {
			return value{}, err
		}
		return apply(f, x, y)
	}}
}

func (c *compiler) arithmetic(operator string, a, b *term) (*term, error) {
	var kinds kind
	for x := range a.kinds.each() {
		for y := range b.kinds.each() {
			kinds |= resultKind(operator, x, y)
		}
	}
	if kinds == null && a.kinds != null && b.kinds != null {
		remedy := convertRemedy
		if (a.kinds | b.kinds).is(moment) && (a.kinds | b.kinds).is(number) {
			remedy = `add or subtract a duration, as in duration("7d")`
		}
		return nil, c.fail(cannotApply(operator, a, b).Error(), remedy)
	}
	return strict(kinds, a, b, func(f *frame, x, y value) (value, error) {
		// Two stray texts in columns of numbers must not be joined.
		if x.kind.is(text|binary) && !kinds.is(x.kind) {
			return value{}, cannotApply(operator, x, y)
		}
		return f.calculate(operator, x, y)
	}), nil
}

// logic is SQL's AND and OR: the decisive value on either side decides; failing that, a NULL gives NULL.
func (c *compiler) logic(operator string, decisive bool, a, b *term) (*term, error) {
	if !a.mayBe(boolean) || !b.mayBe(boolean) {
		return nil, c.fail(cannotApply(operator, a, b).Error(), "make each side a comparison, as in x != 0 or x != nil")
	}
	return &term{kinds: boolean, eval: func(f *frame) (value, error) {
		x, err := evalCondition(f, a)
		if err != nil || x.kind != null && x.isTrue() == decisive {
			return x, err
		}
		y, err := evalCondition(f, b)
		if err != nil || x.kind != null || y.isTrue() == decisive {
			return y, err
		}
		return value{}, nil
	}}, nil
}

// evalCondition gives a boolean or NULL.
func evalCondition(f *frame, t *term) (value, error) {
	v, err := t.eval(f)
	if err == nil && !v.kind.within(boolean) {
		return value{}, fmt.Errorf("the %s is neither true nor false", v)
	}
	return v, err
}

func (c *compiler) equality(wanted bool, a, b *term) (*term, error) {
	a, b, err := c.checkComparison(a, b, equatable)
	if err != nil {
		return nil, err
	}
	return &term{kinds: boolean, eval: func(f *frame) (value, error) {
		x, err := a.eval(f)
		if err != nil {
			return value{}, err
		}
		y, err := b.eval(f)
		if err != nil {
			return value{}, err
		}
		same, err := f.equal(x, y)
		return boolValue(same == wanted), err
	}}, nil
}

func (c *compiler) ordering(operator string, a, b *term) (*term, error) {
	a, b, err := c.checkComparison(a, b, ordered)
	if err != nil {
		return nil, err
	}
	below, same := operator[0] == '<', strings.HasSuffix(operator, "=")
	textual := a.kinds.is(text|uuid) && b.kinds.is(text|uuid)
	return strict(boolean, a, b, func(f *frame, x, y value) (value, error) {
		// Two stray texts in columns of numbers or dates must not be ordered by their spelling.
		if x.kind == text && y.kind == text && !textual {
			return value{}, cannotApply(operator, x, y)
		}
		order, err := f.compare(x, y)
		return boolValue(order == 0 && same || order != 0 && order < 0 == below), err
	}), nil
}

// checkComparison checks that two terms can be compared, and returns them with their literals adapted.
func (c *compiler) checkComparison(a, b *term, allowed func(a, b kind) bool) (left, right *term, err error) {
	if left, right, err = c.adaptBoth(a, b); err != nil {
		return nil, nil, err
	}
	possible := left.kinds == null || right.kinds == null
	for x := range left.kinds.each() {
		for y := range right.kinds.each() {
			possible = possible || allowed(x, y)
		}
	}
	if !possible {
		return nil, nil, c.fail(fmt.Sprintf("cannot compare %s with %s", a, b), convertRemedy)
	}
	return left, right, nil
}

func (c *compiler) adaptBoth(a, b *term) (left, right *term, err error) {
	if left, err = c.adapt(a, b); err == nil {
		right, err = c.adapt(b, a)
	}
	return left, right, err
}

// adapt reads a text literal as the date, time or UUID that it stands beside. Beside
// error.kind or change.op, it checks the literal's spelling.
func (c *compiler) adapt(t, beside *term) (*term, error) {
	if t.constant == nil || t.kinds != text || beside.kinds == null {
		return t, nil
	}
	literal := t.constant.bytes
	switch v := beside.variable; {
	case v != nil && v.choices != nil && !slices.Contains(v.choices, string(literal)):
		remedy := "it is one of " + strings.Join(v.choices, ", ")
		if near := config.Nearest(string(literal), v.choices); near != "" {
			remedy = fmt.Sprintf("did you mean %q?", near)
		}
		return nil, c.fail(fmt.Sprintf("%s is never %q", v.name, literal), remedy)
	case beside.kinds == uuid:
		converter := record.Converter{To: record.TypeOf(record.UUID)}
		id, refusal := converter.Convert(record.TextValue(string(literal)))
		if refusal != nil {
			return nil, c.fail(notA("a UUID", literal).Error(), "write all 32 digits, or convert the other side with string()")
		}
		return constantTerm(value{kind: uuid, bytes: id.Bytes}), nil
	case bytes.HasPrefix(literal, []byte("0000-00-00")):
		return t, nil // MySQL's zero date arrives as text.
	case beside.kinds.within(moment) || beside.kinds == duration:
		read, err := readAs(*t.constant, beside.kinds)
		if err != nil {
			return nil, c.fail(err.Error(), "correct it, or convert the other side with string()")
		}
		return constantTerm(read), nil
	default:
		return t, nil
	}
}
