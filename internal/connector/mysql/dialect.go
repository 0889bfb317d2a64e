package mysql

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

var dialect = &sqldb.Dialect{
	Quote: quote,
	Bind:  bind,
	Fetch: fetch,
	Exact: func(quoted string) string { return "CAST(CONVERT(" + quoted + " USING utf8mb4) AS BINARY)" },
	// MariaDB compares the text in a row list without converting its character set.
	NoRowLists:       true,
	KeysPerStatement: 500,
	LedgerColumns: "(id varbinary(100) NOT NULL, mark varbinary(100) NOT NULL, epoch bigint NOT NULL," +
		" value longtext CHARACTER SET utf8mb4 NOT NULL, PRIMARY KEY (id, mark)) ENGINE=InnoDB",
	Serial: "AUTO_INCREMENT",
	Denied: denied,
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func fetch(quoted string, t record.Type) string {
	switch {
	case t.Kind == record.Float && t.Bits == 32:
		return "CAST(" + quoted + " AS DOUBLE)" // The server prints only six digits of a FLOAT.
	case strings.HasPrefix(t.Native, "bit("):
		return "CAST(" + quoted + " AS UNSIGNED)"
	default:
		return quoted
	}
}

// bind writes a literal. What is not plainly a number is quoted.
func bind(s *sqldb.Statement, v record.Value, t record.Type, _ connector.Traits) {
	text := v.Bytes
	switch t.Kind {
	case record.Int, record.Decimal:
		if plainNumber(text) {
			s.SQL = append(s.SQL, text...)
			return
		}
	case record.Float:
		if f, err := strconv.ParseFloat(string(text), t.Bits); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) {
			s.SQL = strconv.AppendFloat(s.SQL, storedFloat(f, t), 'e', -1, 64)
			return
		}
	case record.Text:
		// ENUM and SET sort by number, and compare in the same order only with a number.
		if list := choicesOf(t.Native); list != nil && !list.unsure {
			if number, ok := list.number(text); ok {
				s.SQL = strconv.AppendUint(s.SQL, number, 10)
				return
			}
		}
	case record.Instant:
		text = bytes.TrimSuffix(text, []byte("+00"))
	case record.Bytes:
		s.Add("_binary")
	}
	s.SQL = appendQuoted(s.SQL, text)
}

func plainNumber(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	for i, c := range digits {
		if (c < '0' || c > '9') && (c != '.' || i == 0) {
			return false
		}
	}
	return len(digits) > 0
}

// appendQuoted is safe for raw bytes too: in UTF-8 no character has a quote or a backslash inside it.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, c := range text {
		if c == '\'' || c == '\\' {
			dst = append(append(dst, text[start:i]...), '\\')
			start = i
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

// storedFloat repeats the arithmetic by which FLOAT(M,D) and DOUBLE(M,D) round, so that a
// literal equals what the column holds.
func storedFloat(f float64, t record.Type) float64 {
	if !strings.Contains(t.Native, "(") {
		return f
	}
	whole, unit := math.Floor(f), math.Pow10(parseNative(t.Native).second)
	f = math.RoundToEven((f-whole)*unit)/unit + whole
	if t.Bits == 32 {
		return float64(float32(f))
	}
	return f
}
