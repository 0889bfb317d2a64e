package sqlite

import (
	"context"
	"errors"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Design implements connector.Writer. It creates the table in memory and describes that.
func (c *Connector) Design(ctx context.Context, schema *record.Schema) (*connector.Table, error) {
	memory, err := openConn(":memory:", c.pool.path)
	if err != nil {
		return nil, err
	}
	defer memory.close()
	if err := memory.script(ctx, c.createTable(schema)); err != nil {
		if setup, ok := errors.AsType[*connector.SetupError](err); ok {
			setup.Remedy = "give the table or the column another name in the mapping"
		}
		return nil, err
	}
	d, err := memory.define(ctx, schema.Table)
	if err != nil {
		return nil, err
	}
	return d.table(), nil
}

// Create implements connector.Writer, and creates the file if it is missing. The key is never
// left for later, because SQLite cannot add one.
func (c *Connector) Create(ctx context.Context, schema *record.Schema, _ bool) error {
	if _, err := c.pool.create(ctx); err != nil {
		return err
	}
	return c.Exec(ctx, c.createTable(schema))
}

func (c *Connector) createTable(schema *record.Schema) string {
	table := &connector.Table{Schema: &record.Schema{Key: schema.Key}, Path: []string{schema.Table}}
	for i, column := range schema.Columns {
		table.Columns = append(table.Columns, record.Column{
			Name: column.Name, Type: record.Type{Native: declare(column.Type)}, NotNull: column.NotNull || schema.IsKey(i),
		})
	}
	return c.SQL().CreateTable(table, true).String()
}

// Finish implements connector.Writer. Nothing is left to do: SQLite numbers a new row past the largest rowid.
func (c *Connector) Finish(context.Context, *connector.Table) error { return nil }
