package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/testdb"
)

// digest sums up a table, whatever its engine and the order of its rows.
type digest struct {
	rows int
	sum  uint64
}

// checkedColumns gives each column a way to append its text in a form that all
// engines share; nil where they already agree.
var checkedColumns = []struct {
	name      string
	normalize func(line, text []byte) []byte
}{
	{"id", nil}, {"quantity", nil}, {"name", nil}, {"note", nil},
	{"amount", appendAmount}, {"day", nil}, {"stamp", appendStamp}, {"active", appendBool},
}

// compare fails unless every destination holds exactly the source's rows.
func compare(ctx context.Context, source *database, destinations []*database) error {
	all := append([]*database{source}, destinations...)
	digests := make([]digest, len(all))
	var group errgroup.Group
	for i, db := range all {
		group.Go(func() (err error) {
			digests[i], err = digestOf(ctx, db)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("check rows: %w", err)
	}
	want := digests[0]
	for i, got := range digests[1:] {
		if got != want {
			return fmt.Errorf("destination %d has %d rows with checksum %x; the source has %d with %x",
				i+1, got.rows, got.sum, want.rows, want.sum)
		}
	}
	return nil
}

func digestOf(ctx context.Context, db *database) (digest, error) {
	textType := "text"
	if db.engine == testdb.MySQL {
		textType = "char"
	}
	casts := make([]string, len(checkedColumns))
	values := make([]sql.Null[[]byte], len(checkedColumns))
	targets := make([]any, len(checkedColumns))
	for i, column := range checkedColumns {
		casts[i], targets[i] = fmt.Sprintf("CAST(%s AS %s)", column.name, textType), &values[i]
	}
	var d digest
	rows, err := db.QueryContext(ctx, "SELECT "+strings.Join(casts, ", ")+" FROM items")
	if err != nil {
		return d, err
	}
	defer rows.Close()
	var line []byte
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return d, err
		}
		line = line[:0]
		for i, value := range values {
			switch normalize := checkedColumns[i].normalize; {
			case !value.Valid:
				line = append(line, 0)
			case normalize != nil:
				line = normalize(line, value.V)
			default:
				line = append(line, value.V...)
			}
			line = append(line, '\t')
		}
		d.rows++
		d.sum += xxh3.Hash(line)
	}
	return d, rows.Err()
}

// appendAmount goes through a float, which holds the column's 12 digits exactly
// and is how SQLite keeps them.
func appendAmount(line, text []byte) []byte {
	amount, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return append(line, text...)
	}
	return strconv.AppendFloat(line, amount, 'f', -1, 64)
}

// appendStamp drops a UTC suffix and a fraction's trailing zeros.
func appendStamp(line, text []byte) []byte {
	for _, utc := range []string{"Z", "+00:00", "+00"} {
		text = bytes.TrimSuffix(text, []byte(utc))
	}
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if day, clock, found := bytes.Cut(text, []byte("T")); found {
		return append(append(append(line, day...), ' '), clock...)
	}
	return append(line, text...)
}

func appendBool(line, text []byte) []byte {
	switch string(text) {
	case "true":
		return append(line, '1')
	case "false":
		return append(line, '0')
	}
	return append(line, text...)
}
