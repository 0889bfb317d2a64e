package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// longestName is where the server cuts identifiers, in bytes.
const longestName = 63

// splitName parts "schema.table". The schema is "" where there is no dot.
func splitName(name string) (schema, table string) {
	if schema, table, dotted := strings.Cut(name, "."); dotted && schema != "" && table != "" {
		return schema, table
	}
	return "", name
}

// Design implements connector.Writer.
func (c *Connector) Design(ctx context.Context, schema *record.Schema) (*connector.Table, error) {
	table := &connector.Table{Schema: &record.Schema{Table: schema.Table, Key: schema.Key}, Path: []string{schema.Table}}
	if namespace, bare := splitName(schema.Table); namespace != "" {
		table.Path = []string{namespace, bare}
	}
	if len(schema.Key) > 0 {
		table.Unique, table.Primary = [][]int{schema.Key}, true
	}
	for _, name := range append(schema.Names(), table.Path...) {
		if len(name) > longestName {
			return nil, connector.Setupf("give it a shorter one with `into` or `map`", "the name %q is longer than PostgreSQL's %d bytes", name, longestName)
		}
	}
	types, err := c.chooseTypes(ctx, schema)
	if err != nil {
		return nil, err
	}
	for i, column := range schema.Columns {
		var traits connector.Traits
		column.Type, traits = types[i].describe()
		column.Serial = column.Serial && column.Type.Kind == record.Int
		column.NotNull = column.NotNull || column.Serial || schema.IsKey(i)
		traits.HasDefault, traits.Inexact = column.Serial, strings.HasSuffix(column.Type.Native, ".citext")
		table.Columns, table.Traits = append(table.Columns, column), append(table.Traits, traits)
	}
	return table, nil
}

// chooseTypes keeps each PostgreSQL type that this database has too, and lets the server spell them all.
func (c *Connector) chooseTypes(ctx context.Context, schema *record.Schema) ([]catalogType, error) {
	natives := make([]string, len(schema.Columns))
	for i, column := range schema.Columns {
		natives[i] = nativeFor(column.Type)
		if column.Type.Engine != engine {
			continue
		}
		if !builtIn(column.Type.Native) {
			exists, err := c.Column(ctx, c.SQL("SELECT to_regtype(", literal(column.Type.Native), ") IS NOT NULL"))
			if err != nil && connector.Classify(err) != connector.Setup {
				return nil, err
			}
			if err != nil || exists[0] != "t" {
				continue
			}
		}
		natives[i] = column.Type.Native
	}
	s, err := c.open(ctx, sqldb.Snapshot)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if _, err := s.exec(ctx, ""); err != nil {
		return nil, err
	}
	described, err := s.conn.Prepare(ctx, "", "SELECT NULL::"+strings.Join(natives, ", NULL::"), nil)
	if err != nil {
		return nil, classify(err)
	}
	query := c.SQL("SELECT json_agg(json_build_object(", typeJSON, ") ORDER BY b.n) FROM (VALUES ")
	query.Each(len(natives), ", ", func(i int) {
		query.Add(fmt.Sprintf("(%d, %d::oid, %d)", i, described.Fields[i].DataTypeOID, described.Fields[i].TypeModifier))
	})
	rows, err := sqldb.Strings(ctx, s, query.Add(") b(n, typid, typmod) JOIN pg_type ty ON ty.oid = b.typid, ", typePrefix))
	if err != nil {
		return nil, err
	}
	var types []catalogType
	err = json.Unmarshal([]byte(rows[0][0]), &types)
	return types, err
}

// Create implements connector.Writer. Building the key's index after a load is faster than keeping it up during one.
func (c *Connector) Create(ctx context.Context, schema *record.Schema, keyLater bool) error {
	table, err := c.Design(ctx, schema)
	if err != nil {
		return err
	}
	if len(table.Path) > 1 {
		exists, err := c.Column(ctx, c.SQL("SELECT 1 FROM pg_namespace WHERE nspname = ", literal(table.Path[0])))
		if err == nil && len(exists) == 0 {
			err = c.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+sqldb.QuoteDouble(table.Path[0]))
		}
		if err != nil {
			return err
		}
	}
	return c.Exec(ctx, c.SQL().CreateTable(table, !keyLater).String())
}

// Finish implements connector.Writer.
func (c *Connector) Finish(ctx context.Context, table *connector.Table) error {
	current, err := c.Describe(ctx, table.Table)
	if err != nil {
		return err
	}
	var statements []string
	if len(current.Unique) == 0 && len(table.Key) > 0 {
		statements = append(statements, c.SQL("ALTER TABLE ").Name(current.Path...).Add(" ADD PRIMARY KEY (").Names(table, table.Key).Add(")").String())
	}
	for _, column := range current.Columns {
		if column.Serial && column.Type.Kind == record.Int {
			statements = append(statements, `SELECT setval(seqrelid, highest) FROM (SELECT max(`+sqldb.QuoteDouble(column.Name)+`) AS highest FROM `+
				c.qualified(current)+`) t, pg_sequence WHERE seqrelid IN (`+sequencesOf(c.regclass(current), "a.attname = "+literal(column.Name))+`)
				AND seqincrement > 0 AND highest >= coalesce(pg_sequence_last_value(seqrelid), seqstart) AND highest <= seqmax`)
		}
	}
	return c.Exec(ctx, statements...)
}

// sequencesOf returns a query for the sequences that number a table's columns a that meet a condition.
func sequencesOf(regclass, condition string) string {
	return `SELECT s.seqrelid FROM pg_attribute a, LATERAL (
		SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
		UNION SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
			WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum
		) used(oid) JOIN pg_sequence s ON s.seqrelid = used.oid WHERE a.attrelid = ` + regclass + ` AND ` + condition
}

// Concurrent implements connector.Writer.
func (c *Connector) Concurrent() bool { return true }
