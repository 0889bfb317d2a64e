package sqlite

import (
	"context"
	"time"

	"example.com/tidemark/internal/connector"
)

var _ connector.Pollable = (*Connector)(nil)

// Activity implements connector.Pollable. The file's clock is this machine's, and with one
// writer at a time no transaction commits behind another.
func (c *Connector) Activity(context.Context) (connector.Activity, error) {
	return connector.Activity{Now: time.Now()}, nil
}

// ZoneOffset implements connector.Pollable.
func (c *Connector) ZoneOffset(context.Context) (time.Duration, error) {
	_, seconds := time.Now().Zone()
	return time.Duration(seconds) * time.Second, nil
}

// MissingIndex implements connector.Pollable. An INTEGER PRIMARY KEY is in no list of indexes.
func (c *Connector) MissingIndex(ctx context.Context, table *connector.Table, columns []int) (string, error) {
	name, column := table.Path[len(table.Path)-1], table.Columns[columns[0]].Name
	found := c.SQL("SELECT 1 FROM pragma_index_list(").Text(name).Add(") l, pragma_index_info(l.name) i WHERE NOT l.partial AND i.seqno = 0 AND i.name = ").Text(column).
		Add(" UNION ALL SELECT 1 FROM pragma_table_info(").Text(name).Add(") WHERE pk = 1 AND name = ").Text(column)
	return c.IndexUnless(ctx, found, table, columns)
}
