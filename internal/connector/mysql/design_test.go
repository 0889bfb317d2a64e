package mysql_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

func schemaOf(name string, keyWidth int, types ...record.Type) *record.Schema {
	schema := &record.Schema{Table: name}
	for i, t := range types {
		schema.Columns = append(schema.Columns, record.Column{Name: fmt.Sprint("c", i), Type: t})
		if i < keyWidth {
			schema.Key = append(schema.Key, i)
		}
	}
	return schema
}

// create checks that a table is made as designed, and returns its types without their character sets.
func (f *fixture) create(schema *record.Schema) (natives []string) {
	f.t.Helper()
	designed, err := f.c.Design(f.ctx, schema)
	must(f.t, err)
	must(f.t, f.c.Create(f.ctx, schema, true))
	made := f.describe(schema.Table)
	equal(f.t, *made.Schema, *designed.Schema)
	for i, column := range made.Columns {
		a, b := made.Traits[i], designed.Traits[i]
		equal(f.t, []bool{a.HasDefault, a.Inexact, a.Accepts == nil}, []bool{b.HasDefault, b.Inexact, b.Accepts == nil})
		native, _, _ := strings.Cut(column.Type.Native, " CHARACTER SET")
		natives = append(natives, native)
	}
	return natives
}

func TestCreateFromOtherEngines(t *testing.T) {
	f := setUp(t, "")
	types := []record.Type{
		{Kind: record.Int, Bits: 32}, {Kind: record.Decimal, Precision: 70, Scale: 2}, {Kind: record.Decimal, Precision: 2, Scale: -3},
		{Kind: record.Decimal, Precision: 2, Scale: 5}, {Kind: record.Text, Length: 5, Padded: true}, {Kind: record.Text, Length: 10_000_000},
		{Kind: record.Text, Length: 9, Engine: "mysql", Native: "varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_elsewhere_ci"},
	}
	for kind := record.Bool; kind <= record.Any; kind++ {
		types = append(types, record.TypeOf(kind))
	}
	schema := schemaOf("sales.all", 1, types...)
	schema.Columns[0].Serial, schema.Columns[8].Serial = true, true
	equal(t, f.create(schema), []string{
		"int", "longtext", "decimal(5,0)", "decimal(5,5)", "char(5)", "longtext", "varchar(9)",
		"tinyint(1)", "bigint", "decimal(65,30)", "double", "longtext", "longblob",
		"date", "time(6)", "datetime(6)", "datetime(6)", "char(36)", "longtext", "longtext",
	})
	made := f.describe("sales.all")
	equal(t, []bool{made.Columns[0].Serial, made.Columns[8].Serial, made.Traits[6].Inexact}, []bool{true, false, false})
}

func TestCreateKeepsMySQLsTypes(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int(5) zerofill PRIMARY KEY, b bool, y year, bits bit(9), f float(7,2) unsigned, j json,
		e enum('it''s','a\\b',' unsigned') CHARACTER SET latin1, s varchar(9) COLLATE utf8mb4_unicode_ci, at timestamp(3) NOT NULL,
		p point, raw binary(3), twice int AS (id * 2), hidden int INVISIBLE)`)
	source := f.describe("t")
	equal(t, []bool{source.Columns[5].Type.Kind == record.JSON, source.Traits[11].Generated, source.Find("hidden") == 12}, []bool{true, true, true})
	schema := *source.Schema
	schema.Table = "copy"
	f.create(&schema)
	equal(t, f.describe("copy").Columns, source.Columns)
}

func TestCreateWithinSizeLimits(t *testing.T) {
	f := setUp(t, "")
	text, id := record.TypeOf(record.Text), record.TypeOf(record.Int)
	equal(t, f.create(schemaOf("one", 1, text)), []string{"varchar(768)"})
	equal(t, f.create(schemaOf("mixed", 4, text, id, record.TypeOf(record.Bytes), record.Type{Kind: record.Text, Length: 10})),
		[]string{"varchar(378)", "bigint", "varbinary(1512)", "varchar(10)"})
	for _, length := range []int{40, 255, 16383} {
		natives := f.create(schemaOf(fmt.Sprint("wide", length), 1, append([]record.Type{id}, slices.Repeat([]record.Type{{Kind: record.Text, Length: length}}, 120)...)...))
		equal(t, slices.Contains(natives, "text"), true)
		row := "1" + strings.Repeat("|"+strings.Repeat("😀", length), 120)
		must(t, f.write(writeOf(f.describe(fmt.Sprint("wide", length)), connector.Insert, row)))
	}
}

func TestRefusedNames(t *testing.T) {
	f := setUp(t, "")
	for _, name := range []string{"", "ends ", "😀", strings.Repeat("n", 65)} {
		schema := schemaOf(name, 1, record.TypeOf(record.Int))
		wantSetup(t, f.c.Create(f.ctx, schema, false), "table name")
		_, err := f.c.Describe(f.ctx, name)
		equal(t, errors.Is(err, connector.ErrNoTable), true)
		schema.Table, schema.Columns[0].Name = "t", name
		wantSetup(t, f.c.Create(f.ctx, schema, false), "column name")
	}
	twins := schemaOf("t", 1, record.TypeOf(record.Int), record.TypeOf(record.Int))
	twins.Columns[1].Name = "C0"
	wantSetup(t, f.c.Create(f.ctx, twins, false), "only by case")
}

func TestDottedNames(t *testing.T) {
	f, other := setUp(t, ""), setUp(t, "CREATE TABLE b (id int PRIMARY KEY)")
	name := other.Name + ".b"
	equal(t, f.describe(name).Path, []string{other.Name, "b"})

	before, err := f.c.Version(f.ctx)
	must(t, err)
	other.Exec("ALTER TABLE b ADD n int")
	after, err := f.c.Version(f.ctx)
	must(t, err)
	equal(t, before != after, true)

	f.create(schemaOf(name, 1, record.TypeOf(record.Int)))
	equal(t, f.describe(name).Path, []string{f.Name, name})
}
