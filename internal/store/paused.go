package store

import (
	"context"
)

// Paused returns the names of a flow's destinations that are paused.
func (s *Store) Paused(ctx context.Context, flow int64) (names []string, err error) {
	err = s.Each(ctx, func(row Scanner) error {
		var name string
		err := row.Scan(&name)
		names = append(names, name)
		return err
	}, "SELECT destination FROM paused WHERE flow = $1", flow)
	return names, err
}

// SetPaused pauses or resumes a destination.
func (s *Store) SetPaused(ctx context.Context, flow int64, destination string, paused bool) error {
	statement := "DELETE FROM paused WHERE flow = $1 AND destination = $2"
	if paused {
		statement = "INSERT INTO paused VALUES ($1, $2) ON CONFLICT DO NOTHING"
	}
	_, err := s.Exec(ctx, statement, flow, destination)
	return err
}
