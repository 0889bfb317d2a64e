package sqlite

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
)

const binaryCollation = "BINARY"

// definition is a table or a view as the file's catalog has it.
type definition struct {
	name         string
	view         bool
	virtual      bool
	withoutRowid bool
	columns      []columnDefinition
	primary      []int
	rowidColumn  int           // The INTEGER PRIMARY KEY, or -1.
	uniques      []uniqueIndex // The primary key first.
	items        []tokens      // Its columns and constraints, as written.
}

type columnDefinition struct {
	name, declared, collation string
	fallback                  string // The default, in SQL.
	notNull, generated        bool
	source                    tokens
}

type uniqueIndex struct {
	terms []indexTerm
	where tokens // For a partial index.
}

type indexTerm struct {
	column     int // Negative for an expression.
	expression tokens
	collation  string
}

// wholeColumns returns the index's columns, or nil if it has expressions or leaves out rows.
func (u uniqueIndex) wholeColumns() (columns []int) {
	for _, term := range u.terms {
		if term.column < 0 || u.where != nil {
			return nil
		}
		columns = append(columns, term.column)
	}
	return columns
}

// find returns the index of the named column, or -1.
func (d *definition) find(name string) int {
	return slices.IndexFunc(d.columns, func(column columnDefinition) bool { return sameName(column.name, name) })
}

// define reads a table's definition, or returns an error that wraps connector.ErrNoTable.
func (c *conn) define(ctx context.Context, name string) (*definition, error) {
	found, err := c.rows(ctx, "SELECT name, type, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE", name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, connector.Setupf("create it, or correct its name", "%s: %w: %s", c.path, connector.ErrNoTable, name)
	}
	d := &definition{name: found[0][0], view: found[0][1] == "view", rowidColumn: -1}
	d.virtual = !d.view && found[0][2] == "0"
	var sources []tokens
	var options tokens
	if !d.view && !d.virtual {
		sources, options = tokenize(found[0][3]).list()
	}
	d.items, d.withoutRowid = sources, options.mentions("ROWID")
	if err := c.defineColumns(ctx, d, sources, options.mentions("STRICT")); err != nil {
		return nil, err
	}
	return d, c.defineUniques(ctx, d)
}

func (c *conn) defineColumns(ctx context.Context, d *definition, sources []tokens, strict bool) error {
	rows, err := c.rows(ctx, "SELECT name, type, `notnull`, dflt_value, pk, hidden FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid", d.name)
	keyParts := map[int]int{}
	for i, row := range rows {
		column := columnDefinition{name: row[0], declared: row[1], notNull: row[2] == "1", fallback: row[3], generated: row[5] != "0"}
		if i < len(sources) {
			column.source = sources[i]
		}
		column.collation = column.source.collation()
		if strict && sameName(column.declared, "ANY") {
			column.declared = "" // In any other table ANY has numeric affinity.
		}
		if part, _ := strconv.Atoi(row[4]); part > 0 {
			keyParts[part-1] = i
		}
		d.columns = append(d.columns, column)
	}
	for part := range len(keyParts) {
		d.primary = append(d.primary, keyParts[part])
	}
	return err
}

func (c *conn) defineUniques(ctx context.Context, d *definition) error {
	indexes, err := c.rows(ctx, "SELECT list.name, list.origin, (SELECT sql FROM sqlite_master WHERE type = 'index' AND name = list.name AND list.origin = 'c') "+
		"FROM pragma_index_list(?) list WHERE list.`unique` ORDER BY list.origin <> 'pk', list.name", d.name)
	if err != nil {
		return err
	}
	// The one primary key that needs no index is the rowid.
	if len(d.primary) == 1 && !d.virtual && (len(indexes) == 0 || indexes[0][1] != "pk") {
		d.rowidColumn = d.primary[0]
		d.uniques = []uniqueIndex{{terms: []indexTerm{{column: d.rowidColumn, collation: binaryCollation}}}}
	}
	for _, index := range indexes {
		unique, err := c.defineUnique(ctx, index[0], index[2])
		if err != nil {
			return err
		}
		d.uniques = append(d.uniques, unique)
	}
	return nil
}

func (c *conn) defineUnique(ctx context.Context, name, sql string) (unique uniqueIndex, err error) {
	sources, rest := tokenize(sql).list()
	if len(rest) > 0 && rest[0].is("WHERE") {
		unique.where = rest[1:]
	}
	rows, err := c.rows(ctx, "SELECT cid, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno", name)
	for i, row := range rows {
		term := indexTerm{collation: strings.ToUpper(row[1])}
		if term.column, _ = strconv.Atoi(row[0]); term.column < 0 {
			term.expression = sources[i]
			if last := len(term.expression) - 1; term.expression[last].is("ASC") || term.expression[last].is("DESC") {
				term.expression = term.expression[:last]
			}
		}
		unique.terms = append(unique.terms, term)
	}
	return unique, err
}
