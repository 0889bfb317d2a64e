package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// postgresEpoch is 2000-01-01, from which the protocol counts, in Unix microseconds.
const postgresEpoch = 946_684_800_000_000

var errMalformed = errors.New("the server sent a malformed replication message")

// decoder turns pgoutput's messages into a block. Row messages are read in place, since the
// library's parser allocates for every value.
type decoder struct {
	tables    []*connector.Table
	relations map[uint32]*relation
	// checkVersion returns connector.ErrChanged if the tables are no longer as they were described.
	checkVersion func(context.Context) error

	block        *record.Block
	position     logPosition // Just after the block.
	transactions []uint32    // Those with changes in the block.
	incomplete   int         // Rows of the block that lack a value.
	rereadBytes  int         // The size of such a row, as last seen.

	inTransaction bool
	transaction   uint32
	commit        pglogrepl.LSN
	commitTime    int64
	seen          int64 // Changes of this transaction so far.

	oldRow, newRow []record.Value
}

// relation lays a table's columns as the log has them over those that are captured.
type relation struct {
	table  *connector.Table
	places []int // For each column in the log, its index in the table, or -1.
	kinds  []record.Kind
	keyed  []bool // For each column in the log, whether it is in the replica identity.
}

func newDecoder(tables []*connector.Table, position logPosition, checkVersion func(context.Context) error) *decoder {
	return &decoder{
		tables: tables, relations: map[uint32]*relation{}, checkVersion: checkVersion,
		block: new(record.Block), position: position, rereadBytes: connector.BlockBytes / 4,
	}
}

// weight is the size that the block will have once its rows are complete.
func (d *decoder) weight() int { return d.block.Size() + d.incomplete*d.rereadBytes }

// take hands over the block and starts another.
func (d *decoder) take() (block *record.Block, transactions []uint32, incomplete bool) {
	block, transactions, incomplete = d.position.block(), d.transactions, d.incomplete > 0
	block.Batches, block.Order = d.block.Batches, d.block.Order
	d.block, d.transactions, d.incomplete = new(record.Block), nil, 0
	if d.inTransaction {
		d.transactions = []uint32{d.transaction}
	}
	return block, transactions, incomplete
}

// passed notes that the server has sent every commit before a place in the WAL.
func (d *decoder) passed(lsn pglogrepl.LSN) {
	if !d.inTransaction && lsn > d.position.LSN && lsn > d.position.Commit {
		d.position.LSN, d.position.Sent, d.position.Commit = lsn, 0, 0
	}
}

func (d *decoder) decode(ctx context.Context, data []byte) error {
	switch kind := data[0]; {
	case kind == 'B' && len(data) >= 21:
		d.inTransaction, d.seen = true, 0
		d.commit, d.commitTime = pglogrepl.LSN(binary.BigEndian.Uint64(data[1:])), int64(binary.BigEndian.Uint64(data[9:]))+postgresEpoch
		d.transaction = binary.BigEndian.Uint32(data[17:])
		d.transactions = append(d.transactions, d.transaction)
	case kind == 'C' && len(data) >= 18:
		d.inTransaction = false
		d.passed(pglogrepl.LSN(binary.BigEndian.Uint64(data[10:])))
	case kind == 'R':
		var message pglogrepl.RelationMessage
		if err := message.Decode(data[1:]); err != nil {
			return err
		}
		return d.describe(ctx, &message)
	case (kind == 'I' || kind == 'U' || kind == 'D' || kind == 'T') && len(data) >= 6:
		// A transaction that was cut short is sent again from its start.
		if d.seen++; d.commit == d.position.Commit && d.seen <= d.position.Sent {
			return nil
		}
		d.position.Commit, d.position.Sent = d.commit, d.seen
		if kind == 'T' {
			d.truncate(data[6:])
			return nil
		}
		return d.change(kind, d.relations[binary.BigEndian.Uint32(data[1:])], data[5:])
	case kind != 'O' && kind != 'Y': // Origins and types say nothing that we need.
		return errMalformed
	}
	return nil
}

func (d *decoder) describe(ctx context.Context, message *pglogrepl.RelationMessage) error {
	index := slices.IndexFunc(d.tables, func(table *connector.Table) bool {
		return table.Path[0] == message.Namespace && table.Path[1] == message.RelationName
	})
	if index < 0 {
		// It is a partition, which is sent under its parent's id, or it is no longer captured.
		delete(d.relations, message.RelationID)
		return nil
	}
	r := &relation{table: d.tables[index]}
	names := r.table.Names()
	for _, column := range message.Columns {
		place, kind := slices.Index(names, column.Name), record.Text
		if place >= 0 {
			kind = r.table.Columns[place].Type.Kind
		}
		if then, known := knownTypes[column.DataType]; known {
			kind = then.Kind // The column may have had another type when the change was made.
		}
		r.places, r.kinds, r.keyed = append(r.places, place), append(r.kinds, kind), append(r.keyed, column.Flags&1 != 0)
	}
	d.relations[message.RelationID] = r
	if slices.Contains(r.places, -1) {
		r.placeRenamed(message)
		return d.checkVersion(ctx)
	}
	return nil
}

func (d *decoder) truncate(ids []byte) {
	for ; len(ids) >= 4; ids = ids[4:] {
		if r := d.relations[binary.BigEndian.Uint32(ids)]; r != nil {
			d.block.Add(r.table.Schema, record.Truncate, d.commitTime, nil)
		}
	}
}

func (d *decoder) change(kind byte, r *relation, data []byte) (err error) {
	if r == nil {
		return nil
	}
	hasOld := data[0] == 'K' || data[0] == 'O'
	if hasOld {
		if d.oldRow, data, err = r.tuple(d.oldRow[:0], data); err != nil {
			return err
		}
	}
	if kind == 'D' {
		if !hasOld {
			return errMalformed
		}
		d.block.Add(r.table.Schema, record.Delete, d.commitTime, d.oldRow)
		return nil
	}
	if d.newRow, _, err = r.tuple(d.newRow[:0], data); err != nil {
		return err
	}
	op := record.Upsert
	if kind == 'I' {
		op = record.Insert
	}
	if hasOld {
		for i, v := range d.newRow {
			if v.Kind == record.Absent {
				d.newRow[i] = d.oldRow[i]
			}
		}
		if slices.ContainsFunc(r.table.Key, func(i int) bool { return !bytes.Equal(d.oldRow[i].Bytes, d.newRow[i].Bytes) }) {
			d.block.Add(r.table.Schema, record.Delete, d.commitTime, d.oldRow)
			op = record.Moved
		}
	}
	if lacksValue(d.block.Add(r.table.Schema, op, d.commitTime, d.newRow)) {
		d.incomplete++
	}
	return nil
}

func lacksValue(row record.Row) bool {
	return row.Op().Writes() && slices.Contains(row.Kinds(), record.Absent)
}

// tuple appends a row in the table's layout, and returns the rest of the message. What the log
// leaves out is Absent: unchanged TOAST values, generated columns, and all but the key of an old row.
func (r *relation) tuple(row []record.Value, data []byte) ([]record.Value, []byte, error) {
	if len(data) < 3 || int(binary.BigEndian.Uint16(data[1:])) != len(r.places) {
		return nil, nil, errMalformed
	}
	keyOnly := data[0] == 'K'
	data = data[3:]
	for range r.table.Columns {
		row = append(row, record.Value{Kind: record.Absent})
	}
	for i, place := range r.places {
		v := record.Value{Kind: record.Absent}
		switch {
		case len(data) >= 5 && data[0] == 't' && int(binary.BigEndian.Uint32(data[1:])) <= len(data)-5:
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			v, data = decode(data[5:end], r.kinds[i]), data[end:]
		case len(data) > 0 && (data[0] == 'n' || data[0] == 'u'):
			if data[0] == 'n' && (!keyOnly || r.keyed[i]) {
				v.Kind = record.Null
			}
			data = data[1:]
		default:
			return nil, nil, errMalformed
		}
		if place >= 0 {
			row[place] = v
		}
	}
	return row, data, nil
}
