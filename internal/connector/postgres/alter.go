package postgres

import (
	"context"

	"example.com/tidemark/internal/connector"
)

// Alter implements connector.Writer. It has no USING, because an explicit cast cuts text without an error.
func (c *Connector) Alter(ctx context.Context, table *connector.Table, a connector.Alteration) error {
	return c.Exec(ctx, c.SQL(briefLocks).AlterTable(table, a).String())
}
