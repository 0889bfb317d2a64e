package mysql

import (
	"context"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
)

// foreignKey is a reference with the places of both of its tables.
type foreignKey struct {
	connector.Reference
	name          string
	child, parent place
}

var reactions = map[string]connector.Reaction{"CASCADE": connector.Cascade, "SET NULL": connector.Detach}

// describeReferences looks for children in the table's database and in the URL's: to search
// the others, MariaDB would open every table on the server.
func (c *Connector) describeReferences(ctx context.Context, table *connector.Table) error {
	p := placeOf(table)
	for _, database := range slices.Compact([]string{p.database, c.database}) {
		keys, err := c.foreignKeys(ctx, database, p.table)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if key.child == p {
				table.Parents = append(table.Parents, key.Reference)
			}
			if key.parent == p {
				table.Children = append(table.Children, key.Reference)
			}
		}
	}
	return nil
}

// foreignKeys returns those of a database's tables that lead from or to a table of some name, or all for "".
func (c *Connector) foreignKeys(ctx context.Context, database, table string) ([]*foreignKey, error) {
	query := c.SQL("SELECT TABLE_NAME, CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME",
		" FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL AND TABLE_SCHEMA = ").Text(database)
	if table != "" {
		query.Add(" AND (TABLE_NAME = ").Text(table).Add(" OR REFERENCED_TABLE_NAME = ").Text(table).Add(")")
	}
	rows, err := c.catalog(ctx, query.Add(" ORDER BY hex(TABLE_NAME), hex(CONSTRAINT_NAME), ORDINAL_POSITION"))
	if len(rows) == 0 || err != nil {
		return nil, err
	}
	var keys []*foreignKey
	var key *foreignKey
	for _, row := range rows {
		if key == nil || key.child.table != row[0] || key.name != row[1] {
			key = &foreignKey{name: row[1], child: place{database, row[0]}, parent: place{row[3], row[4]}}
			key.Child, key.ChildPath, key.Parent = c.nameOf(key.child), key.child.path(), c.nameOf(key.parent)
			keys = append(keys, key)
		}
		key.ChildColumns, key.ParentColumns = append(key.ChildColumns, row[2]), append(key.ParentColumns, row[5])
	}
	return keys, c.findReactions(ctx, database, keys)
}

func (c *Connector) findReactions(ctx context.Context, database string, keys []*foreignKey) error {
	rows, err := c.catalog(ctx, c.SQL("SELECT TABLE_NAME, CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE",
		" FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = ").Text(database))
	if err != nil {
		return err
	}
	listed := map[[2]string][]string{}
	for _, row := range rows {
		listed[[2]string(row)] = row[2:]
	}
	definitions := map[place]string{}
	for _, key := range keys {
		if rules := listed[[2]string{key.child.table, key.name}]; rules != nil {
			key.OnDelete, key.OnUpdate = reactions[rules[0]], reactions[rules[1]]
			continue
		}
		if _, read := definitions[key.child]; !read {
			if definitions[key.child], err = c.mariaDBDefinition(ctx, key.child); err != nil {
				return err
			}
		}
		key.readReactions(definitions[key.child])
	}
	return nil
}

// readReactions takes them from the child's CREATE TABLE.
func (key *foreignKey) readReactions(definition string) {
	_, clause, _ := strings.Cut(definition, "\n  CONSTRAINT "+quote(key.name)+" FOREIGN KEY ")
	clause, _, _ = strings.Cut(clause, "\n")
	rules := clause[strings.LastIndexByte(clause, ')')+1:]
	for rule, reaction := range reactions {
		if strings.Contains(rules, "ON DELETE "+rule) {
			key.OnDelete = reaction
		}
		if strings.Contains(rules, "ON UPDATE "+rule) {
			key.OnUpdate = reaction
		}
	}
}
