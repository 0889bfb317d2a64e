package mysql

import (
	"context"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Sum implements connector.Summer with 64 bits of each row's MD5. Strings are hashed on their
// own first: that keeps them apart, and keeps the row within max_allowed_packet.
func (c *Connector) Sum(ctx context.Context, table *connector.Table, columns []int, span connector.Range) (connector.Sum, error) {
	s := c.SQL("SUM(CAST(CONV(LEFT(MD5(CONCAT_WS(',', ")
	s.Each(len(columns), ", ", func(i int) {
		column := table.Columns[columns[i]]
		value := fetch(dialect.Quote(column.Name), column.Type)
		if kind := column.Type.Kind; kind == record.Text || kind == record.Bytes || kind == record.JSON {
			value = "MD5(" + value + ")"
		}
		s.Add("IFNULL(CONCAT(", value, "), 'null')")
	})
	return c.SumWith(ctx, s.Add(")), 16), 16, 10) AS UNSIGNED))").String(), table, span)
}
