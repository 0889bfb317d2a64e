package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// tableName is SQL for the name that Tables gives the relation c in the namespace n.
const tableName = `CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END`

const userRelations = ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT starts_with(c.relname, '` + connector.OwnPrefix + `')`

// Tables implements connector.Connector. Partitions and the tables of extensions are left out.
func (c *Connector) Tables(ctx context.Context) ([]string, error) {
	return c.Column(ctx, c.SQL("SELECT ", tableName, userRelations, ` AND c.relkind IN ('r', 'p') AND NOT c.relispartition
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e') ORDER BY 1`))
}

// Version implements connector.Connector. A catalogue row's xmin changes whenever it does.
func (c *Connector) Version(ctx context.Context) (string, error) {
	version, err := c.Column(ctx, c.SQL(`SELECT concat(count(*), ':', sum(hashtext(concat(n.nspname, c.relname, c.oid, ':',
		(SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0), ':',
		(SELECT sum(indexrelid::int8) FROM pg_index WHERE indrelid = c.oid AND indisunique)))), ':',
		(SELECT sum(oid::int8) FROM pg_constraint WHERE contype = 'f'))`, userRelations, ` AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`))
	if err != nil {
		return "", err
	}
	return version[0], nil
}

// typeJSON is SQL that describes the type ty with the modifier b.typmod. Users' types always show their schema.
const typeJSON = `'oid', ty.oid::int8, 'modifier', b.typmod,
	'native', q.prefix || format_type(ty.oid, b.typmod), 'base', q.prefix || format_type(ty.oid, -1)`

const typePrefix = `LATERAL (SELECT CASE WHEN ty.typnamespace <> 'pg_catalog'::regnamespace AND pg_type_is_visible(ty.oid)
	THEN ty.typnamespace::regnamespace::text || '.' ELSE '' END AS prefix) q`

type catalogType struct {
	OID          uint32
	Modifier     int
	Native, Base string
}

// describeSQL follows domains down to their base types. A condition on c and n must follow.
const describeSQL = `SELECT json_build_object(
	'name', ` + tableName + `, 'path', ARRAY[n.nspname, c.relname], 'view', c.relkind NOT IN ('r', 'p'),
	'rows', (SELECT sum(greatest(p.reltuples, pg_stat_get_live_tuples(p.oid)))::int8 FROM pg_class p
		WHERE p.relkind = 'r' AND (p.oid = c.oid OR p.oid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
	'bytes', (c.relpages + coalesce((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0))::int8 * 8192,
	'columns', (SELECT json_agg(json_build_object('name', a.attname, ` + typeJSON + `,
			'notNull', a.attnotnull, 'hasDefault', a.atthasdef OR a.attidentity <> '' OR b.hasdefault,
			'generated', a.attgenerated <> '', 'fixed', a.attidentity = 'a',
			'serial', a.attidentity <> '' OR EXISTS (SELECT FROM pg_attrdef d
				WHERE d.adrelid = c.oid AND d.adnum = a.attnum AND pg_get_expr(d.adbin, c.oid) LIKE 'nextval(%'),
			'inexact', ty.typname = 'citext' OR EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic)
		) ORDER BY a.attnum)
		FROM pg_attribute a, LATERAL (
			WITH RECURSIVE chain(typid, typmod, hasdefault, depth) AS (
				SELECT a.atttypid, a.atttypmod, false, 0 UNION ALL
				SELECT d.typbasetype, d.typtypmod, hasdefault OR d.typdefault IS NOT NULL, depth + 1
				FROM chain JOIN pg_type d ON d.oid = typid AND d.typtype = 'd')
			SELECT * FROM chain ORDER BY depth DESC LIMIT 1) b JOIN pg_type ty ON ty.oid = b.typid, ` + typePrefix + `
		WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
	'indexes', (SELECT json_agg(json_build_object('primary', i.indisprimary, 'columns',
			(SELECT json_agg(attname ORDER BY k.n) FROM unnest(i.indkey) WITH ORDINALITY k(num, n)
			JOIN pg_attribute ON attrelid = c.oid AND attnum = k.num WHERE k.n <= i.indnkeyatts)
		) ORDER BY i.indisprimary DESC, i.indisreplident DESC, i.indexrelid)
		FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL),
	'checks', (SELECT json_agg(json_build_object('name', conname, 'column', attname)) FROM pg_constraint
		JOIN pg_attribute ON attrelid = conrelid AND conkey = ARRAY[attnum] WHERE conrelid = c.oid AND contype = 'c'),
	'references', (SELECT json_agg(json_build_object('onDelete', f.confdeltype, 'onUpdate', f.confupdtype,
			'child', (SELECT ` + tableName + ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = f.conrelid),
			'parent', (SELECT ` + tableName + ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = f.confrelid),
			'childPath', (SELECT ARRAY[n.nspname, c.relname] FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = f.conrelid),
			'childColumns', (SELECT json_agg(attname ORDER BY k.n) FROM unnest(f.conkey) WITH ORDINALITY k(num, n)
				JOIN pg_attribute ON attrelid = f.conrelid AND attnum = k.num),
			'parentColumns', (SELECT json_agg(attname ORDER BY k.n) FROM unnest(f.confkey) WITH ORDINALITY k(num, n)
				JOIN pg_attribute ON attrelid = f.confrelid AND attnum = k.num)
		) ORDER BY f.oid) FROM pg_constraint f WHERE f.contype = 'f' AND f.conparentid = 0 AND c.oid IN (f.conrelid, f.confrelid)))
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND `

type catalogTable struct {
	Name        string
	Path        []string
	View        bool
	Rows, Bytes int64
	Columns     []struct {
		catalogType
		Name                                                   string
		NotNull, HasDefault, Generated, Fixed, Serial, Inexact bool
	}
	Indexes []struct {
		Primary bool
		Columns []string
	}
	Checks     []struct{ Name, Column string }
	References []struct {
		Child, Parent, OnDelete, OnUpdate      string
		ChildPath, ChildColumns, ParentColumns []string
	}
}

// Describe implements connector.Connector.
func (c *Connector) Describe(ctx context.Context, name string) (*connector.Table, error) {
	schema, bare := splitName(name)
	found, err := c.Column(ctx, c.SQL(describeSQL, "c.relname IN (", literal(name), ", ", literal(bare), ") AND (c.relname::text = ", literal(name),
		" AND pg_table_is_visible(c.oid) OR c.relname::text = ", literal(bare), " AND n.nspname::text = ", literal(schema), ")",
		" ORDER BY c.relname::text <> ", literal(name)))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s: %w", name, connector.ErrNoTable)
	}
	var described catalogTable
	if err := json.Unmarshal([]byte(found[0]), &described); err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, err)
	}
	return described.table(), nil
}

func (d *catalogTable) table() *connector.Table {
	table := &connector.Table{Schema: &record.Schema{Table: d.Name}, Path: d.Path, View: d.View, Rows: d.Rows}
	if d.Rows > 0 {
		table.RowBytes = int(d.Bytes / d.Rows)
	}
	for _, column := range d.Columns {
		t, traits := column.describe()
		traits.HasDefault, traits.Generated, traits.Fixed, traits.Inexact = column.HasDefault, column.Generated, column.Fixed, column.Inexact
		table.Columns = append(table.Columns, record.Column{Name: column.Name, Type: t, NotNull: column.NotNull, Serial: column.Serial})
		table.Traits = append(table.Traits, traits)
	}
	names := table.Names()
	for _, index := range d.Indexes {
		var columns []int
		for _, name := range index.Columns {
			columns = append(columns, slices.Index(names, name))
		}
		table.Unique = append(table.Unique, columns)
		if index.Primary {
			table.Key, table.Primary = columns, true
		}
	}
	table.ChooseKey()
	for _, check := range d.Checks {
		table.Constraints = append(table.Constraints, connector.Constraint{Kind: record.Check, Words: `"` + check.Name + `"`, Column: check.Column})
	}
	for _, found := range d.References {
		reference := connector.Reference{
			Child: found.Child, Parent: found.Parent, ChildPath: found.ChildPath,
			ChildColumns: found.ChildColumns, ParentColumns: found.ParentColumns,
			OnDelete: reactions[found.OnDelete], OnUpdate: reactions[found.OnUpdate],
		}
		if found.Child == d.Name {
			table.Parents = append(table.Parents, reference)
		}
		if found.Parent == d.Name {
			table.Children = append(table.Children, reference)
		}
	}
	return table
}

var reactions = map[string]connector.Reaction{"c": connector.Cascade, "n": connector.Detach, "d": connector.Detach}

func (t catalogType) describe() (record.Type, connector.Traits) {
	described, opaque := typeOf(t.OID, t.Modifier, t.Native)
	return described, connector.Traits{Opaque: opaque, Base: t.Base, Accepts: accepts(described)}
}
