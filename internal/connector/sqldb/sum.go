package sqldb

import (
	"context"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// SumWith implements connector.Summer, given an aggregate that adds up a hash of each row.
func (db *DB) SumWith(ctx context.Context, aggregate string, table *connector.Table, span connector.Range) (sum connector.Sum, err error) {
	s := db.SQL("SELECT count(*), ", aggregate, " FROM ").Name(table.Path...).Add(" WHERE ").InRange(table, span)
	err = db.Query(ctx, s, nil, func(values []record.Value) error {
		sum = connector.Sum{Rows: values[0].Int64(), Hash: values[1].String()}
		return nil
	})
	return sum, err
}
