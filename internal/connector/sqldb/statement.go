package sqldb

import (
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Statement is SQL under construction. Its methods append and return it. Names and values
// enter only through them, so users' text stays text.
type Statement struct {
	SQL  []byte
	Args []any // For dialects that bind by parameter.

	dialect *Dialect
}

// SQL starts a statement.
func (db *DB) SQL(sql ...string) *Statement {
	return (&Statement{dialect: db.Dialect}).Add(sql...)
}

func (s *Statement) String() string { return string(s.SQL) }

// Add appends SQL as it is.
func (s *Statement) Add(sql ...string) *Statement {
	for _, part := range sql {
		s.SQL = append(s.SQL, part...)
	}
	return s
}

// Name appends an identifier, or several joined by dots.
func (s *Statement) Name(path ...string) *Statement {
	return s.Each(len(path), ".", func(i int) { s.Add(s.dialect.Quote(path[i])) })
}

// Each calls item so many times, with a separator between the calls.
func (s *Statement) Each(count int, separator string, item func(i int)) *Statement {
	for i := range count {
		if i > 0 {
			s.Add(separator)
		}
		item(i)
	}
	return s
}

// Names appends the names of some of a table's columns.
func (s *Statement) Names(table *connector.Table, columns []int) *Statement {
	return s.Each(len(columns), ", ", func(i int) { s.Name(table.Columns[columns[i]].Name) })
}

// collate makes what was last appended compare as a key column's index does.
func (s *Statement) collate(traits connector.Traits) {
	if traits.Collation != "" {
		s.Add(" COLLATE ", traits.Collation)
	}
}

// Text appends a text value.
func (s *Statement) Text(text string) *Statement {
	s.dialect.Bind(s, record.TextValue(text), record.TypeOf(record.Text), connector.Traits{})
	return s
}

// Int appends a number.
func (s *Statement) Int(n int64) *Statement {
	s.SQL = strconv.AppendInt(s.SQL, n, 10)
	return s
}

// Value appends a value of one of a table's columns.
func (s *Statement) Value(table *connector.Table, column int, v record.Value) *Statement {
	if !v.Present() {
		return s.Add("NULL")
	}
	s.dialect.Bind(s, v, table.Columns[column].Type, table.Traits[column])
	return s
}

// Fetch appends "SELECT columns FROM table", and returns the types to query it with.
func (s *Statement) Fetch(table *connector.Table, columns []int) []record.Type {
	types := make([]record.Type, len(columns))
	s.Add("SELECT ").Each(len(columns), ", ", func(i int) {
		column := table.Columns[columns[i]]
		types[i] = column.Type
		expression := s.dialect.Quote(column.Name)
		if s.dialect.Fetch != nil {
			expression = s.dialect.Fetch(expression, column.Type)
		}
		s.Add(expression)
	})
	s.Add(" FROM ").Name(table.Path...)
	return types
}

// KeyIn appends a condition that holds for the rows with these keys, as the database compares them.
func (s *Statement) KeyIn(table *connector.Table, keys []record.Key) *Statement {
	if slices.ContainsFunc(table.Key, func(column int) bool { return table.Traits[column].Collation != "" }) {
		s.dialect.CollatedKeyIn(s, table, keys)
		return s
	}
	if s.dialect.NoRowLists && len(table.Key) > 1 {
		return s.anyKey(table, keys, false)
	}
	open, shut, list := "", "", [2]string{}
	if len(table.Key) > 1 {
		open, shut, list = "(", ")", s.dialect.RowList
	}
	s.Add(open).Names(table, table.Key).Add(shut, " IN (", list[0])
	s.Each(len(keys), ",", func(i int) { s.Add(open).key(table, keys[i]).Add(shut) })
	return s.Add(list[1], ")")
}

// KeyIs is KeyIn for keys that must match byte for byte.
func (s *Statement) KeyIs(table *connector.Table, keys []record.Key) *Statement {
	if s.dialect.NoRowLists && len(table.Key) > 1 {
		return s.anyKey(table, keys, true)
	}
	s.KeyIn(table, keys)
	if !slices.ContainsFunc(table.Key, func(column int) bool { return table.Traits[column].Inexact }) {
		return s
	}
	s.Add(" AND (").Each(len(table.Key), ", ", func(i int) {
		expression := s.dialect.Quote(table.Columns[table.Key[i]].Name)
		if table.Traits[table.Key[i]].Inexact {
			expression = s.dialect.Exact(expression)
		}
		s.Add(expression)
	})
	s.Add(") IN (", s.dialect.RowList[0]).Each(len(keys), ",", func(i int) {
		s.Add("(").Each(len(table.Key), ",", func(part int) {
			if v := keys[i][part]; table.Traits[table.Key[part]].Inexact && v.Kind == record.Text {
				s.Text(v.String())
			} else {
				s.Value(table, table.Key[part], v)
			}
		}).Add(")")
	})
	return s.Add(s.dialect.RowList[1], ")")
}

// anyKey is KeyIn, or with exactly KeyIs, spelled "a = 1 AND b = 2 OR …".
func (s *Statement) anyKey(table *connector.Table, keys []record.Key, exactly bool) *Statement {
	return s.Add("(").Each(len(keys), " OR ", func(i int) {
		s.Each(len(table.Key), " AND ", func(part int) {
			column, v := table.Key[part], keys[i][part]
			quoted := s.dialect.Quote(table.Columns[column].Name)
			s.Add(quoted, " = ").Value(table, column, v)
			if exactly && table.Traits[column].Inexact && v.Kind == record.Text {
				s.Add(" AND ", s.dialect.Exact(quoted), " = ").Text(v.String())
			}
		})
	}).Add(")")
}

func (s *Statement) key(table *connector.Table, key record.Key) *Statement {
	return s.Each(len(key), ",", func(i int) { s.Value(table, table.Key[i], key[i]).collate(table.Traits[table.Key[i]]) })
}

// InRange appends a condition that holds for the rows of a range.
func (s *Statement) InRange(table *connector.Table, span connector.Range) *Statement {
	if span.After == nil && span.Through == nil {
		return s.Add("1 = 1")
	}
	s.Add("(").keyed(table)
	if span.After != nil {
		s.Add(" AND ").compareKey(table, ">", span.After)
	}
	if span.Through != nil {
		s.Add(" AND ").compareKey(table, "<=", span.Through)
	}
	s.Add(")")
	if span.After == nil {
		for _, column := range table.Key {
			if !table.Columns[column].NotNull {
				s.Add(" OR ").Name(table.Columns[column].Name).Add(" IS NULL")
			}
		}
	}
	return s
}

// keyed appends a condition that holds for the rows with no NULL in their key.
func (s *Statement) keyed(table *connector.Table) *Statement {
	s.Add("1 = 1")
	for _, column := range table.Key {
		if !table.Columns[column].NotNull {
			s.Add(" AND ").Name(table.Columns[column].Name).Add(" IS NOT NULL")
		}
	}
	return s
}

func (s *Statement) compareKey(table *connector.Table, operator string, key record.Key) {
	if s.dialect.ComparesRows {
		s.Add("(").Names(table, table.Key).Add(") ", operator, " (").key(table, key).Add(")")
		return
	}
	compare := func(part int, operator string) {
		s.Name(table.Columns[table.Key[part]].Name).Add(" ", operator, " ").Value(table, table.Key[part], key[part])
	}
	s.Add("(").Each(len(key), " OR ", func(last int) {
		for part := range last {
			compare(part, "=")
			s.Add(" AND ")
		}
		if last == len(key)-1 {
			compare(last, operator)
		} else {
			compare(last, strings.TrimSuffix(operator, "="))
		}
	}).Add(")")
}

// QuoteDouble is Dialect.Quote for engines that follow the standard.
func QuoteDouble(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
