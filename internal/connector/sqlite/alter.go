package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

// constraintWords can each start what follows a column's type.
var constraintWords = []string{"CONSTRAINT", "PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS"}

// Alter implements connector.Writer. SQLite has no statement that changes a column's definition,
// so the stored CREATE TABLE is edited, which keeps the table's indexes, triggers and references.
func (c *Connector) Alter(ctx context.Context, table *connector.Table, a connector.Alteration) error {
	if a.Action == connector.AddColumn || a.Action == connector.RenameColumn {
		return c.Exec(ctx, c.SQL().AlterTable(table, a).String())
	}
	column := table.Find(a.Column)
	if column < 0 || table.IsKey(column) {
		// The type of a key can decide how rows are stored.
		return connector.Setupf("rebuild the table yourself", "SQLite can alter only columns outside the key, and %s of %s is not one", a.Column, table.Table)
	}
	s, err := c.pool.session(ctx, sqldb.Write)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.redefine(ctx, table.Table, a); err != nil {
		return err
	}
	if name := quote(a.Column); a.Action == connector.RetypeColumn && string(affinityOf(a.Type.Native)) != table.Traits[column].Base {
		// Writing a value again gives it the storage class of the new type.
		if err := s.script(ctx, "UPDATE "+quote(table.Table)+" SET "+name+" = "+name); err != nil {
			return err
		}
	}
	return s.Commit(ctx)
}

func (s *session) redefine(ctx context.Context, table string, a connector.Alteration) error {
	const entry = " WHERE type = 'table' AND name = ?"
	stored, err := s.value(ctx, "SELECT sql FROM sqlite_master"+entry, table)
	if err != nil {
		return err
	}
	edited := editDefinition(tokenize(stored), a)
	if edited == "" {
		return connector.Setupf("rebuild the table yourself", "the column %s of %s is not defined in a way that Tidemark can alter", a.Column, table)
	}
	text, err := s.value(ctx, "PRAGMA schema_version")
	if err != nil {
		return err
	}
	version, _ := strconv.Atoi(text) // It is always a number.
	if err = s.script(ctx, "PRAGMA writable_schema = ON"); err == nil {
		_, err = s.exec(ctx, "UPDATE sqlite_master SET sql = ?"+entry, edited, table)
	}
	if err == nil {
		err = s.script(ctx, fmt.Sprintf("PRAGMA schema_version = %d", version+1))
	}
	if resetErr := s.script(context.WithoutCancel(ctx), "PRAGMA writable_schema = RESET"); err != nil || resetErr != nil {
		return errors.Join(err, resetErr)
	}
	_, err = s.define(ctx, table) // A definition that SQLite cannot read must not be committed.
	return err
}

// editDefinition returns a CREATE TABLE with one column altered, or "" where it cannot be.
func editDefinition(all tokens, a connector.Alteration) string {
	items, _ := all.list()
	start := slices.IndexFunc(all, func(t token) bool { return t.text == "(" }) + 1
	for _, item := range items {
		if sameName(item[0].name(), a.Column) {
			edited := editColumn(item, a)
			if edited == nil {
				return ""
			}
			return slices.Concat(all[:start], edited, all[start+len(item):]).String()
		}
		start += len(item) + 1
	}
	return ""
}

func editColumn(item tokens, a connector.Alteration) tokens {
	if a.Action == connector.AllowNull {
		for i := 2; i < len(item); i++ {
			if item[i].depth == 1 && item[i-1].is("NOT") && item[i].is("NULL") {
				end := i + 1
				if end < len(item) && item[end].is("ON") {
					end += 3 // ON CONFLICT and its action.
				}
				return slices.Concat(item[:i-1], item[end:])
			}
		}
		return item
	}
	if tokenize(a.Type.Native).mentions("COLLATE") {
		return nil // The column's indexes would be out of order.
	}
	end := 1
	for end < len(item) && !slices.ContainsFunc(constraintWords, item[end].is) {
		end++
	}
	return slices.Concat(item[:1], tokens{{text: a.Type.Native + " ", spaced: true}}, item[end:])
}
