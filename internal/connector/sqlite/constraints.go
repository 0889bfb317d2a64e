package sqlite

import (
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// addConstraints lists a table's checks, and its foreign key where no other could be the broken one.
func (d *definition) addConstraints(table *connector.Table) {
	for _, item := range d.items {
		name := ""
		for i, t := range item {
			switch {
			case t.depth != 1 || i+2 >= len(item):
			case t.is("CONSTRAINT"):
				name = item[i+1].name()
			case t.is("CHECK"):
				condition := item[i+2:]
				if end := slices.IndexFunc(condition, func(t token) bool { return t.depth == 1 }); end > 0 {
					table.Constraints = append(table.Constraints, checkConstraint(table, name, condition[:end]))
				}
			}
		}
	}
	if len(table.Parents) == 1 && len(table.Children) == 0 && len(table.Parents[0].ChildColumns) == 1 {
		table.Constraints = append(table.Constraints,
			connector.Constraint{Kind: record.ForeignKey, Words: "FOREIGN KEY", Column: table.Parents[0].ChildColumns[0]})
	}
}

// checkConstraint names a check that has no name as SQLite does: by its condition, or by the quoted word that starts it.
func checkConstraint(table *connector.Table, name string, condition tokens) connector.Constraint {
	if first := condition[0]; name == "" && first.name() != first.text {
		name = first.name()
	} else if name == "" {
		name = condition.String()
	}
	return connector.Constraint{Kind: record.Check, Words: "failed: " + name, Column: table.SoleColumn(condition.mentions)}
}
