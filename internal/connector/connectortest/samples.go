package connectortest

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
)

// Sample is one column type of an engine, with its extreme and awkward values.
type Sample struct {
	Name  string      // Unique within the engine, and needs no quoting in SQL.
	Type  string      // As CREATE TABLE takes it.
	Kind  record.Kind // What Describe says of the column.
	Setup string      // SQL to run once before the type is used, or "".
	// InsertPrefix goes before an INSERT of the values, where the engine refuses some by default.
	InsertPrefix string
	// Key says that the type can be a primary key, and that no two values are then the same key.
	Key    bool
	Values []SampleValue // The last is NULL.
}

// SampleValue is a value in SQL, and what a connector must read it as.
type SampleValue struct {
	Literal string
	Want    record.Value
}

// Samples lists every type of an engine. All of them can be created in one database.
func Samples(engine testdb.Engine) []Sample {
	var samples []Sample
	switch engine {
	case testdb.Postgres:
		samples = slices.Concat(postgresScalars(), postgresTextual(), postgresContainers())
	case testdb.MySQL:
		samples = slices.Concat(mysqlNumbers(), mysqlStrings(), mysqlTimes(), mysqlShapes())
	case testdb.SQLite:
		samples = sqliteSamples()
	}
	for i := range samples {
		samples[i].Values = append(samples[i].Values, SampleValue{Literal: "NULL"})
	}
	return samples
}

// Table names the table that Create makes.
func (s Sample) Table() string { return "t_" + s.Name }

// Create runs Setup and makes the empty table (id INTEGER PRIMARY KEY, v Type).
func (s Sample) Create(db *testdb.DB) {
	db.Exec(fmt.Sprintf("%sCREATE TABLE %s (id INTEGER PRIMARY KEY, v %s)", s.Setup, s.Table(), s.Type))
}

// Fill inserts each value, with its index in Values plus one as its id.
func (s Sample) Fill(db *testdb.DB) {
	rows := make([]string, len(s.Values))
	for i, v := range s.Values {
		rows[i] = fmt.Sprintf("(%d, %s)", i+1, v.Literal)
	}
	db.Exec(s.InsertPrefix + "INSERT INTO " + s.Table() + " VALUES " + strings.Join(rows, ", "))
}

// sample starts a Sample. The methods below add to it.
func sample(name, sqlType string, kind record.Kind) Sample {
	return Sample{Name: name, Type: sqlType, Kind: kind}
}

func (s Sample) keyed() Sample {
	s.Key = true
	return s
}

func (s Sample) after(setup string) Sample {
	s.Setup = setup + ";"
	return s
}

// odd adds a value that is read as another kind than its column's.
func (s Sample) odd(literal string, kind record.Kind, want string) Sample {
	s.Values = append(s.Values, SampleValue{literal, record.Value{Kind: kind, Bytes: []byte(want)}})
	return s
}

// as adds a value that is written one way and read another.
func (s Sample) as(literal, want string) Sample { return s.odd(literal, s.Kind, want) }

// spelled adds values that are read as they are given, with their literals made by spell.
func (s Sample) spelled(spell func(string) string, texts ...string) Sample {
	for _, text := range texts {
		s = s.as(spell(text), text)
	}
	return s
}

func (s Sample) bare(texts ...string) Sample {
	return s.spelled(func(text string) string { return text }, texts...)
}

func (s Sample) quoted(texts ...string) Sample { return s.spelled(standardString, texts...) }

func standardString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func hexString(text string) string { return "x'" + hex.EncodeToString([]byte(text)) + "'" }

// awkwardTexts trip up quoting, escaping and the text formats of bulk loading.
var awkwardTexts = []string{
	"", "NULL", `\N`, `\.`, `it's "quoted"`, `back\slash\`, "tab\tline\nreturn\r\n", " padded ", "? $1 %s ; -- /*",
	"naïve 日本語 🌊", "\ufeff\u2028\U0010ffff", "\x01\x1a\x7f", "007",
}

// awkwardBytes do the same for binary values.
var awkwardBytes = []string{"", "\x00", "\x00\x00", "a\x00", "\xff\xfe", `\x41`, "'\"\\\n", everyByte()}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

// awkwardJSON are documents whose spelling a careless round trip would change.
var awkwardJSON = []string{
	`{"b": 1,  "a": [1.0, 1e2, null], "b": 2}`, `12345678901234567890.123456789012345678901`, `"\u0000 \ud83c\udf0a \\ 🌊"`,
	`null`, `true`, `[]`, `""`,
}

var (
	sampleUUIDs   = []string{"00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000", "ffffffff-ffff-ffff-ffff-ffffffffffff"}
	extremeFloats = []string{"0", "0.1", "-1.5", "0.30000000000000004", "100000000000000", "1e+15", "1e-05", "1.7976931348623157e+308", "2.2250738585072014e-308", "5e-324"}
)
