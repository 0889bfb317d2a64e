package sqldb

import (
	"example.com/tidemark/internal/connector"
)

// CreateTable appends a CREATE TABLE for a designed table, whose columns' Native types are
// spelled as the statement needs them.
func (s *Statement) CreateTable(table *connector.Table, withKey bool) *Statement {
	s.Add("CREATE TABLE ").Name(table.Path...).Add(" (").Each(len(table.Columns), ", ", func(i int) {
		s.DefineColumn(table, i)
	})
	if withKey && len(table.Key) > 0 {
		s.Add(", PRIMARY KEY (").Names(table, table.Key).Add(")")
	}
	return s.Add(")")
}

// DefineColumn appends a designed column's definition.
func (s *Statement) DefineColumn(table *connector.Table, index int) *Statement {
	column := table.Columns[index]
	s.Name(column.Name).Add(" ", column.Type.Native)
	if column.NotNull {
		s.Add(" NOT NULL")
	}
	if column.Serial {
		s.Add(" ", s.dialect.Serial)
	}
	return s
}
