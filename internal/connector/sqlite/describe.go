package sqlite

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// shadowSuffixes end the names of the tables in which FTS and R-Tree tables keep their data.
// SQLite itself recognises only those of the modules that it was built with.
var shadowSuffixes = []string{"config", "content", "data", "docsize", "idx", "node", "parent", "rowid", "segdir", "segments", "stat"}

// Tables implements connector.Connector. It leaves out virtual tables and their shadows.
func (c *Connector) Tables(ctx context.Context) ([]string, error) {
	rows, err := c.Strings(ctx, c.SQL("SELECT name, rootpage FROM sqlite_master WHERE type = 'table' ORDER BY name"))
	hidden := map[string]bool{}
	for _, row := range rows {
		if row[1] == "0" {
			hidden[row[0]] = true
			for _, suffix := range shadowSuffixes {
				hidden[row[0]+"_"+suffix] = true
			}
		}
	}
	var names []string
	for _, row := range rows {
		if name := row[0]; !hidden[name] && !strings.HasPrefix(name, "sqlite_") && !strings.HasPrefix(name, connector.OwnPrefix) {
			names = append(names, name)
		}
	}
	return names, err
}

// Describe implements connector.Connector.
func (c *Connector) Describe(ctx context.Context, name string) (*connector.Table, error) {
	s, err := c.pool.session(ctx, sqldb.Snapshot)
	if errors.Is(err, errNoFile) {
		return nil, connector.Setupf("check the path in the connection's URL",
			"%w: %s, because the SQLite file %s %w", connector.ErrNoTable, name, c.pool.path, errNoFile)
	}
	if err != nil {
		return nil, err
	}
	defer s.Close()
	d, err := s.define(ctx, name)
	if err != nil {
		return nil, err
	}
	table := d.table()
	if err := s.addReferences(ctx, table); err != nil {
		return nil, err
	}
	d.addConstraints(table)
	if d.view || d.virtual {
		return table, nil
	}
	return table, s.estimateSize(ctx, d, table)
}

// table returns all that the definition alone tells.
func (d *definition) table() *connector.Table {
	table := &connector.Table{
		Schema: &record.Schema{Table: d.name, Key: d.primary},
		Path:   []string{d.name}, View: d.view || d.virtual, Primary: len(d.primary) > 0,
	}
	for i, column := range d.columns {
		isRowid := i == d.rowidColumn
		table.Columns = append(table.Columns, record.Column{Name: column.name, NotNull: column.notNull || isRowid, Serial: isRowid})
	}
	for _, unique := range d.uniques {
		if columns := unique.wholeColumns(); columns != nil {
			table.Unique = append(table.Unique, columns)
		}
	}
	table.ChooseKey()
	for i, column := range d.columns {
		collation, a := d.keyCollation(i, table.Key), affinityOf(column.declared)
		table.Columns[i].Type = typeOf(column.declared, collation)
		table.Traits = append(table.Traits, connector.Traits{
			HasDefault: i == d.rowidColumn || column.fallback != "" && !sameName(column.fallback, "NULL"),
			Generated:  column.generated,
			Inexact:    collation != binaryCollation || column.collation != binaryCollation,
			Base:       string(a),
			Accepts:    accepts(table.Columns[i].Type, a),
		})
		if collation != column.collation {
			table.Traits[i].Collation = quote(collation)
		}
	}
	return table
}

// keyCollation returns the collation by which the key's index compares a column, or else the column's own.
func (d *definition) keyCollation(column int, key []int) string {
	for _, unique := range d.uniques {
		if part := slices.Index(key, column); part >= 0 && slices.Equal(unique.wholeColumns(), key) {
			return unique.terms[part].collation
		}
	}
	return d.columns[column].collation
}

// referencesQuery gives a row for each column of each foreign key from or to a table. A foreign
// key may spell names in another case, and may leave the parent's columns to its primary key.
const referencesQuery = `
SELECT child.name, parent.name, fk.seq, fk."from",
	(SELECT name FROM pragma_table_xinfo(parent.name) WHERE coalesce(name = fk."to" COLLATE NOCASE, pk = fk.seq + 1)),
	fk.on_delete, fk.on_update
FROM sqlite_master child CROSS JOIN pragma_foreign_key_list(child.name) fk CROSS JOIN sqlite_master parent
WHERE child.type = 'table' AND child.sql LIKE '%REFERENCES%' AND (child.name = ?1 OR fk."table" = ?1 COLLATE NOCASE)
	AND parent.type = 'table' AND parent.name = fk."table" COLLATE NOCASE
ORDER BY child.name, fk.id DESC, fk.seq`

var reactions = map[string]connector.Reaction{"CASCADE": connector.Cascade, "SET NULL": connector.Detach, "SET DEFAULT": connector.Detach}

func (c *conn) addReferences(ctx context.Context, table *connector.Table) error {
	rows, err := c.rows(ctx, referencesQuery, table.Table)
	var references []connector.Reference
	for _, row := range rows {
		if row[2] == "0" {
			references = append(references, connector.Reference{
				Child: row[0], Parent: row[1], ChildPath: []string{row[0]}, OnDelete: reactions[row[5]], OnUpdate: reactions[row[6]],
			})
		}
		last := &references[len(references)-1]
		last.ChildColumns, last.ParentColumns = append(last.ChildColumns, row[3]), append(last.ParentColumns, row[4])
	}
	for _, reference := range references {
		if slices.Contains(reference.ParentColumns, "") {
			continue // It names no key of its parent, which SQLite reports when the child is written.
		}
		if reference.Child == table.Table {
			table.Parents = append(table.Parents, reference)
		}
		if reference.Parent == table.Table {
			table.Children = append(table.Children, reference)
		}
	}
	return err
}

// estimateSize measures the first rows. A larger table is judged by the span of its rowids,
// where the file could hold so many rows, and is otherwise counted.
func (c *conn) estimateSize(ctx context.Context, d *definition, table *connector.Table) error {
	const sampleRows, sampleColumns = 1000, 500
	sizes := []string{"0"}
	for _, column := range d.columns[:min(len(d.columns), sampleColumns)] {
		if !column.generated {
			sizes = append(sizes, "coalesce(octet_length("+quote(column.name)+"), 0)")
		}
	}
	from := " FROM " + quote(d.name)
	sample, err := c.rows(ctx, "SELECT count(*), CAST(avg(size) AS INTEGER) FROM (SELECT "+strings.Join(sizes, " + ")+" AS size"+from+" LIMIT ?)", int64(sampleRows))
	if err != nil {
		return err
	}
	count := sample[0][0]
	table.RowBytes, _ = strconv.Atoi(sample[0][1])
	if count == strconv.Itoa(sampleRows) {
		estimate := "(SELECT count(*)" + from + ")"
		if rowid := d.rowidName(); rowid != "" {
			span := "((SELECT max(" + rowid + ")" + from + ") - (SELECT min(" + rowid + ")" + from + ") + 1)"
			estimate = "CASE WHEN " + span + " < (SELECT page_count * page_size / 8 FROM pragma_page_count, pragma_page_size) THEN " + span + " ELSE " + estimate + " END"
		}
		count, err = c.value(ctx, "SELECT "+estimate)
	}
	table.Rows, _ = strconv.ParseInt(count, 10, 64)
	return err
}

// rowidName returns a name for the rowid that no column hides, or "".
func (d *definition) rowidName() string {
	for _, name := range []string{"_rowid_", "rowid", "oid"} {
		if !d.withoutRowid && d.find(name) < 0 {
			return name
		}
	}
	return ""
}
