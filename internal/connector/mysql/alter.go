package mysql

import (
	"context"
	"regexp"
	"strings"

	"example.com/tidemark/internal/connector"
)

// refuseCutting makes the server fail a change of type that would alter a value.
const refuseCutting = "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'"

// typeAndRest parts a column's definition after its type, in which only quoted text can look like an attribute.
var typeAndRest = regexp.MustCompile(`^((?:'[^']*'|[^'])*?)( (?:NOT NULL|NULL|DEFAULT|AUTO_INCREMENT|GENERATED|INVISIBLE|COMMENT|CHECK)\b.*?)?,?$`)

// Alter implements connector.Writer.
func (c *Connector) Alter(ctx context.Context, table *connector.Table, a connector.Alteration) error {
	if a.Action == connector.AddColumn || a.Action == connector.RenameColumn {
		return c.alter(ctx, c.SQL().AlterTable(table, a).String())
	}
	// MODIFY forgets whatever it is not told again.
	native, attributes, err := c.columnDefinition(ctx, table, a.Column)
	if err != nil {
		return err
	}
	if a.Action == connector.RetypeColumn {
		native = a.Type.Native
	} else if rest, notNull := strings.CutPrefix(attributes, " NOT NULL"); notNull {
		attributes = " NULL" + rest
	}
	return c.alter(ctx, refuseCutting, c.SQL("ALTER TABLE ").Name(table.Path...).Add(" MODIFY ").Name(a.Column).Add(" ", native, attributes).String())
}

func (c *Connector) columnDefinition(ctx context.Context, table *connector.Table, column string) (native, attributes string, err error) {
	rows, err := c.catalog(ctx, c.SQL("SHOW CREATE TABLE ").Name(table.Path...))
	if err != nil {
		return "", "", err
	}
	for line := range strings.SplitSeq(rows[0][1], "\n") {
		definition, found := strings.CutPrefix(line, "  "+quote(column)+" ")
		if parts := typeAndRest.FindStringSubmatch(definition); found && parts != nil {
			return parts[1], parts[2], nil
		}
	}
	return "", "", connector.Setupf("alter it yourself", "the definition of %s shows no column %s", table.Table, column)
}
