package mapping

import (
	"flag"
	"os"
	"strings"
	"testing"

	"example.com/tidemark/internal/record"
)

var update = flag.Bool("update", false, "rewrite the results in testdata/expressions.txt")

const casesPath = "testdata/expressions.txt"

// sample returns the row that the cases in casesPath read.
func sample() (*record.Schema, []record.Value) {
	schema := &record.Schema{Table: "sample"}
	var values []record.Value
	add := func(name string, t record.Type, v record.Value) {
		schema.Columns, values = append(schema.Columns, record.Column{Name: name, Type: t}), append(values, v)
	}
	of := func(name string, kind record.Kind, text string) { add(name, record.TypeOf(kind), cell(kind, text)) }
	of("qty", record.Int, "3")
	of("largest", record.Int, "9223372036854775807")
	of("price", record.Decimal, "19.90")
	of("ratio", record.Float, "0.1")
	of("name", record.Text, "Zoë Müller")
	of("active", record.Bool, "t")
	of("Order Date", record.Date, "2024-01-31")
	of("date", record.Date, "2024-02-29")
	of("count", record.Int, "2")
	of("change", record.Decimal, "0.10")
	of("stamp", record.Timestamp, "2024-01-31 23:59:59.5")
	of("moment", record.Instant, "2024-01-31 22:00:00+00")
	of("opens", record.Time, "09:30:00")
	of("ancient", record.Date, "0044-03-15 BC")
	of("distant", record.Timestamp, "294276-12-31 00:00:00")
	of("never", record.Date, "infinity")
	of("nan", record.Decimal, "NaN")
	of("id", record.UUID, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
	of("blob", record.Bytes, "\xff\x00")
	of("doc", record.JSON, `{"n": 12345678901234567890.10, "i": 7, "s": "é", "tags": ["a", "b"], "none": null, "in": {"x": [1.50, 2]}}`)
	of("word", record.JSON, `"123"`)
	add("huge", record.Type{Kind: record.Int, Bits: 64, Unsigned: true}, cell(record.Int, "18446744073709551615"))
	add("code", record.Type{Kind: record.Text, Length: 4, Padded: true}, record.TextValue("NL  "))
	add("loose", record.TypeOf(record.Any), cell(record.Int, "9007199254740993"))
	add("noInt", record.TypeOf(record.Int), nul)
	add("noText", record.TypeOf(record.Text), nul)
	add("noBool", record.TypeOf(record.Bool), nul)
	add("noDate", record.TypeOf(record.Date), nul)
	add("unsent", record.TypeOf(record.Text), absent)
	add("stray", record.TypeOf(record.Int), record.TextValue("n/a"))
	add("half", record.TypeOf(record.Int), cell(record.Float, "1.5"))
	add("zeroDate", record.TypeOf(record.Date), record.TextValue("0000-00-00"))
	return schema, values
}

func readCases(t testing.TB) []string {
	data, err := os.ReadFile(casesPath)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(data), "\n")
}

func TestExpressions(t *testing.T) {
	schema, values := sample()
	lines := readCases(t)
	for i, line := range lines {
		if line == "" || line[0] == '#' {
			continue
		}
		source, want, _ := strings.Cut(line, "  → ")
		got := evaluate(source, schema, values)
		if lines[i] = source + "  → " + got; got != want && !*update {
			t.Errorf("%s:%d: %s\n got %s\nwant %s", casesPath, i+1, source, got, want)
		}
	}
	if *update {
		if err := os.WriteFile(casesPath, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// FuzzExpression looks for panics and for results that are not in canonical form.
func FuzzExpression(f *testing.F) {
	for _, line := range readCases(f) {
		source, _, _ := strings.Cut(line, "  → ")
		f.Add(source)
	}
	schema, values := sample()
	f.Fuzz(func(t *testing.T, source string) {
		result := evaluate(source, schema, values)
		if strings.HasPrefix(result, "any") || strings.HasPrefix(result, "decimal") && strings.ContainsAny(result, "E+") {
			t.Fatalf("%s is %s", source, result)
		}
	})
}
