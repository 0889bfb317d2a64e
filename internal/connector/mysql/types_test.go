package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// TestAcceptsExactlyWhatComesBack holds each column's Accepts against what the server does.
func TestAcceptsExactlyWhatComesBack(t *testing.T) {
	cases := map[string][]string{
		"year":                          {"0", "1", "69", "1900", "1901", "2155", "2156"},
		"enum('b','A','2','it''s')":     {"b", "B", "b ", "A", "1", "2", "it's", ""},
		"set('x','y','z')":              {"", "x", "x,z", "z,x", "x,x", "X", "3", "x,"},
		"float":                         {"1.1", "3.4028235e+38", "1e-45", "NaN", "Infinity"},
		"double unsigned":               {"0.1", "-0.1", "1.7976931348623157e+308"},
		"float(7,2)":                    {"1.14", "1.145", "99999.99", "100000", "-0.01"},
		"double(10,2)":                  {"1.14", "1.145", "-7.07", "100000000"},
		"decimal(5,2) unsigned":         {"1.50", "-1.50", "NaN"},
		"date":                          {"0001-01-01", "9999-12-31", "10000-01-01", "0044-03-15 BC", "infinity"},
		"datetime(6)":                   {"9999-12-31 23:59:59.999999", "0044-03-15 00:00:00 BC", "-infinity"},
		"timestamp(6) NULL":             {"1970-01-01 00:00:00+00", "1970-01-01 00:00:01+00", "2038-01-19 03:14:07.999999+00", "2038-01-19 03:14:08+00"},
		"time(6)":                       {"24:00:00", "-838:59:59", "839:00:00", "-00:00:00.5", "-00:00:00", "012:00:00"},
		"tinytext":                      {strings.Repeat("é", 127) + " ", strings.Repeat("é", 127) + "  ", "\xff"},
		"tinytext CHARACTER SET latin1": {strings.Repeat("é", 255), strings.Repeat("é", 255) + " "},
		"tinytext CHARACTER SET utf32":  {"", strings.Repeat("a", 63), strings.Repeat("a", 63) + " "},
		"inet4":                         {"10.0.0.1", "010.0.0.1", "::1"},
		"inet6":                         {"::1", "::1.2.3.4", "::ffff:1.2.3.4", "2001:DB8::1", "1:0:2:3:4:5:6:7", "1::2:3:4:5:6:7", "::1:2:3:4:5:6:7", "1:2:3:4:5:6:7::"},
	}
	for native, values := range cases {
		t.Run(native, func(t *testing.T) {
			f := setUp(t, "CREATE TABLE t (v "+native+")")
			table := f.describe("t")
			for _, value := range values {
				f.Exec("DELETE FROM t")
				write := writeOf(table, connector.Insert, value)
				err := f.write(write)
				if err != nil && connector.AsRefusal(err) == nil {
					t.Fatal(err)
				}
				stored := f.read("t")
				if refusal := table.Traits[0].Accepts(write.Rows[0].Value(0)); (refusal == nil) != slices.Equal(stored, []string{value}) {
					t.Errorf("%q is stored as %q (%v), and Accepts says %v", value, stored, err, refusal)
				}
			}
		})
	}
}

// awkwardKeys has, for types of key, values in SQL that are in order, and their canonical forms.
var awkwardKeys = []struct{ native, literals, canonical string }{
	{"enum('z','a','m')", "'z';'a';'m'", "z;a;m"},
	{"set('z','a')", "'';'z';'a';'a,z'", ";z;a;z,a"},
	{"bit(64)", "0;65;18446744073709551615", "0;65;18446744073709551615"},
	{"bigint(20) zerofill", "0;7;9223372036854775808", "0;7;9223372036854775808"},
	{"decimal(6,2) zerofill", "0;0.5;12", "0.00;0.50;12.00"},
	{"year", "0;1901;2155", "0;1901;2155"},
	{"float", "0.1;1.2345678;16777216", "0.1;1.2345678;1.6777216e+07"},
	{"float(7,2)", "-7.07;1.14;3", "-7.07;1.14;3"},
	{"double", "5e-324;0.30000000000000004e0;1.7976931348623157e308", "5e-324;0.30000000000000004;1.7976931348623157e+308"},
	{"double(10,2)", "-7.07;1.14;3", "-7.07;1.14;3"},
	{"date", "'0000-00-00';'2023-02-31';'2024-00-09';'2024-02-29'", "0000-00-00;2023-02-31;2024-00-09;2024-02-29"},
	{"datetime(3)", "'0000-00-00';'2024-01-01 00:00:10.5'", "0000-00-00 00:00:00;2024-01-01 00:00:10.5"},
	{"timestamp(3)", "'0000-00-00';'2026-11-01 05:10:00';'2026-11-01 06:10:00.5'", "0000-00-00 00:00:00;2026-11-01 05:10:00+00;2026-11-01 06:10:00.5+00"},
	{"time(2)", "'-838:59:59';'-00:00:00.5';'99:00:00';'100:00:00'", "-838:59:59;-00:00:00.5;99:00:00;100:00:00"},
	{"char(4) CHARACTER SET latin1", "'a ';'É';'z'", "a;É;z"},
	{"varchar(4) CHARACTER SET utf16", "'';'b ';'😀'", ";b ;😀"},
	{"binary(2)", "x'00';x'27';x'ff5c'", "\x00\x00;'\x00;\xff\\"},
	{"uuid", "'6ccd780c-baba-1026-9564-5b8c656024db'", "6ccd780c-baba-1026-9564-5b8c656024db"},
	{"inet6", "'::9';'::10'", "::9;::10"},
}

func TestAwkwardKeys(t *testing.T) {
	for _, key := range awkwardKeys {
		t.Run(key.native, func(t *testing.T) {
			f := setUp(t, "SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (k "+key.native+" NOT NULL PRIMARY KEY, n int DEFAULT 0)")
			follower := f.follow("t")
			f.Exec("INSERT INTO t (k) VALUES (" + strings.ReplaceAll(key.literals, ";", "), (") + ")")
			follower.agrees()

			table := f.describe("t")
			var ranges []string
			for span := (connector.Range{}); ; span.After = span.Through {
				var err error
				span.Through, err = f.c.Split(f.ctx, table, span.After, 1)
				must(t, err)
				must(t, f.c.Read(f.ctx, table, span, func(values []record.Value) error {
					ranges = append(ranges, values[0].String())
					return nil
				}))
				if span.Through == nil || len(ranges) > 10 {
					break
				}
			}
			equal(t, strings.Join(ranges, ";"), key.canonical)

			batch := record.NewBatch(table.Schema)
			must(t, f.c.Read(f.ctx, table, connector.Range{}, func(values []record.Value) error {
				batch.AddRow(record.Upsert, 0, []record.Value{values[0], record.IntValue(1)})
				return nil
			}))
			write := connector.Write{Table: table, Action: connector.Upsert, Columns: table.AllColumns(), Rows: batch.Rows()}
			must(t, f.write(write))
			equal(t, f.Value("SELECT sum(n) FROM t"), fmt.Sprint(batch.Len()))
			follower.agrees()

			write.Action = connector.Delete
			must(t, f.write(write.Slice(0, 1)))
			follower.agrees()
			must(t, f.write(write))
			equal(t, f.read("t"), nil)
		})
	}
}

func TestImpossibleDatesAreText(t *testing.T) {
	f := setUp(t, `SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (a date, b date, c datetime, d timestamp NULL, e date);
		INSERT INTO t VALUES ('0000-00-00', '2023-02-29', '2024-00-09', 0, '2024-02-29')`)
	var kinds []record.Kind
	must(t, f.c.Read(f.ctx, f.describe("t"), connector.Range{}, func(values []record.Value) error {
		for _, v := range values {
			kinds = append(kinds, v.Kind)
		}
		return nil
	}))
	equal(t, kinds, []record.Kind{record.Text, record.Text, record.Text, record.Text, record.Date})
}

func TestReadStopsWithoutDraining(t *testing.T) {
	f := setUp(t, "CREATE VIEW endless AS SELECT seq FROM seq_1_to_100000000000")
	table, enough := f.describe("endless"), errors.New("enough")
	cancelled, cancel := context.WithCancel(f.ctx)
	started := time.Now()
	if err := f.c.Read(f.ctx, table, connector.Range{}, func([]record.Value) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("a failed emit gave %v", err)
	}
	if err := f.c.Read(cancelled, table, connector.Range{}, func([]record.Value) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read gave %v", err)
	}
	equal(t, time.Since(started) < 10*time.Second, true)
	equal(t, f.describe("endless").View, true)
}

func BenchmarkReadMillionRows(b *testing.B) {
	f := setUp(b, `CREATE TABLE t (id bigint PRIMARY KEY, n int, a text, b text, d decimal(12,2), day date, at timestamp(6) NULL, flag bool);
		INSERT INTO t SELECT seq, seq, md5(seq), concat('name ', seq), seq / 7, '2024-01-30', now(6), seq % 2 FROM seq_1_to_1000000`)
	table := f.describe("t")
	b.ReportAllocs()
	for b.Loop() {
		must(b, f.c.Read(f.ctx, table, connector.Range{}, func([]record.Value) error { return nil }))
	}
}
