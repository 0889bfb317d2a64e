package sqlite

import (
	"context"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// valuesPerInsert bounds a statement of several rows. Longer ones are no faster.
const valuesPerInsert = 512

// rowWriter does one Write that has values. Every statement says OR ABORT, which overrides a
// table's ON CONFLICT REPLACE or IGNORE: those would drop a row without a word.
type rowWriter struct {
	connector.Write
	conn *conn
	args []any
}

func newRowWriter(c *conn, write connector.Write) *rowWriter {
	return &rowWriter{Write: write, conn: c}
}

func (w *rowWriter) write(ctx context.Context) error {
	if err := w.refuseNullRowid(); err != nil {
		return err
	}
	missing, err := w.Rows, error(nil)
	switch w.Action {
	case connector.Update, connector.Move:
		_, err = w.update(ctx)
		return err
	case connector.Upsert:
		// ON CONFLICT would need a unique index, would take 'x' for 'X', and would check the
		// columns that the write leaves out as if the row were new.
		missing, err = w.update(ctx)
	case connector.InsertMissing:
		missing, err = w.findMissing(ctx)
	}
	if err != nil {
		return err
	}
	return w.insert(ctx, missing)
}

// refuseNullRowid keeps SQLite from making up a number in place of a NULL.
func (w *rowWriter) refuseNullRowid() error {
	for _, index := range w.Columns {
		column := w.Table.Columns[index]
		if column.Serial && slices.ContainsFunc(w.Rows, func(row record.Row) bool { return !row.Value(index).Present() }) {
			return record.Errorf(record.NotNull, "NOT NULL constraint failed: %s.%s", w.Table.Table, column.Name)
		}
	}
	return nil
}

func (w *rowWriter) insert(ctx context.Context, rows []record.Row) error {
	head := "INSERT OR ABORT INTO " + quote(w.Table.Table) + " (" + w.list(w.Columns, "", ", ") + ") VALUES "
	tuple := "(?" + strings.Repeat(",?", len(w.Columns)-1) + ")"
	// Rows go in full statements and then one by one, so that a table needs only two.
	for _, count := range []int{max(valuesPerInsert/len(w.Columns), 1), 1} {
		if len(rows) < count {
			continue
		}
		sql := head + tuple + strings.Repeat(","+tuple, count-1)
		for ; len(rows) >= count; rows = rows[count:] {
			for _, row := range rows[:count] {
				w.bind(row, w.Columns)
			}
			if _, err := w.exec(ctx, sql); err != nil {
				return err
			}
		}
	}
	return nil
}

// update returns the rows whose keys it did not find.
func (w *rowWriter) update(ctx context.Context) (missing []record.Row, err error) {
	columns, from := w.Columns, w.From
	if w.Action != connector.Move {
		// Assigning a key, even its own value, makes SQLite search the tables that refer to it.
		from = w.Rows
		if others := slices.DeleteFunc(slices.Clone(columns), w.Table.IsKey); len(others) > 0 {
			columns = others
		}
	}
	condition, compared := w.keyCondition()
	sql := "UPDATE OR ABORT " + quote(w.Table.Table) + " SET " + w.list(columns, " = ?", ", ") + " WHERE " + condition
	for i, row := range w.Rows {
		w.bind(row, columns)
		w.bind(from[i], compared)
		matched, err := w.exec(ctx, sql)
		if err != nil {
			return nil, err
		}
		if matched == 0 {
			missing = append(missing, row)
		}
	}
	return missing, nil
}

func (w *rowWriter) findMissing(ctx context.Context) (missing []record.Row, err error) {
	condition, compared := w.keyCondition()
	sql := "SELECT 1 FROM " + quote(w.Table.Table) + " WHERE " + condition
	unwatched := context.WithoutCancel(ctx)
	for _, row := range w.Rows {
		w.bind(row, compared)
		found, err := w.conn.value(unwatched, sql, w.args...)
		if err != nil {
			return nil, err
		}
		if w.args = w.args[:0]; found == "" {
			missing = append(missing, row)
		}
	}
	return missing, ctx.Err()
}

// keyCondition returns a condition that matches one key exactly, and the column of each of its parameters.
func (w *rowWriter) keyCondition() (condition string, columns []int) {
	var compared []string
	for _, column := range w.Table.Key {
		name, traits := quote(w.Table.Columns[column].Name), w.Table.Traits[column]
		if traits.Inexact {
			compared, columns = append(compared, dialect.Exact(name)), append(columns, column)
		}
		if traits.Collation != "" {
			name += " COLLATE " + traits.Collation
		}
		compared, columns = append(compared, name), append(columns, column)
	}
	return strings.Join(compared, " = ? AND ") + " = ?", columns
}

func (w *rowWriter) list(columns []int, suffix, separator string) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = quote(w.Table.Columns[column].Name) + suffix
	}
	return strings.Join(items, separator)
}

func (w *rowWriter) bind(row record.Row, columns []int) {
	for _, column := range columns {
		w.args = append(w.args, toStored(row.Value(column), affinity(w.Table.Traits[column].Base)))
	}
}

// exec runs a statement with the values bound since the last. It looks at ctx only beforehand,
// because the driver would start a goroutine to watch it, which costs more than a row does.
func (w *rowWriter) exec(ctx context.Context, sql string) (int64, error) {
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	matched, err := w.conn.exec(context.Background(), sql, w.args...)
	w.args = w.args[:0]
	return matched, err
}
