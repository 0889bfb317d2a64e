package sqldb

import (
	"context"
	"slices"
	"strconv"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Tx implements connector.Tx around an engine's own way to write rows.
type Tx struct {
	DB      *DB
	Session Session
	// WriteRows does Insert, InsertMissing, Update, Upsert and Delete, for one row or more. Guard is already checked.
	WriteRows func(ctx context.Context, write connector.Write) error

	depth int
}

// Write implements connector.Tx.
func (tx *Tx) Write(ctx context.Context, write connector.Write) error {
	if err := tx.guard(ctx, write); err != nil {
		return err
	}
	switch {
	case write.Action == connector.Clear:
		_, err := tx.Session.Exec(ctx, tx.DB.SQL("DELETE FROM ").Name(write.Table.Path...))
		return err
	case write.Action == connector.Move:
		for i, row := range write.Rows {
			if _, err := tx.Session.Exec(ctx, tx.DB.SQL().Update(write.Table, write.Columns, row, write.From[i].Key())); err != nil {
				return err
			}
		}
		return nil
	case len(write.Rows) == 0:
		return nil
	default:
		return tx.WriteRows(ctx, write)
	}
}

// Update appends a statement that gives the row with exactly this key some columns of another row.
func (s *Statement) Update(table *connector.Table, columns []int, row record.Row, key record.Key) *Statement {
	s.Add("UPDATE ").Name(table.Path...).Add(" SET ").Each(len(columns), ", ", func(i int) {
		s.Name(table.Columns[columns[i]].Name).Add(" = ").Value(table, columns[i], row.Value(columns[i]))
	})
	return s.Add(" WHERE ").KeyIs(table, []record.Key{key})
}

// DeleteByKey is a Delete in plain SQL, for engines with no faster way.
func (tx *Tx) DeleteByKey(ctx context.Context, write connector.Write) error {
	for keys := range slices.Chunk(Keys(write.Rows), tx.DB.Dialect.KeysPerStatement) {
		s := tx.DB.SQL("DELETE FROM ").Name(write.Table.Path...).Add(" WHERE ").KeyIs(write.Table, keys)
		if _, err := tx.Session.Exec(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) guard(ctx context.Context, write connector.Write) error {
	for _, reference := range write.Guard {
		if write.Action == connector.Clear {
			if err := tx.refuseReferred(ctx, write.Table, reference, nil); err != nil {
				return err
			}
		}
		for keys := range slices.Chunk(Keys(write.Rows), tx.DB.Dialect.KeysPerStatement) {
			if err := tx.refuseReferred(ctx, write.Table, reference, keys); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuseReferred returns a record error if the reference points at one of the keys, or for nil at any row.
func (tx *Tx) refuseReferred(ctx context.Context, table *connector.Table, reference connector.Reference, keys []record.Key) error {
	rows, err := Strings(ctx, tx.Session, tx.DB.SQL().Referred(table, reference, keys).Add(" LIMIT 1"))
	if len(rows) > 0 {
		return StillReferred(reference)
	}
	return err
}

// StillReferred is the refusal of a row that a Guard's reference points at.
func StillReferred(reference connector.Reference) *record.Error {
	return record.Errorf(record.ForeignKey, "rows of %s still refer to this row of %s", reference.Child, reference.Parent)
}

// Referred appends a query for the rows that a reference points at, among those with these keys or for nil among all.
func (s *Statement) Referred(table *connector.Table, reference connector.Reference, keys []record.Key) *Statement {
	s.Add("SELECT 1 FROM ").Name(table.Path...).Add(" tidemark_parent WHERE EXISTS (SELECT 1 FROM ")
	s.Name(reference.ChildPath...).Add(" tidemark_child WHERE ").Each(len(reference.ChildColumns), " AND ", func(i int) {
		s.Add("tidemark_parent.").Name(reference.ParentColumns[i]).Add(" = tidemark_child.").Name(reference.ChildColumns[i])
	})
	if reference.Child == reference.Parent {
		// A row that refers to itself does not stand in its own way.
		s.Add(" AND NOT (").Each(len(table.Key), " AND ", func(i int) {
			name := table.Columns[table.Key[i]].Name
			s.Add("tidemark_parent.").Name(name).Add(" = tidemark_child.").Name(name)
		}).Add(")")
	}
	s.Add(")")
	if keys != nil {
		s.Add(" AND ").KeyIs(table, keys)
	}
	return s
}

// Try implements connector.Tx.
func (tx *Tx) Try(ctx context.Context, attempt func() error) error {
	tx.depth++
	defer func() { tx.depth-- }()
	savepoint := "SAVEPOINT tidemark_" + strconv.Itoa(tx.depth)
	if _, err := tx.Session.Exec(ctx, tx.DB.SQL(savepoint)); err != nil {
		return err
	}
	err := attempt()
	if err == nil {
		err = tx.Session.Check(ctx)
	}
	if err != nil {
		if _, undoErr := tx.Session.Exec(ctx, tx.DB.SQL("ROLLBACK TO ", savepoint)); undoErr != nil {
			// The transaction is lost. Say why, but never blame a record for it.
			if connector.Classify(err) != connector.Record {
				return err
			}
			return undoErr
		}
	}
	if _, releaseErr := tx.Session.Exec(ctx, tx.DB.SQL("RELEASE ", savepoint)); releaseErr != nil {
		return releaseErr
	}
	return err
}

// Keys implements connector.Tx.
func (tx *Tx) Keys(ctx context.Context, table *connector.Table, after record.Key, limit int, emit connector.Emit) error {
	s, types := tx.DB.keysWithin(table, connector.Range{After: after})
	return tx.Session.Query(ctx, s.Add(" LIMIT ").Int(int64(limit)), types, emit)
}

// Lookup implements connector.Tx.
func (tx *Tx) Lookup(ctx context.Context, table *connector.Table, keys []record.Key, emit connector.Emit) error {
	return tx.DB.LookupIn(ctx, tx.Session, table, table.AllColumns(), keys, emit)
}

// Commit implements connector.Tx.
func (tx *Tx) Commit(ctx context.Context, progress connector.Progress) error {
	defer tx.Session.Close()
	if progress.ID != "" {
		if err := tx.DB.record(ctx, tx.Session, progress); err != nil {
			return err
		}
	}
	return tx.Session.Commit(ctx)
}

// Rollback implements connector.Tx.
func (tx *Tx) Rollback() { tx.Session.Close() }
