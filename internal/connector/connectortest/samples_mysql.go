package connectortest

import (
	"encoding/binary"
	"math"
	"strings"

	"example.com/tidemark/internal/record"
)

func mysqlString(text string) string {
	return standardString(strings.NewReplacer(`\`, `\\`, "\x00", `\0`).Replace(text))
}

func mysqlNumbers() []Sample {
	integer := func(name, sqlType string) Sample { return sample(name, sqlType, record.Int) }
	widest := strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)
	return []Sample{
		integer("tinyint", "TINYINT").bare("-128", "0", "127"),
		integer("tinyint_unsigned", "TINYINT UNSIGNED").bare("0", "255"),
		integer("boolean", "BOOLEAN").bare("0", "1", "5", "-1"),
		integer("smallint", "SMALLINT").bare("-32768", "32767"),
		integer("smallint_unsigned", "SMALLINT UNSIGNED").bare("0", "65535"),
		integer("mediumint", "MEDIUMINT").bare("-8388608", "8388607"),
		integer("mediumint_unsigned", "MEDIUMINT UNSIGNED").bare("0", "16777215"),
		integer("int", "INT").bare("-2147483648", "2147483647"),
		integer("int_unsigned", "INT UNSIGNED").bare("0", "4294967295"),
		integer("int_zerofill", "INT(6) ZEROFILL").keyed().bare("0", "42", "4294967295"),
		integer("bigint", "BIGINT").keyed().bare("-9223372036854775808", "0", "9007199254740992", "9007199254740993", "9223372036854775807"),
		integer("bigint_unsigned", "BIGINT UNSIGNED").keyed().bare("0", "9223372036854775808", "18446744073709551614", "18446744073709551615"),
		integer("bit_1", "BIT(1)").bare("0", "1"),
		integer("bit_64", "BIT(64)").keyed().bare("0", "48", "18446744073709551615"),
		integer("year", "YEAR").keyed().bare("0", "1901", "2155"),
		sample("decimal_10_2", "DECIMAL(10,2)", record.Decimal).keyed().bare("-99999999.99", "0.01", "99999999.99").as("5", "5.00"),
		sample("decimal_65_30", "DECIMAL(65,30)", record.Decimal).keyed().bare(widest, "-"+widest, "0."+strings.Repeat("0", 29)+"1"),
		sample("decimal_zerofill", "DECIMAL(6,2) ZEROFILL", record.Decimal).bare("0.50", "12.00"),
		sample("float", "FLOAT", record.Float).keyed().bare("0", "0.1", "1.2345678", "1.6777216e+07", "-3.4028233e+38", "1.1754944e-38"),
		sample("float_7_3", "FLOAT(7,3)", record.Float).bare("0.1", "-9999.999"),
		sample("double", "DOUBLE", record.Float).keyed().bare(extremeFloats...),
	}
}

func mysqlStrings() []Sample {
	text := func(name, sqlType string) Sample { return sample(name, sqlType, record.Text) }
	raw := func(name, sqlType string) Sample { return sample(name, sqlType, record.Bytes) }
	return []Sample{
		text("char", "CHAR(4)").keyed().quoted("", "full", "🌊").as("'a  '", "a"),
		text("varchar", "VARCHAR(40)").keyed().spelled(mysqlString, awkwardTexts...).spelled(mysqlString, "a\x00b"),
		text("varchar_nopad", "VARCHAR(5) COLLATE utf8mb4_nopad_bin").keyed().quoted("", " ", "a", "a ", "A", "á"),
		text("latin1", "VARCHAR(10) CHARACTER SET latin1").keyed().quoted("café", "€ÿ").as("x'81'", "\u0081"),
		text("utf8mb3", "VARCHAR(10) CHARACTER SET utf8mb3").quoted("日本語"),
		text("utf16", "VARCHAR(10) CHARACTER SET utf16").keyed().quoted("a", "é🌊"),
		text("sjis", "VARCHAR(10) CHARACTER SET sjis").quoted("表示"),
		text("ascii", "CHAR(3) CHARACTER SET ascii").quoted("abc"),
		text("tinytext", "TINYTEXT").quoted("", strings.Repeat("é", 127)),
		text("text", "TEXT").spelled(mysqlString, awkwardTexts...).as("repeat('x', 65535)", strings.Repeat("x", 65535)),
		text("mediumtext", "MEDIUMTEXT").as("repeat('é', 70000)", strings.Repeat("é", 70000)),
		text("longtext", "LONGTEXT").quoted("", "long "),
		text("enum", `ENUM('sad', 'it''s, ok', '2', '1', 'é')`).keyed().quoted("sad", "it's, ok", "2", "1", "é"),
		text("set", "SET('z', 'a', '1')").keyed().quoted("", "1", "z,a,1").as("'a,z'", "z,a"),
		text("inet4", "INET4").keyed().quoted("0.0.0.0", "9.0.0.1", "192.0.2.1"),
		text("inet6", "INET6").keyed().quoted("::", "2001:db8::1", "::ffff:192.0.2.1"),
		raw("binary", "BINARY(4)").keyed().spelled(hexString, "\x00\x00\x00\x00", "\xff   ").as("'a'", "a\x00\x00\x00"),
		raw("varbinary", "VARBINARY(256)").keyed().spelled(hexString, awkwardBytes...),
		raw("tinyblob", "TINYBLOB").spelled(hexString, "", "\x00"),
		raw("blob", "BLOB").spelled(hexString, awkwardBytes...),
		raw("mediumblob", "MEDIUMBLOB").as("repeat(x'00ff', 40000)", strings.Repeat("\x00\xff", 40000)),
		raw("longblob", "LONGBLOB").spelled(hexString, "", "\xc3\x28"),
		sample("json", "JSON", record.JSON).spelled(mysqlString, awkwardJSON...),
		sample("uuid", "UUID", record.UUID).keyed().quoted(sampleUUIDs...).as("'A0EEBC999C0B4EF8BB6D6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
	}
}

func mysqlTimes() []Sample {
	// What is not a day of the calendar is read as Text.
	impossible := func(s Sample, texts ...string) Sample {
		s.InsertPrefix = "SET STATEMENT sql_mode = 'ALLOW_INVALID_DATES' FOR "
		for _, text := range texts {
			s = s.odd(standardString(text), record.Text, text)
		}
		return s
	}
	return []Sample{
		sample("date", "DATE", record.Date).keyed().quoted("0001-01-01", "1000-01-01", "2024-02-29", "9999-12-31"),
		impossible(sample("date_zero", "DATE", record.Date).keyed().quoted("2024-01-09"), "0000-00-00", "2024-00-09", "2023-02-29"),
		sample("time", "TIME", record.Time).quoted("-838:59:59", "00:00:00", "24:00:00", "838:59:59"),
		sample("time_6", "TIME(6)", record.Time).keyed().quoted("-00:00:00.000001", "10:00:00", "12:00:00.5", "838:59:59.999999"),
		sample("datetime", "DATETIME", record.Timestamp).quoted("1000-01-01 00:00:00", "2026-03-08 02:30:00", "9999-12-31 23:59:59"),
		sample("datetime_6", "DATETIME(6)", record.Timestamp).keyed().quoted("1969-12-31 23:59:59.999999", "2024-01-31 10:00:00", "2024-01-31 10:00:00.5"),
		impossible(sample("datetime_zero", "DATETIME(3)", record.Timestamp), "0000-00-00 00:00:00", "2024-01-00 10:00:00.5"),
		sample("timestamp", "TIMESTAMP(6)", record.Instant).keyed().as("'1970-01-01 00:00:01'", "1970-01-01 00:00:01+00").
			as("'2026-11-01 06:10:00.50'", "2026-11-01 06:10:00.5+00").as("'2038-01-19 03:14:07.999999'", "2038-01-19 03:14:07.999999+00"),
		impossible(sample("timestamp_zero", "TIMESTAMP", record.Instant), "0000-00-00 00:00:00"),
	}
}

// mysqlShapes are read as the server stores them: a reference system's id, and then well-known binary.
func mysqlShapes() []Sample {
	count := func(n uint32) string { return string(binary.LittleEndian.AppendUint32(nil, n)) }
	shape := func(kind uint32, parts ...string) string { return "\x01" + count(kind) + strings.Join(parts, "") }
	at := func(x, y float64) string {
		return string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, math.Float64bits(x)), math.Float64bits(y)))
	}
	point, line := shape(1, at(1, 0.1)), shape(2, count(2), at(0, 0), at(1, 1))
	polygon := shape(3, count(1), count(4), at(0, 0), at(1, 0), at(1, 1), at(0, 0))
	drawn := func(name, text, want string) Sample {
		return sample(name, strings.ToUpper(name), record.Bytes).as("ST_GeomFromText('"+text+"')", count(0)+want)
	}
	return []Sample{
		drawn("geometry", "LINESTRING(0 0,1 1)", line).as("ST_GeomFromText('POINT(1 0.1)', 4326)", count(4326)+point),
		drawn("point", "POINT(1 0.1)", point),
		drawn("linestring", "LINESTRING(0 0,1 1)", line),
		drawn("polygon", "POLYGON((0 0,1 0,1 1,0 0))", polygon),
		drawn("multipoint", "MULTIPOINT(1 0.1)", shape(4, count(1), point)),
		drawn("multilinestring", "MULTILINESTRING((0 0,1 1))", shape(5, count(1), line)),
		drawn("multipolygon", "MULTIPOLYGON(((0 0,1 0,1 1,0 0)))", shape(6, count(1), polygon)),
		drawn("geometrycollection", "GEOMETRYCOLLECTION(POINT(1 0.1),LINESTRING(0 0,1 1))", shape(7, count(2), point, line)),
	}
}
