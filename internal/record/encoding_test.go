package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var pairSchema = &Schema{Table: "t", Key: []int{0}, Columns: []Column{{Name: "id", Type: Type{Kind: Int}}, {Name: "v", Type: Type{Kind: Text}}}}

// storedBlock is sampleBlock in format 1. Logs on disk hold such bytes, so they must always be read this way.
const storedBlock = "\x01\x01\x03pos\x1d" + `{"tables":["t"],"reason":"r"}` + "\x01\x62" +
	`{"table":"t","columns":[{"name":"id","type":{"kind":3}},{"name":"v","type":{"kind":6}}],"key":[0]}` +
	"\x02\x01\x0a\x04\x03\x03\x01\x06\x02\x03\x01\x01\x00" + "1é2" + "\x00\x00"

func sampleBlock() *Block {
	block := &Block{Position: []byte("pos"), Open: true, Gap: &Gap{Tables: []string{"t"}, Reason: "r"}}
	block.Add(pairSchema, Insert, 5, []Value{IntValue(1), TextValue("é")})
	block.Add(pairSchema, Delete, 3, []Value{IntValue(2)})
	return block
}

func spellRow(row Row) string {
	return fmt.Sprintf("%+v %d %d %d %q", *row.Schema(), row.Op(), row.At(), row.Kinds(), row.Values(nil))
}

func spellBlock(block *Block) []string {
	lines := []string{fmt.Sprintf("%q %t %q", block.Position, block.Open, block.Gap)}
	for _, row := range block.Changes() {
		lines = append(lines, spellRow(row))
	}
	return lines
}

func TestStoredFormIsStable(t *testing.T) {
	if got := new(Codec).AppendBlock(nil, sampleBlock()); string(got) != storedBlock {
		t.Errorf("got  %q\nwant %q", got, storedBlock)
	}
	block, err := new(Codec).DecodeBlock([]byte(storedBlock))
	if err != nil || !slices.Equal(spellBlock(block), spellBlock(sampleBlock())) {
		t.Errorf("got %v, %v", block, err)
	}
}

func drawBlock(t *rapid.T) *Block {
	kinds := rapid.Map(rapid.IntRange(0, int(Any)-1), func(n int) Kind { return Kind(n) })
	columns := rapid.Custom(func(t *rapid.T) Column {
		return Column{Name: rapid.String().Draw(t, "name"), Type: TypeOf(kinds.Draw(t, "kind")), NotNull: rapid.Bool().Draw(t, "not null")}
	})
	schemas := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *Schema {
		return &Schema{Table: rapid.String().Draw(t, "table"), Columns: rapid.SliceOfN(columns, 1, 4).Draw(t, "columns"), Key: []int{0}}
	}), 1, 3).Draw(t, "schemas")
	values := rapid.Custom(func(t *rapid.T) Value {
		return Value{kinds.Draw(t, "kind"), rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "bytes")}
	})
	block := &Block{Position: rapid.SliceOf(rapid.Byte()).Draw(t, "position"), Open: rapid.Bool().Draw(t, "open")}
	if rapid.Bool().Draw(t, "gap") {
		block.Gap = &Gap{Tables: []string{schemas[0].Table}, Reason: rapid.String().Draw(t, "reason")}
	}
	for range rapid.IntRange(0, 8).Draw(t, "rows") {
		schema := rapid.SampledFrom(schemas).Draw(t, "schema")
		block.Add(schema, Op(rapid.IntRange(0, int(opCount)-1).Draw(t, "op")), rapid.Int64().Draw(t, "at"),
			rapid.SliceOfN(values, 0, len(schema.Columns)).Draw(t, "values"))
	}
	return block
}

func TestBlocksAndRowsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		block := drawBlock(t)
		data := new(Codec).AppendBlock([]byte("before"), block)[len("before"):]
		got, err := new(Codec).DecodeBlock(data)
		if err != nil || !slices.Equal(spellBlock(got), spellBlock(block)) {
			t.Fatalf("got %v, %v", got, err)
		}
		for _, row := range block.Changes() {
			if got, err := DecodeRow(row.Schema(), AppendRow(nil, row)); err != nil || spellRow(got) != spellRow(row) {
				t.Fatalf("%s: got %v, %v", spellRow(row), got, err)
			}
		}
	})
}

func TestEqualSchemasDecodeAsOne(t *testing.T) {
	var codec Codec
	first, firstErr := codec.DecodeBlock([]byte(storedBlock))
	second, secondErr := codec.DecodeBlock([]byte(storedBlock))
	if err := errors.Join(firstErr, secondErr); err != nil || first.Batches[0].Schema != second.Batches[0].Schema {
		t.Errorf("the schemas differ: %v", err)
	}
}

// decoders has a sample of each stored form, and what reads it.
var decoders = map[string]struct {
	sample []byte
	decode func([]byte) error
}{
	"block": {[]byte(storedBlock), func(data []byte) error { _, err := new(Codec).DecodeBlock(data); return err }},
	"row":   {AppendRow(nil, sampleBlock().Batches[0].Row(0)), func(data []byte) error { _, err := DecodeRow(pairSchema, data); return err }},
}

func TestNewerFormatIsRefused(t *testing.T) {
	for name, d := range decoders {
		data := append([]byte{Format + 1}, d.sample[1:]...)
		newer, ok := errors.AsType[*NewerFormatError](d.decode(data))
		if !ok || newer.Found != Format+1 || newer.Known != Format {
			t.Errorf("%s: got %v", name, d.decode(data))
		}
	}
}

func TestCutOrExtendedDataIsDamaged(t *testing.T) {
	for name, d := range decoders {
		for size := range len(d.sample) {
			if err := d.decode(d.sample[:size]); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s cut to %d bytes: got %v", name, size, err)
			}
		}
		if err := d.decode(append(bytes.Clone(d.sample), 0)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s with another byte: got %v", name, err)
		}
	}
}

// FuzzDecode checks that any bytes are either refused or give rows that can be used and stored again.
func FuzzDecode(f *testing.F) {
	for _, d := range decoders {
		f.Add(d.sample)
	}
	f.Add([]byte("\x01\x00\x00\x00\x01\x02{}\x02\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if row, err := DecodeRow(pairSchema, data); err == nil {
			if again, err := DecodeRow(pairSchema, AppendRow(nil, row)); err != nil || spellRow(again) != spellRow(row) {
				t.Fatalf("%s: got %v, %v", spellRow(row), again, err)
			}
		}
		block, err := new(Codec).DecodeBlock(data)
		if err != nil {
			if _, newer := errors.AsType[*NewerFormatError](err); !newer && !errors.Is(err, ErrDamaged) {
				t.Fatalf("got %v", err)
			}
			return
		}
		for _, row := range block.Changes() {
			row.JSON()
			row.AppendIdentity(nil)
		}
		again, err := new(Codec).DecodeBlock(new(Codec).AppendBlock(nil, block))
		if err != nil || !slices.Equal(spellBlock(again), spellBlock(block)) {
			t.Fatalf("got %v, %v", again, err)
		}
	})
}
