package postgres

import (
	"context"

	"example.com/tidemark/internal/connector"
)

// Sum implements connector.Summer. It hashes each row's binary form, which unlike the types'
// own hashes tells 1.0 from 1.00 and is cheaper than text. Where that would hold object ids, it hashes text.
func (c *Connector) Sum(ctx context.Context, table *connector.Table, columns []int, span connector.Range) (connector.Sum, error) {
	s := c.SQL("sum(hash_array_extended(ARRAY[record_send(ROW(")
	s.Each(len(columns), ", ", func(i int) {
		column := table.Columns[columns[i]]
		if s.Name(column.Name); builtIn(column.Type.Native) {
			s.Add("::", table.Traits[columns[i]].Base) // A domain has an id of its own.
		} else {
			s.Add("::text")
		}
	})
	return c.SumWith(ctx, s.Add("))], 0))").String(), table, span)
}
