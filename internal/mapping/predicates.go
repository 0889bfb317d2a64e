package mapping

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
)

// predicateNames are the functions whose second argument is worked out for each item, named #.
var predicateNames = []string{"all", "any", "none", "one", "count", "filter", "find", "map", "sum"}

func (c *compiler) predicate(name string, arguments []ast.Node) (*term, error) {
	collection, err := c.compile(arguments[0])
	if err != nil {
		return nil, err
	}
	if !collection.mayBe(container) {
		return nil, c.fail(fmt.Sprintf("%s() takes a list, not %s", name, collection), "give it a list or a JSON array")
	}
	itemSlot, unbindItem := c.bind("#", collection.itemKinds(), anything)
	defer unbindItem()
	indexSlot, unbindIndex := c.bind("#index", integer, null)
	defer unbindIndex()
	body, visited := c.bound("#"), c.visited
	if written, ok := arguments[len(arguments)-1].(*ast.PredicateNode); ok {
		if body, err = c.compile(written.Node); err != nil {
			return nil, err
		}
	}
	t, err := c.predicateResult(name, collection, body)
	if err != nil {
		return nil, err
	}
	cost := itemCost + c.visited - visited
	t.eval = func(f *frame) (value, error) {
		v, err := collection.eval(f)
		if err != nil || v.kind == null {
			return value{}, err
		}
		items, err := f.itemsOf(v)
		if err == nil {
			err = f.spend(cost * len(items))
		}
		if err != nil {
			return value{}, err
		}
		results := make([]value, len(items))
		for i, item := range items {
			f.locals[itemSlot], f.locals[indexSlot] = item, intValue(int64(i))
			if results[i], err = body.eval(f); err != nil {
				return value{}, err
			}
		}
		return f.gather(name, items, results)
	}
	return t, nil
}

// predicateResult returns the term without its eval.
func (c *compiler) predicateResult(name string, collection, body *term) (*term, error) {
	switch {
	case name == "map":
		return &term{kinds: list, items: body.asItem()}, nil
	case name == "sum" && body.mayBe(number):
		return &term{kinds: body.kinds&number | integer}, nil
	case name == "sum":
		return nil, c.fail(fmt.Sprintf("sum() adds numbers, not %s", body), "convert each, as in sum(x, decimal(#))")
	case !body.mayBe(boolean):
		return nil, c.fail(fmt.Sprintf("%s() needs true or false for each item, not %s", name, body), comparisonRemedy)
	case name == "filter":
		return &term{kinds: list, items: collection.itemKinds()}, nil
	case name == "find":
		return &term{kinds: collection.itemKinds(), items: anything}, nil
	case name == "count":
		return &term{kinds: integer}, nil
	default:
		return &term{kinds: boolean}, nil
	}
}

// gather makes a predicate function's answer out of the result for each item.
func (f *frame) gather(name string, items, results []value) (value, error) {
	switch name {
	case "map":
		return listValue(results), nil
	case "sum":
		return f.sum(results)
	}
	var matching []value
	for i, result := range results {
		if !result.kind.within(boolean) {
			return value{}, fmt.Errorf("the %s is neither true nor false", result)
		}
		if result.isTrue() {
			matching = append(matching, items[i])
		}
	}
	switch name {
	case "all":
		return boolValue(len(matching) == len(items)), nil
	case "any":
		return boolValue(len(matching) > 0), nil
	case "none":
		return boolValue(len(matching) == 0), nil
	case "one":
		return boolValue(len(matching) == 1), nil
	case "count":
		return intValue(int64(len(matching))), nil
	case "find":
		return itemAt(matching, 0), nil
	default:
		return listValue(matching), nil
	}
}

func (f *frame) sum(terms []value) (total value, err error) {
	total = intValue(0)
	for _, v := range terms {
		if v.kind == null {
			return value{}, nil
		}
		if total, err = f.calculate("+", total, v); err != nil {
			return value{}, err
		}
	}
	return total, nil
}
