package mapping

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

// Table is another table, as lookup() reads it.
type Table interface {
	// Schema describes its rows. The key is the columns to match, in the order in which they were asked for.
	Schema() *record.Schema
	// Fetch emits the rows that have these keys, and may emit others. Values are valid only during the call.
	Fetch(ctx context.Context, keys []record.Key, emit func([]record.Value) error) error
}

// Catalog finds a table in which some columns identify a row.
type Catalog func(from config.Endpoint, match []string) (Table, error)

var errNotFetched = errors.New("lookup() was not answered: the row needs too many in turn, or the batch's are too large together")

const lookupForm = `write it as in lookup("dwh/customers", {id: customer_id})`

// lookups is the tables that one mapping's expressions look up.
type lookups struct {
	catalog Catalog
	tables  map[string]*lookupTable // By endpoint and columns, so that equal calls share their rows.
}

func (l *lookups) table(from config.Endpoint, match []string) (*lookupTable, error) {
	name := fmt.Sprintf("%q %q", from, match)
	if l.tables[name] == nil {
		table, err := l.catalog(from, match)
		if err != nil {
			return nil, err
		}
		l.tables[name] = &lookupTable{Table: table, schema: table.Schema()}
	}
	return l.tables[name], nil
}

func (c *compiler) lookup(arguments []ast.Node) (*term, error) {
	if c.lookups == nil || c.lookups.catalog == nil {
		return nil, c.fail("lookup() is known only in where, map and set", "look the value up in the destination's own set")
	}
	from, match, nodes := parseLookup(arguments)
	if len(match) == 0 {
		return nil, c.fail("lookup() takes a table's name in quotes and the columns to match", lookupForm)
	}
	from.Place = c.place
	table, err := c.lookups.table(from, match)
	if err != nil {
		return nil, err
	}
	parts, err := c.compileAll(nodes...)
	if err != nil {
		return nil, err
	}
	for i, column := range table.schema.Key {
		if _, parts[i], err = c.checkComparison(columnTerm(table.schema.Columns[column], column, true), parts[i], equatable); err != nil {
			return nil, err
		}
	}
	c.looksUp = true
	evalParts := c.evalAll(parts)
	return &term{kinds: document, table: table, eval: func(f *frame) (value, error) {
		values, err := evalParts(f)
		if err != nil {
			return value{}, err
		}
		key := table.keyFor(f, values)
		if key == nil {
			return value{}, nil
		}
		return f.answers.row(table, key)
	}}, nil
}

// parseLookup returns no columns for a call of the wrong form.
func parseLookup(arguments []ast.Node) (from config.Endpoint, match []string, values []ast.Node) {
	if len(arguments) != 2 {
		return from, nil, nil
	}
	name, isText := arguments[0].(*ast.StringNode)
	object, isObject := arguments[1].(*ast.MapNode)
	if !isText || !isObject {
		return from, nil, nil
	}
	if from.Connection, from.Name, _ = strings.Cut(name.Value, "/"); from.Name == "" {
		return from, nil, nil
	}
	for _, node := range object.Pairs {
		pair := node.(*ast.PairNode)
		column, named := pair.Key.(*ast.StringNode)
		if !named {
			return from, nil, nil
		}
		match, values = append(match, column.Value), append(values, pair.Value)
	}
	return from, match, values
}

// lookedUpField compiles a column of a looked-up row, which keeps its type.
func (c *compiler) lookedUpField(row *term, name string) (*term, error) {
	schema := row.table.schema
	index := schema.Find(name)
	if index < 0 {
		return nil, c.fail(fmt.Sprintf("table %s has no column %q", schema.Table, name), suggestColumn(name, schema.Names()))
	}
	t := schema.Columns[index].Type
	return &term{kinds: kindOfColumn(t), isJSON: t.Kind == record.JSON, eval: func(f *frame) (value, error) {
		v, err := row.eval(f)
		if err != nil || v.kind == null {
			return value{}, err
		}
		return f.decode(unpadded(f.answers.rows[v.n].values[index], t))
	}}, nil
}

// keyFor returns values as the key's columns hold them, or nil where no row can have them.
func (t *lookupTable) keyFor(f *frame, values []value) record.Key {
	if slices.ContainsFunc(values, func(v value) bool { return v.kind == null }) {
		return nil
	}
	key := make(record.Key, len(values))
	for i, v := range values {
		converter := record.Converter{To: t.schema.Columns[t.schema.Key[i]].Type}
		encoded, err := f.encode(v, converter.To.Kind)
		if err != nil {
			return nil
		}
		converted, refused := converter.Convert(unpadded(encoded, converter.To))
		if refused != nil {
			return nil
		}
		key[i] = converted.Clone()
	}
	return key
}
