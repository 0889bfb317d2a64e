package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// place is where a table is.
type place struct{ database, table string }

func placeOf(table *connector.Table) place { return place{table.Path[0], table.Path[1]} }

func (p place) path() []string { return []string{p.database, p.table} }

// String spells the place in SQL.
func (p place) String() string { return quote(p.database) + "." + quote(p.table) }

// nameOf returns the name by which Tidemark knows a table.
func (c *Connector) nameOf(p place) string {
	if p.database == c.database {
		return p.table
	}
	return p.database + "." + p.table
}

// listing is a table's row in information_schema.TABLES.
type listing struct {
	place
	view           bool
	engine         string
	rows, rowBytes int
	partitioned    bool
}

// catalog runs a query on the server's catalog.
func (c *Connector) catalog(parent context.Context, query *sqldb.Statement) ([][]string, error) {
	ctx, cancel := context.WithTimeout(parent, c.Timeout)
	defer cancel()
	rows, err := c.Strings(ctx, query)
	if err != nil && ctx.Err() != nil && parent.Err() == nil {
		err = fmt.Errorf("the server has not answered for %s", c.Timeout)
	}
	return rows, err
}

// about starts a query on one table's rows in a view of information_schema.
func (c *Connector) about(p place, columns, view string) *sqldb.Statement {
	query := c.SQL("SELECT ", columns, " FROM information_schema.", view)
	return query.Add(" WHERE TABLE_SCHEMA = ").Text(p.database).Add(" AND TABLE_NAME = ").Text(p.table)
}

// Tables implements connector.Connector. It lists the URL's database only.
func (c *Connector) Tables(ctx context.Context) ([]string, error) {
	rows, err := c.catalog(ctx, c.SQL("SHOW FULL TABLES"))
	var names []string
	for _, row := range rows {
		if (row[1] == "BASE TABLE" || row[1] == "SYSTEM VERSIONED") && !strings.HasPrefix(row[0], connector.OwnPrefix) {
			names = append(names, row[0])
		}
	}
	slices.Sort(names)
	return names, err
}

// locate takes "a.b" as a table of that whole name in the URL's database, or else as table b of database a.
func (c *Connector) locate(ctx context.Context, name string) (*listing, error) {
	found, err := c.list(ctx, place{c.database, name})
	if database, table, dotted := strings.Cut(name, "."); dotted && found == nil && err == nil {
		found, err = c.list(ctx, place{database, table})
	}
	return found, err
}

// list returns nil for a table that is missing, or hidden from the user.
func (c *Connector) list(ctx context.Context, p place) (*listing, error) {
	if nameFault(p.database) != "" || nameFault(p.table) != "" {
		return nil, nil
	}
	rows, err := c.catalog(ctx, c.about(p, "TABLE_NAME, TABLE_TYPE, ENGINE, TABLE_ROWS, AVG_ROW_LENGTH, CREATE_OPTIONS", "TABLES"))
	if len(rows) == 0 || err != nil {
		return nil, err
	}
	row := rows[0]
	found := &listing{
		place: place{p.database, row[0]}, view: strings.HasSuffix(row[1], "VIEW"),
		engine: row[2], partitioned: strings.Contains(row[5], "partitioned"),
	}
	found.rows, _ = strconv.Atoi(row[3])
	found.rowBytes, _ = strconv.Atoi(row[4])
	return found, nil
}

// Describe implements connector.Connector.
func (c *Connector) Describe(ctx context.Context, name string) (*connector.Table, error) {
	found, err := c.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	table := &connector.Table{Schema: new(record.Schema), Reorders: true}
	if found != nil {
		c.watch(found.database)
		table.Table, table.Path, table.View = c.nameOf(found.place), found.path(), found.view
		table.Rows, table.RowBytes = int64(found.rows), found.rowBytes
		if err := c.describeColumns(ctx, table); err != nil {
			return nil, err
		}
	}
	if len(table.Columns) == 0 {
		c.dialer.retire()
		return nil, fmt.Errorf("%w: %s is missing, or the user has no privilege on it", connector.ErrNoTable, name)
	}
	if err := c.describeKeys(ctx, table); err != nil {
		return nil, err
	}
	return table, c.describeReferences(ctx, table)
}

func (c *Connector) describeColumns(ctx context.Context, table *connector.Table) error {
	const fields = "COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME, IS_NULLABLE, EXTRA, GENERATION_EXPRESSION, COLUMN_DEFAULT IS NOT NULL"
	rows, err := c.catalog(ctx, c.about(placeOf(table), fields, "COLUMNS").Add(" ORDER BY ORDINAL_POSITION"))
	if err != nil {
		return err
	}
	definition, err := c.mariaDBDefinition(ctx, placeOf(table))
	if err != nil {
		return err
	}
	for _, row := range rows {
		column := record.Column{Name: row[0], NotNull: row[4] == "NO", Serial: strings.Contains(row[5], "auto_increment")}
		spelled := spellNative(row[1], row[2], row[3])
		if row[1] == "longtext" && row[3] == "utf8mb4_bin" && strings.Contains(definition, "CHECK (json_valid("+quote(column.Name)+"))") {
			spelled = textJSON
		}
		var traits connector.Traits
		column.Type, traits = describeType(spelled)
		traits.Generated = row[6] != ""
		// MariaDB shows DEFAULT NULL for each column that takes NULL; MySQL shows none.
		traits.HasDefault = column.Serial || !column.NotNull || row[7] == "1"
		table.Columns, table.Traits = append(table.Columns, column), append(table.Traits, traits)
	}
	addChecks(table, definition)
	return nil
}

// mariaDBDefinition returns a table's CREATE TABLE, or "" on MySQL or where the user may not see it.
// MariaDB's information_schema hides constraints from those whose privileges are on single tables.
func (c *Connector) mariaDBDefinition(ctx context.Context, p place) (string, error) {
	server, err := c.server(ctx)
	if err != nil || !server.mariaDB {
		return "", err
	}
	rows, err := c.catalog(ctx, c.SQL("SHOW CREATE TABLE ", p.String()))
	switch {
	case err == nil:
		return rows[0][1], nil
	case connector.Classify(err) == connector.Setup:
		return "", nil
	default:
		return "", err
	}
}

// describeKeys leaves out indexes on expressions and on prefixes, except for the primary key.
func (c *Connector) describeKeys(ctx context.Context, table *connector.Table) error {
	query := c.about(placeOf(table), "INDEX_NAME, COLUMN_NAME, SUB_PART", "STATISTICS")
	rows, err := c.catalog(ctx, query.Add(" AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX"))
	var names []string
	indexes := map[string][]int{}
	for _, row := range rows {
		column := table.Find(row[1])
		if column < 0 && row[1] == "row_end" {
			continue // The hidden column of a system-versioned table.
		}
		if row[2] != "" && row[0] != "PRIMARY" {
			column = -1
		}
		names, indexes[row[0]] = append(names, row[0]), append(indexes[row[0]], column)
	}
	for _, name := range slices.Compact(names) {
		if slices.Contains(indexes[name], -1) {
			continue
		}
		if table.Unique = append(table.Unique, indexes[name]); len(indexes[name]) == 1 {
			addUnique(table, name, indexes[name][0])
		}
		if name == "PRIMARY" {
			table.Key, table.Primary = indexes[name], true
		}
	}
	table.ChooseKey()
	return err
}

// watch makes Version cover another database.
func (c *Connector) watch(database string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if database != c.database && !slices.Contains(c.others, database) {
		c.others = append(c.others, database)
	}
}

func (c *Connector) watched() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]string{c.database}, c.others...)
}

// versionParts lists, for views of information_schema, the column that names the database and those that Version covers.
var versionParts = []struct{ view, database, columns string }{
	{"TABLES", "TABLE_SCHEMA", "TABLE_TYPE, ENGINE, CREATE_TIME"},
	{"COLUMNS", "TABLE_SCHEMA", "COLUMN_NAME, ORDINAL_POSITION, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, EXTRA, COLUMN_DEFAULT"},
	{"KEY_COLUMN_USAGE", "TABLE_SCHEMA", "CONSTRAINT_NAME, COLUMN_NAME, ORDINAL_POSITION, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME"},
	{"REFERENTIAL_CONSTRAINTS", "CONSTRAINT_SCHEMA", "CONSTRAINT_NAME, UPDATE_RULE, DELETE_RULE"},
}

// Version implements connector.Connector.
func (c *Connector) Version(ctx context.Context) (string, error) {
	query := c.SQL()
	for _, database := range c.watched() {
		for _, part := range versionParts {
			query.Add("SELECT count(*), sum(crc32(concat_ws(',', hex(TABLE_NAME), hex(", strings.ReplaceAll(part.columns, ", ", "), hex("), "))))")
			query.Add(" FROM information_schema.", part.view, " WHERE ", part.database, " = ").Text(database)
			query.Add(" AND TABLE_NAME NOT LIKE ").Text(ownNames("")).Add(";")
		}
	}
	rows, err := c.catalog(ctx, query)
	return fmt.Sprint(rows), err
}

// ownNames returns a LIKE pattern for the names that start with connector.OwnPrefix and then a text.
func ownNames(start string) string {
	return strings.ReplaceAll(connector.OwnPrefix+start, "_", `\_`) + "%"
}
