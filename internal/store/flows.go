package store

import (
	"context"
	"strconv"
)

// Flow is what the store knows of a flow.
type Flow struct {
	ID         int64
	Name       string
	Connection string // The source's.
	Method     string // How it captures, or "" while nothing has been installed.
	Status     string // JSON, as last reported.
}

// Destination is what the store knows of one of a flow's destinations.
type Destination struct {
	ID         int64
	Name       string
	Connection string
	Place      string // Its database and table as it was last written, or "".
	Ledger     LedgerPlace
	Sequence   int64 // It needs no block before this one.
}

// LedgerPlace says where a destination's marks are kept. It is "" until they are first claimed.
type LedgerPlace string

// The places.
const (
	InDestination LedgerPlace = "destination"
	InStore       LedgerPlace = "store"
)

// CaptureID names what a flow installs in its source.
func (s *Store) CaptureID(flow int64) string { return s.Installation + strconv.FormatInt(flow, 10) }

// LedgerID names a destination's marks in its position table.
func (s *Store) LedgerID(destination int64) string {
	return s.Installation + "/" + strconv.FormatInt(destination, 10)
}

// Flows returns every flow that has run and has not been removed.
func (s *Store) Flows(ctx context.Context) (flows []Flow, err error) {
	err = s.Each(ctx, func(row Scanner) error {
		var f Flow
		err := row.Scan(&f.ID, &f.Name, &f.Connection, &f.Method, &f.Status)
		flows = append(flows, f)
		return err
	}, "SELECT id, name, connection, method, status FROM flows ORDER BY id")
	return flows, err
}

// FindFlow returns a flow, with ID 0 if there is none of that name.
func (s *Store) FindFlow(ctx context.Context, name string) (Flow, error) {
	flows, err := s.Flows(ctx)
	for _, flow := range flows {
		if flow.Name == name {
			return flow, err
		}
	}
	return Flow{}, err
}

// EnsureFlow returns a flow, adding it if it is new.
func (s *Store) EnsureFlow(ctx context.Context, name, connection string) (Flow, error) {
	if flow, err := s.FindFlow(ctx, name); err != nil || flow.ID != 0 {
		return flow, err
	}
	if _, err := s.Exec(ctx, "INSERT INTO flows (name, connection) VALUES ($1, $2)", name, connection); err != nil {
		return Flow{}, err
	}
	return s.FindFlow(ctx, name)
}

// SetCapture records where and how a flow captures.
func (s *Store) SetCapture(ctx context.Context, flow int64, connection, method string) error {
	_, err := s.Exec(ctx, "UPDATE flows SET connection = $2, method = $3 WHERE id = $1", flow, connection, method)
	return err
}

// Report records a flow's status, and for each destination by id the first block that it needs.
func (s *Store) Report(ctx context.Context, flow int64, status string, sequences map[int64]int64) error {
	return s.Write(ctx, func(tx *Tx) error {
		for destination, sequence := range sequences {
			if _, err := tx.Exec("UPDATE destinations SET sequence = $2 WHERE id = $1", destination, sequence); err != nil {
				return err
			}
		}
		_, err := tx.Exec("UPDATE flows SET status = $2 WHERE id = $1", flow, status)
		return err
	})
}

// RemoveFlow forgets a flow with its log, its destinations and their failed records.
func (s *Store) RemoveFlow(ctx context.Context, flow int64) error {
	if _, err := s.Exec(ctx, "DELETE FROM flows WHERE id = $1", flow); err != nil {
		return err
	}
	return s.Shrink(ctx)
}

// Destinations returns every destination that a flow has had.
func (s *Store) Destinations(ctx context.Context, flow int64) (destinations []Destination, err error) {
	err = s.Each(ctx, func(row Scanner) error {
		var d Destination
		err := row.Scan(&d.ID, &d.Name, &d.Connection, &d.Place, &d.Ledger, &d.Sequence)
		destinations = append(destinations, d)
		return err
	}, "SELECT id, name, connection, place, ledger, sequence FROM destinations WHERE flow = $1 ORDER BY id", flow)
	return destinations, err
}

// EnsureDestination returns a destination, adding it at this sequence if it is new.
func (s *Store) EnsureDestination(ctx context.Context, flow int64, name, connection string, sequence int64) (Destination, error) {
	d := Destination{Name: name, Connection: connection}
	err := s.Write(ctx, func(tx *Tx) error {
		return tx.Get(`INSERT INTO destinations (flow, name, connection, sequence) VALUES ($1, $2, $3, $4)
			ON CONFLICT (flow, name) DO UPDATE SET connection = excluded.connection RETURNING id, ledger, sequence`,
			flow, name, connection, sequence).Scan(&d.ID, &d.Ledger, &d.Sequence)
	})
	return d, err
}

// SetPlace records a destination's Place.
func (s *Store) SetPlace(ctx context.Context, destination int64, place string) error {
	_, err := s.Exec(ctx, "UPDATE destinations SET place = $2 WHERE id = $1", destination, place)
	return err
}

// RenameDestination gives a destination another name and connection.
func (s *Store) RenameDestination(ctx context.Context, flow int64, from, to, connection string) error {
	return s.Write(ctx, func(tx *Tx) error {
		_, err := tx.Exec("UPDATE destinations SET name = $3, connection = $4 WHERE flow = $1 AND name = $2", flow, from, to, connection)
		if err == nil {
			_, err = tx.Exec("UPDATE OR REPLACE paused SET destination = $3 WHERE flow = $1 AND destination = $2", flow, from, to)
		}
		return err
	})
}

// Verified returns when a flow was last verified on its timer, in Unix microseconds, or 0.
func (s *Store) Verified(ctx context.Context, flow int64) (at int64, err error) {
	err = s.Get(ctx, "SELECT verified FROM flows WHERE id = $1", flow).Scan(&at)
	return at, err
}

// SetVerified records that time.
func (s *Store) SetVerified(ctx context.Context, flow, at int64) error {
	_, err := s.Exec(ctx, "UPDATE flows SET verified = $2 WHERE id = $1", flow, at)
	return err
}
