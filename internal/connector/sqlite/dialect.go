package sqlite

import (
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

var dialect = &sqldb.Dialect{
	Quote: quote,
	Bind: func(s *sqldb.Statement, v record.Value, _ record.Type, traits connector.Traits) {
		s.Args = append(s.Args, toStored(v, affinity(traits.Base)))
		s.Add("?")
	},
	// The driver parses a column that is declared as a date, but not an expression.
	Fetch: func(quoted string, _ record.Type) string { return "+" + quoted },
	Exact: func(quoted string) string { return quoted + " COLLATE BINARY" },
	// A bare VALUES list would be matched by scanning the table.
	RowList:          [2]string{"SELECT * FROM (VALUES ", ")"},
	CollatedKeyIn:    collatedKeyIn,
	ComparesRows:     true,
	TimesAsText:      true,
	KeysPerStatement: 500,
	LedgerColumns:    "(id TEXT NOT NULL, mark TEXT NOT NULL, epoch INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (id, mark)) WITHOUT ROWID",
	Denied:           func(error) bool { return false },
}

// quote uses backticks because SQLite takes a name in double quotes for a string where no column has it.
func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// collatedKeyIn names each collation in the only place where SQLite then uses the index: on the
// left for one column, and on the right for several.
func collatedKeyIn(s *sqldb.Statement, table *connector.Table, keys []record.Key) {
	collate := func(part int) {
		if collation := table.Traits[table.Key[part]].Collation; collation != "" {
			s.Add(" COLLATE ", collation)
		}
	}
	s.Add("(").Names(table, table.Key)
	if len(table.Key) == 1 {
		collate(0)
	}
	s.Add(") IN (SELECT ").Each(len(table.Key), ", ", func(part int) {
		s.Add("column").Int(int64(part + 1))
		collate(part)
	})
	s.Add(" FROM (VALUES ").Each(len(keys), ",", func(i int) {
		s.Add("(").Each(len(table.Key), ",", func(part int) { s.Value(table, table.Key[part], keys[i][part]) }).Add(")")
	}).Add("))")
}
