package mapping

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

var (
	here = config.Place{File: "t.yaml", Line: 7}
	nul  = record.Value{Kind: record.Null}
)

// changedAt is 2024-03-01 12:00:00.5 UTC.
const changedAt = 1709294400_500_000

func cell(kind record.Kind, text string) record.Value {
	return record.Value{Kind: kind, Bytes: []byte(text)}
}

func column(name string, kind record.Kind) record.Column {
	return record.Column{Name: name, Type: record.TypeOf(kind)}
}

func expression(source string) *config.Expression {
	return &config.Expression{Source: source, Place: here}
}

// assign takes "COLUMN: EXPRESSION" items.
func assign(items ...string) []config.Assignment {
	var assignments []config.Assignment
	for _, item := range items {
		name, source, _ := strings.Cut(item, ": ")
		assignments = append(assignments, config.Assignment{Column: name, Place: here, Expression: expression(source)})
	}
	return assignments
}

func constant(name string, v record.Value) config.Assignment {
	return config.Assignment{Column: name, Place: here, Constant: &v}
}

func mustCompile(t testing.TB, dest config.Destination, source *record.Schema) *Mapping {
	t.Helper()
	m, err := Compile(&dest, source)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// evaluate gives an expression's value for one row, with the column's type where its kind differs.
func evaluate(source string, schema *record.Schema, values []record.Value) string {
	m, err := Compile(&config.Destination{Mode: config.ModeAppend, Map: assign("x: " + source)}, schema)
	if err != nil {
		return "mistake: " + strings.TrimPrefix(err.Error(), here.String()+": ")
	}
	in := record.NewBatch(schema)
	in.AddRow(record.Upsert, changedAt, values)
	out, refusals := m.Apply(in)
	if len(refusals) > 0 {
		return "refused: " + refusals[0].Err.Message
	}
	v, columnKind := out.Row(0).Value(0), m.Output().Columns[0].Type.Kind
	if v.Kind == columnKind {
		return fmt.Sprintf("%s %s", v.Kind, v)
	}
	return fmt.Sprintf("%s (in %s)", strings.TrimSpace(fmt.Sprintf("%s %s", v.Kind, v)), columnKind)
}

var opNames = []string{"upsert", "insert", "moved", "loaded", "delete", "truncate", "emptied", "oversize", "skip"}

// show prints a row as its op and values; _ is Absent.
func show(row record.Row) string {
	words := []string{opNames[row.Op()]}
	for _, v := range row.Values(nil) {
		switch v.Kind {
		case record.Absent:
			words = append(words, "_")
		case record.Null:
			words = append(words, "NULL")
		default:
			words = append(words, v.String())
		}
	}
	return strings.Join(words, " ")
}
