package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

var orders = &record.Schema{
	Table: "orders",
	Columns: []record.Column{
		{Name: "id", Type: record.Type{Kind: record.Int, Bits: 32, Engine: "postgres", Native: "int4"}, NotNull: true, Serial: true},
		{Name: "Country", Type: record.Type{Kind: record.Text, Length: 2, Engine: "postgres", Native: "varchar(2)"}},
		column("qty", record.Int),
	},
	Key: []int{0},
}

// batchOf reads rows of orders in the form that show prints.
func batchOf(rows ...string) *record.Batch {
	batch := record.NewBatch(orders)
	for i, row := range rows {
		words := strings.Fields(row)
		for j, word := range words[1:] {
			switch word {
			case "_":
				batch.Add(absent)
			case "NULL":
				batch.Add(nul)
			default:
				batch.Add(cell(orders.Columns[j].Type.Kind, word))
			}
		}
		batch.EndRow(record.Op(slices.Index(opNames, words[0])), int64(100+i))
	}
	return batch
}

func TestApply(t *testing.T) {
	ignore := config.Deletes{Ignore: true}
	for name, c := range map[string]struct {
		dest config.Destination
		rows []string // "INPUT → OUTPUT", and " ! REFUSAL" if there is one.
	}{
		"filter alone": {config.Destination{Where: expression(`country == "NL" && 6 / qty > 0`)}, []string{
			"insert 1 NL 2 → insert 1 NL 2", "upsert 1 DE 2 → delete 1 DE 2", "loaded 1 DE 2 → skip 1 DE 2",
			"upsert 1 NL NULL → delete 1 NL NULL", "upsert 1 _ 2 → upsert 1 _ 2", "delete 1 → delete 1 _ _",
			"upsert 1 NL 0 → upsert 1 NL 0 ! expression: where: division by zero",
		}},
		"filter and map": {config.Destination{
			Where: expression(`country == "NL"`), Map: assign("share: 6 / qty", "id: id + 100", "land: country", "rest: 7 % qty"),
		}, []string{
			"loaded 1 NL 4 → loaded 1.5 101 NL 3", "moved 2 DE 0 → delete _ 102 _ _", "loaded 3 DE 0 → skip _ _ _ _",
			"delete 4 DE 0 → delete _ 104 _ _", "oversize 5 → oversize _ 105 _ _", "upsert 6 NL _ → upsert _ 106 NL _",
			"truncate → truncate _ _ _ _", "emptied → emptied _ _ _ _", "skip 7 NL 0 → skip _ _ _ _",
			"insert 8 NL 0 → insert _ 108 NL _ ! expression in share: division by zero",
		}},
		"key that cannot be computed": {config.Destination{Where: expression("id != 0"), Map: assign("id: 6 % id")}, []string{
			"upsert 0 NL 1 → skip _", "delete 0 → delete _ ! expression in id: division by zero",
		}},
		"ignored deletes": {config.Destination{Deletes: ignore}, []string{
			"delete 1 → skip 1 _ _", "moved 2 NL 1 → insert 2 NL 1",
		}},
		"ignored deletes and a filter": {config.Destination{Deletes: ignore, Where: expression("qty > 1"), Omit: []string{"qty"}}, []string{
			"upsert 1 NL 1 → skip _ _", "upsert 1 NL 2 → upsert 1 NL",
		}},
		"append": {config.Destination{
			Mode: config.ModeAppend, Where: expression(`country != "DE"`), Set: assign("op: change.op", "qty: qty ?? 0"),
		}, []string{
			"insert 1 NL 2 → insert 1 NL 2 upsert", "upsert 1 DE 2 → skip _ _ _ _", "delete 1 → delete 1 NULL 0 delete",
			"delete 1 DE 2 → skip _ _ _ _", "upsert 1 NL _ → upsert 1 NL _ upsert",
		}},
		"append without deletes": {config.Destination{Mode: config.ModeAppend, Where: expression(`change.op != "delete"`)}, []string{
			"insert 1 NL 2 → insert 1 NL 2", "delete 1 → skip _ _ _",
		}},
		"append with ignored deletes": {config.Destination{Mode: config.ModeAppend, Deletes: ignore}, []string{
			"insert 1 NL 2 → insert 1 NL 2", "delete 1 → skip _ _ _",
		}},
	} {
		var inputs, got []string
		for _, row := range c.rows {
			inputs = append(inputs, strings.Split(row, " → ")[0])
		}
		m := mustCompile(t, c.dest, orders)
		out, refusals := m.Apply(batchOf(inputs...))
		for i, row := range out.Rows() {
			if got = append(got, inputs[i]+" → "+show(row)); row.At() != int64(100+i) || row.Schema() != m.Output() {
				t.Errorf("%s: row %d has the wrong time or schema", name, i)
			}
		}
		for _, refusal := range refusals {
			got[refusal.Index] += " ! " + refusal.Err.Error()
		}
		if diff := cmp.Diff(c.rows, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestUnchangedValuesAreNotCopied(t *testing.T) {
	in := batchOf("upsert 1 NL 2")
	identity := mustCompile(t, config.Destination{Omit: []string{"elsewhere"}, Set: assign("QTY: qty")}, orders)
	if out, _ := identity.Apply(in); out != in || !identity.Identity() {
		t.Error("the identity made a new batch")
	}
	for _, dest := range []config.Destination{
		{Where: expression("qty > 0")}, {Map: assign("a: id", "b: country", "c: qty")}, {Mode: config.ModeAppend},
	} {
		m := mustCompile(t, dest, orders)
		if out, _ := m.Apply(in); m.Identity() || &out.Row(0).Value(1).Bytes[0] != &in.Row(0).Value(1).Bytes[0] {
			t.Errorf("%+v copied the values, or claims to be the identity", dest)
		}
	}
}

func TestOutput(t *testing.T) {
	m := mustCompile(t, config.Destination{Map: append(
		assign(`land: row["country"]`, "order_id: id", "half: qty / 2", "tag: 'a' + 'b'"),
		constant("none", nul), constant("big", cell(record.Int, "9223372036854775808")),
	)}, orders)
	want := &record.Schema{Table: "orders", Key: []int{1}, Columns: []record.Column{
		orders.Columns[1], orders.Columns[0], column("half", record.Decimal), column("tag", record.Text),
		column("none", record.Any), column("big", record.Decimal),
	}}
	want.Columns[0].Name, want.Columns[1].Name = "land", "order_id"
	if diff := cmp.Diff(want, m.Output()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	var origins []string
	for i := range want.Columns {
		v, isConstant := m.Constant(i)
		origins = append(origins, fmt.Sprintf("%d %t %s", m.CopiedFrom(i), isConstant, v))
	}
	wantOrigins := []string{"1 false ", "0 false ", "-1 false ", "-1 true ab", "-1 true ", "-1 true 9223372036854775808"}
	if diff := cmp.Diff(wantOrigins, origins); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	appended := mustCompile(t, config.Destination{Mode: config.ModeAppend}, orders).Output()
	if id := appended.Columns[0]; appended.Key != nil || id.NotNull || id.Serial {
		t.Errorf("append gives %+v", appended)
	}
}

func TestKeys(t *testing.T) {
	for want, dest := range map[string]config.Destination{
		"id":      {Map: assign("old: id", "id: id")},
		"a":       {Map: assign("id: qty", "a: id", "b: id")},
		"site id": {Set: append(assign("t: change.table"), constant("site", record.TextValue("web"))), Key: []string{"SITE", "id"}},
		"Country": {Key: []string{"country"}, Deletes: config.Deletes{Ignore: true}},
	} {
		if got := strings.Join(mustCompile(t, dest, orders).Output().KeyNames(), " "); got != want {
			t.Errorf("the key is %s, want %s", got, want)
		}
	}
}

func TestCompileMistakes(t *testing.T) {
	const unfindable = ", which is not in the key of table orders, so a delete could not find its row; " +
		"derive the key from the source's key and constants, or write deletes: ignore"
	rule := func(when string, set ...string) []config.Rule {
		return []config.Rule{{When: expression(when), Set: assign(set...)}}
	}
	for want, dest := range map[string]config.Destination{
		`"where" must be true or false, and this is qty (integer); ` + comparisonRemedy: {Where: expression("qty")},
		`table orders has no column "qyt"; did you mean "qty"?` + "\n" + `t.yaml:7: table orders has no column "contry"; did you mean "Country"?`: {
			Where: expression("qyt > 1"), Set: assign("a: contry"),
		},
		`the column "qty" is set twice; keep one of them`:                                                                             {Set: assign("qty: 1", "QTY: 2")},
		`omit leaves no column of table orders; keep at least one`:                                                                    {Omit: []string{"id", "country", "qty"}},
		`the key column "id" of table orders is not in the output; keep it, under any name, or say which columns match rows with key`: {Set: assign("id: 1")},
		`the key column "idd" is not in the output for table orders; did you mean "id"?`:                                              {Key: []string{"idd"}},
		`the key column "qty" depends on "qty"` + unfindable:                                                                          {Key: []string{"qty"}},
		`the key column "id" depends on now()` + unfindable:                                                                           {Set: assign("id: id + now().Unix()")},
		`error.kind is never "notnull"; did you mean "not_null"?`:                                                                     {OnFailure: rule(`error.kind in ["check", "notnull"]`)},
		`a failure rule cannot set the key column "id", since later changes would miss the row; compute the key in the destination's map or set`: {
			OnFailure: rule("true", "ID: 1"),
		},
	} {
		dest.Place = here
		_, err := Compile(&dest, orders)
		if mistake := (*config.Error)(nil); !errors.As(err, &mistake) || err.Error() != "t.yaml:7: "+want {
			t.Errorf(" got %v\nwant t.yaml:7: %s", err, want)
		}
	}
	_, err := Compile(&config.Destination{}, &record.Schema{Table: "log", Columns: orders.Columns})
	if want := "table log has no key; name its identifying columns with key on the broadcast, or write mode: append"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestOutputSizeIsBounded(t *testing.T) {
	large := "repeat(country, qty)"
	m := mustCompile(t, config.Destination{Map: assign("id: id", "a: "+large, "b: "+large)}, orders)
	_, refusals := m.Apply(batchOf("upsert 1 NL 22000000"))
	if len(refusals) != 1 || refusals[0].Err.Error() != "expression in b: "+errRowTooLarge.Error() {
		t.Errorf("got %v", refusals)
	}
	run := application{Mapping: m, room: 5}
	run.start(batchOf("upsert 1 NL 2").Row(0))
	if run.write(record.NewBatch(m.Output()), record.Upsert); run.failure == nil || run.failure.Message != errBatchTooLarge.Error() {
		t.Errorf("got %v", run.failure)
	}
}

func manyOrders(count int) *record.Batch {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf("upsert %d %s %d", i, []string{"NL", "DE"}[i%2], i%97+1)
	}
	return batchOf(rows...)
}

var workloads = map[string]config.Destination{
	"filter":  {Where: expression(`country == "NL" && qty > 10`)},
	"rename":  {Map: assign("order_id: id", "amount: qty")},
	"decimal": {Set: assign("gross: round(qty * 19.99 * 1.21, 2)")},
	"divide":  {Set: assign("third: qty / 3")},
	"text":    {Set: assign(`label: lower(country) + "-" + string(id)`)},
}

func TestConcurrentCallsAgree(t *testing.T) {
	in := manyOrders(500)
	for name, dest := range workloads {
		m := mustCompile(t, dest, orders)
		want, _ := m.Apply(in)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				got, _ := m.Apply(in)
				if !slices.EqualFunc(got.Rows(), want.Rows(), func(a, b record.Row) bool { return show(a) == show(b) }) {
					t.Errorf("%s: the results differ", name)
				}
			})
		}
		group.Wait()
	}
}

func TestNumbersAndFiltersDoNotAllocatePerRow(t *testing.T) {
	in := manyOrders(1000)
	for _, name := range []string{"filter", "rename", "decimal"} {
		m := mustCompile(t, workloads[name], orders)
		if allocations := testing.AllocsPerRun(3, func() { m.Apply(in) }); allocations > 50 {
			t.Errorf("%s: %.0f allocations for 1000 rows", name, allocations)
		}
	}
}

func BenchmarkApply(b *testing.B) {
	in := manyOrders(10_000)
	for name, dest := range workloads {
		b.Run(name, func(b *testing.B) {
			m := mustCompile(b, dest, orders)
			b.ReportAllocs()
			for b.Loop() {
				m.Apply(in)
			}
			b.ReportMetric(float64(b.N*in.Len())/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
