package mapping

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

// scope is the columns that an expression can name.
type scope struct {
	source *record.Schema
	output *record.Schema // Only in a failure rule, where it comes before source.

	lookups *lookups // Nil where lookup() is not allowed.
}

// variable is a column, or a field of change or error.
type variable struct {
	name    string
	source  int      // The source's column, or -1.
	choices []string // Every text that it can hold, where they are few.
}

// binding is a name given by let, or the # of a predicate.
type binding struct {
	name string
	term *term
}

// bind gives a name to a slot until the returned function is called.
func (c *compiler) bind(name string, kinds, items kind) (slot int, unbind func()) {
	slot = c.reserve(1)
	read := &term{kinds: kinds, items: items, eval: func(f *frame) (value, error) { return f.locals[slot], nil }}
	c.bindings = append(c.bindings, binding{name, read})
	return slot, func() { c.bindings = c.bindings[:len(c.bindings)-1] }
}

func (c *compiler) bound(name string) *term {
	for _, b := range slices.Backward(c.bindings) {
		if b.name == name {
			return b.term
		}
	}
	return nil
}

func (c *compiler) let(node *ast.VariableDeclaratorNode) (*term, error) {
	named, err := c.compile(node.Value)
	if err != nil {
		return nil, err
	}
	slot, unbind := c.bind(node.Name, named.kinds, named.items)
	defer unbind()
	c.bound(node.Name).table = named.table
	body, err := c.compile(node.Expr)
	if err != nil {
		return nil, err
	}
	return &term{kinds: body.kinds, items: body.items, isJSON: body.isJSON, table: body.table, eval: func(f *frame) (_ value, err error) {
		if f.locals[slot], err = named.eval(f); err != nil {
			return value{}, err
		}
		return body.eval(f)
	}}, nil
}

func (c *compiler) identifier(name string) (*term, error) {
	if t := c.bound(name); t != nil {
		return t, nil
	}
	if t := c.column(name); t != nil {
		return t, nil
	}
	switch {
	case name == "row":
		return c.wholeRow(), nil
	case name == "error" && c.output == nil:
		return nil, c.fail(`"error" is known only in on_failure`, "move the expression there")
	case fieldNames[name] != nil:
		return nil, c.fail(fmt.Sprintf("%q needs a field", name), "its fields are "+strings.Join(fieldNames[name], ", "))
	case strings.EqualFold(name, "null"):
		return nil, c.fail(fmt.Sprintf("unknown name %q", name), "NULL is written nil")
	default:
		return nil, c.unknownColumn(name, fmt.Sprintf("for text write '%s' inside the expression, or {value: %[1]s}", name))
	}
}

func (c *compiler) unknownColumn(name, hint string) error {
	names := c.source.Names()
	if c.output != nil {
		names = append(c.output.Names(), names...)
	}
	remedy := suggestColumn(name, names)
	if config.Nearest(name, names) == "" && hint != "" {
		remedy += "; " + hint
	}
	return c.fail(fmt.Sprintf("table %s has no column %q", c.source.Table, name), remedy)
}

func suggestColumn(name string, names []string) string {
	const listed = 12
	if near := config.Nearest(name, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	var distinct []string
	for _, name := range names {
		if !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	if len(distinct) > listed {
		distinct = append(distinct[:listed], "…")
	}
	return "the columns are " + strings.Join(distinct, ", ")
}

// column returns nil where there is none of that name.
func (c *compiler) column(name string) *term {
	if c.output != nil {
		if index := c.output.Find(name); index >= 0 {
			return columnTerm(c.output.Columns[index], index, true)
		}
	}
	index := c.source.Find(name)
	if index < 0 {
		return nil
	}
	c.reads = append(c.reads, index)
	return columnTerm(c.source.Columns[index], index, false)
}

func columnTerm(column record.Column, index int, mapped bool) *term {
	v := &variable{name: column.Name, source: index}
	if mapped {
		v.source = -1
	}
	isJSON := column.Type.Kind == record.JSON
	return &term{kinds: kindOfColumn(column.Type), isJSON: isJSON, variable: v, eval: func(f *frame) (value, error) {
		row := f.source
		if mapped {
			row = f.mapped
		}
		return f.decode(unpadded(row.Value(index), column.Type))
	}}
}

func unpadded(cell record.Value, t record.Type) record.Value {
	if t.Padded && cell.Kind == record.Text {
		cell.Bytes = bytes.TrimRight(cell.Bytes, " ")
	}
	return cell
}

// wholeRow gives the source's row as an object, or in a failure rule the mapped row.
func (c *compiler) wholeRow() *term {
	for index := range c.source.Columns {
		c.reads = append(c.reads, index)
	}
	mapped := c.output != nil
	return &term{kinds: document, eval: func(f *frame) (value, error) {
		row := f.source
		if mapped {
			row = f.mapped
		}
		if !f.absentIsNull && slices.Contains(row.Kinds(), record.Absent) {
			return value{}, errAbsent
		}
		if err := f.spend(row.Size()); err != nil {
			return value{}, err
		}
		return value{kind: document, bytes: row.JSON()}, nil
	}}
}

var fieldNames = map[string][]string{
	"change": {"op", "table", "at"},
	"error":  {"kind", "column", "message"},
}

// builtInMember compiles row[...], change.* and error.*. It finds nothing where the
// owner is something else, such as a column with one of those names.
func (c *compiler) builtInMember(owner string, property ast.Node) (t *term, found bool, err error) {
	field := ""
	if literal, ok := property.(*ast.StringNode); ok {
		field = literal.Value
	}
	fields := fieldNames[owner]
	switch {
	case c.bound(owner) != nil, owner == "error" && c.output == nil, owner != "row" && fields == nil:
		return nil, false, nil
	case owner == "row" && field == "":
		err = c.fail("row[…] takes a column's name in quotes", `write it as in row["Order Date"]`)
	case owner == "row":
		if t = c.column(field); t == nil {
			err = c.unknownColumn(field, "")
		}
	case slices.Contains(fields, field):
		t = c.field(owner + "." + field)
	case c.column(owner) != nil && c.column(owner).mayBe(document):
		return nil, false, nil
	case owner == "change" && field == "manual":
		err = c.fail("this version does not support change.manual", "remove it")
	default:
		err = c.fail(fmt.Sprintf("%s has no field %q", owner, field), "its fields are "+strings.Join(fields, ", "))
	}
	return t, true, err
}

func (c *compiler) field(name string) *term {
	textField := func(read func(*frame) string, choices ...string) *term {
		return &term{kinds: text, variable: &variable{name, -1, choices}, eval: func(f *frame) (value, error) {
			return textValue([]byte(read(f))), nil
		}}
	}
	switch name {
	case "change.table":
		return constantTerm(textValue([]byte(c.source.Table)))
	case "change.op":
		c.changes = name
		return textField(func(f *frame) string { return f.source.Op().String() }, record.Upsert.String(), record.Delete.String())
	case "change.at":
		c.changes = name
		return &term{kinds: instant, eval: func(f *frame) (value, error) {
			return momentValue(time.UnixMicro(f.source.At()), instant), nil
		}}
	case "error.kind":
		var kinds []string
		for _, k := range record.ErrorKinds {
			kinds = append(kinds, string(k))
		}
		return textField(func(f *frame) string { return string(f.cause.Kind) }, kinds...)
	case "error.column":
		return textField(func(f *frame) string { return f.cause.Column })
	default:
		return textField(func(f *frame) string { return f.cause.Message })
	}
}
