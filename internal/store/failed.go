package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/record"
)

// A page of failed records or of copies ends at the first of these.
const pageRows, pageBytes = 5000, 4 << 20

// FailedKey is what a later change must share with a failed record to supersede it: the table, and either key.
type FailedKey struct {
	Table  string // The source's.
	Source []byte
	Target []byte // Nil where the record has no valid key at the destination.
}

// Failed is a record that a destination refused.
type Failed struct {
	FailedKey
	ID          int64
	Flow        string
	Destination string
	Sequence    int64 // The block that brought it, or 0.
	Row         record.Row
	Err         *record.Error
	At          time.Time
}

// Copy is a row on its way to the endpoint that a failure rule names.
type Copy struct {
	ID       int64
	Endpoint string
	Row      []byte
}

// Outcome is what one delivery does to a destination's failed records, in this order.
type Outcome struct {
	Cleared    []string // Tables, all of whose failed records are superseded.
	Superseded []FailedKey
	Parked     []Failed // Each takes the place, and the id, of one with the same source key.
	Copies     []Copy
}

// Settle stores an outcome.
func (s *Store) Settle(ctx context.Context, destination int64, outcome Outcome) error {
	if len(outcome.Cleared)+len(outcome.Superseded)+len(outcome.Parked)+len(outcome.Copies) == 0 {
		return nil
	}
	return s.Write(ctx, func(tx *Tx) (err error) {
		exec := func(query string, args ...any) {
			if err == nil {
				_, err = tx.Exec(query, args...)
			}
		}
		for _, table := range outcome.Cleared {
			exec("DELETE FROM failed WHERE destination = $1 AND source_table = $2", destination, table)
		}
		for _, key := range outcome.Superseded {
			exec("DELETE FROM failed WHERE destination = $1 AND source_table = $2 AND source_key = $3", destination, key.Table, key.Source)
			exec("DELETE FROM failed WHERE destination = $1 AND source_table = $2 AND target_key = $3", destination, key.Table, key.Target)
		}
		hashes, now := map[*record.Schema]int64{}, time.Now().UnixMicro()
		for _, f := range outcome.Parked {
			hash, stored := hashes[f.Row.Schema()]
			if !stored {
				text := s.codec.EncodeSchema(f.Row.Schema())
				hash = int64(xxh3.Hash(text))
				hashes[f.Row.Schema()] = hash
				exec("INSERT INTO schemas VALUES ($1, $2) ON CONFLICT DO NOTHING", hash, text)
			}
			exec(parkSQL, destination, f.Table, f.Source, f.Target, f.Sequence, hash, record.AppendRow(nil, f.Row),
				string(f.Err.Kind), f.Err.Column, f.Err.Message, now)
		}
		for _, c := range outcome.Copies {
			exec("INSERT INTO copies (flow, endpoint, row) SELECT flow, $2, $3 FROM destinations WHERE id = $1", destination, c.Endpoint, c.Row)
		}
		return err
	})
}

const parkSQL = `INSERT INTO failed (destination, source_table, source_key, target_key, sequence, schema_hash, row, kind, error_column, message, failed_at)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (destination, source_table, source_key) DO UPDATE SET
	target_key = excluded.target_key, sequence = excluded.sequence, schema_hash = excluded.schema_hash, row = excluded.row,
	kind = excluded.kind, error_column = excluded.error_column, message = excluded.message, failed_at = excluded.failed_at`

// FailedFilter picks failed records. Its zero value picks all.
type FailedFilter struct {
	Flow        string  `json:"flow,omitempty"`
	IDs         []int64 `json:"ids,omitempty"`
	Destination int64   `json:"-"`
	Table       string  `json:"-"` // The source's.
	Blocked     bool    `json:"-"` // Only those whose kind is Blocked.
}

// where returns a condition on the table failed.
func (f FailedFilter) where() (condition string, args []any) {
	condition = "true"
	and := func(format string, arg any) {
		args = append(args, arg)
		condition += " AND " + fmt.Sprintf(format, len(args))
	}
	if f.Flow != "" {
		and("destination IN (SELECT d.id FROM destinations d JOIN flows f ON f.id = d.flow WHERE f.name = $%d)", f.Flow)
	}
	if len(f.IDs) > 0 {
		ids, _ := json.Marshal(f.IDs) // Numbers always marshal.
		and("failed.id IN (SELECT value FROM json_each($%d))", string(ids))
	}
	if f.Destination != 0 {
		and("destination = $%d", f.Destination)
	}
	if f.Table != "" {
		and("source_table = $%d", f.Table)
	}
	if f.Blocked {
		condition += fmt.Sprintf(" AND kind IN ('%s', '%s')", record.Unique, record.ForeignKey)
	}
	return condition, args
}

// FailedPage returns a page of the failed records that follow an id.
func (s *Store) FailedPage(ctx context.Context, filter FailedFilter, after int64) (page []Failed, err error) {
	condition, args := filter.where()
	rows, err := s.db.QueryContext(ctx, fmt.Sprintf(`SELECT failed.id, flows.name, destinations.name, source_table, source_key, target_key,
		failed.sequence, schemas.text, row, kind, error_column, message, failed_at FROM failed
		CROSS JOIN destinations ON destinations.id = destination CROSS JOIN flows ON flows.id = flow CROSS JOIN schemas ON hash = schema_hash
		WHERE %s AND failed.id > %d ORDER BY failed.id LIMIT %d`, condition, after, pageRows), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for size := 0; size < pageBytes && rows.Next(); {
		f, at := Failed{Err: new(record.Error)}, int64(0)
		var text, row []byte
		if err := rows.Scan(&f.ID, &f.Flow, &f.Destination, &f.Table, &f.Source, &f.Target,
			&f.Sequence, &text, &row, &f.Err.Kind, &f.Err.Column, &f.Err.Message, &at); err != nil {
			return nil, err
		}
		schema, err := s.codec.DecodeSchema(text)
		if err == nil {
			f.Row, err = record.DecodeRow(schema, row)
		}
		if err != nil {
			return nil, fmt.Errorf("read failed record %d: %w", f.ID, err)
		}
		f.At, size = time.UnixMicro(at).UTC(), size+len(row)
		page = append(page, f)
	}
	return page, rows.Err()
}

// EachFailedKey visits the keys of a destination's failed records.
func (s *Store) EachFailedKey(ctx context.Context, destination int64, visit func(FailedKey, record.ErrorKind)) error {
	return s.Each(ctx, func(row Scanner) error {
		var key FailedKey
		var kind record.ErrorKind
		err := row.Scan(&key.Table, &key.Source, &key.Target, &kind)
		visit(key, kind)
		return err
	}, "SELECT source_table, source_key, target_key, kind FROM failed WHERE destination = $1", destination)
}

// CountFailed returns the number of failed records that a filter picks.
func (s *Store) CountFailed(ctx context.Context, filter FailedFilter) (count int64, err error) {
	condition, args := filter.where()
	err = s.Get(ctx, "SELECT count(*) FROM failed WHERE "+condition, args...).Scan(&count)
	return count, err
}

// DropFailed deletes the failed records that a filter picks, and returns their number.
func (s *Store) DropFailed(ctx context.Context, filter FailedFilter) (int64, error) {
	condition, args := filter.where()
	return s.Exec(ctx, "DELETE FROM failed WHERE "+condition, args...)
}

// Copies returns the oldest copies that wait for one of a flow's endpoints.
func (s *Store) Copies(ctx context.Context, flow int64, endpoint string) (copies []Copy, err error) {
	rows, err := s.db.QueryContext(ctx, "SELECT id, row FROM copies WHERE flow = $1 AND endpoint = $2 ORDER BY id LIMIT $3", flow, endpoint, pageRows)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for size := 0; size < pageBytes && rows.Next(); {
		c := Copy{Endpoint: endpoint}
		if err := rows.Scan(&c.ID, &c.Row); err != nil {
			return nil, err
		}
		copies, size = append(copies, c), size+len(c.Row)
	}
	return copies, rows.Err()
}

// DropCopies deletes an endpoint's copies up to an id.
func (s *Store) DropCopies(ctx context.Context, flow int64, endpoint string, through int64) error {
	_, err := s.Exec(ctx, "DELETE FROM copies WHERE flow = $1 AND endpoint = $2 AND id <= $3", flow, endpoint, through)
	return err
}
