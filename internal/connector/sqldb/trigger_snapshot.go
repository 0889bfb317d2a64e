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
	arrived   bool // A row came to it, and no entry since says that the row left.
	sent      bool
}

// touched is the keys that one page of entries names in one table.
type touched struct {
	byKey    map[string]*touch
	order    []*touch
	metTwice record.Key // One for which a second row was read.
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
	current.arrived = op == EntryInsert || op == EntryMove || current.arrived && op != EntryDelete
	if op == EntryMove {
		previous := page[table].touch(r.decodeKey(table, values[4+r.keyWidth:]), entry.At, false)
		if previous.arrived = previous == current; previous.from != nil {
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

// sendRows adds each touched key's row to the block, or its Delete where it has none. Keys that rows have
// arrived at go last: then each move can be told from a delete and an insert, and a row that has
// gone is deleted before another takes its place.
func (r *snapshotRead) sendRows(ctx context.Context, table *connector.Table, keys *touched) error {
	for _, arrived := range []bool{false, true} {
		var wanted []record.Key
		for _, t := range keys.order {
			if t.arrived == arrived {
				wanted = append(wanted, t.key)
			}
		}
		if err := r.lookUp(ctx, table, wanted, r.rowSender(ctx, table, keys, arrived)); err != nil {
			return err
		}
		for _, t := range keys.order {
			if !t.sent && (arrived || !t.arrived && !t.movedAway) {
				r.addDelete(table, t)
				if err := r.appendIfFull(ctx); err != nil {
					return err
				}
			}
		}
	}
	return r.refuseRepeated(ctx, table, keys.metTwice)
}

// refuseRepeated returns a Setup error if several rows have a key that the database does not guarantee.
func (r *snapshotRead) refuseRepeated(ctx context.Context, table *connector.Table, key record.Key) error {
	if key == nil || table.IsUnique(table.Key) {
		return nil
	}
	rows := 0
	err := r.DB.LookupIn(ctx, r.session, table, table.Key, []record.Key{key}, func([]record.Value) error { rows++; return nil })
	if rows > 1 {
		return connector.Setupf("remove the duplicates, or name columns in `key` that identify one row",
			"the key of %s is not unique: several rows have %s", table.Table, key.JSON(table.KeyNames()))
	}
	return err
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

func (r *snapshotRead) rowSender(ctx context.Context, table *connector.Table, keys *touched, arrived bool) connector.Emit {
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
		} else if !arrived && t.arrived {
			return nil // It has a key of its own among those still to be looked up.
		}
		op := record.Upsert
		switch {
		case t.sent && key.Whole():
			keys.metTwice = t.key
			return nil
		case arrived && t.from != nil && !t.from.arrived && !t.from.sent:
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
	r.block.Add(table.Schema, record.Delete, t.at, table.RowOf(t.key))
}

func (r *snapshotRead) appendIfFull(ctx context.Context) error {
	if r.block.Size() < 2*connector.BlockBytes {
		return nil
	}
	full := r.block
	full.Open, full.Position, r.block = true, r.position.encode(), new(record.Block)
	return r.sink.Append(ctx, full)
}
