package connectortest

import (
	"strings"

	"example.com/tidemark/internal/record"
)

// sqliteSamples has each declared type that the connector knows, first with values that fit it and
// then, under a name that ends in _mixed, with values that keep the kind of their storage class.
func sqliteSamples() []Sample {
	mixed := func(name, sqlType string, kind record.Kind) Sample {
		return sample(name+"_mixed", sqlType, kind).keyed().odd("'n/a'", record.Text, "n/a").odd("''", record.Text, "").odd("x'00ff'", record.Bytes, "\x00\xff")
	}
	text := func(s Sample, texts ...string) Sample {
		for _, text := range texts {
			s = s.odd(standardString(text), record.Text, text)
		}
		return s
	}
	return []Sample{
		sample("integer", "INTEGER", record.Int).keyed().bare("-9223372036854775808", "0", "9007199254740993", "9223372036854775807"),
		sample("tinyint", "TINYINT", record.Int).bare("5000000000").as("'12'", "12"),
		sample("boolean", "BOOLEAN", record.Bool).keyed().as("1", "t").as("0", "f"),
		sample("text", "TEXT", record.Text).keyed().quoted(awkwardTexts...).as("'a' || char(0) || 'b'", "a\x00b").as("12", "12"),
		sample("text_large", "CLOB", record.Text).as("hex(zeroblob(50000))", strings.Repeat("0", 100000)),
		sample("varchar", "VARCHAR(3)", record.Text).quoted("longer than declared", "a "),
		sample("nocase", "TEXT COLLATE NOCASE", record.Text).keyed().quoted("a", "B", "é", "É"),
		sample("rtrim", "TEXT COLLATE RTRIM", record.Text).keyed().quoted("a ", "b"),
		sample("blob", "BLOB", record.Bytes).keyed().spelled(hexString, awkwardBytes...),
		sample("real", "REAL", record.Float).keyed().bare(extremeFloats...).as("9e999", "Infinity").as("-9e999", "-Infinity").as("2", "2"),
		sample("double", "DOUBLE PRECISION", record.Float).bare("0.1"),
		sample("numeric", "NUMERIC", record.Decimal).keyed().bare("0", "0.00471", "0.30000000000000004", "9223372036854775807").
			as("1e20", "100000000000000000000").as("1e-7", "0.0000001").as("9e999", "Infinity"),
		sample("decimal", "DECIMAL(10,2)", record.Decimal).bare("0.99", "-99999999.99", "0.125").as("'1.50'", "1.5"),
		sample("decimal_text", "DECIMAL_TEXT", record.Decimal).keyed().quoted("1.50", "-12345678901234567890.123456789012345678", "NaN", "-Infinity"),
		sample("unsigned_text", "UNSIGNED_TEXT", record.Int).keyed().quoted("0", "9", "18446744073709551615"),
		sample("date", "DATE", record.Date).keyed().quoted("0001-01-01", "2024-02-29", "9999-12-31", "12345-01-01", "0001-02-29 BC", "infinity"),
		sample("time", "TIME", record.Time).keyed().quoted("00:00:00", "23:59:59.999999", "24:00:00"),
		sample("duration_text", "DURATION_TEXT", record.Time).quoted("-838:59:59", "00:00:00.5"),
		sample("datetime", "DATETIME", record.Timestamp).keyed().quoted("0001-01-01 00:00:00", "2026-03-08 02:30:00", "9999-12-31 23:59:59.999999"),
		sample("timestamp", "TIMESTAMP", record.Timestamp).quoted("2024-01-31 10:00:00.5", "-infinity"),
		sample("timestamptz", "TIMESTAMPTZ", record.Instant).keyed().as("'2024-01-31 10:00:00.5+00:00'", "2024-01-31 10:00:00.5+00").
			as("'0044-03-15 12:00:00+00:00 BC'", "0044-03-15 12:00:00+00 BC").quoted("infinity"),
		sample("uuid", "UUID", record.UUID).keyed().quoted(sampleUUIDs...),
		sample("uuid_text", "UUID_TEXT", record.UUID).quoted(sampleUUIDs...),
		sample("json", "JSON", record.JSON).keyed().quoted(`{"b": 1,  "a": [1.0]}`, "null", `"7"`, "7", "2.5").as("'1.0'", "1"),
		sample("json_text", "JSON_TEXT", record.JSON).quoted(awkwardJSON...),

		mixed("integer", "INT", record.Int).bare("7").odd("2.5", record.Float, "2.5").odd("1e19", record.Float, "1e+19"),
		text(mixed("boolean", "BOOL", record.Bool).odd("5", record.Int, "5"), "t", "true"),
		mixed("text", "TEXT", record.Text).as("CAST(x'c328' AS TEXT)", "\xc3\x28"),
		mixed("blob", "BLOB", record.Bytes).odd("1", record.Int, "1").odd("2.0", record.Float, "2").odd("'1'", record.Text, "1"),
		text(mixed("real", "FLOAT", record.Float), "NaN"),
		text(mixed("numeric", "NUMERIC", record.Decimal), "NaN", "Infinity", "1,5"),
		text(mixed("decimal_text", "DECIMAL_TEXT", record.Decimal), "007", "1e3"),
		text(mixed("unsigned_text", "UNSIGNED_TEXT", record.Int), "-1", "01", "18446744073709551616"),
		text(mixed("date", "DATE", record.Date).odd("20240131", record.Int, "20240131"), "2023-02-29", "0000-00-00", "2024-01-31 00:00:00"),
		text(mixed("time", "TIME", record.Time), "10:00", "10:00:00.500", "25:00:00"),
		text(mixed("datetime", "DATETIME", record.Timestamp).odd("1706695200", record.Int, "1706695200").odd("2460340.5", record.Float, "2460340.5"),
			"2024-01-31", "2024-01-31T10:00:00Z", "2024-01-31 10:00:00.000", "2024-01-31 10:00:00.123456789"),
		text(mixed("timestamptz", "TIMESTAMPTZ", record.Instant), "2024-01-31 10:00:00+00", "2024-01-31 10:00:00+02:00", "2024-01-31 10:00:00"),
		text(mixed("uuid", "UUID", record.UUID), "123E4567-E89B-12D3-A456-426614174000"),
		text(mixed("json", "JSON", record.JSON).odd("9e999", record.Float, "Infinity"), "{broken"),
		text(mixed("untyped", "", record.Any).odd("1", record.Int, "1").odd("2.0", record.Float, "2").odd("x'31'", record.Bytes, "1"), "1"),
		mixed("unknown", "MONEY", record.Any).odd("'12.50'", record.Float, "12.5").odd("3", record.Int, "3"),
		mixed("misleading", "POINT", record.Any).odd("'(1,2)'", record.Text, "(1,2)"),
	}
}
