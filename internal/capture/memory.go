package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// memory is, for each key of a polled table, the hash of the row that the log last carried. It changes
// in the transaction that appends to the log, so no crash can make it claim more or less.
//
// Sweeps keep it in pages by key range. Only the database can tell which range has a key, so what is
// learnt of single keys goes into a journal, which overrides the pages until a sweep folds it in.
type memory struct {
	store *store.Store
	log   *changelog.Log
	id    int64

	state     tableState
	pages     []page
	recent    map[string]note  // The journal's outcome, by identity.
	doubts    map[string]entry // Those of recent that are doubtful.
	journaled int              // How many entries the journal has.
	round     int              // How many sweeps have begun since this was loaded.
}

type note struct {
	entry
	round int
}

// tableState is stored as JSON.
type tableState struct {
	// Key, Columns and Watermark describe what the keys, the hashes and the marks were taken of.
	Key       string `json:"key"`
	Columns   string `json:"columns"`
	Watermark string `json:"watermark"`
	Marks     marks  `json:"marks"`
	SweptAt   int64  `json:"swept_at"`       // When the last whole sweep began.
	Owed      bool   `json:"owed,omitempty"` // Polls have left changes for a sweep to find.
}

func loadMemory(ctx context.Context, s *Source, table string) (*memory, error) {
	stored, err := s.Store.EnsurePolled(ctx, s.Flow.ID, table)
	if err != nil {
		return nil, err
	}
	m := &memory{store: s.Store, log: s.Log, id: stored.ID, recent: map[string]note{}, doubts: map[string]entry{}}
	if err := m.restore(stored); err != nil {
		return nil, fmt.Errorf("read what is remembered of %s: %w", table, err)
	}
	return m, nil
}

func (m *memory) restore(stored store.Polled) (err error) {
	if stored.State != nil && json.Unmarshal(stored.State, &m.state) != nil {
		return record.ErrDamaged
	}
	for _, data := range stored.Journal {
		entries, err := decodeEntries(nil, string(data))
		if err != nil {
			return err
		}
		m.note(entries)
	}
	m.pages, err = chainPages(stored.Headers)
	return err
}

func (m *memory) note(entries []entry) {
	m.journaled += len(entries)
	for _, e := range entries {
		e.key = strings.Clone(e.key) // It may be part of a whole page.
		identity := e.identity()
		if delete(m.doubts, identity); e.hash == doubtful {
			m.doubts[identity] = e
		}
		if e.hash == paged {
			delete(m.recent, identity)
		} else {
			m.recent[identity] = note{e, m.round}
		}
	}
}

// override returns what the journal says of an entry's key, if anything, or else the hash from its page.
func (m *memory) override(e entry, fromPage uint64) (hash uint64, noted bool) {
	if len(m.recent) > 0 {
		if note, noted := m.recent[e.identity()]; noted {
			return note.hash, true
		}
	}
	return fromPage, false
}

// change is what one transaction appends to the log and makes the memory learn.
type change struct {
	block record.Block
	notes []entry
	state *tableState
	pages []store.PolledPage
	drop  []int64 // Numbers of pages.
}

// add puts a row into the change, and commits what it has once that makes a block.
func (m *memory) add(ctx context.Context, c *change, schema *record.Schema, op record.Op, values []record.Value, e entry) error {
	c.block.Add(schema, op, record.Now(), values[:len(schema.Columns)])
	if c.notes = append(c.notes, e); c.block.Size() < connector.BlockBytes {
		return nil
	}
	return m.commit(ctx, c)
}

// commit makes a change durable and empties it. The caller brings m.pages into line.
func (m *memory) commit(ctx context.Context, c *change) (err error) {
	update := store.PolledUpdate{ID: m.id, Pages: c.pages, DropPages: c.drop, Journal: encodeEntries(c.notes)}
	if c.state != nil {
		update.State, _ = json.Marshal(c.state) // Plain fields always marshal.
	}
	if block := c.block; block.Len() > 0 || block.Gap != nil {
		err = m.log.AppendWith(ctx, &block, update.Apply)
	} else if c.state != nil || len(c.notes)+len(c.pages)+len(c.drop) > 0 {
		err = m.store.Write(ctx, update.Apply)
	}
	if err != nil {
		return err
	}
	if m.note(c.notes); c.state != nil {
		m.state = *c.state
	}
	*c = change{}
	return m.compact(ctx)
}

// compact rewrites the journal once most of it has been overridden.
func (m *memory) compact(ctx context.Context) error {
	const slack = 10_000
	if m.journaled <= 2*len(m.recent)+slack {
		return nil
	}
	entries := make([]entry, 0, len(m.recent))
	fresh := make(map[string]note, len(m.recent)) // A map never shrinks.
	maps.Copy(fresh, m.recent)
	for _, note := range fresh {
		entries = append(entries, note.entry)
	}
	m.recent, m.journaled = fresh, len(entries)
	return m.store.Write(ctx, store.PolledUpdate{ID: m.id, ClearJournal: true, Journal: encodeEntries(entries)}.Apply)
}

// doubt durably marks keys to be read again and sent.
func (m *memory) doubt(ctx context.Context, entries []entry) error {
	var c change
	for _, e := range entries {
		if e.keyed() {
			c.notes = append(c.notes, e.with(doubtful))
		}
	}
	return m.commit(ctx, &c)
}
