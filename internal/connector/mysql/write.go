package mysql

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// statementBytes is the size past which a statement gains nothing from more rows.
const statementBytes = 1 << 20

// tx implements connector.Tx and connector.Sifter.
type tx struct {
	*sqldb.Tx
	server server
}

// Begin implements connector.Writer.
func (c *Connector) Begin(ctx context.Context) (connector.Tx, error) {
	s, err := c.open(ctx, sqldb.Write)
	if err != nil {
		return nil, err
	}
	t := &tx{Tx: &sqldb.Tx{DB: c.DB, Session: s}, server: s.server}
	t.WriteRows = t.writeRows
	return t, nil
}

// Concurrent implements connector.Writer.
func (c *Connector) Concurrent() bool { return true }

// writeRows finds out which keys exist rather than leave that to the server, whose upserts
// match any unique index, and 'X' for 'x'.
func (t *tx) writeRows(ctx context.Context, write connector.Write) error {
	switch write.Action {
	case connector.Insert:
		return t.insert(ctx, write, write.Rows, "")
	case connector.Delete:
		return t.DeleteByKey(ctx, write)
	case connector.Update:
		return t.updateEach(ctx, write, write.Rows)
	}
	exists, err := t.existing(ctx, write)
	if err != nil {
		return err
	}
	var present, missing []record.Row
	for i, row := range write.Rows {
		if !exists[i] {
			missing = append(missing, row)
		} else if write.Action == connector.Upsert {
			present = append(present, row)
		}
	}
	// An update may refer to a new row of its own table. Otherwise updates go first, as they may free unique values.
	if slices.ContainsFunc(write.Table.Parents, func(r connector.Reference) bool { return r.Parent == r.Child }) {
		if err := t.insert(ctx, write, missing, ""); err != nil {
			return err
		}
		missing = nil
	}
	if err := t.updateLocked(ctx, write, present); err != nil {
		return err
	}
	return t.insert(ctx, write, missing, "")
}

// existing says for each row whether exactly its key is in the table. For an Upsert it locks those rows.
func (t *tx) existing(ctx context.Context, write connector.Write) ([]bool, error) {
	table, keys := write.Table, sqldb.Keys(write.Rows)
	indexes := make(map[string]int, len(keys))
	var identity []byte
	for i, key := range keys {
		identity = key.AppendIdentity(identity[:0])
		indexes[string(identity)] = i
	}
	exists := make([]bool, len(keys))
	for some := range slices.Chunk(keys, dialect.KeysPerStatement) {
		query := t.DB.SQL()
		types := query.Fetch(table, table.Key)
		if table.Primary && len(some) > 1 {
			query.Add(" FORCE INDEX (PRIMARY)") // A scan would wait for the rows of other transactions.
		}
		query.Add(" WHERE ").KeyIn(table, some)
		if write.Action == connector.Upsert {
			query.Add(" FOR UPDATE")
		}
		err := t.Session.Query(ctx, query, types, func(values []record.Value) error {
			identity = record.Key(values).AppendIdentity(identity[:0])
			if i, wanted := indexes[string(identity)]; wanted {
				exists[i] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return exists, nil
}

// updateLocked changes rows that are known to exist. As the key is assigned too, a row that met
// another unique index first would fail as a duplicate rather than change the wrong row.
func (t *tx) updateLocked(ctx context.Context, write connector.Write, rows []record.Row) error {
	table := write.Table
	leftOut := slices.ContainsFunc(table.AllColumns(), func(column int) bool {
		return table.Required(column) && !slices.Contains(write.Columns, column)
	})
	if len(rows) < 2 || !table.Primary || table.Partial || leftOut {
		return t.updateEach(ctx, write, rows)
	}
	tail := t.DB.SQL(" ON DUPLICATE KEY UPDATE ")
	tail.Each(len(write.Columns), ", ", func(i int) {
		name := table.Columns[write.Columns[i]].Name
		tail.Name(name).Add(" = VALUES(").Name(name).Add(")")
	})
	return t.insert(ctx, write, rows, tail.String())
}

func (t *tx) updateEach(ctx context.Context, write connector.Write, rows []record.Row) error {
	return t.execPacked(ctx, packing{separator: ";"}, len(rows), func(s *sqldb.Statement, i int) {
		s.Update(write.Table, write.Columns, rows[i], rows[i].Key())
	})
}

func (t *tx) insert(ctx context.Context, write connector.Write, rows []record.Row, tail string) error {
	return t.execPacked(ctx, packing{t.insertHead(write), ",", tail}, len(rows), func(s *sqldb.Statement, i int) {
		addValues(s, write, rows[i])
	})
}

func (t *tx) insertHead(write connector.Write) string {
	return t.DB.SQL("INSERT INTO ").Name(write.Table.Path...).Add(" (").Names(write.Table, write.Columns).Add(") VALUES ").String()
}

func addValues(s *sqldb.Statement, write connector.Write, row record.Row) {
	s.Add("(").Each(len(write.Columns), ",", func(i int) {
		s.Value(write.Table, write.Columns[i], row.Value(write.Columns[i]))
	}).Add(")")
}

// packing is what goes before, between and after the items of a statement.
type packing struct{ head, separator, tail string }

// pack fills a statement with the items from one index on, and returns the index after the last.
// It takes at least one, however large.
func (t *tx) pack(s *sqldb.Statement, p packing, from, count int, item func(s *sqldb.Statement, i int)) (next int) {
	limit := min(statementBytes, t.server.longestStatement()) - len(p.tail)
	s.SQL = append(s.SQL[:0], p.head...)
	item(s, from)
	for next = from + 1; next < count && len(s.SQL) < limit; next++ {
		end := len(s.SQL)
		if item(s.Add(p.separator), next); len(s.SQL) > limit {
			s.SQL = s.SQL[:end]
			break
		}
	}
	s.Add(p.tail)
	return next
}

func (t *tx) execPacked(ctx context.Context, p packing, count int, item func(s *sqldb.Statement, i int)) error {
	s := t.DB.SQL()
	for next := 0; next < count; {
		next = t.pack(s, p, next, count, item)
		if _, err := t.Session.Exec(ctx, s); err != nil {
			return err
		}
	}
	return nil
}
