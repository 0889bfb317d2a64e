package sqldb

import (
	"example.com/tidemark/internal/connector"
)

// AlterTable appends an alteration in the standard's words. All engines take them for adding and renaming.
func (s *Statement) AlterTable(table *connector.Table, a connector.Alteration) *Statement {
	s.Add("ALTER TABLE ").Name(table.Path...)
	switch a.Action {
	case connector.AddColumn:
		return s.Add(" ADD COLUMN ").Name(a.Column).Add(" ", a.Type.Native)
	case connector.RenameColumn:
		return s.Add(" RENAME COLUMN ").Name(a.Column).Add(" TO ").Name(a.NewName)
	case connector.RetypeColumn:
		return s.Add(" ALTER COLUMN ").Name(a.Column).Add(" SET DATA TYPE ", a.Type.Native)
	default:
		return s.Add(" ALTER COLUMN ").Name(a.Column).Add(" DROP NOT NULL")
	}
}
