package connectortest

import (
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"example.com/tidemark/internal/record"
)

func byteaString(text string) string { return `'\x` + hex.EncodeToString([]byte(text)) + "'" }

// toasted returns SQL for text that cannot be compressed, and so is stored out of line, and that text.
func toasted() (literal, want string) {
	const parts = 3000
	var text strings.Builder
	for n := 1; n <= parts; n++ {
		fmt.Fprintf(&text, "%x", md5.Sum([]byte(strconv.Itoa(n))))
	}
	return fmt.Sprintf("(SELECT string_agg(md5(n::text), '' ORDER BY n) FROM generate_series(1, %d) n)", parts), text.String()
}

func postgresScalars() []Sample {
	return []Sample{
		sample("boolean", "boolean", record.Bool).keyed().quoted("t", "f"),
		sample("smallint", "smallint", record.Int).keyed().quoted("-32768", "0", "32767"),
		sample("integer", "integer", record.Int).quoted("-2147483648", "0", "2147483647"),
		sample("bigint", "bigint", record.Int).keyed().quoted("-9223372036854775808", "0", "9007199254740993", "9223372036854775807"),
		sample("numeric", "numeric", record.Decimal).keyed().
			quoted("0", "0.00471", "1.50", "-12345678901234567890.123456789012345678", "NaN", "Infinity", "-Infinity").
			as("1e100", "1"+strings.Repeat("0", 100)).as("1e-50", "0."+strings.Repeat("0", 49)+"1"),
		sample("numeric_10_2", "numeric(10,2)", record.Decimal).keyed().quoted("-99999999.99", "0.01", "99999999.99").as("5", "5.00"),
		sample("numeric_38_10", "numeric(38,10)", record.Decimal).quoted("9999999999999999999999999999.9999999999", "-0.0000000001"),
		sample("numeric_rounded", "numeric(3,-2)", record.Decimal).quoted("0", "-99900"),
		sample("real", "real", record.Float).keyed().quoted("-0", "0.1", "100000", "1e+06", "1.6777216e+07", "3.4028235e+38", "1e-45", "NaN", "Infinity", "-Infinity"),
		sample("double", "double precision", record.Float).quoted(extremeFloats...).quoted("-0", "NaN", "Infinity", "-Infinity"),
		sample("text", "text", record.Text).keyed().quoted(awkwardTexts...),
		sample("text_toasted", "text", record.Text).as(toasted()),
		sample("varchar", "varchar(5)", record.Text).keyed().quoted("", "a", "a ", "A", "🌊🌊🌊🌊🌊"),
		sample("char", "char(4)", record.Text).keyed().as("''", "    ").as("'é'", "é   ").quoted("full"),
		sample("bytea", "bytea", record.Bytes).keyed().spelled(byteaString, awkwardBytes...),
		sample("date", "date", record.Date).keyed().
			quoted("0001-01-01", "1582-10-10", "2024-02-29", "9999-12-31", "5874897-12-31", "4713-01-01 BC", "infinity", "-infinity"),
		sample("time", "time", record.Time).keyed().quoted("00:00:00", "12:00:00.5", "23:59:59.999999", "24:00:00"),
		sample("time_0", "time(0)", record.Time).quoted("23:59:59"),
		sample("timestamp", "timestamp", record.Timestamp).keyed().quoted("0001-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2026-03-08 02:30:00",
			"9999-12-31 23:59:59.5", "294276-12-31 23:59:59.999999", "0044-03-15 12:00:00 BC", "infinity", "-infinity"),
		sample("timestamp_3", "timestamp(3)", record.Timestamp).quoted("2024-01-31 10:00:00.123"),
		sample("timestamptz", "timestamptz", record.Instant).keyed().
			quoted("1800-01-01 00:00:00+00", "2038-01-19 03:14:08.000001+00", "0044-03-15 12:00:00+00 BC", "infinity", "-infinity").
			as("'2026-11-01 01:10:00-05'", "2026-11-01 06:10:00+00").as("'2024-01-01 00:00:00.50+05:45'", "2023-12-31 18:15:00.5+00"),
		sample("uuid", "uuid", record.UUID).keyed().quoted(sampleUUIDs...).as("'A0EEBC999C0B4EF8BB6D6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
		sample("json", "json", record.JSON).quoted(awkwardJSON...),
		sample("jsonb", "jsonb", record.JSON).keyed().quoted(`null`, `12345678901234567890.1234567890`, `"a\"b\\ 🌊"`).as(`'{"b":1,"a":[1.0],"b":2}'`, `{"a": [1.0], "b": 2}`),
		sample("domain", "positive", record.Decimal).keyed().after("CREATE DOMAIN positive AS numeric(6,2) CHECK (VALUE > 0)").quoted("0.01", "9999.99"),
		sample("domain_bytes", "digest", record.Bytes).after("CREATE DOMAIN raw AS bytea; CREATE DOMAIN digest AS raw").spelled(byteaString, "", "\x00\xff"),
	}
}

// postgresTextual has the types that travel as their text.
func postgresTextual() []Sample {
	text := func(name, sqlType string) Sample { return sample(name, sqlType, record.Text) }
	return []Sample{
		text("timetz", "timetz").keyed().quoted("00:00:00+15:59", "12:00:00.5+05:30", "24:00:00-15:59"),
		text("interval", "interval").keyed().quoted("00:00:00", "1 year 2 mons 3 days 04:05:06.789", "-1 days +02:00:00", "178000000 years", "-00:00:00.000001"),
		text("interval_fields", "interval day to second(2)").quoted("3 days 04:05:06.78"),
		text("money", "money").keyed().quoted("$0.00", "-$92,233,720,368,547,758.08", "$92,233,720,368,547,758.07"),
		text("bit", "bit(9)").keyed().quoted("000000000", "100000001"),
		text("varbit", "bit varying(70)").quoted("", "0", strings.Repeat("1", 70)),
		text("inet", "inet").keyed().quoted("192.0.2.1", "192.0.2.1/24", "2001:db8::1", "::ffff:192.0.2.1"),
		text("cidr", "cidr").quoted("0.0.0.0/0", "192.0.2.1/32", "2001:db8::/32"),
		text("macaddr", "macaddr").quoted("08:00:2b:01:02:03"),
		text("macaddr8", "macaddr8").quoted("08:00:2b:ff:fe:01:02:03"),
		text("point", "point").quoted("(0.30000000000000004,-1e+300)", "(NaN,Infinity)"),
		text("line", "line").quoted("{1,-1,0.5}"),
		text("lseg", "lseg").quoted("[(0,0),(1.5,1)]"),
		text("box", "box").as("'(0,0),(1,1)'", "(1,1),(0,0)"),
		text("path", "path").quoted("[(0,0),(1,1)]", "((0,0),(1,1),(2,0))"),
		text("polygon", "polygon").quoted("((0,0),(1,1),(2,0))"),
		text("circle", "circle").quoted("<(1,2),0.1>"),
		text("xml", "xml").quoted(`<a b="c">é &amp; <![CDATA[<]]></a>`, "text <b/> and a fragment", ""),
		text("tsvector", "tsvector").quoted("", `'a':1A 'it''s':2,3`),
		text("tsquery", "tsquery").quoted(`'a' & !( 'b' | 'c':* )`, `'a' <2> 'b'`),
		text("jsonpath", "jsonpath").quoted(`$."a"[*]?(@ > 1)`),
		text("name", "name").quoted("", strings.Repeat("n", 63)),
		text("one_byte", `"char"`).quoted("", "a", `\377`),
		text("oid", "oid").keyed().quoted("0", "4294967295"),
		text("regclass", "regclass").quoted("pg_class"),
		text("regtype", "regtype").quoted("integer", "character varying"),
		text("tid", "tid").quoted("(4294967295,65535)"),
		text("xid", "xid").quoted("4294967295"),
		text("xid8", "xid8").quoted("18446744073709551615"),
		text("pg_lsn", "pg_lsn").quoted("0/0", "FFFFFFFF/FFFFFFFF"),
		text("pg_snapshot", "pg_snapshot").quoted("10:20:10,14,15"),
		text("enum", "mood").keyed().after(`CREATE TYPE mood AS ENUM ('sad', 'it''s ok', '', 'Glad 🌊')`).quoted("sad", "it's ok", "", "Glad 🌊"),
		text("citext", "citext").keyed().after("CREATE EXTENSION IF NOT EXISTS citext").quoted("MiXed", "b"),
		text("hstore", "hstore").after("CREATE EXTENSION IF NOT EXISTS hstore").quoted("", `"a"=>NULL, "b\""=>"NULL"`),
		text("ltree", "ltree").after("CREATE EXTENSION IF NOT EXISTS ltree").quoted("", "top.science.astronomy"),
	}
}

func postgresContainers() []Sample {
	text := func(name, sqlType string) Sample { return sample(name, sqlType, record.Text) }
	return []Sample{
		text("int_array", "integer[]").keyed().quoted("{}", "{1,NULL,-3}", "{{1,2},{3,4}}", "[-1:0]={7,8}"),
		text("text_array", "text[]").quoted(`{"",NULL,"NULL","a,b","q\"\\","{}",é}`),
		text("varchar_array", "varchar(3)[]").quoted(`{abc,"a "}`),
		text("bytea_array", "bytea[]").quoted(`{"\\x00ff","\\x"}`),
		text("numeric_array", "numeric(5,2)[]").quoted("{1.50,NaN}"),
		text("float_array", "double precision[]").quoted("{0.30000000000000004,-Infinity}"),
		text("timestamptz_array", "timestamptz[]").as(`'{"2024-01-01 12:00+02"}'`, `{"2024-01-01 10:00:00+00"}`),
		text("jsonb_array", "jsonb[]").quoted(`{"{\"a\": 1}","null",NULL}`),
		text("box_array", "box[]").quoted("{(1,1),(0,0);(2,2),(1,1)}"),
		text("enum_array", "size[]").after("CREATE TYPE size AS ENUM ('s', 'x l')").quoted(`{s,"x l"}`),
		text("composite", "address").keyed().after("CREATE TYPE address AS (street text, number integer, since date)").
			quoted(`("a ""b"", c",1,2024-01-31)`, `("",,)`, "(,,)"),
		text("composite_array", "pair[]").after("CREATE TYPE pair AS (a text, b integer[])").quoted(`{"(x,\"{1,2}\")",NULL}`),
		text("int4range", "int4range").keyed().quoted("empty", "(,)").as("'[1,5]'", "[1,6)"),
		text("int8range", "int8range").quoted("[-9223372036854775808,9223372036854775807)"),
		text("numrange", "numrange").quoted("(1.50,2.500]"),
		text("daterange", "daterange").quoted("[2024-01-01,infinity)"),
		text("tsrange", "tsrange").quoted(`["2024-01-01 00:00:00.5",)`),
		text("tstzrange", "tstzrange").as(`'[2024-01-01 12:00+02,)'`, `["2024-01-01 10:00:00+00",)`),
		text("own_range", "floatrange").after("CREATE TYPE floatrange AS RANGE (subtype = float8)").quoted("[0.1,0.30000000000000004]"),
		text("int4multirange", "int4multirange").quoted("{}", "{[1,3),[5,7)}"),
		text("int8multirange", "int8multirange").quoted("{(,0)}"),
		text("nummultirange", "nummultirange").quoted("{[1.0,2.00]}"),
		text("datemultirange", "datemultirange").quoted("{[2024-01-01,2024-02-01)}"),
		text("tsmultirange", "tsmultirange").quoted(`{["2024-01-01 00:00:00",)}`),
		text("tstzmultirange", "tstzmultirange").quoted(`{["2024-01-01 00:00:00+00",)}`),
	}
}
