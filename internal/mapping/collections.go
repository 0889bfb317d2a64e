package mapping

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
)

// itemKinds returns what the term's items may be.
func (t *term) itemKinds() kind {
	switch {
	case t.kinds == anything:
		return anything
	case t.kinds.is(document):
		return t.items | anyJSON
	default:
		return t.items
	}
}

func (c *compiler) array(node *ast.ArrayNode) (*term, error) {
	items, err := c.compileAll(node.Nodes...)
	if err != nil {
		return nil, err
	}
	return c.listOf(items)
}

func (c *compiler) listOf(items []*term) (*term, error) {
	evalItems := c.evalAll(items)
	t := &term{kinds: list, eval: func(f *frame) (value, error) {
		values, err := evalItems(f)
		if err != nil {
			return value{}, err
		}
		return listValue(slices.Clone(values)), f.spend(itemCost * len(values))
	}}
	for _, item := range items {
		t.items |= item.asItem()
	}
	return c.fold(t, items...)
}

// asItem returns the term's kinds for a list's items. The items of an inner list are not tracked.
func (t *term) asItem() kind {
	if t.kinds.is(list) {
		return anything
	}
	return t.kinds
}

func (c *compiler) object(node *ast.MapNode) (*term, error) {
	var nodes []ast.Node
	for _, pair := range node.Pairs {
		if pair, ok := pair.(*ast.PairNode); ok {
			nodes = append(nodes, pair.Key, pair.Value)
		}
	}
	parts, err := c.compileAll(nodes...)
	if err != nil {
		return nil, err
	}
	evalParts := c.evalAll(parts)
	return c.fold(&term{kinds: document, eval: func(f *frame) (value, error) {
		pairs, err := evalParts(f)
		if err != nil {
			return value{}, err
		}
		return f.newObject(pairs)
	}}, parts...)
}

func (c *compiler) in(node *ast.BinaryNode) (*term, error) {
	sought, err := c.compile(node.Left)
	if err != nil {
		return nil, err
	}
	if span, ok := node.Right.(*ast.BinaryNode); ok && span.Operator == ".." {
		return c.inRange(sought, span)
	}
	collection, err := c.candidates(sought, node.Right)
	if err != nil {
		return nil, err
	}
	if !collection.mayBe(container) {
		return nil, c.fail(cannotApply("in", sought, collection).Error(), `give it a list, as in x in [1, 2]; for text write a contains "b"`)
	}
	return c.fold(&term{kinds: boolean, eval: func(f *frame) (value, error) {
		v, err := sought.eval(f)
		if err != nil {
			return value{}, err
		}
		among, err := collection.eval(f)
		if err != nil || among.kind == null {
			return value{}, err
		}
		found, err := f.contains(among, v)
		return boolValue(found), err
	}}, sought, collection)
}

// candidates compiles the right side of in. Each item of a written list is checked as by ==.
func (c *compiler) candidates(sought *term, node ast.Node) (*term, error) {
	written, ok := node.(*ast.ArrayNode)
	if !ok {
		return c.compile(node)
	}
	items, err := c.compileAll(written.Nodes...)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		if _, items[i], err = c.checkComparison(sought, item, equatable); err != nil {
			return nil, err
		}
	}
	return c.listOf(items)
}

// inRange tests for a whole number between two bounds without making the list.
func (c *compiler) inRange(sought *term, span *ast.BinaryNode) (*term, error) {
	bounds, err := c.compileAll(span.Left, span.Right)
	if err != nil {
		return nil, err
	}
	if !sought.mayBe(number) || !bounds[0].mayBe(integer) || !bounds[1].mayBe(integer) {
		return nil, c.fail("x in a..b takes a number and two integers", "write a <= x && x <= b")
	}
	evalParts := c.evalAll(append(bounds, sought))
	return &term{kinds: boolean, eval: func(f *frame) (value, error) {
		parts, err := evalParts(f)
		if err != nil || parts[0].kind == null || parts[1].kind == null {
			return value{}, err
		}
		low, high, v := parts[0], parts[1], parts[2]
		if low.kind|high.kind != integer {
			return value{}, cannotApply("..", low, high)
		}
		if !v.kind.is(number) || f.compareNumbers(v, low) < 0 || f.compareNumbers(v, high) > 0 {
			return boolValue(false), nil
		}
		whole, err := f.round(v, 0, truncate)
		return boolValue(err == nil && f.compareNumbers(v, whole) == 0), err
	}}, nil
}

func (c *compiler) member(node *ast.MemberNode) (*term, error) {
	if owner, ok := node.Node.(*ast.IdentifierNode); ok {
		if t, found, err := c.builtInMember(owner.Value, node.Property); found {
			return t, err
		}
	}
	parts, err := c.compileAll(node.Node, node.Property)
	if err != nil {
		return nil, err
	}
	owner, key := parts[0], parts[1]
	if name, ok := node.Property.(*ast.StringNode); ok && owner.table != nil {
		return c.lookedUpField(owner, name.Value)
	}
	if !owner.mayBe(document) && (!owner.mayBe(list) || !key.mayBe(integer)) || !key.mayBe(text|integer) {
		return nil, c.fail(fmt.Sprintf("%s has no such fields or items", owner),
			"read text that holds JSON with fromJSON(), and take part of a text with x[0:1]")
	}
	return c.fold(strict(owner.itemKinds(), owner, key, (*frame).get), parts...)
}

// get returns a field or an item, and NULL where there is none. A negative index counts from the end.
func (f *frame) get(owner, key value) (value, error) {
	switch {
	case owner.isObject() && key.kind == text:
		member, _, err := f.field(owner, key.bytes)
		return member, err
	case owner.kind == list && key.isSmallInt():
		return itemAt(*owner.items, key.n), nil
	case owner.isList() && key.isSmallInt():
		items, err := f.itemsOf(owner)
		return itemAt(items, key.n), err
	default:
		return value{}, nil
	}
}

func itemAt(items []value, index int64) value {
	if index < 0 {
		index += int64(len(items))
	}
	if index < 0 || index >= int64(len(items)) {
		return value{}
	}
	return items[index]
}

func (c *compiler) slice(node *ast.SliceNode) (*term, error) {
	from, to := node.From, node.To
	if from == nil {
		from = &ast.IntegerNode{}
	}
	if to == nil {
		to = &ast.IntegerNode{Value: math.MaxInt}
	}
	return c.call("[:]", []ast.Node{node.Node, from, to})
}

// slice cuts text by characters. Negative bounds count from the end.
func (f *frame) slice(v value, from, to int64) (value, error) {
	clamp := func(length int) (start, end int) {
		place := func(bound int64) int {
			if bound < 0 {
				bound += int64(length)
			}
			return int(min(max(bound, 0), int64(length)))
		}
		return place(from), max(place(from), place(to))
	}
	switch v.kind {
	case text:
		start, end := clamp(utf8.RuneCount(v.bytes))
		rest := v.bytes[byteOffset(v.bytes, start):]
		return textValue(rest[:byteOffset(rest, end-start)]), nil
	case binary:
		start, end := clamp(len(v.bytes))
		return value{kind: binary, bytes: v.bytes[start:end]}, nil
	default:
		items, err := f.itemsOf(v)
		start, end := clamp(len(items))
		return listValue(items[start:end]), err
	}
}

func byteOffset(b []byte, characters int) (offset int) {
	for range characters {
		_, size := utf8.DecodeRune(b[offset:])
		offset += size
	}
	return offset
}
