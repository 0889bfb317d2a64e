package postgres

import (
	"context"
	"testing"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// FuzzDecode gives the decoder any message about a known table. It may refuse it, but what it takes must make whole rows.
func FuzzDecode(f *testing.F) {
	const id, one, hexByte = "\x00\x00\x00\x07", "t\x00\x00\x00\x011", "t\x00\x00\x00\x04\\xff"
	f.Add([]byte("I" + id + "N\x00\x02" + one + hexByte))
	f.Add([]byte("U" + id + "K\x00\x02t\x00\x00\x00\x012n" + "N\x00\x02" + one + "u"))
	f.Add([]byte("D" + id + "O\x00\x02" + one + "n"))
	f.Add([]byte("T\x00\x00\x00\x01\x00" + id))
	f.Fuzz(func(t *testing.T, message []byte) {
		if len(message) == 0 || message[0] == 'R' { // The library parses those.
			return
		}
		table := &connector.Table{Schema: &record.Schema{Table: "t", Key: []int{0}, Columns: []record.Column{{Name: "id"}, {Name: "data"}}}}
		d := newDecoder([]*connector.Table{table}, logPosition{}, nil)
		d.relations[7] = &relation{table: table, places: []int{0, 1}, kinds: []record.Kind{record.Int, record.Bytes}, keyed: []bool{true, false}}
		if d.decode(context.Background(), message) != nil {
			return
		}
		var codec record.Codec
		if block, err := codec.DecodeBlock(codec.AppendBlock(nil, d.block)); err != nil || block.Len() != d.block.Len() {
			t.Fatalf("the block of %q does not read back: %v", message, err)
		}
	})
}
