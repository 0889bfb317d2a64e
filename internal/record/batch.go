package record

import "slices"

// MaxRowBytes is the size of the largest row that Tidemark carries.
const MaxRowBytes = 80 << 20

// doubleBelow is the size up to which a full batch doubles its room.
const doubleBelow = 4 << 20

// Op says what happened to a row. The numbers are stored in log blocks: add ops at the end.
type Op uint8

// The ops. A Delete has at least its key; a Truncate or an Emptied has no values.
const (
	Upsert   Op = iota // The row now has these values.
	Insert             // As Upsert, and the row is probably new.
	Moved              // As Insert, and the batch's previous row is the Delete of the key that it had.
	Loaded             // As Insert, and the row comes from reading the table, not from a change.
	Delete             // The row is gone.
	Truncate           // Every row of the table is gone.
	Emptied            // As Truncate, but the Deletes that follow may account for every row.
	Oversize           // As Upsert, but the row passed MaxRowBytes and only its key was kept.
	Skip               // Nothing to do: the row keeps its place so that indexes stay aligned.
	opCount
)

// Writes reports whether the op gives a row its values.
func (o Op) Writes() bool { return o <= Loaded }

// Clears reports whether the op concerns the whole table.
func (o Op) Clears() bool { return o == Truncate || o == Emptied }

// String names the op as users see it.
func (o Op) String() string {
	switch {
	case o == Delete:
		return "delete"
	case o.Clears():
		return "truncate"
	default:
		return "upsert"
	}
}

// Batch is rows of one schema in one buffer. Build it with Add for each column and then
// EndRow. Once handed on, a batch is shared and nobody changes it.
type Batch struct {
	Schema *Schema

	data  []byte
	ends  []uint32 // ends[i+1] is where cell i ends in data; ends[0] is 0.
	kinds []Kind
	ops   []Op
	times []int64
}

// NewBatch returns an empty batch.
func NewBatch(schema *Schema) *Batch {
	return &Batch{Schema: schema, ends: []uint32{0}}
}

// Grow makes room for so many more rows and bytes of values.
func (b *Batch) Grow(rows, bytes int) {
	cells := rows * len(b.Schema.Columns)
	b.data = slices.Grow(b.data, bytes)
	b.ends = slices.Grow(b.ends, cells)
	b.kinds = slices.Grow(b.kinds, cells)
	b.ops = slices.Grow(b.ops, rows)
	b.times = slices.Grow(b.times, rows)
}

// Add copies v in as the next value of the row being built.
func (b *Batch) Add(v Value) {
	b.data = append(b.data, v.Bytes...)
	b.ends = append(b.ends, uint32(len(b.data)))
	b.kinds = append(b.kinds, v.Kind)
}

// EndRow completes the row being built; columns not yet added are Absent. at is the
// time of the change in Unix microseconds.
func (b *Batch) EndRow(op Op, at int64) {
	for len(b.kinds) < (len(b.ops)+1)*len(b.Schema.Columns) {
		b.Add(Value{Kind: Absent})
	}
	b.ops = append(b.ops, op)
	b.times = append(b.times, at)
}

// DropRow forgets the values added since the last EndRow.
func (b *Batch) DropRow() {
	cells := len(b.ops) * len(b.Schema.Columns)
	b.data, b.ends, b.kinds = b.data[:b.ends[cells]], b.ends[:cells+1], b.kinds[:cells]
}

// AddRow adds a whole row as a source read it. Of one larger than MaxRowBytes it keeps the key alone.
func (b *Batch) AddRow(op Op, at int64, values []Value) {
	size := 0
	for _, v := range values {
		size += len(v.Bytes)
	}
	oversize := size > MaxRowBytes
	if len(b.ops) == cap(b.ops) && len(b.data) < doubleBelow {
		b.Grow(b.Len()+1, len(b.data)) // append grows by a quarter, and so would copy each row five times.
	}
	for i, v := range values {
		if oversize && !b.Schema.IsKey(i) {
			v = Value{Kind: Absent}
		}
		b.Add(v)
	}
	if oversize && op.Writes() {
		op = Oversize
	}
	b.EndRow(op, at)
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.ops) }

// DataSize returns the total size of the values.
func (b *Batch) DataSize() int { return len(b.data) }

// Size returns about how much memory the rows take.
func (b *Batch) Size() int { return len(b.data) + 5*len(b.kinds) + 9*len(b.ops) }

// Row returns the row at index.
func (b *Batch) Row(index int) Row { return Row{b, index} }

// Rows returns every row.
func (b *Batch) Rows() []Row {
	rows := make([]Row, b.Len())
	for i := range rows {
		rows[i] = Row{b, i}
	}
	return rows
}

// Relabel returns the same values under a schema of the same width, without copying them.
// ops replaces the rows' ops unless it is nil.
func (b *Batch) Relabel(schema *Schema, ops []Op) *Batch {
	view := *b
	view.Schema = schema
	if ops != nil {
		view.ops = ops
	}
	return &view
}
