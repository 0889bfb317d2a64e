package postgres

import (
	"context"
	"encoding/hex"
	"io"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

func (t *tx) copyRows(ctx context.Context, write connector.Write) error {
	_, err := t.copyIn(ctx, write.Table, write.Columns, "text", &copyText{write: write})
	return err
}

// copyText reads as a write's rows in COPY's text format.
type copyText struct {
	write  connector.Write
	buffer []byte
	unread []byte
}

func (c *copyText) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		c.buffer = c.buffer[:0]
		for len(c.write.Rows) > 0 && len(c.buffer) < len(p)*7/8 {
			c.buffer = c.appendRow(c.buffer, c.write.Rows[0])
			c.write.Rows = c.write.Rows[1:]
		}
		if c.unread = c.buffer; len(c.unread) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *copyText) appendRow(dst []byte, row record.Row) []byte {
	for _, column := range c.write.Columns {
		switch v := row.Value(column); v.Kind {
		case record.Null:
			dst = append(dst, `\N`...)
		case record.Bytes:
			dst = hex.AppendEncode(append(dst, `\\x`...), v.Bytes)
		case record.Text, record.JSON:
			dst = appendEscaped(dst, v.Bytes)
		default:
			dst = append(dst, v.Bytes...)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(dst, text []byte) []byte {
	start := 0
	for i, c := range text {
		if escape := copyEscapes[c]; escape != 0 {
			dst = append(append(dst, text[start:i]...), '\\', escape)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

// Dump implements connector.Dumper with COPY's binary format.
func (c *Connector) Dump(ctx context.Context, table *connector.Table, columns []int, span connector.Range, w io.Writer) error {
	s, err := c.open(ctx, sqldb.Single)
	if err != nil {
		return err
	}
	defer s.Close()
	query := c.SQL("COPY (")
	query.Fetch(table, columns)
	query.Add(" WHERE ").InRange(table, span).Add(") TO STDOUT (FORMAT binary)")
	_, err = s.conn.CopyTo(ctx, rowLimit{w}, s.script(query.String()))
	return classify(err)
}

// rowLimit refuses a row that is too large. COPY TO writes one row at a time.
type rowLimit struct{ io.Writer }

func (w rowLimit) Write(row []byte) (int, error) {
	if len(row) > record.MaxRowBytes {
		return 0, record.Errorf(record.TooLong, "a row has %d bytes", len(row))
	}
	return w.Writer.Write(row)
}

// CanRestore implements connector.Restorer.
func (t *tx) CanRestore(from, to record.Column) bool {
	return from.Type.SameNative(to.Type) && builtIn(to.Type.Native)
}

// Restore implements connector.Restorer.
func (t *tx) Restore(ctx context.Context, table *connector.Table, columns []int, r io.Reader) (int64, error) {
	return t.copyIn(ctx, table, columns, "binary", r)
}
