package connector

import (
	"fmt"

	"example.com/tidemark/internal/record"
)

// AlterAction is what an Alteration does to its column. None removes a column or a value.
type AlterAction uint8

// The actions.
const (
	AddColumn    AlterAction = iota // It allows NULL, and comes last.
	RenameColumn                    // To NewName.
	RetypeColumn                    // To a Type that holds all its values. Its default and constraints stay.
	AllowNull
)

// Alteration is one change to one column of a table.
type Alteration struct {
	Action  AlterAction
	Column  string
	NewName string
	Type    record.Type // As Design gave it, for AddColumn and RetypeColumn.
}

// String describes the alteration as an instruction.
func (a Alteration) String() string {
	switch a.Action {
	case AddColumn:
		return fmt.Sprintf("add the column %s %s", a.Column, a.Type)
	case RenameColumn:
		return fmt.Sprintf("rename the column %s to %s", a.Column, a.NewName)
	case RetypeColumn:
		return fmt.Sprintf("widen the column %s to %s", a.Column, a.Type)
	default:
		return "allow NULL in the column " + a.Column
	}
}
