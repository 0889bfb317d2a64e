package record

import "encoding/binary"

// Row points at one row of a batch.
type Row struct {
	Batch *Batch
	Index int
}

// Schema returns the schema of the row's batch.
func (r Row) Schema() *Schema { return r.Batch.Schema }

// Op returns what happened to the row.
func (r Row) Op() Op { return r.Batch.ops[r.Index] }

// At returns the time of the change in Unix microseconds.
func (r Row) At() int64 { return r.Batch.times[r.Index] }

// Value returns one column's value, which shares the batch's memory.
func (r Row) Value(column int) Value {
	b := r.Batch
	cell := r.Index*len(b.Schema.Columns) + column
	end := b.ends[cell+1]
	return Value{b.kinds[cell], b.data[b.ends[cell]:end:end]}
}

// Kinds returns the kind of each of the row's values.
func (r Row) Kinds() []Kind {
	width := len(r.Batch.Schema.Columns)
	return r.Batch.kinds[r.Index*width : (r.Index+1)*width]
}

// Values appends all of the row's values to dst.
func (r Row) Values(dst []Value) []Value {
	for column := range r.Batch.Schema.Columns {
		dst = append(dst, r.Value(column))
	}
	return dst
}

// Size returns the total size of the row's values.
func (r Row) Size() int {
	width := len(r.Batch.Schema.Columns)
	return int(r.Batch.ends[(r.Index+1)*width] - r.Batch.ends[r.Index*width])
}

// Key is the values of a key's columns, in the key's order.
type Key []Value

// Key returns the row's key, which shares the batch's memory.
func (r Row) Key() Key {
	key := make(Key, len(r.Batch.Schema.Key))
	for i, column := range r.Batch.Schema.Key {
		key[i] = r.Value(column)
	}
	return key
}

// Clone returns a copy of k that shares no memory with it.
func (k Key) Clone() Key {
	clone := make(Key, len(k))
	for i, v := range k {
		clone[i] = v.Clone()
	}
	return clone
}

// AppendIdentity appends bytes that two rows share exactly when their keys are the same.
// Parked records are stored under them, so the encoding is part of the store's format.
func (r Row) AppendIdentity(dst []byte) []byte {
	for _, column := range r.Batch.Schema.Key {
		dst = r.Value(column).appendIdentity(dst)
	}
	return dst
}

// AppendIdentity is Row.AppendIdentity for a key on its own.
func (k Key) AppendIdentity(dst []byte) []byte {
	for _, v := range k {
		dst = v.appendIdentity(dst)
	}
	return dst
}

// appendIdentity puts the length first, so that identities sort as natural numbers do.
func (v Value) appendIdentity(dst []byte) []byte {
	kind, text := v.Kind, v.Bytes
	if kind == Decimal || kind == Float {
		// To a database 1, 1.0 and 1.00 are one key, and so are 0 and -0.
		if kind == Decimal {
			text = TrimFraction(text)
		}
		if string(text) == "-0" {
			text = text[1:]
		}
		kind = Int
	}
	dst = append(dst, byte(kind))
	dst = binary.AppendUvarint(dst, uint64(len(text)))
	return append(dst, text...)
}

// Whole reports whether every part of the key is present. Only such a key identifies a row.
func (k Key) Whole() bool {
	for _, v := range k {
		if !v.Present() {
			return false
		}
	}
	return true
}
