package config

import (
	"fmt"
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// shape is what a YAML value is.
type shape int

const (
	nothing shape = iota // Left empty, or null.
	scalar
	list
	object
)

func (s shape) String() string {
	return [...]string{"empty", "a single value", "a list", "a set of keys"}[s]
}

// node is a YAML value with its aliases and merges resolved. Scalars stay as they were typed.
type node struct {
	place   Place
	key     string // The key that it stands under, for messages.
	shape   shape
	text    string
	quoted  bool
	items   []*node
	entries []entry
}

type entry struct {
	name  string
	place Place
	value *node
}

// treeBuilder turns the parser's tree into nodes.
type treeBuilder struct {
	*reader
	anchors map[string]*node
	values  int
	repeats int  // Keys reported as written twice.
	overrun bool // A limit was passed and reported.
}

// buildTree's result is not usable if a value is missing from it: reading on would report false mistakes.
func (r *reader) buildTree(body ast.Node) (root *node, usable bool) {
	builder := treeBuilder{reader: r, anchors: map[string]*node{}}
	root = builder.build(body, "the file", 0)
	return root, len(r.mistakes) == builder.repeats
}

func (r *reader) placeOf(source ast.Node) Place {
	if source == nil || source.GetToken() == nil {
		return r.line(0)
	}
	return r.line(source.GetToken().Position.Line)
}

// admit counts a value against the limits.
func (b *treeBuilder) admit(place Place, depth int) bool {
	b.values++
	switch {
	case b.overrun:
	case depth > maxDepth:
		b.tooDeep(place)
	case b.values > maxValues:
		b.fail(place, fmt.Sprintf("the file holds more than %d values once its aliases are written out", maxValues),
			"use fewer aliases, or split the file")
	default:
		return true
	}
	b.overrun = true
	return false
}

func (b *treeBuilder) build(source ast.Node, key string, depth int) *node {
	n := &node{place: b.placeOf(source), key: key}
	if !b.admit(n.place, depth) {
		return n
	}
	switch source := source.(type) {
	case nil, *ast.NullNode:
	case *ast.AnchorNode:
		n = b.build(source.Value, key, depth)
		b.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchor := b.anchors[source.Value.GetToken().Value]; anchor != nil {
			return b.copyOf(anchor, key, n.place, depth)
		}
		b.fail(n.place, "YAML reads a value that starts with * as an alias, and no anchor above has that name",
			b.quoteRemedy(n.place.Line))
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range source.Values {
			n.items = append(n.items, b.build(item, key, depth+1))
		}
	case *ast.MappingNode:
		b.addEntries(n, source.Values, depth)
	case *ast.MappingValueNode:
		b.addEntries(n, []*ast.MappingValueNode{source}, depth)
	case *ast.MappingKeyNode:
		return b.build(source.Value, key, depth+1)
	case *ast.LiteralNode:
		n.shape, n.text, n.quoted = scalar, source.Value.Value, true
	case ast.ScalarNode:
		t := source.GetToken()
		n.shape, n.text, n.quoted = scalar, t.Value, t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	default:
		b.fail(n.place, "this YAML construct is not supported", "write plain keys, lists and values")
	}
	return n
}

// copyOf writes an alias out, so that the limits count what it stands for.
func (b *treeBuilder) copyOf(original *node, key string, alias Place, depth int) *node {
	n := &node{place: original.place, key: key, shape: original.shape, text: original.text, quoted: original.quoted}
	b.values += len(n.text) / 100 // Long text weighs as many values.
	if !b.admit(alias, depth) {
		return n
	}
	for _, item := range original.items {
		n.items = append(n.items, b.copyOf(item, key, alias, depth+1))
	}
	for _, e := range original.entries {
		n.entries = append(n.entries, entry{e.name, e.place, b.copyOf(e.value, e.name, alias, depth+1)})
	}
	return n
}

func (b *treeBuilder) addEntries(n *node, pairs []*ast.MappingValueNode, depth int) {
	n.shape = object
	seen := map[string]Place{}
	var merged []*node
	for _, pair := range pairs {
		if pair.Key.IsMergeKey() {
			merged = append(merged, b.build(pair.Value, "<<", depth).asList()...)
			continue
		}
		name := b.build(pair.Key, n.key, depth)
		if null, ok := pair.Key.(*ast.NullNode); ok {
			name.text = null.Token.Value
		}
		value := b.build(pair.Value, name.text, depth+1)
		if value.shape == nothing {
			value.place = name.place
		}
		if first, repeated := seen[name.text]; repeated && !b.overrun {
			b.fail(name.place, fmt.Sprintf("the key %s is already on line %d", quote(name.text), first.Line), "keep one of them")
			b.repeats++
			continue
		}
		seen[name.text] = name.place
		n.entries = append(n.entries, entry{name.text, name.place, value})
	}
	for _, other := range merged {
		if other.shape != object && !b.failed() {
			b.fail(other.place, "<< merges a set of keys, and this is "+other.shape.String(), "give it an alias of a set of keys")
		}
		for _, e := range other.entries {
			if _, overridden := seen[e.name]; !overridden {
				seen[e.name] = e.place
				n.entries = append(n.entries, e)
			}
		}
	}
	if len(n.entries) > 0 && len(merged) == 0 {
		n.place = n.entries[0].place
	}
}

// asList returns a list's items, or any other value as the only item.
func (n *node) asList() []*node {
	if n.shape == list {
		return n.items
	}
	return []*node{n}
}

// find returns the entry of a key, or nil.
func (n *node) find(name string) *entry {
	if i := slices.IndexFunc(n.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return &n.entries[i]
	}
	return nil
}

// placeOfKey returns the place of a key, or else the node's own.
func (n *node) placeOfKey(name string) Place {
	if e := n.find(name); e != nil {
		return e.place
	}
	return n.place
}
