package store

import "context"

// Ledger returns where a destination's marks are kept.
func (s *Store) Ledger(ctx context.Context, destination int64) (place LedgerPlace, err error) {
	err = s.Get(ctx, "SELECT ledger FROM destinations WHERE id = $1", destination).Scan(&place)
	return place, err
}

// SetLedger records where a destination's marks are kept.
func (s *Store) SetLedger(ctx context.Context, destination int64, place LedgerPlace) error {
	_, err := s.Exec(ctx, "UPDATE destinations SET ledger = $2 WHERE id = $1", destination, string(place))
	return err
}

// Marks returns the marks of a destination that cannot keep its own.
func (s *Store) Marks(ctx context.Context, destination int64) (map[string]string, error) {
	marks := map[string]string{}
	return marks, s.Each(ctx, func(row Scanner) error {
		var name, value string
		err := row.Scan(&name, &value)
		marks[name] = value
		return err
	}, "SELECT name, value FROM marks WHERE destination = $1", destination)
}

// SetMarks sets some of those marks; an empty text removes one.
func (s *Store) SetMarks(ctx context.Context, destination int64, marks map[string]string) error {
	return s.Write(ctx, func(tx *Tx) error {
		for name, value := range marks {
			_, err := tx.Exec("DELETE FROM marks WHERE destination = $1 AND name = $2", destination, name)
			if err == nil && value != "" {
				_, err = tx.Exec("INSERT INTO marks VALUES ($1, $2, $3)", destination, name, value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
