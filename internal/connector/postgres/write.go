package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// copyFromRows is the number of new rows from which COPY is faster than INSERT.
const copyFromRows = 16

// rowsPerStatement keeps the arrays small on both sides, and the planner on the key's index.
const rowsPerStatement = 4096

// tx implements connector.Tx. Rows reach the server as one array for each column, so
// that a write needs no temporary table and works through a pooler.
type tx struct {
	*sqldb.Tx
	session *session
}

// Begin implements connector.Writer.
func (c *Connector) Begin(ctx context.Context) (connector.Tx, error) {
	s, err := c.open(ctx, sqldb.Write)
	if err != nil {
		return nil, err
	}
	t := &tx{session: s}
	t.Tx = &sqldb.Tx{DB: c.DB, Session: s, WriteRows: t.writeRows}
	return t, nil
}

func (t *tx) writeRows(ctx context.Context, write connector.Write) error {
	if write.Action == connector.Insert && len(write.Rows) >= copyFromRows {
		return t.copyRows(ctx, write)
	}
	for start := 0; start < len(write.Rows); start += rowsPerStatement {
		if err := t.writeArrays(ctx, write.Slice(start, min(start+rowsPerStatement, len(write.Rows)))); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) writeArrays(ctx context.Context, write connector.Write) error {
	columns, single := sentColumns(write), len(write.Rows) == 1
	params := make([][]byte, len(columns))
	from := t.DB.SQL("(SELECT ")
	from.Each(len(columns), ", ", func(i int) {
		param := "$" + strconv.Itoa(i+1) + "::" + carrier(write.Table, columns[i])
		if single {
			params[i] = singleParam(write.Rows[0].Value(columns[i]))
		} else {
			params[i], param = arrayParam(write, columns[i]), "unnest("+param+"[])"
		}
		from.Add(param, " AS c", strconv.Itoa(columns[i]))
	})
	for _, statement := range t.statements(write, from.Add(") u").String()) {
		// A plan for many rows depends on how many, so only plans for one are kept.
		matched, err := t.session.execParams(ctx, statement, params, single)
		if err != nil || matched == int64(len(write.Rows)) {
			return err
		}
	}
	return nil
}

func sentColumns(write connector.Write) []int {
	if write.Action == connector.Delete {
		return write.Table.Key
	}
	return write.Columns
}

// carrier is the type in which a column's values travel: both take canonical bytes as their binary form.
func carrier(table *connector.Table, column int) string {
	if table.Columns[column].Type.Kind == record.Bytes {
		return "bytea"
	}
	return "text"
}

func singleParam(v record.Value) []byte {
	switch {
	case !v.Present():
		return nil
	case v.Bytes == nil:
		return []byte{}
	default:
		return v.Bytes
	}
}

// arrayParam returns a column of the write as an array in binary form.
func arrayParam(write connector.Write, column int) []byte {
	element := uint32(pgtype.TextOID)
	if carrier(write.Table, column) == "bytea" {
		element = pgtype.ByteaOID
	}
	header := []uint32{1, 1, element, uint32(len(write.Rows)), 1} // Dimensions, may have NULLs, type, length, first index.
	size := 4 * (len(header) + len(write.Rows))
	for _, row := range write.Rows {
		size += len(row.Value(column).Bytes)
	}
	out := make([]byte, 0, size)
	for _, word := range header {
		out = binary.BigEndian.AppendUint32(out, word)
	}
	for _, row := range write.Rows {
		if v := row.Value(column); v.Present() {
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(v.Bytes))), v.Bytes...)
		} else {
			out = binary.BigEndian.AppendUint32(out, ^uint32(0))
		}
	}
	return out
}

// statements returns the SQL of a write whose rows come from a relation u with a column cN for
// each column N. Once a statement has matched every row, the rest have nothing to do.
func (t *tx) statements(write connector.Write, from string) (statements []string) {
	table := write.Table
	// A cast to the column's own type would cut or round; assignment refuses instead.
	incoming := func(column int) string { return "u.c" + strconv.Itoa(column) + "::" + table.Traits[column].Base }
	stored := func(column int) string { return "t." + sqldb.QuoteDouble(table.Columns[column].Name) }
	match := t.DB.SQL(" WHERE ")
	match.Each(len(table.Key), " AND ", func(i int) {
		column := table.Key[i]
		match.Add(stored(column), " = ", incoming(column))
		if table.Traits[column].Inexact {
			match.Add(" AND ", dialect.Exact(stored(column)), " = u.c", strconv.Itoa(column))
		}
	})
	target := t.DB.SQL().Name(table.Path...).String()
	if write.Action == connector.Delete {
		return []string{"DELETE FROM " + target + " t USING " + from + match.String()}
	}
	others := slices.DeleteFunc(slices.Clone(write.Columns), table.IsKey)
	changing := slices.DeleteFunc(slices.Clone(others), func(column int) bool { return table.Traits[column].Fixed })
	if (write.Action == connector.Update || write.Action == connector.Upsert) && len(changing) > 0 {
		s := t.DB.SQL("UPDATE ", target, " t SET ")
		s.Each(len(changing), ", ", func(i int) { s.Name(table.Columns[changing[i]].Name).Add(" = ", incoming(changing[i])) })
		s.Add(" FROM ", from, match.String())
		if fixed := slices.DeleteFunc(others, func(column int) bool { return !table.Traits[column].Fixed }); len(fixed) > 0 {
			// The failing cast refuses a row that would need another value in an identity column.
			s.Add(" RETURNING ").Each(len(fixed), ", ", func(i int) {
				s.Add("CASE WHEN ", stored(fixed[i]), " <> ", incoming(fixed[i]), " THEN ('an identity column cannot change from ' || ", stored(fixed[i]), ")::int END")
			})
		}
		statements = append(statements, s.String())
	}
	if write.Action != connector.Update {
		s := t.DB.SQL("INSERT INTO ", target, " (").Names(table, write.Columns).Add(") OVERRIDING SYSTEM VALUE SELECT ")
		s.Each(len(write.Columns), ", ", func(i int) { s.Add(incoming(write.Columns[i])) }).Add(" FROM ", from)
		if write.Action != connector.Insert {
			s.Add(" WHERE NOT EXISTS (SELECT FROM ", target, " t", match.String(), ")")
		}
		statements = append(statements, s.String())
	}
	return statements
}

// movePosition fails with a division by zero if the epoch has moved on, so that COMMIT can travel behind it.
const movePosition = "WITH moved AS (UPDATE " + sqldb.LedgerTable + " SET value = $1 WHERE id = $2 AND mark = '" + connector.PositionMark +
	"' AND epoch = $3::text::int8 RETURNING 1) SELECT 1 / count(*) FROM moved"

// Commit takes one round trip where only the position moves, as it does in nearly every transaction.
func (t *tx) Commit(ctx context.Context, progress connector.Progress) error {
	position, moved := progress.Marks[connector.PositionMark]
	if !moved || len(progress.Marks) > 1 {
		return t.Tx.Commit(ctx, progress)
	}
	defer t.session.Close()
	params := [][]byte{[]byte(position), []byte(progress.ID), strconv.AppendInt(nil, progress.Epoch, 10)}
	_, err := t.session.execParams(ctx, movePosition, params, true, "COMMIT")
	// A constraint that fails at COMMIT has ended the transaction; the division has not.
	if connector.AsRefusal(err) != nil && t.session.conn.TxStatus() == 'E' {
		return connector.ErrFenced
	}
	return err
}

// copyIn runs a COPY FROM in a format.
func (t *tx) copyIn(ctx context.Context, table *connector.Table, columns []int, format string, r io.Reader) (int64, error) {
	s := t.DB.SQL("COPY ").Name(table.Path...).Add(" (").Names(table, columns).Add(") FROM STDIN (FORMAT ", format, ")")
	tag, err := t.session.conn.CopyFrom(ctx, r, t.session.script(s.String()))
	return tag.RowsAffected(), classify(err)
}
