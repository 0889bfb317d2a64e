package connectortest

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// wantRows spells the rows that Fill makes, as exact does.
func (s Sample) wantRows() (rows []string) {
	for i, v := range s.Values {
		rows = append(rows, exactValue(record.IntValue(int64(i+1)))+"|"+exactValue(v.Want))
	}
	return rows
}

func testTypesReadAndWritten(r *rig) {
	for _, s := range Samples(r.subject.Engine) {
		s.Create(r.db)
		s.Fill(r.db)
		r.part(s.Name, func(r *rig) {
			table, want := r.describe(s.Table()), s.wantRows()
			r.equal("kind", table.Columns[1].Type.Kind, s.Kind)
			rows := r.read(table)
			r.sameSet("Read", exact(rows), want...)
			r.sameSet("Lookup", exact(r.lookup(table, rows)), want...)

			twin := r.createLike(table.Schema, "copy_"+s.Name)
			r.equal("type of the copy", twin.Columns[1].Type, table.Columns[1].Type)
			rows = relabel(twin, rows)
			r.must(r.apply(writeRows(twin, connector.Insert, rows)))
			r.sameSet("after Insert", exact(r.read(twin)), want...)
			for _, action := range []connector.Action{connector.Update, connector.Upsert} {
				r.must(r.apply(write(twin, connector.Update, numbered("%d|NULL", 1, len(rows))...), writeRows(twin, action, rows)))
				r.sameSet(fmt.Sprint("after action ", action), exact(r.read(twin)), want...)
			}
			r.must(r.apply(write(twin, connector.Clear), writeRows(twin, connector.InsertMissing, rows)))
			r.sameSet("after InsertMissing", exact(r.read(twin)), want...)
			r.sift(twin, rows)
			r.sameSet("after Sift", exact(r.read(twin)), want...)
			r.restore(table, twin)
			r.sameSet("after Restore", exact(r.read(twin)), want...)
		})
	}
}

// sift fills a table anew through a Sifter, if there is one.
func (r *rig) sift(table *connector.Table, rows []record.Row) {
	r.Helper()
	tx := r.begin()
	defer tx.Rollback()
	if sifter, ok := tx.(connector.Sifter); ok {
		r.must(tx.Write(r.ctx, write(table, connector.Clear)))
		refusals, err := sifter.Sift(r.ctx, writeRows(table, connector.Upsert, rows))
		r.must(err)
		r.equal("refusals", refusals, []record.Refusal(nil))
		r.must(tx.Commit(r.ctx, connector.Progress{}))
	}
}

// restore fills a table anew from another's dump, if the connector can.
func (r *rig) restore(from, to *connector.Table) {
	r.Helper()
	tx := r.begin()
	defer tx.Rollback()
	dumper, dumps := r.conn.(connector.Dumper)
	restorer, restores := tx.(connector.Restorer)
	if !dumps || !restores || !restorer.CanRestore(from.Columns[1], to.Columns[1]) {
		return
	}
	var dump bytes.Buffer
	r.must(dumper.Dump(r.ctx, from, from.AllColumns(), connector.Range{}, &dump))
	r.must(tx.Write(r.ctx, write(to, connector.Clear)))
	count, err := restorer.Restore(r.ctx, to, to.AllColumns(), &dump)
	r.must(err)
	r.equal("rows restored", int(count), len(r.read(from)))
	r.must(tx.Commit(r.ctx, connector.Progress{}))
}

// createLike creates a table for a schema, and checks that it is what Design promised.
func (r *rig) createLike(schema *record.Schema, name string) *connector.Table {
	r.Helper()
	renamed := *schema
	renamed.Table = name
	design, err := r.writer().Design(r.ctx, &renamed)
	r.must(err)
	r.must(r.writer().Create(r.ctx, &renamed, false))
	table := r.describe(name)
	r.equal("columns, as designed and as created", table.Columns, design.Columns)
	r.equal("traits, as designed and as created", spellTraits(table), spellTraits(design))
	r.equal("designed key", design.Key, schema.Key)
	r.equal("created key", table.Key, schema.Key)
	for _, column := range table.Key {
		r.equal("a key column is NOT NULL", table.Columns[column].NotNull, true)
	}
	return table
}

func spellTraits(table *connector.Table) (texts []string) {
	for _, traits := range table.Traits {
		checks := traits.Accepts != nil
		traits.Accepts = nil
		texts = append(texts, fmt.Sprintf("%+v, checks: %t", traits, checks))
	}
	return texts
}

func testTypesCaptured(r *rig, method connector.Method) {
	samples := Samples(r.subject.Engine)
	var names []string
	for _, s := range samples {
		s.Create(r.db)
		names = append(names, s.Table())
	}
	f := r.follow(method, names...)
	for _, s := range samples {
		s.Fill(r.db)
	}
	check := func(what string) {
		f.sync()
		r.sameSet("tables with a gap", f.takeGaps())
		for _, s := range samples {
			r.sameSet(s.Name+" "+what, exact(f.replicated(s.Table())), s.wantRows()...)
		}
	}
	check("as inserted")
	// These updates leave the values alone, and a log need not repeat those.
	for _, s := range samples {
		r.db.Exec(s.InsertPrefix + "UPDATE " + s.Table() + " SET id = -id")
		r.db.Exec(s.InsertPrefix + "UPDATE " + s.Table() + " SET id = -id")
	}
	check("as updated")
}

// foreignTypes are types as they come from another engine. The table that a connector creates for
// one must hold the values, and must either hold or refuse each of the extremes.
var foreignTypes = []struct {
	record.Type
	values, extremes []string
}{
	{record.TypeOf(record.Bool), []string{"t", "f"}, nil},
	{record.Type{Kind: record.Int, Bits: 8}, []string{"-128", "127"}, nil},
	{record.Type{Kind: record.Int, Bits: 32, Unsigned: true}, []string{"4294967295"}, nil},
	{record.TypeOf(record.Int), []string{"-9223372036854775808", "9223372036854775807"}, nil},
	{record.Type{Kind: record.Int, Bits: 64, Unsigned: true}, []string{"0", "18446744073709551615"}, nil},
	{record.Type{Kind: record.Decimal, Precision: 15, Scale: 2}, []string{"-9999999999999.99", "0.10", "5.00"}, []string{"NaN"}},
	{record.Type{Kind: record.Decimal, Precision: 38, Scale: 18}, []string{"12345678901234567890.123456789012345678"}, nil},
	{record.TypeOf(record.Decimal), []string{"0.00471", "12345678901234567890.123456789012345678"}, []string{"NaN", "-Infinity", "0." + string(bytes.Repeat([]byte("7"), 90))}},
	{record.Type{Kind: record.Float, Bits: 32}, []string{"0.1", "1.2345678"}, []string{"3.4028235e+38", "1e-45"}},
	{record.TypeOf(record.Float), extremeFloats, []string{"NaN", "Infinity", "-0"}},
	{record.TypeOf(record.Text), awkwardTexts, []string{"a\x00b", "\xc3\x28"}},
	{record.Type{Kind: record.Text, Length: 3}, []string{"", "a  ", "🌊🌊🌊", "1.0"}, nil},
	{record.TypeOf(record.Bytes), awkwardBytes, nil},
	{record.TypeOf(record.Date), []string{"1000-01-01", "9999-12-31"}, []string{"0044-03-15 BC", "12345-01-01", "infinity"}},
	{record.TypeOf(record.Time), []string{"00:00:00", "23:59:59.999999", "24:00:00"}, nil},
	{record.Type{Kind: record.Time, Scale: 6, Span: true}, []string{"-838:59:59", "100:00:00.5"}, nil},
	{record.TypeOf(record.Timestamp), []string{"1000-01-01 00:00:00", "9999-12-31 23:59:59.999999"}, []string{"-infinity"}},
	{record.TypeOf(record.Instant), []string{"1900-01-01 00:00:00+00", "2100-01-01 00:00:00.5+00"}, []string{"0044-03-15 12:00:00+00 BC", "infinity"}},
	{record.TypeOf(record.UUID), sampleUUIDs, []string{"00000000-0000-8000-0100-000000000000"}},
	{record.TypeOf(record.JSON), append([]string{"1.0", "1e2"}, awkwardJSON...), nil},
}

func testForeignTypes(r *rig) {
	for i, foreign := range foreignTypes {
		r.part(foreign.String(), func(r *rig) {
			schema := &record.Schema{Key: []int{0}, Columns: []record.Column{{Name: "id", Type: record.TypeOf(record.Int)}, {Name: "v", Type: foreign.Type}}}
			table := r.createLike(schema, fmt.Sprint("t", i))
			for id, text := range slices.Concat(foreign.values, foreign.extremes) {
				value := record.Value{Kind: foreign.Kind, Bytes: []byte(text)}
				got, err := r.roundTrip(table, int64(id), foreign.Type, value)
				if id >= len(foreign.values) && connector.AsRefusal(err) != nil {
					continue
				}
				r.must(err)
				if value.Kind == record.Decimal {
					got.Bytes, value.Bytes = record.TrimFraction(got.Bytes), record.TrimFraction(value.Bytes)
				}
				r.equal("value", exactValue(got), exactValue(value))
			}
		})
	}
}

// roundTrip writes a value of another engine's type as a flow would, and reads it back into that type.
func (r *rig) roundTrip(table *connector.Table, id int64, from record.Type, v record.Value) (record.Value, error) {
	r.Helper()
	to := table.Columns[1].Type
	v, refusal := (&record.Converter{From: from, To: to}).Convert(v)
	if accepts := table.Traits[1].Accepts; refusal == nil && accepts != nil {
		refusal = accepts(v)
	}
	if refusal != nil {
		return v, refusal
	}
	batch := record.NewBatch(table.Schema)
	batch.AddRow(record.Insert, 0, []record.Value{record.IntValue(id), v})
	if err := r.apply(writeRows(table, connector.Insert, batch.Rows())); err != nil {
		return v, err
	}
	stored := r.lookup(table, batch.Rows())[0].Value(1)
	r.equal("kind that "+record.Excerpt(v)+" is read as", stored.Kind, to.Kind)
	if v, refusal = (&record.Converter{From: to, To: from}).Convert(stored); refusal != nil {
		r.Fatalf("%s was stored as %s", record.Excerpt(v), exactValue(stored))
	}
	return v, nil
}
