package record

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
)

// Format is the version of the stored form of blocks and rows, and the first byte of each.
//
// Numbers are varints, and bytes are a length and then the bytes:
//
//	block: format, open (0 or 1), position, gap as JSON (or nothing), batch count, batches, order
//	batch: schema as JSON, rows
//	rows:  row count; per row its op and its time less the previous one's; per value its kind and length; the values
//	row:   format, rows
const Format = 1

// ErrDamaged says that stored bytes are not what Tidemark wrote.
var ErrDamaged = errors.New("the stored data is damaged")

// NewerFormatError says that a later version of Tidemark wrote the data.
type NewerFormatError struct {
	What         string
	Found, Known int
}

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("%s has format %d and this Tidemark reads up to %d; it was left untouched: run the newer Tidemark that wrote it",
		e.What, e.Found, e.Known)
}

// Codec turns blocks into bytes and back. It gives equal schemas one identity, so that
// readers can key their caches by pointer. The zero value is ready, and safe for concurrent use.
type Codec struct {
	mu      sync.Mutex
	schemas map[string]*Schema
	texts   map[*Schema][]byte
}

// maxSchemas bounds a codec's caches, which are emptied when they reach it.
const maxSchemas = 10_000

func (c *Codec) remember(schema *Schema, text []byte) {
	if c.texts == nil || len(c.texts) >= maxSchemas {
		c.schemas, c.texts = map[string]*Schema{}, map[*Schema][]byte{}
	}
	c.schemas[string(text)], c.texts[schema] = schema, text
}

// EncodeSchema returns the stored form of a schema, which the caller must not change.
func (c *Codec) EncodeSchema(schema *Schema) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	text, known := c.texts[schema]
	if !known {
		text, _ = json.Marshal(schema) // Plain fields always marshal.
		c.remember(schema, text)
	}
	return text
}

// DecodeSchema reads what EncodeSchema wrote.
func (c *Codec) DecodeSchema(text []byte) (*Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if schema, known := c.schemas[string(text)]; known {
		return schema, nil
	}
	schema := new(Schema)
	if json.Unmarshal(text, schema) != nil {
		return nil, ErrDamaged
	}
	for _, column := range schema.Columns {
		if column.Type.Kind >= kindCount {
			return nil, ErrDamaged
		}
	}
	for _, column := range schema.Key {
		if column < 0 || column >= len(schema.Columns) {
			return nil, ErrDamaged
		}
	}
	c.remember(schema, append([]byte(nil), text...))
	return schema, nil
}

// AppendBlock appends the stored form of a block.
func (c *Codec) AppendBlock(dst []byte, block *Block) []byte {
	var open byte
	if block.Open {
		open = 1
	}
	var gap []byte
	if block.Gap != nil {
		gap, _ = json.Marshal(block.Gap) // Strings always marshal.
	}
	dst = appendBytes(appendBytes(append(dst, Format, open), block.Position), gap)
	dst = binary.AppendUvarint(dst, uint64(len(block.Batches)))
	for _, batch := range block.Batches {
		dst = appendRows(appendBytes(dst, c.EncodeSchema(batch.Schema)), batch, 0, batch.Len())
	}
	for _, index := range block.Order {
		dst = binary.AppendUvarint(dst, uint64(index))
	}
	return dst
}

// DecodeBlock reads what AppendBlock wrote. The block shares data's memory.
func (c *Codec) DecodeBlock(data []byte) (*Block, error) {
	in, err := newDecoder(data, "a log block")
	if err != nil {
		return nil, err
	}
	block := &Block{Open: in.below(2) == 1, Position: in.bytes()}
	if gap := in.bytes(); len(gap) > 0 && json.Unmarshal(gap, &block.Gap) != nil {
		return nil, ErrDamaged
	}
	var remaining []int
	total := 0
	for range in.count() {
		schema, err := c.DecodeSchema(in.bytes())
		if err != nil {
			return nil, err
		}
		batch := in.rows(schema)
		block.Batches, remaining, total = append(block.Batches, batch), append(remaining, batch.Len()), total+batch.Len()
	}
	block.Order = make([]uint32, total)
	for i := range block.Order {
		index := in.below(len(remaining))
		if remaining[index]--; remaining[index] < 0 {
			return nil, ErrDamaged
		}
		block.Order[i] = uint32(index)
	}
	return block, in.finish()
}

// AppendRow appends the stored form of one row, without its schema.
func AppendRow(dst []byte, row Row) []byte {
	return appendRows(append(dst, Format), row.Batch, row.Index, row.Index+1)
}

// DecodeRow reads what AppendRow wrote. The row shares data's memory.
func DecodeRow(schema *Schema, data []byte) (Row, error) {
	in, err := newDecoder(data, "a failed record")
	if err != nil {
		return Row{}, err
	}
	batch := in.rows(schema)
	if batch.Len() != 1 {
		return Row{}, ErrDamaged
	}
	return batch.Row(0), in.finish()
}

func appendBytes(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func appendRows(dst []byte, b *Batch, from, to int) []byte {
	dst = binary.AppendUvarint(dst, uint64(to-from))
	var previous int64
	for i := from; i < to; i++ {
		dst = binary.AppendVarint(append(dst, byte(b.ops[i])), b.times[i]-previous)
		previous = b.times[i]
	}
	first, last := from*len(b.Schema.Columns), to*len(b.Schema.Columns)
	for cell := first; cell < last; cell++ {
		dst = binary.AppendUvarint(append(dst, byte(b.kinds[cell])), uint64(b.ends[cell+1]-b.ends[cell]))
	}
	return append(dst, b.data[b.ends[first]:b.ends[last]]...)
}
