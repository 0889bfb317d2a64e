package connector

import (
	"strings"

	"example.com/tidemark/internal/record"
)

// Constraint ties a constraint to its column, for refusals that name only the constraint.
type Constraint struct {
	Kind   record.ErrorKind
	Words  string // By which a refusal's message names it.
	Column string // Empty where it concerns several.
}

// Blame returns the column of the constraint that a refusal names, or "" where that is not a single one.
func (t *Table) Blame(refusal *record.Error) (column string) {
	message, longest := strings.Join(strings.Fields(refusal.Message), " "), 0
	for _, constraint := range t.Constraints {
		switch {
		case constraint.Kind != refusal.Kind || !strings.Contains(message, constraint.Words):
		case len(constraint.Words) > longest:
			column, longest = constraint.Column, len(constraint.Words)
		case len(constraint.Words) == longest && constraint.Column != column:
			column = ""
		}
	}
	return column
}

// SoleColumn returns the name of the only column that meets a condition, or "".
func (t *Table) SoleColumn(meets func(name string) bool) (sole string) {
	for _, column := range t.Columns {
		if meets(column.Name) {
			if sole != "" {
				return ""
			}
			sole = column.Name
		}
	}
	return sole
}
