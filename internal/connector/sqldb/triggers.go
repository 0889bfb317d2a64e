package sqldb

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Triggers log each change as an entry in one table per capture, named by ChangesTable:
//
//	id        a positive 64-bit number that is never used again; for one key, later changes have higher ones
//	tbl       the table's Tag
//	op        one of the Entry letters
//	at        the time, in Unix microseconds
//	usr       the database user
//	k1 … k16  the row's key
//	o1 … o16  for EntryMove, the key that it had
const (
	EntryInsert   = "I"
	EntryUpdate   = "U" // Also for a row that may have changed or gone.
	EntryDelete   = "D"
	EntryMove     = "M"
	EntryTruncate = "T"
)

// MaxKeyColumns is the widest key that triggers can log.
const MaxKeyColumns = 16

// ChangesTable names a capture's table of entries.
func ChangesTable(id string) string { return connector.OwnPrefix + id + "_changes" }

// Tag returns the number that stands for a table in entries.
func Tag(table string) int64 { return int64(xxh3.HashString(table) >> 16) }

// TriggerName names what a capture installs for one table; role is a few letters.
func TriggerName(id, table, role string) string {
	return fmt.Sprintf("%s%s_%012x_%s", connector.OwnPrefix, id, Tag(table), role)
}

// CaptureID returns the id in the name of something that a capture installed.
func CaptureID(name string) (id string, ok bool) {
	rest, ours := strings.CutPrefix(name, connector.OwnPrefix)
	id, _, _ = strings.Cut(rest, "_")
	return id, ours && name != LedgerTable
}

// KeyColumns lists the first so many of an entry's columns k or o, each followed by a suffix such as a type.
func KeyColumns(letter string, count int, suffix string) string {
	columns := make([]string, count)
	for i := range columns {
		columns[i] = letter + strconv.Itoa(i+1) + suffix
	}
	return strings.Join(columns, ", ")
}

// TriggerEngine is the part of trigger capture that differs between engines.
type TriggerEngine interface {
	// Inspect and Remove are connector.Capturer's.
	Inspect(ctx context.Context, capture connector.Capture) (connector.Installation, error)
	Remove(ctx context.Context, id string) error
	// Survey returns a stamp for each table whose triggers, and the table of entries, are in force
	// just as Install would make them. A stamp changes, where the engine can tell, if they were
	// ever replaced or disabled. It is asked every few seconds.
	Survey(ctx context.Context, capture connector.Capture) (map[string]string, error)
	// Install makes what Survey does not find, leaves the rest in force, and removes this
	// capture's triggers from tables that no longer need them. Every write that commits after it
	// returns is logged.
	Install(ctx context.Context, capture connector.Capture) error
	// DecodeKey gives an entry's key column, as the database holds it, the canonical form that
	// Session.Query gives the row's own. The result may share raw's memory.
	DecodeKey(raw record.Value, t record.Type) record.Value
}

// TruncateBlind is a TriggerEngine whose TRUNCATE fires no trigger.
type TruncateBlind interface {
	// AllNew reports whether every row of the table, if it has any, has an EntryInsert or an
	// EntryMove in the session's snapshot, which holds so many of those for it. The entry whose
	// id is anchor was read before, and does not count.
	AllNew(ctx context.Context, session Session, id string, table *connector.Table, entries, anchor int64) (bool, error)
}

// EntryDeleter is a TriggerEngine whose DELETE of a range would wait for the uncommitted entries beside it.
type EntryDeleter interface {
	// DeleteEntries returns a statement that touches no entry but these.
	DeleteEntries(id string, entries []int64) *Statement
}

// TriggerCapturer implements connector.Capturer on a TriggerEngine.
type TriggerCapturer struct {
	TriggerEngine
	DB *DB
	// InOrder says that entries commit in the order of their ids. Then a cursor is safe, and they need deleting only now and then.
	InOrder bool
	// NextID is SQL for a new entry's id, where the column has no default.
	NextID string
	// Tidy, unless nil, is called after many entries have been deleted.
	Tidy func(ctx context.Context, id string)
}

// triggerPosition is the Position of a block.
type triggerPosition struct {
	// Anchor is the newest entry that has been read. It stays in the table until there is a
	// newer one: if it is missing, the source was restored from a backup.
	Anchor anchor `json:"anchor"`
	// Stamps has the tables that have been followed without a break.
	Stamps map[string]string `json:"stamps"`
	// Empty has the tables known to have no rows, where the engine is TruncateBlind.
	Empty map[string]bool `json:"empty,omitempty"`
}

type anchor struct {
	ID int64 `json:"id"`
	At int64 `json:"at"`
}

func (p *triggerPosition) encode() []byte {
	text, _ := json.Marshal(p) // Plain fields always marshal.
	return text
}

// Inspect implements connector.Capturer.
func (c *TriggerCapturer) Inspect(ctx context.Context, capture connector.Capture) (connector.Installation, error) {
	for _, table := range capture.Tables {
		switch {
		case table.View:
			return connector.Installation{}, connector.Barredf("name its tables instead", "%s is a view, which has no changes of its own", table.Table)
		case len(table.Key) > MaxKeyColumns:
			return connector.Installation{}, connector.Setupf("name a narrower one with `key`",
				"the key of %s has more than the %d columns that triggers can log", table.Table, MaxKeyColumns)
		}
	}
	return c.TriggerEngine.Inspect(ctx, capture)
}

// Open implements connector.Capturer.
func (c *TriggerCapturer) Open(ctx context.Context, capture connector.Capture, position []byte, sink connector.Sink) (connector.Stream, error) {
	s := newTriggerStream(c, capture, sink)
	if position != nil {
		if err := json.Unmarshal(position, &s.position); err != nil {
			return nil, fmt.Errorf("read the capture's position: %w", err)
		}
	}
	reason, err := s.forgetBroken(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Install(ctx, capture); err != nil {
		return nil, fmt.Errorf("install triggers: %w", err)
	}
	if err := s.offerAnchor(ctx); err != nil {
		return nil, err
	}
	stamps, err := c.Survey(ctx, capture)
	if err != nil {
		return nil, err
	}
	gap := &record.Gap{Reason: reason}
	for _, table := range capture.Tables {
		if _, installed := stamps[table.Table]; !installed {
			return nil, connector.ErrChanged
		}
		if _, followed := s.position.Stamps[table.Table]; !followed {
			gap.Tables = append(gap.Tables, table.Table)
		}
	}
	if maps.Equal(stamps, s.position.Stamps) {
		return s, nil
	}
	s.position.Stamps = stamps
	if err := s.noteEmpty(ctx, gap.Tables); err != nil {
		return nil, err
	}
	return s, sink.Append(ctx, &record.Block{Position: s.position.encode(), Gap: gap})
}

// forgetBroken takes the tables that were not followed all the while out of the position, and says why.
// It does so durably before anything is installed again, so that a crash cannot hide the gap.
func (s *triggerStream) forgetBroken(ctx context.Context) (reason string, err error) {
	stamps, err := s.Survey(ctx, s.capture)
	if err != nil {
		return "", err
	}
	reason, before := "its capture is new", s.position.encode()
	for _, table := range s.capture.Tables {
		known, followed := s.position.Stamps[table.Table]
		if stamp, inForce := stamps[table.Table]; followed && (!inForce || stamp != known) {
			reason = "its triggers were dropped, disabled or out of date"
		}
	}
	maps.DeleteFunc(s.position.Stamps, func(table, known string) bool {
		stamp, inForce := stamps[table]
		return !inForce || stamp != known
	})
	anchored, err := s.anchored(ctx)
	if err != nil {
		return "", err
	}
	if !anchored {
		if len(s.position.Stamps) > 0 {
			reason = "the source was restored from a backup, or its table of changes was emptied"
		}
		s.position = triggerPosition{}
	}
	if after := s.position.encode(); string(after) != string(before) {
		err = s.sink.Append(ctx, &record.Block{Position: after})
	}
	return reason, err
}

// offerAnchor gives a position that has no anchor an entry, of no table, to read at once. Without
// an anchor, a position restored from a backup would not notice that later entries are gone.
func (s *triggerStream) offerAnchor(ctx context.Context) error {
	if s.position.Anchor.ID != 0 {
		return nil
	}
	columns, values := "tbl, op, at", fmt.Sprintf("0, '%s', %d", EntryUpdate, time.Now().UnixMicro())
	if s.NextID != "" {
		columns, values = "id, "+columns, s.NextID+", "+values
	}
	return s.DB.Exec(ctx, s.DB.SQL("INSERT INTO ").Name(s.changes).Add(" (", columns, ") VALUES (", values, ")").String())
}

func (s *triggerStream) anchored(ctx context.Context) (bool, error) {
	known := s.position.Anchor
	if known.ID == 0 {
		return true, nil
	}
	rows, err := s.DB.Strings(ctx, s.DB.SQL("SELECT 1 FROM ").Name(s.changes).Add(" WHERE id = ").Int(known.ID).Add(" AND at = ").Int(known.At))
	if err != nil && len(s.position.Stamps) == 0 && connector.Classify(err) == connector.Setup {
		return false, nil // The table of entries is gone as well.
	}
	return len(rows) > 0, err
}
