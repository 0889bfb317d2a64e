package mapping

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

// mapOne compiles rules for a mapping of orders, and maps one row.
func mapOne(t *testing.T, row string, rules ...config.Rule) (m *Mapping, source, mapped record.Row) {
	t.Helper()
	m = mustCompile(t, config.Destination{Map: assign("id: id", "land: country", "qty: 6 % qty", "rest: 7 % qty"), OnFailure: rules}, orders)
	in := batchOf(row)
	out, _ := m.Apply(in)
	return m, in.Row(0), out.Row(0)
}

func TestMatches(t *testing.T) {
	cause := &record.Error{Kind: record.NotNull, Column: "land", Message: "it is NULL"}
	for when, want := range map[string]bool{
		`error.kind == "not_null" && error.column == "land" && error.message contains "NULL"`: true,
		`error.kind in ["unique", "check"]`:                                                   false,
		`qty == 2 && row["qty"] == 2`:                                                         true,
		`country == nil && change.op == "upsert"`:                                             true,
		`land > "A"`: false,
		`toJSON(row) startsWith '{"id":1,"land":'`: true,
	} {
		m, source, mapped := mapOne(t, "upsert 1 NULL 4", config.Rule{When: expression(when)})
		if got, err := m.Rules()[0].Matches(source, mapped, cause); got != want || err != nil {
			t.Errorf("%s is %t, %v", when, got, err)
		}
	}
	target := &config.Endpoint{Connection: "site", Name: "rejects"}
	m, source, mapped := mapOne(t, "upsert 1 NL 3", config.Rule{Into: target}, config.Rule{When: expression("1 / qty > 0")})
	always := m.Rules()[0]
	if got, err := always.Matches(source, mapped, cause); !got || err != nil || always.Amends() || always.Into() != target {
		t.Errorf("a rule without when gave %t, %v", got, err)
	}
	if _, err := m.Rules()[1].Matches(source, mapped, cause); err == nil || err.Error() != "expression: when: division by zero" {
		t.Errorf("got %v", err)
	}
}

func TestAmend(t *testing.T) {
	cause := &record.Error{Kind: record.NotNull, Column: "land"}
	m, source, row := mapOne(t, "insert 1 NULL 4",
		config.Rule{Set: []config.Assignment{constant("LAND", record.TextValue("NL"))}},
		config.Rule{Set: assign("note: error.column + land", "qty: qty + 1")},
		config.Rule{Set: assign(`land: "Replace me"`, `note: "again"`)},
	)
	extended := append(m.Output().Columns[:4:4], column("note", record.Text))
	retyped := append([]record.Column{extended[0], column("land", record.Text)}, extended[2:]...)
	for i, want := range []struct {
		row     string
		columns []record.Column
	}{{"insert 1 NL 2 3", m.Output().Columns}, {"insert 1 NL 3 3 landNL", extended}, {"insert 1 Replace me 3 3 again", retyped}} {
		amended, err := m.Rules()[i].Amend(source, row, cause)
		if err != nil {
			t.Fatal(err)
		}
		again, _ := m.Rules()[i].Amend(source, row, cause)
		if show(amended) != want.row || amended.At() != source.At() || amended.Schema() != again.Schema() {
			t.Errorf("rule %d gave %s, want %s under one schema", i, show(amended), want.row)
		}
		if diff := cmp.Diff(&record.Schema{Table: "orders", Columns: want.columns, Key: []int{0}}, amended.Schema()); diff != "" {
			t.Errorf("rule %d (-want +got):\n%s", i, diff)
		}
		if i == 0 && amended.Schema() != m.Output() {
			t.Error("a rule that changes no column's type made a new schema")
		}
		row = amended
	}
}

func TestAmendAfterAnExpressionRefusal(t *testing.T) {
	cause := &record.Error{Kind: record.Expression, Column: "qty"}
	m, source, row := mapOne(t, "upsert 1 NL 0",
		config.Rule{Set: assign("qty: qty ?? 0")}, config.Rule{Set: assign("rest: 1 % qty")}, config.Rule{Set: assign("rest: nil")})
	row, err := m.Rules()[0].Amend(source, row, cause)
	if left := m.Unmended(source, row); err != nil || show(row) != "upsert 1 NL 0 _" || left == nil || left.Column != "rest" {
		t.Fatalf("got %s, %v, %v", show(row), err, left)
	}
	if _, err := m.Rules()[1].Amend(source, row, cause); err == nil || err.Error() != "expression in rest: division by zero" {
		t.Errorf("got %v", err)
	}
	row, err = m.Rules()[2].Amend(source, row, cause)
	if left := m.Unmended(source, row); err != nil || show(row) != "upsert 1 NL 0 NULL" || left != nil {
		t.Errorf("got %s, %v, %v", show(row), err, left)
	}
}
