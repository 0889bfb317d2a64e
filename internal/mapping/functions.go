package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"example.com/tidemark/internal/config"
)

// function is a function, a method (".Year") or an operator that works like one.
// It is not called with a NULL argument: the result is then NULL.
type function struct {
	takes    []kind // What each argument may be.
	optional int    // How many of the last arguments may be left out.
	variadic bool   // The last argument may be repeated.
	gives    kind
	items    kind                                   // Of the list that it gives.
	infer    func(args []*term) (gives, items kind) // In place of gives and items, where they depend on the arguments.
	call     func(f *frame, args []value) (value, error)
}

var functions = func() map[string]function {
	all := map[string]function{}
	for _, group := range []map[string]function{numberFunctions, textFunctions, timeFunctions, listFunctions} {
		maps.Copy(all, group)
	}
	return all
}()

var operatorFunctions = []string{"!", "not", "+", "-", "..", "[:]", "contains", "startsWith", "endsWith", "matches"}

func (fn *function) parameter(index int) kind { return fn.takes[min(index, len(fn.takes)-1)] }

func (c *compiler) callNode(node *ast.CallNode) (*term, error) {
	if method, ok := node.Callee.(*ast.MemberNode); ok {
		if name, ok := method.Property.(*ast.StringNode); ok {
			return c.call("."+name.Value, append([]ast.Node{method.Node}, node.Arguments...))
		}
	}
	return c.call(node.Callee.String(), node.Arguments)
}

func (c *compiler) call(name string, arguments []ast.Node) (*term, error) {
	if slices.Contains(predicateNames, name) {
		return c.predicate(name, arguments)
	}
	if name == "lookup" {
		return c.lookup(arguments)
	}
	fn, known := functions[name]
	if !known {
		return nil, c.unknownFunction(name)
	}
	args, err := c.compileAll(arguments...)
	if err != nil {
		return nil, err
	}
	t, err := c.apply(name, &fn, args)
	if err != nil {
		return nil, err
	}
	if name == "now" {
		c.changes = "now()"
		return t, nil
	}
	return c.fold(t, args...)
}

func (c *compiler) apply(name string, fn *function, args []*term) (*term, error) {
	label := name
	if !slices.Contains(operatorFunctions, name) {
		label += "()"
	}
	if len(args) < len(fn.takes)-fn.optional || len(args) > len(fn.takes) && !fn.variadic {
		return nil, c.fail("wrong number of arguments for "+label, "write "+fn.signature(name))
	}
	for i, arg := range args {
		if !arg.mayBe(fn.parameter(i)) {
			remedy := "convert it with string(), int(), decimal() or date()"
			if fn.parameter(i) == boolean {
				remedy = comparisonRemedy
			}
			return nil, c.fail(fmt.Sprintf("%s takes %s, not %s", label, fn.parameter(i), arg), remedy)
		}
	}
	t := &term{kinds: fn.gives, items: fn.items}
	if fn.infer != nil {
		t.kinds, t.items = fn.infer(args)
	}
	evalArgs := c.evalAll(args)
	t.eval = func(f *frame) (value, error) {
		values, err := evalArgs(f)
		if err != nil || slices.ContainsFunc(values, func(v value) bool { return v.kind == null }) {
			return value{}, err
		}
		for i, v := range values {
			if !v.kind.is(fn.parameter(i)) {
				return value{}, fmt.Errorf("%s takes %s, not %s", label, fn.parameter(i), v)
			}
			if err := f.spend(len(v.bytes)); err != nil {
				return value{}, err
			}
		}
		return fn.call(f, values)
	}
	return t, nil
}

func (fn *function) signature(name string) string {
	var parameters []string
	for i, k := range fn.takes {
		parameter := k.String()
		if i >= len(fn.takes)-fn.optional {
			parameter = "optional " + parameter
		}
		parameters = append(parameters, parameter)
	}
	if fn.variadic {
		parameters = append(parameters, "…")
	}
	if name[0] == '.' {
		name, parameters = "x"+name, parameters[1:]
	}
	return name + "(" + strings.Join(parameters, ", ") + ")"
}

func (c *compiler) unknownFunction(name string) error {
	remedy := "docs/expressions.md lists the functions"
	if _, inExpr := builtin.Index[name]; inExpr {
		return c.fail(fmt.Sprintf("this version does not support %s()", name), remedy)
	}
	if near := config.Nearest(name, append(slices.Sorted(maps.Keys(functions)), predicateNames...)); near != "" {
		remedy = fmt.Sprintf("did you mean %s()?", near)
	}
	return c.fail(fmt.Sprintf("unknown function %s()", name), remedy)
}

// sameAsFirst is the infer of a function that gives what it is given, out of some kinds.
func sameAsFirst(kinds kind) func([]*term) (kind, kind) {
	return func(args []*term) (kind, kind) { return args[0].kinds & kinds, null }
}
