package mysql

import (
	"regexp"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// textJSON is the native name of MariaDB's JSON. It keeps a document's text, so its values are
// not all safe in MySQL's binary "json".
const textJSON = "json /* as text */"

var (
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

	// lobBytes has the limits of the TEXT and BLOB types. The largest of each holds any row.
	lobBytes = map[string]int{
		"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1, "longtext": 0,
		"tinyblob": 1<<8 - 1, "blob": 1<<16 - 1, "mediumblob": 1<<24 - 1, "longblob": 0,
	}

	// widestCharacter has the character sets in which a character may take more than a byte.
	widestCharacter = map[string]int{
		"big5": 2, "cp932": 2, "euckr": 2, "gb2312": 2, "gbk": 2, "sjis": 2, "ucs2": 2,
		"eucjpms": 3, "ujis": 3, "utf8": 3, "utf8mb3": 3,
		"gb18030": 4, "utf16": 4, "utf16le": 4, "utf32": 4, "utf8mb4": 4,
	}

	// storageComment is MariaDB's remark on how a column is stored.
	storageComment = regexp.MustCompile(` ?/\*[^']*\*/$`)
)

// native is a record.Type's Native, taken apart.
type native struct {
	name               string
	first, second      int // The numbers in brackets.
	unsigned           bool
	charset, collation string
}

func parseNative(text string) (n native) {
	if at := strings.LastIndex(text, " CHARACTER SET "); at >= 0 {
		n.charset, n.collation, _ = strings.Cut(text[at+len(" CHARACTER SET "):], " COLLATE ")
		text = text[:at]
	}
	n.name = text[:strings.IndexAny(text+" ", "( ")]
	if brackets, ok := strings.CutPrefix(text[len(n.name):], "("); ok {
		brackets, _, _ = strings.Cut(brackets, ")")
		first, second, _ := strings.Cut(brackets, ",")
		n.first, _ = strconv.Atoi(first)
		n.second, _ = strconv.Atoi(second)
	}
	n.unsigned = n.charset == "" && strings.Contains(text, " unsigned")
	return n
}

func (n native) characterBytes() int { return max(widestCharacter[n.charset], 1) }

// spellNative turns the catalog's words into a Native that is the same on both servers.
func spellNative(columnType, charset, collation string) string {
	text := storageComment.ReplaceAllString(columnType, "")
	n := parseNative(text)
	_, integer := integerBits[n.name]
	if integer && text != "tinyint(1)" && !strings.HasSuffix(text, " zerofill") || text == "year(4)" {
		text = strings.Replace(text, "("+strconv.Itoa(n.first)+")", "", 1) // Only a width for display.
	}
	if charset == "" || charset == "binary" {
		return text
	}
	return collated(text, charset, collation)
}

func collated(text, charset, collation string) string {
	return text + " CHARACTER SET " + charset + " COLLATE " + collation
}

// describeType returns what follows from a column's native type alone.
func describeType(text string) (record.Type, connector.Traits) {
	n := parseNative(text)
	t, known := n.recordType()
	t.Engine, t.Native = Engine, text
	exact := n.collation == "" || strings.HasSuffix(n.collation, "_nopad_bin") || strings.HasSuffix(n.collation, "_0900_bin")
	return t, connector.Traits{Inexact: !exact, Opaque: !known, Accepts: acceptor(t, n)}
}

func (n native) recordType() (t record.Type, known bool) {
	switch n.name {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		t = record.Type{Kind: record.Int, Bits: integerBits[n.name], Unsigned: n.unsigned}
	case "bit":
		t = record.Type{Kind: record.Int, Bits: n.first, Unsigned: true}
	case "year":
		t = record.Type{Kind: record.Int, Bits: 16}
	case "decimal":
		t = record.Type{Kind: record.Decimal, Precision: n.first, Scale: n.second}
	case "float":
		t = record.Type{Kind: record.Float, Bits: 32}
	case "double":
		t = record.Type{Kind: record.Float, Bits: 64}
	case "char", "varchar":
		t = record.Type{Kind: record.Text, Length: n.first, Padded: n.name == "char"}
	case "tinytext", "text", "mediumtext", "longtext", "enum", "set", "inet4", "inet6":
		t = record.Type{Kind: record.Text}
	case "binary", "varbinary":
		t = record.Type{Kind: record.Bytes, Length: n.first, Padded: n.name == "binary"}
	case "tinyblob", "blob", "mediumblob", "longblob":
		t = record.Type{Kind: record.Bytes, Length: lobBytes[n.name]}
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		t = record.Type{Kind: record.Bytes}
	case "date":
		t = record.Type{Kind: record.Date}
	case "time":
		t = record.Type{Kind: record.Time, Scale: n.first, Span: true}
	case "datetime":
		t = record.Type{Kind: record.Timestamp, Scale: n.first}
	case "timestamp":
		t = record.Type{Kind: record.Instant, Scale: n.first}
	case "uuid":
		t = record.Type{Kind: record.UUID}
	case "json":
		t = record.Type{Kind: record.JSON}
	default:
		return record.Type{Kind: record.Bytes}, false
	}
	return t, true
}
