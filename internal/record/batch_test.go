package record

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestDropRowAndAbsentColumns(t *testing.T) {
	batch := NewBatch(pairSchema)
	batch.AddRow(Upsert, 0, []Value{IntValue(1), TextValue("")})
	batch.Add(IntValue(99))
	batch.DropRow()
	batch.AddRow(Upsert, 0, []Value{IntValue(2), {}})
	batch.AddRow(Delete, 0, []Value{IntValue(3)})
	var got []string
	for _, row := range batch.Rows() {
		got = append(got, string(row.JSON()))
	}
	if want := []string{`{"id":1,"v":""}`, `{"id":2,"v":null}`, `{"id":3}`}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOversizeRowKeepsOnlyItsKey(t *testing.T) {
	huge := Value{Text, make([]byte, MaxRowBytes)}
	for op, want := range map[Op]Op{Insert: Oversize, Delete: Delete} {
		batch := NewBatch(pairSchema)
		batch.AddRow(op, 0, []Value{IntValue(7), huge})
		if row := batch.Row(0); row.Op() != want || string(row.JSON()) != `{"id":7}` {
			t.Errorf("op %d: got op %d and %d bytes", op, row.Op(), row.Size())
		}
	}
}

func TestValuesInJSON(t *testing.T) {
	for want, v := range map[string]Value{
		`true`:                         BoolValue(true),
		`12345678901234567890.120`:     {Decimal, []byte("12345678901234567890.120")},
		`"NaN"`:                        {Float, []byte("NaN")},
		`"AP8="`:                       {Bytes, []byte{0, 255}},
		`"a\"\u0000"`:                  TextValue("a\"\x00"),
		`{"a": 1.0}`:                   {JSON, []byte(`{"a": 1.0}`)},
		`"2024-01-31T09:00:00.00001Z"`: InstantValue(time.Date(2024, 1, 31, 10, 0, 0, 10_000, time.FixedZone("", 3600))),
	} {
		if got := string(v.AppendJSON(nil)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFloatsAreSpelledAsPostgreSQLDoes(t *testing.T) {
	for _, c := range []struct {
		f    float64
		bits int
		want string
	}{
		{999999999999999, 64, "999999999999999"}, {1e15, 64, "1e+15"}, {0.0001, 64, "0.0001"}, {0.00001, 64, "1e-05"},
		{999999, 32, "999999"}, {1e6, 32, "1e+06"}, {float64(float32(0.0001)), 32, "0.0001"},
		{math.Copysign(0, -1), 64, "-0"}, {math.Inf(-1), 32, "-Infinity"}, {math.NaN(), 64, "NaN"},
	} {
		if got := string(AppendFloat(nil, c.f, c.bits)); got != c.want {
			t.Errorf("%v in %d bits: got %s, want %s", c.f, c.bits, got, c.want)
		}
	}
}

func TestMatchName(t *testing.T) {
	for name, want := range map[string]int{"id": 0, "ID": 0, "name": 1, "Name": 2, "NAME": -1, "other": -1} {
		if got := MatchName([]string{"id", "name", "Name"}, name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}
