package mapping

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/record"
)

const (
	// A table's cache is emptied when it passes cacheBytes, and cacheAge after its first row was asked for.
	cacheBytes = 16 << 20
	cacheAge   = 10 * time.Second
	// mostRounds bounds the lookups that one expression makes one after another.
	mostRounds = 32
	// entryCost is about what a row's bookkeeping takes, and valueCost each of its values'.
	entryCost, valueCost = 160, 32
)

// foundRow is a row of a looked-up table. It never changes.
type foundRow struct {
	values record.Key
	json   []byte
}

func (r *foundRow) size() int {
	size := entryCost + len(r.json)
	for _, v := range r.values {
		size += valueCost + len(v.Bytes)
	}
	return size
}

// lookupTable is a Table and its cache. A key with no row is never cached: its row may be about to arrive.
type lookupTable struct {
	Table
	schema *record.Schema

	mu      sync.Mutex
	cache   map[string]*foundRow
	size    int
	expires time.Time
}

// identity tells keys apart as expressions compare them.
func (t *lookupTable) identity(key record.Key) string {
	bare := make(record.Key, len(key))
	for i, v := range key {
		bare[i] = unpadded(v, t.schema.Columns[t.schema.Key[i]].Type)
	}
	return string(bare.AppendIdentity(nil))
}

func (t *lookupTable) cached(identity string) *foundRow {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.expires) {
		t.cache = nil
	}
	return t.cache[identity]
}

func (t *lookupTable) remember(identity string, row *foundRow, asked time.Time) {
	size := len(identity) + row.size()
	if size > cacheBytes {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	expires := asked.Add(cacheAge)
	if t.size += size; t.cache == nil || t.size > cacheBytes {
		t.cache, t.size, t.expires = map[string]*foundRow{}, size, expires
	}
	if t.cache[identity] = row; expires.Before(t.expires) {
		t.expires = expires
	}
}

type question struct {
	table    *lookupTable
	identity string
}

// answers is what one batch has looked up, so that all its rows see the same, whatever the cache does meanwhile.
type answers struct {
	places map[question]int // In rows, or -1 where the table has none.
	rows   []*foundRow
	size   int
	open   map[*lookupTable]map[string]record.Key // Still to be fetched; nil once the batch is resolved.
}

// row returns a looked-up row as a document whose n is its place, or errNotFetched after noting the question.
func (a *answers) row(table *lookupTable, key record.Key) (value, error) {
	if a == nil {
		return value{}, errNotFetched
	}
	q := question{table, table.identity(key)}
	place, known := a.places[q]
	switch {
	case known && place < 0:
		return value{}, nil
	case known:
	case a.open == nil:
		return value{}, errNotFetched
	default:
		row := table.cached(q.identity)
		if row == nil {
			if a.open[table] == nil {
				a.open[table] = map[string]record.Key{}
			}
			a.open[table][q.identity] = key
			return value{}, errNotFetched
		}
		place = a.add(q, row)
	}
	return value{kind: document, bytes: a.rows[place].json, n: int64(place)}, nil
}

func (a *answers) add(q question, row *foundRow) (place int) {
	place = len(a.rows)
	a.places[q], a.rows, a.size = place, append(a.rows, row), a.size+row.size()
	return place
}

// fetch answers a table's open questions. Its error is errBatchTooLarge once the answers fill their room.
func (a *answers) fetch(ctx context.Context, table *lookupTable, keys map[string]record.Key) error {
	asked, names := time.Now(), table.schema.Names()
	err := table.Fetch(ctx, slices.Collect(maps.Values(keys)), func(values []record.Value) error {
		identity := table.identity(table.schema.KeyOf(values))
		if keys[identity] == nil {
			return nil // The database's comparison is looser than ours.
		}
		if a.size > baseGrowth {
			return errBatchTooLarge
		}
		row := &foundRow{values: record.Key(values).Clone(), json: record.Key(values).JSON(names)}
		a.add(question{table, identity}, row)
		table.remember(identity, row, asked)
		return nil
	})
	if err != nil {
		return err
	}
	for identity := range keys {
		if _, found := a.places[question{table, identity}]; !found {
			a.places[question{table, identity}] = -1
		}
	}
	return nil
}

// Resolve fetches all that a batch's rows look up, and returns the mapping to apply to that batch.
// Each round asks each table once; a lookup that needs another's answer waits for the next. Its errors are the tables' own.
func (m *Mapping) Resolve(ctx context.Context, in *record.Batch) (*Mapping, error) {
	if len(m.lookups.tables) == 0 {
		return m, nil
	}
	resolved := *m
	a := &answers{places: map[question]int{}}
	resolved.answers = a
	defer func() { a.open = nil }()
	for range mostRounds {
		a.open = map[*lookupTable]map[string]record.Key{}
		if resolved.ask(in); len(a.open) == 0 {
			break
		}
		for table, keys := range a.open {
			if err := a.fetch(ctx, table, keys); errors.Is(err, errBatchTooLarge) {
				return &resolved, nil // The rows that have no answer are refused.
			} else if err != nil {
				return nil, err
			}
		}
	}
	return &resolved, nil
}

// ask runs the expressions that look something up, for their questions alone.
func (m *Mapping) ask(in *record.Batch) {
	run := application{Mapping: m}
	for i := range in.Len() {
		run.start(in.Row(i))
		op := run.decide()
		if !op.Writes() && op != record.Delete && op != record.Oversize {
			continue
		}
		for j := range m.fields {
			if f := &m.fields[j]; f.program != nil && f.program.looksUp && (op.Writes() || m.appends || f.inKey) {
				_, _ = f.program.run(&run.frame) // Apply meets the same failures.
			}
		}
	}
}
