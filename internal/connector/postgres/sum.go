package postgres

import (
	"context"
	"fmt"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

// hashedAs gives, by base type, what stands for a value in a row's hash. A type's own hash is the
// cheapest, but will not do where it takes 1.0 for 1.00 or folds 64 bits into 32. Other types go as text.
var hashedAs = map[string]string{
	"boolean": "%s", "smallint": "%s", "integer": "%s", "date": "%s", "uuid": "%s", "bytea": "%s",
	"bigint":                      "%[1]s, %[1]s >> 32",
	"numeric":                     "numeric_send(%s)",
	"double precision":            "float8send(%s)",
	"timestamp with time zone":    "timestamptz_send(%s)",
	"timestamp without time zone": "timestamp_send(%s)",
}

// Sum implements connector.Summer. A row's key seeds its hash, so that values cannot change rows unseen.
func (c *Connector) Sum(ctx context.Context, table *connector.Table, columns []int, span connector.Range) (connector.Sum, error) {
	hash := func(columns []int, seed string) string {
		parts := make([]string, len(columns))
		for i, column := range columns {
			form, known := hashedAs[table.Traits[column].Base]
			if !known {
				form = `%s::text COLLATE "C"`
			}
			parts[i] = fmt.Sprintf(form, sqldb.QuoteDouble(table.Columns[column].Name))
		}
		return "hash_record_extended(ROW(" + strings.Join(parts, ", ") + "), " + seed + ")"
	}
	return c.SumWith(ctx, "sum("+hash(columns, hash(table.Key, "0"))+")", table, span)
}
