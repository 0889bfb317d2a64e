package sqldb

import (
	"context"
	"maps"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

const entriesPerPage = 20_000

// idRun is consecutive ids, all of which were read.
type idRun struct{ first, last int64 }

// snapshotRead turns the entries of one snapshot into blocks. All but the last are Open, so
// destinations show either none of the snapshot or all of it.
type snapshotRead struct {
	*triggerStream
	session Session
	block   *record.Block
	next    triggerPosition // The position once the last block is appended.
	runs    []idRun
	found   bool // The anchor was among the entries.
}

// touch is what one page of entries says about one key.
type touch struct {
	key       record.Key
	at        int64
	isNew     bool   // Its first entry created it.
	from      *touch // The key that its row had before.
	movedAway bool
	sent      bool
}

// touched is the keys that one page of entries names in one table.
type touched struct {
	byKey map[string]*touch
	order []*touch
}

func (s *triggerStream) readSnapshot(ctx context.Context, emptied []string) ([]idRun, error) {
	session, err := s.DB.Session(ctx, Snapshot)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	r := &snapshotRead{triggerStream: s, session: session, block: new(record.Block), next: s.position}
	r.next.Empty = maps.Clone(s.position.Empty)
	if err := r.findTruncates(ctx, emptied); err != nil {
		return nil, err
	}
	for after, more := s.floor(), true; more; {
		if more, err = r.readPage(ctx, after); err != nil {
			return nil, err
		}
		if more {
			after = r.runs[len(r.runs)-1].last
		}
	}
	session.Close()
	if s.position.Anchor.ID != 0 && !r.found {
		return nil, connector.ErrChanged
	}
	r.block.Position = r.next.encode()
	if err := s.sink.Append(ctx, r.block); err != nil {
		return nil, err
	}
	s.position = r.next
	return r.runs, nil
}

func (r *snapshotRead) readPage(ctx context.Context, after int64) (more bool, err error) {
	ctx, cancel := r.patiently(ctx)
	defer cancel()
	query := r.DB.SQL("SELECT id, tbl, op, at, ", KeyColumns("k", r.keyWidth, ""), ", ", KeyColumns("o", r.keyWidth, ""), " FROM ")
	query.Name(r.changes).Add(" WHERE id > ").Int(after).Add(" ORDER BY id LIMIT ").Int(entriesPerPage)
	page, count := map[*connector.Table]*touched{}, 0
	err = r.session.Query(ctx, query, nil, func(values []record.Value) error {
		count++
		r.noteEntry(page, values)
		return nil
	})
	if err != nil {
		return false, err
	}
	for _, table := range r.capture.Tables {
		if keys := page[table]; keys != nil {
			if err := r.sendRows(ctx, table, keys); err != nil {
				return false, err
			}
		}
	}
	return count == entriesPerPage, nil
}

func (r *snapshotRead) noteEntry(page map[*connector.Table]*touched, values []record.Value) {
	entry, table, op := anchor{values[0].Int64(), values[3].Int64()}, r.tables[values[1].Int64()], values[2].String()
	if last := len(r.runs) - 1; last >= 0 && r.runs[last].last == entry.ID-1 {
		r.runs[last].last = entry.ID
	} else {
		r.runs = append(r.runs, idRun{entry.ID, entry.ID})
	}
	r.next.Anchor = entry
	switch {
	case entry == r.position.Anchor:
		r.found = true
		return
	case table == nil: // It is no longer captured.
		return
	case op == EntryTruncate:
		delete(page, table)
		r.block.Add(table.Schema, record.Truncate, entry.At, nil)
		return
	case page[table] == nil:
		page[table] = &touched{byKey: map[string]*touch{}}
	}
	current := page[table].touch(r.decodeKey(table, values[4:]), entry.At, op == EntryInsert || op == EntryMove)
	if op == EntryMove {
		previous := page[table].touch(r.decodeKey(table, values[4+r.keyWidth:]), entry.At, false)
		if previous.from != nil {
			previous = previous.from
		}
		if previous != current {
			current.from, previous.movedAway = previous, true
		}
	}
}

func (r *snapshotRead) decodeKey(table *connector.Table, raw []record.Value) record.Key {
	key := make(record.Key, len(table.Key))
	for i, column := range table.Key {
		if raw[i].Present() {
			key[i] = r.DecodeKey(raw[i].Clone(), table.Columns[column].Type)
		}
	}
	return key
}

func (t *touched) touch(key record.Key, at int64, isNew bool) *touch {
	var buffer [64]byte
	identity := key.AppendIdentity(buffer[:0])
	known := t.byKey[string(identity)]
	if known == nil {
		known = &touch{key: key, isNew: isNew}
		t.byKey[string(identity)], t.order = known, append(t.order, known)
	}
	known.at = at
	return known
}

// sendRows adds each touched key's row to the block, or its Delete where it has none. The keys
// that rows moved away from go first, so that each move can be told from a delete and an insert.
func (r *snapshotRead) sendRows(ctx context.Context, table *connector.Table, keys *touched) error {
	for _, movedAway := range []bool{true, false} {
		var wanted []record.Key
		for _, t := range keys.order {
			if t.movedAway == movedAway {
				wanted = append(wanted, t.key)
			}
		}
		if err := r.lookUp(ctx, table, wanted, r.rowSender(ctx, table, keys, !movedAway)); err != nil {
			return err
		}
	}
	for _, t := range keys.order {
		if !t.sent {
			r.addDelete(table, t)
			if err := r.appendIfFull(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookUp also finds the rows with a NULL in their key, so that they are reported rather than passed over.
func (r *snapshotRead) lookUp(ctx context.Context, table *connector.Table, keys []record.Key, emit connector.Emit) error {
	if err := r.DB.LookupIn(ctx, r.session, table, table.AllColumns(), keys, emit); err != nil {
		return err
	}
	for _, key := range keys {
		if !key.Whole() {
			query := r.DB.SQL()
			types := query.Fetch(table, table.AllColumns())
			return r.session.Query(ctx, query.Add(" WHERE NOT (").keyed(table).Add(")"), types, emit)
		}
	}
	return nil
}

func (r *snapshotRead) rowSender(ctx context.Context, table *connector.Table, keys *touched, pairMoves bool) connector.Emit {
	key := make(record.Key, len(table.Key))
	var identity []byte
	return func(values []record.Value) error {
		for i, column := range table.Key {
			key[i] = values[column]
		}
		identity = key.AppendIdentity(identity[:0])
		t := keys.byKey[string(identity)]
		if t == nil {
			// The database found 'A' for the key 'a'. That row is sent as well.
			t = &touch{at: r.next.Anchor.At}
		} else if !pairMoves && !t.movedAway {
			return nil // It has a key of its own among those still to be looked up.
		}
		op := record.Upsert
		switch {
		case t.sent && key.Whole():
			return nil
		case pairMoves && t.from != nil && !t.from.sent:
			r.addDelete(table, t.from)
			op = record.Moved
		case t.isNew:
			op = record.Insert
		}
		t.sent = true
		delete(r.next.Empty, table.Table)
		r.block.Add(table.Schema, op, t.at, values)
		return r.appendIfFull(ctx)
	}
}

func (r *snapshotRead) addDelete(table *connector.Table, t *touch) {
	t.sent = true
	var buffer [32]record.Value
	values := buffer[:0]
	for range table.Columns {
		values = append(values, record.Value{Kind: record.Absent})
	}
	for i, column := range table.Key {
		values[column] = t.key[i]
	}
	r.block.Add(table.Schema, record.Delete, t.at, values)
}

func (r *snapshotRead) appendIfFull(ctx context.Context) error {
	if r.block.Size() < 2*connector.BlockBytes {
		return nil
	}
	full := r.block
	full.Open, full.Position, r.block = true, r.position.encode(), new(record.Block)
	return r.sink.Append(ctx, full)
}
