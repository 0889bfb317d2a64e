package record

import "iter"

// Block is a stretch of a source's changes: what capture hands to the log in one append.
type Block struct {
	Batches []*Batch // One for each schema.
	Order   []uint32 // For each change in the source's order, the index of its batch.

	// Position is where the source carries on after this block. Only its connector can read it.
	Position []byte
	// Open says that the block ends inside a source transaction.
	Open bool
	// Gap names the tables whose changes before this block may have been missed.
	Gap *Gap
}

// Gap says that the log alone cannot bring a copy of some tables up to date.
type Gap struct {
	Tables []string `json:"tables"`
	Reason string   `json:"reason"`
}

// Add appends a change and returns it as a row of the block.
func (b *Block) Add(schema *Schema, op Op, at int64, values []Value) Row {
	index := len(b.Batches) - 1
	for index >= 0 && b.Batches[index].Schema != schema {
		index--
	}
	if index < 0 {
		index = len(b.Batches)
		b.Batches = append(b.Batches, NewBatch(schema))
	}
	batch := b.Batches[index]
	batch.AddRow(op, at, values)
	b.Order = append(b.Order, uint32(index))
	return batch.Row(batch.Len() - 1)
}

// BlockOf returns a block of one batch's rows.
func BlockOf(batch *Batch) *Block {
	return &Block{Batches: []*Batch{batch}, Order: make([]uint32, batch.Len())}
}

// Len returns the number of changes.
func (b *Block) Len() int { return len(b.Order) }

// Size returns about how much memory the changes take.
func (b *Block) Size() int {
	size := 4 * len(b.Order)
	for _, batch := range b.Batches {
		size += batch.Size()
	}
	return size
}

// Changes yields each change in the source's order, with the index of its batch.
func (b *Block) Changes() iter.Seq2[int, Row] {
	return func(yield func(int, Row) bool) {
		next := make([]int, len(b.Batches))
		for _, index := range b.Order {
			next[index]++
			if !yield(int(index), b.Batches[index].Row(next[index]-1)) {
				return
			}
		}
	}
}
