package mysql

import (
	"regexp"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// checkLine finds a check in MariaDB's CREATE TABLE: the table's own with its name, or else a column's.
var checkLine = regexp.MustCompile("(?m)^  (?:CONSTRAINT " + namePattern + "|" + namePattern + " .*) CHECK (.*)$")

// addChecks lists the checks in a table's definition. MariaDB names a column's check after it.
func addChecks(table *connector.Table, definition string) {
	for _, match := range checkLine.FindAllStringSubmatch(definition, -1) {
		name := match[1]
		if name == "" {
			name = quote(placeOf(table).table + "." + unquote(match[2]))
		}
		column := table.SoleColumn(func(column string) bool { return strings.Contains(match[3], quote(column)) })
		table.Constraints = append(table.Constraints, connector.Constraint{Kind: record.Check, Words: "CONSTRAINT " + name, Column: column})
	}
}

// addUnique lists a unique index on one column under the names that MariaDB and MySQL give it.
func addUnique(table *connector.Table, index string, column int) {
	for _, name := range []string{index, placeOf(table).table + "." + index} {
		table.Constraints = append(table.Constraints,
			connector.Constraint{Kind: record.Unique, Words: "for key '" + name + "'", Column: table.Columns[column].Name})
	}
}
