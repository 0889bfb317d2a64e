package sqldb

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Split implements connector.Reader.
func (db *DB) Split(ctx context.Context, table *connector.Table, after record.Key, rows int) (record.Key, error) {
	return db.SplitWithin(ctx, table, connector.Range{After: after}, rows)
}

// Repeated implements connector.Reader.
func (db *DB) Repeated(ctx context.Context, table *connector.Table) (record.Key, error) {
	s := db.SQL()
	types := s.Fetch(table, table.Key)
	s.Add(" WHERE ").keyed(table).Add(" GROUP BY ").Names(table, table.Key).Add(" HAVING count(*) > 1 LIMIT 1")
	return db.firstKey(ctx, s, types)
}

func (db *DB) firstKey(ctx context.Context, s *Statement, types []record.Type) (key record.Key, err error) {
	err = db.Query(ctx, s, types, func(values []record.Value) error {
		key = record.Key(values).Clone()
		return nil
	})
	return key, err
}

// keysWithin starts a query for the whole keys of a range, in order.
func (db *DB) keysWithin(table *connector.Table, span connector.Range) (*Statement, []record.Type) {
	s := db.SQL()
	types := s.Fetch(table, table.Key)
	s.Add(" WHERE ").keyed(table)
	if span.After != nil {
		s.Add(" AND ").compareKey(table, ">", span.After)
	}
	if span.Through != nil {
		s.Add(" AND ").compareKey(table, "<=", span.Through)
	}
	s.Add(" ORDER BY ").Each(len(table.Key), ", ", func(i int) {
		s.Name(table.Columns[table.Key[i]].Name).collate(table.Traits[table.Key[i]])
	})
	return s, types
}

// Read implements connector.Reader.
func (db *DB) Read(ctx context.Context, table *connector.Table, span connector.Range, emit connector.Emit) error {
	s := db.SQL()
	types := s.Fetch(table, table.AllColumns())
	return db.Query(ctx, s.Add(" WHERE ").InRange(table, span), types, emit)
}

// Lookup implements connector.Reader.
func (db *DB) Lookup(ctx context.Context, table *connector.Table, keys []record.Key, emit connector.Emit) error {
	session, err := db.Session(ctx, Single)
	if err != nil {
		return err
	}
	defer session.Close()
	return db.LookupIn(ctx, session, table, table.AllColumns(), keys, emit)
}

// LookupIn emits some columns of the rows that have these keys, as the database compares them.
func (db *DB) LookupIn(ctx context.Context, session Session, table *connector.Table, columns []int, keys []record.Key, emit connector.Emit) error {
	for some := range slices.Chunk(keys, db.Dialect.KeysPerStatement) {
		s := db.SQL()
		types := s.Fetch(table, columns)
		if err := session.Query(ctx, s.Add(" WHERE ").KeyIn(table, some), types, emit); err != nil {
			return err
		}
	}
	return nil
}

// Keys returns the key of each row.
func Keys(rows []record.Row) []record.Key {
	keys := make([]record.Key, len(rows))
	for i, row := range rows {
		keys[i] = row.Key()
	}
	return keys
}
