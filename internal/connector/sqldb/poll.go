package sqldb

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// KeepsTimesAsText implements connector.Pollable.
func (db *DB) KeepsTimesAsText() bool { return db.Dialect.TimesAsText }

// Latest implements connector.Pollable.
func (db *DB) Latest(ctx context.Context, table *connector.Table, columns []int, limit int, emit connector.Emit) error {
	s := db.SQL()
	types := s.Fetch(table, columns)
	s.Add(" WHERE ").Names(table, columns[:1]).Add(" IS NOT NULL ORDER BY ")
	s.Each(len(columns), ", ", func(i int) { s.Name(table.Columns[columns[i]].Name).Add(" DESC") })
	return db.Query(ctx, s.Add(" LIMIT ").Int(int64(limit)), types, emit)
}

// ReadWindow implements connector.Pollable. Each part of the window is a query of a union,
// since an OR would keep some planners from the index.
func (db *DB) ReadWindow(ctx context.Context, table *connector.Table, window connector.Window, emit connector.Emit) error {
	s := db.SQL()
	var types []record.Type
	first := window.Columns[0]
	name := db.Dialect.Quote(table.Columns[first].Name)
	part := func() *Statement {
		if types != nil {
			s.Add(" UNION ALL ")
		}
		types = s.Fetch(table, table.AllColumns())
		return s.Add(" WHERE ", name)
	}
	switch from := window.From; {
	case from == nil:
		part().Add(" IS NOT NULL")
	case len(from) == 2:
		clock := db.Dialect.Quote(table.Columns[window.Columns[1]].Name)
		part().Add(" > ").Value(table, first, from[0])
		part().Add(" = ").Value(table, first, from[0])
		s.Add(" AND (", clock, " IS NULL OR ", clock, " >= ").Value(table, window.Columns[1], from[1]).Add(")")
	case db.Dialect.TimesAsText && (from[0].Kind == record.Timestamp || from[0].Kind == record.Instant):
		// Within a day, text with a T between date and time sorts after all text with a space.
		day, clock, _ := strings.Cut(from[0].String()[:len(time.DateTime)], " ")
		part().Add(" >= ").Text(day+" "+clock).Add(" AND ", name, " < ").Text(day + "T")
		part().Add(" >= ").Text(day + "T" + clock)
	default:
		part().Add(" >= ").Value(table, first, from[0])
	}
	if window.Unstamped && !table.Columns[first].NotNull {
		part().Add(" IS NULL")
	}
	return db.Query(ctx, s, types, emit)
}

// SplitWithin implements connector.Pollable.
func (db *DB) SplitWithin(ctx context.Context, table *connector.Table, span connector.Range, rows int) (record.Key, error) {
	s, types := db.keysWithin(table, span)
	return db.firstKey(ctx, s.Add(" LIMIT 1 OFFSET ").Int(int64(rows-1)), types)
}

// Outside implements connector.Pollable.
func (db *DB) Outside(ctx context.Context, table *connector.Table, keys []record.Key, span connector.Range, emit connector.Emit) error {
	for some := range slices.Chunk(keys, db.Dialect.KeysPerStatement) {
		s := db.SQL()
		types := s.Fetch(table, table.Key)
		s.Add(" WHERE ").KeyIn(table, some).Add(" AND NOT (").InRange(table, span).Add(")")
		if err := db.Query(ctx, s, types, emit); err != nil {
			return err
		}
	}
	return nil
}

// IndexUnless is connector.Pollable's MissingIndex, given a query that finds a fitting index.
func (db *DB) IndexUnless(ctx context.Context, found *Statement, table *connector.Table, columns []int) (string, error) {
	if indexes, err := db.Column(ctx, found); err != nil || len(indexes) > 0 {
		return "", err
	}
	name := table.Path[len(table.Path)-1] + "_" + table.Columns[columns[0]].Name
	return db.SQL("CREATE INDEX ").Name(name).Add(" ON ").Name(table.Path...).Add(" (").Names(table, columns).Add(");").String(), nil
}

// Integer runs a query that gives one whole number.
func (db *DB) Integer(ctx context.Context, s *Statement) (n int64, err error) {
	err = db.Query(ctx, s, nil, func(values []record.Value) error {
		n = values[0].Int64()
		return nil
	})
	return n, err
}
