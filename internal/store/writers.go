package store

import "context"

// NoteWriter records that a destination writes a table, and reports whether any other has since the
// table was last found empty. The record outlasts flows, as their rows do.
func (s *Store) NoteWriter(ctx context.Context, table string, destination int64) (others bool, err error) {
	var all, own int
	err = s.Get(ctx, "SELECT count(*), count(CASE WHEN destination = $2 THEN 1 END) FROM writers WHERE target = $1", table, destination).Scan(&all, &own)
	if err == nil && own == 0 {
		_, err = s.Exec(ctx, "INSERT INTO writers VALUES ($1, $2) ON CONFLICT DO NOTHING", table, destination)
	}
	return all > own, err
}

// NoteSoleWriter forgets the other destinations that have written a table.
func (s *Store) NoteSoleWriter(ctx context.Context, table string, destination int64) error {
	_, err := s.Exec(ctx, "DELETE FROM writers WHERE target = $1 AND destination <> $2", table, destination)
	return err
}
