package record

import "encoding/binary"

// decoder reads the stored form. After the first fault every read gives zero, and finish reports it.
type decoder struct {
	data    []byte
	damaged bool
}

func newDecoder(data []byte, what string) (*decoder, error) {
	switch {
	case len(data) == 0 || data[0] == 0:
		return nil, ErrDamaged
	case data[0] > Format:
		return nil, &NewerFormatError{What: what, Found: int(data[0]), Known: Format}
	}
	return &decoder{data: data[1:]}, nil
}

func (d *decoder) finish() error {
	if d.damaged || len(d.data) > 0 {
		return ErrDamaged
	}
	return nil
}

func (d *decoder) fail() { d.data, d.damaged = nil, true }

// below reads a number that must be less than limit.
func (d *decoder) below(limit int) int {
	n, size := binary.Uvarint(d.data)
	if size <= 0 || n >= uint64(limit) {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return int(n)
}

// count reads a number of things that each take at least one of the remaining bytes.
func (d *decoder) count() int { return d.below(len(d.data)) }

func (d *decoder) take(size int) []byte {
	if size > len(d.data) {
		d.fail()
		return nil
	}
	taken := d.data[:size:size]
	d.data = d.data[size:]
	return taken
}

func (d *decoder) bytes() []byte { return d.take(d.count()) }

func (d *decoder) rows(schema *Schema) *Batch {
	rows := d.count()
	cells := rows * len(schema.Columns)
	if cells > len(d.data) {
		d.fail()
		return NewBatch(schema)
	}
	b := &Batch{
		Schema: schema, ops: make([]Op, rows), times: make([]int64, rows),
		kinds: make([]Kind, cells), ends: make([]uint32, cells+1),
	}
	var at int64
	for i := range rows {
		b.ops[i] = Op(d.below(int(opCount)))
		delta, size := binary.Varint(d.data)
		if size <= 0 {
			d.fail()
			break
		}
		d.data, at = d.data[size:], at+delta
		b.times[i] = at
	}
	end := 0
	for cell := range cells {
		b.kinds[cell] = Kind(d.below(int(Any)))
		end += d.count()
		b.ends[cell+1] = uint32(end)
	}
	b.data = d.take(end)
	return b
}
