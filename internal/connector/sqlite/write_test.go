package sqlite_test

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

func TestConflictClausesDropNothing(t *testing.T) {
	for _, clause := range []string{"REPLACE", "IGNORE"} {
		f := newFixture(t, fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY ON CONFLICT %[1]s,
			code TEXT UNIQUE ON CONFLICT %[1]s NOT NULL ON CONFLICT %[1]s DEFAULT 'x'); INSERT INTO t VALUES (1, 'a'), (2, 'b')`, clause))
		table := f.describe("t")
		f.wantError(f.write(table, connector.Insert, "1|c"), connector.Record, "unique in id")
		f.wantError(f.write(table, connector.Upsert, "3|a"), connector.Record, "unique in code")
		f.wantError(f.write(table, connector.Update, "2|a"), connector.Record, "unique in code")
		f.wantError(f.write(table, connector.Upsert, "3|NULL"), connector.Record, "not_null in code")
		move := writeOf(table, connector.Move, "1|b")
		move.From = writeOf(table, connector.Delete, "2").Rows
		f.wantError(f.commit(move, connector.Progress{}), connector.Record, "unique in id")
		f.equal("rows", f.db.Rows("SELECT * FROM t"), [][]string{{"1", "a"}, {"2", "b"}})
	}
}

func TestRefusalsOfItsOwn(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, n INT, doc TEXT CHECK (doc ->> 'a' IS NULL)) STRICT;
		CREATE TRIGGER undo BEFORE INSERT ON t WHEN NEW.n = 13 BEGIN SELECT RAISE(ROLLBACK, 'unlucky'); END;
		CREATE VIEW seen AS SELECT * FROM t`)
	table := f.describe("t")
	f.wantError(f.write(table, connector.Insert, "NULL|1|NULL"), connector.Record, "not_null in id")
	f.wantError(f.write(table, connector.Insert, "1|1|{"), connector.Record, "invalid_value")
	table.Columns[0].Type.Kind, table.Columns[1].Type.Kind = record.Text, record.Text
	f.wantError(f.write(table, connector.Insert, "1|n/a|NULL"), connector.Record, "invalid_value in n")
	f.wantError(f.write(table, connector.Insert, "x|1|NULL"), connector.Record, "invalid_value")
	f.wantError(f.Permit(f.ctx, "seen", connector.NeedInsert), connector.Setup, "view")

	tx, err := f.Begin(f.ctx)
	f.must(err)
	_, err = tx.(connector.Sifter).Sift(f.ctx, writeOf(table, connector.Insert, "1|1|NULL", "2|13|NULL", "3|3|NULL"))
	f.wantError(err, connector.Setup, "RAISE(ABORT")
	f.wantError(tx.Write(f.ctx, writeOf(table, connector.Insert, "4|4|NULL")), connector.Setup, "RAISE(ABORT")
	tx.Rollback()
	f.equal("rows", f.count("t"), "0")
}

func TestInstantsSuitTheDateFunctions(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, at TIMESTAMPTZ)")
	f.must(f.write(f.describe("t"), connector.Insert, "1|2024-01-31 10:00:00.5+00"))
	f.equal("stored", f.db.Rows("SELECT at, datetime(at, 'subsec') FROM t"), [][]string{{"2024-01-31 10:00:00.5+00:00", "2024-01-31 10:00:00.500"}})
}

// Accepts must refuse exactly the values that SQLite alters.
func TestAcceptsWhatSurvives(t *testing.T) {
	for declared, values := range map[string][]record.Value{
		"NUMERIC": valuesOf(record.Decimal, "0.1", "5.00", "9223372036854775807.0", "9223372036854775808", "10000000000000000000",
			"0.12345678901234567", "0.123456789012345678", "9007199254740993.5", "NaN", "-Infinity"),
		"REAL":  valuesOf(record.Float, "0.1", "NaN", "-0", "Infinity", "5e-324"),
		"JSON":  valuesOf(record.JSON, "1", "-0", "1.0", "1.5", "1.50", "1e2", "1e+20", "1e+15", " 1", "1e999", "12345678901234567890", `"1"`),
		"MONEY": valuesOf(record.Text, "12", " 12 ", "+1.", ".5e3", "007", "1e", "0x10", "", "-", ".", "12 a", "Infinity"),
		"":      append(valuesOf(record.Int, "1", "18446744073709551615"), append(valuesOf(record.Float, "-0", "NaN"), record.TextValue("12"))...),
	} {
		f := newFixture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v "+declared+")")
		table := f.describe("t")
		for _, v := range values {
			stored := f.roundTrip(table, v)
			if v.Kind == record.Decimal {
				v.Bytes = record.TrimFraction(v.Bytes)
			}
			if refusal := table.Traits[1].Accepts(v); (refusal == nil) != stored.Equal(v) {
				t.Errorf("%s: %q is stored as %s %q, and Accepts says %v", declared, v, stored.Kind, stored, refusal)
			}
		}
	}
}

func valuesOf(kind record.Kind, texts ...string) (values []record.Value) {
	for _, text := range texts {
		values = append(values, record.Value{Kind: kind, Bytes: []byte(text)})
	}
	return values
}

// roundTrip writes a value in row 1 and reads it back.
func (f *fixture) roundTrip(table *connector.Table, v record.Value) record.Value {
	batch := record.NewBatch(table.Schema)
	batch.AddRow(record.Upsert, 0, []record.Value{record.IntValue(1), v})
	f.must(f.commit(connector.Write{Table: table, Action: connector.Upsert, Columns: table.AllColumns(), Rows: batch.Rows()}, connector.Progress{}))
	return f.valueAt(table, 1)
}

func (f *fixture) valueAt(table *connector.Table, id int64) (v record.Value) {
	f.must(f.Lookup(f.ctx, table, []record.Key{{record.IntValue(id)}}, func(values []record.Value) error {
		v = values[1].Clone()
		return nil
	}))
	return v
}

func TestAnyStoredValueIsCopiedExactly(t *testing.T) {
	declared := []string{
		"", "INT", "BOOL", "TEXT", "BLOB", "REAL", "NUMERIC", "DATE", "TIME", "DATETIME", "TIMESTAMPTZ", "UUID", "JSON", "MONEY",
		"DECIMAL_TEXT", "UNSIGNED_TEXT", "JSON_TEXT", "DURATION_TEXT",
	}
	f := newFixture(t, "SELECT 1")
	var tables []*connector.Table
	for i, name := range declared {
		f.db.Exec(fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, v %s)", i, name))
		tables = append(tables, f.describe(fmt.Sprint("t", i)))
	}
	stored := rapid.OneOf(
		rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(), rapid.SliceOfN(rapid.Byte(), 1, 4).AsAny(),
		rapid.SampledFrom([]float64{math.Inf(1), math.MinInt64, math.MaxInt64, 1e15, 1 << 62}).AsAny(),
		rapid.StringMatching(`-?\d{1,22}(\.\d{1,3})?(e\d)?`).AsAny(),
		rapid.StringMatching(`(2024-0[1-3]-[0-3]\d)?([ T]?[0-2]\d:[0-6]\d:00(\.\d{1,7})?(\+00(:00)?|Z)?)?( BC)?`).AsAny(),
	)
	rapid.Check(t, func(t *rapid.T) {
		value := stored.Draw(t, "value")
		for i, table := range tables {
			f.db.Exec("REPLACE INTO "+table.Table+" VALUES (2, ?)", value)
			f.roundTrip(table, f.valueAt(table, 2))
			if f.db.Value("SELECT a.v IS b.v AND typeof(a.v) = typeof(b.v) FROM "+table.Table+" a, "+table.Table+" b WHERE a.id = 1 AND b.id = 2") != "1" {
				t.Fatalf("%s: %q", declared[i], f.db.Rows("SELECT quote(v) FROM "+table.Table))
			}
		}
	})
}
