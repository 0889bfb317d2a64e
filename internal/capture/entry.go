package capture

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/record"
)

// entry is a key and what is known of its row. Stored, it is the key's length, the key and the hash.
type entry struct {
	key  string // As appendValues writes it.
	hash uint64
}

// These stand where the hash of a row would.
const (
	absent   uint64 = iota // There is no such row.
	doubtful               // A destination may hold anything: the key must be read again and sent.
	paged                  // In the journal: the pages now have the truth.
	lowestHash
)

// appendValues is part of the store's format, as are the hashes taken of it.
func appendValues(dst []byte, values []record.Value) []byte {
	for _, v := range values {
		dst = append(binary.AppendUvarint(append(dst, byte(v.Kind)), uint64(len(v.Bytes))), v.Bytes...)
	}
	return dst
}

func (e entry) decodeKey() (key record.Key) {
	for rest := []byte(e.key); len(rest) > 0; {
		size, width := binary.Uvarint(rest[1:])
		end := 1 + width + int(size)
		key, rest = append(key, record.Value{Kind: record.Kind(rest[0]), Bytes: rest[1+width : end]}), rest[end:]
	}
	return key
}

// identity is shared by the spellings of one key, such as 1.0 and 1.00.
func (e entry) identity() string {
	for i := range len(e.key) {
		if kind := record.Kind(e.key[i]); kind == record.Decimal || kind == record.Float {
			return identityOf(e.decodeKey())
		}
	}
	return e.key // Without such numbers record.Key's identity is the same bytes.
}

func identityOf(key record.Key) string { return string(key.AppendIdentity(nil)) }

func (e entry) with(hash uint64) entry { return entry{e.key, hash} }

func encodeEntries(entries []entry) (data []byte) {
	for _, e := range entries {
		data = binary.LittleEndian.AppendUint64(append(binary.AppendUvarint(data, uint64(len(e.key))), e.key...), e.hash)
	}
	return data
}

// decodeEntries appends entries that share data's memory.
func decodeEntries(entries []entry, data string) ([]entry, error) {
	const hashBytes = 8
	for len(data) > 0 {
		size, width := binary.Uvarint([]byte(data[:min(len(data), binary.MaxVarintLen32)]))
		end := width + int(size)
		if width <= 0 || end+hashBytes > len(data) {
			return nil, record.ErrDamaged
		}
		entries = append(entries, entry{data[width:end], binary.LittleEndian.Uint64([]byte(data[end : end+hashBytes]))})
		data = data[end+hashBytes:]
	}
	return entries, nil
}

// hasher makes entries of rows, for one goroutine.
type hasher struct {
	schema *record.Schema
	buffer []byte
}

// entry disregards values beyond the schema's. A row with a NULL in its key cannot be told from
// others like it, so it goes by its hash.
func (h *hasher) entry(values []record.Value) entry {
	h.buffer = appendValues(h.buffer[:0], values[:len(h.schema.Columns)])
	hash := max(xxh3.Hash(h.buffer), lowestHash)
	h.buffer = h.buffer[:0]
	for _, column := range h.schema.Key {
		if !values[column].Present() {
			standIn := []record.Value{{Kind: record.Null}, {Kind: record.Bytes, Bytes: binary.LittleEndian.AppendUint64(nil, hash)}}
			return entry{string(appendValues(nil, standIn)), hash}
		}
		h.buffer = appendValues(h.buffer, values[column:column+1])
	}
	return entry{string(h.buffer), hash}
}

// keyed reports whether the entry has its row's own key.
func (e entry) keyed() bool { return record.Kind(e.key[0]) != record.Null }

// keysOf returns the keys of those entries that have one.
func keysOf(entries []entry) (keys []record.Key) {
	for _, e := range entries {
		if e.keyed() {
			keys = append(keys, e.decodeKey())
		}
	}
	return keys
}

// roll is entries to be ticked off. It is fastest when they are asked for in their own order.
type roll struct {
	entries []entry
	ticked  []bool
	next    int
	places  map[string]int // By identity; built at the first that is asked for out of order.
}

func newRoll(entries []entry) *roll {
	return &roll{entries: entries, ticked: make([]bool, len(entries))}
}

// tick returns the hash that the roll has for an entry's key, and whether it was ticked before.
func (r *roll) tick(e entry) (hash uint64, again bool) {
	place := r.next
	if place >= len(r.entries) || r.entries[place].key != e.key {
		if r.places == nil {
			r.places = make(map[string]int, len(r.entries))
			for i, listed := range r.entries {
				r.places[listed.identity()] = i
			}
		}
		var listed bool
		if place, listed = r.places[e.identity()]; !listed {
			return absent, false
		}
	}
	again, r.ticked[place], r.next = r.ticked[place], true, place+1
	return r.entries[place].hash, again
}

func (r *roll) unticked() (rest []entry) {
	for i, e := range r.entries {
		if !r.ticked[i] {
			rest = append(rest, e)
		}
	}
	return rest
}
