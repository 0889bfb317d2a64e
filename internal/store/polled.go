package store

import "context"

// Polled is what a polling capture remembers of a table, without its pages' entries.
type Polled struct {
	ID      int64
	State   []byte // Nil until it is first set.
	Headers [][]byte
	Journal [][]byte // Oldest first.
}

// PolledPage is a page to be written.
type PolledPage struct {
	Number      int64
	Header      []byte
	Entries     []byte
	KeepEntries bool // Only the header changes.
}

// PolledUpdate is a change to what is remembered of a table. Empty fields change nothing.
type PolledUpdate struct {
	ID           int64
	State        []byte
	Pages        []PolledPage
	DropPages    []int64
	ClearJournal bool // Before Journal is appended.
	Journal      []byte
}

// EnsurePolled returns what is remembered of a flow's table, adding the table if it is new.
func (s *Store) EnsurePolled(ctx context.Context, flow int64, name string) (p Polled, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		if _, err := tx.Exec(`INSERT INTO polled (flow, name) SELECT $1, $2
			WHERE NOT EXISTS (SELECT 1 FROM polled WHERE flow = $1 AND name = $2)`, flow, name); err != nil {
			return err
		}
		return tx.Get("SELECT id, state FROM polled WHERE flow = $1 AND name = $2", flow, name).Scan(&p.ID, &p.State)
	})
	if err == nil {
		p.Headers, err = s.blobs(ctx, "SELECT header FROM polled_pages WHERE polled = $1", p.ID)
	}
	if err == nil {
		p.Journal, err = s.blobs(ctx, "SELECT entries FROM polled_journal WHERE polled = $1 ORDER BY id", p.ID)
	}
	return p, err
}

func (s *Store) blobs(ctx context.Context, query string, args ...any) (blobs [][]byte, err error) {
	err = s.Each(ctx, func(row Scanner) error {
		var blob []byte
		err := row.Scan(&blob)
		blobs = append(blobs, blob)
		return err
	}, query, args...)
	return blobs, err
}

// PolledEntries returns the entries of one page.
func (s *Store) PolledEntries(ctx context.Context, polled, number int64) (entries string, err error) {
	err = s.Get(ctx, "SELECT coalesce(entries, '') FROM polled_pages WHERE polled = $1 AND number = $2", polled, number).Scan(&entries)
	return entries, err
}

// ForgetPolled forgets one table.
func (s *Store) ForgetPolled(ctx context.Context, polled int64) error {
	_, err := s.Exec(ctx, "DELETE FROM polled WHERE id = $1", polled)
	return err
}

// ForgetAllPolled forgets all of a flow's tables.
func (s *Store) ForgetAllPolled(ctx context.Context, flow int64) error {
	_, err := s.Exec(ctx, "DELETE FROM polled WHERE flow = $1", flow)
	return err
}

// Apply writes the update as part of a transaction.
func (u PolledUpdate) Apply(tx *Tx) (err error) {
	exec := func(query string, args ...any) {
		if err == nil {
			_, err = tx.Exec(query, append([]any{u.ID}, args...)...)
		}
	}
	if u.State != nil {
		exec("UPDATE polled SET state = $2 WHERE id = $1", u.State)
	}
	for _, page := range u.Pages {
		if page.KeepEntries {
			exec("UPDATE polled_pages SET header = $3 WHERE polled = $1 AND number = $2", page.Number, page.Header)
		} else {
			exec(`INSERT INTO polled_pages VALUES ($1, $2, $3, $4)
				ON CONFLICT (polled, number) DO UPDATE SET header = excluded.header, entries = excluded.entries`, page.Number, page.Header, page.Entries)
		}
	}
	for _, number := range u.DropPages {
		exec("DELETE FROM polled_pages WHERE polled = $1 AND number = $2", number)
	}
	if u.ClearJournal {
		exec("DELETE FROM polled_journal WHERE polled = $1")
	}
	if len(u.Journal) > 0 {
		exec("INSERT INTO polled_journal (polled, entries) VALUES ($1, $2)", u.Journal)
	}
	return err
}
