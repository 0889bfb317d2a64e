package sqldb

import (
	"context"
	"slices"
	"time"

	"example.com/tidemark/internal/record"
)

// Where TRUNCATE fires no trigger it is inferred. A row that has no insert entry was there at
// the previous snapshot, and so proves that no TRUNCATE came between. Where there is no such
// row, the entries name every row that the table has, and clearing it first is right either way.

// noteEmpty records which of these newly followed tables have no rows.
func (s *triggerStream) noteEmpty(ctx context.Context, tables []string) error {
	for _, table := range tables {
		delete(s.position.Empty, table)
	}
	empty, err := s.newlyEmpty(ctx, tables)
	for _, table := range empty {
		s.position.markEmpty(table)
	}
	return err
}

func (p *triggerPosition) markEmpty(table string) {
	if p.Empty == nil {
		p.Empty = map[string]bool{}
	}
	p.Empty[table] = true
}

// newlyEmpty returns those of the tables that have no rows and are not known to be empty.
func (s *triggerStream) newlyEmpty(ctx context.Context, tables []string) (empty []string, err error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return s.position.Empty[table] })
	if _, blind := s.TriggerEngine.(TruncateBlind); !blind {
		return nil, nil
	}
	const tablesPerQuery = 50
	for some := range slices.Chunk(tables, tablesPerQuery) {
		query := s.DB.SQL("SELECT ")
		query.Each(len(some), ", ", func(i int) {
			query.Add("EXISTS (SELECT 1 FROM ").Name(s.tables[Tag(some[i])].Path...).Add(")")
		})
		err := s.DB.Query(ctx, query, nil, func(filled []record.Value) error {
			for i, table := range some {
				if !filled[i].True() {
					empty = append(empty, table)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return empty, nil
}

// findTruncates starts the block with a Truncate for each table, among those with entries and
// those seen empty, that has kept none of its rows.
func (r *snapshotRead) findTruncates(ctx context.Context, emptied []string) error {
	engine, blind := r.TriggerEngine.(TruncateBlind)
	if !blind {
		return nil
	}
	ctx, cancel := r.patiently(ctx)
	defer cancel()
	type tally struct{ arrivals, departures int64 }
	tallies := map[int64]tally{}
	for _, table := range emptied {
		tallies[Tag(table)] = tally{}
	}
	query := r.DB.SQL("SELECT tbl, count(CASE WHEN op IN ('I', 'M') THEN 1 END), count(CASE WHEN op <> 'I' THEN 1 END) FROM ")
	query.Name(r.changes).Add(" WHERE id <> ").Int(r.position.Anchor.ID).Add(" GROUP BY tbl")
	err := r.session.Query(ctx, query, nil, func(values []record.Value) error {
		tallies[values[0].Int64()] = tally{values[1].Int64(), values[2].Int64()}
		return nil
	})
	if err != nil {
		return err
	}
	for tag, entries := range tallies {
		table := r.tables[tag]
		if table == nil || r.position.Empty[table.Table] {
			continue
		}
		allNew, err := engine.AllNew(ctx, r.session, r.capture.ID, table, entries.arrivals, r.position.Anchor.ID)
		if err != nil {
			return err
		}
		if allNew {
			op := record.Truncate
			if entries.departures > 0 {
				op = record.Emptied
			}
			r.block.Add(table.Schema, op, time.Now().UnixMicro(), nil)
			r.next.markEmpty(table.Table)
		}
	}
	return nil
}
