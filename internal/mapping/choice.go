package mapping

import (
	"fmt"

	"github.com/expr-lang/expr/ast"

	"example.com/tidemark/internal/record"
)

// either returns a term, without its eval, that may give what a or b gives.
func (c *compiler) either(a, b *term) (*term, error) {
	both := a.kinds | b.kinds
	related := both.within(number) || both.columnType().Kind != record.Any || a.kinds.within(b.kinds) || b.kinds.within(a.kinds)
	if !related && !a.loose() && !b.loose() {
		return nil, c.fail(fmt.Sprintf("the result would be either %s or %s", a, b), convertRemedy)
	}
	isJSON := a.isJSON && (b.isJSON || b.kinds.within(container)) || b.isJSON && a.kinds.within(container)
	return &term{kinds: both, items: a.itemKinds() | b.itemKinds(), isJSON: isJSON}, nil
}

func (c *compiler) coalesce(a, b *term) (*term, error) {
	a, b, err := c.adaptAlternatives(a, b)
	if err != nil {
		return nil, err
	}
	t, err := c.either(a, b)
	if err != nil {
		return nil, err
	}
	t.eval = func(f *frame) (value, error) {
		if v, err := a.eval(f); err != nil || v.kind != null {
			return v, err
		}
		return b.eval(f)
	}
	return t, nil
}

// adaptAlternatives is adaptBoth for terms that are not compared, so any text may stand beside change.op.
func (c *compiler) adaptAlternatives(a, b *term) (left, right *term, err error) {
	if a.kinds == b.kinds {
		return a, b, nil
	}
	return c.adaptBoth(a, b)
}

func (c *compiler) conditional(node *ast.ConditionalNode) (*term, error) {
	if node.Cond == node.Exp1 {
		return nil, c.fail("the operator ?: is not supported", "write a ?? b for a default, or a || b")
	}
	parts, err := c.compileAll(node.Cond, node.Exp1, node.Exp2)
	if err != nil {
		return nil, err
	}
	condition := parts[0]
	if !condition.mayBe(boolean) {
		return nil, c.fail(fmt.Sprintf("a condition must be true or false, and this is %s", condition), comparisonRemedy)
	}
	then, otherwise, err := c.adaptAlternatives(parts[1], parts[2])
	if err != nil {
		return nil, err
	}
	t, err := c.either(then, otherwise)
	if err != nil {
		return nil, err
	}
	t.eval = func(f *frame) (value, error) {
		switch v, err := evalCondition(f, condition); {
		case err != nil:
			return value{}, err
		case v.isTrue():
			return then.eval(f)
		default:
			return otherwise.eval(f)
		}
	}
	return c.fold(t, parts...)
}
