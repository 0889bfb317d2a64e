package connectortest

import (
	"fmt"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// keyedTable is a table whose last column is the integer n, and whose others are its key.
type keyedTable struct {
	name   string
	prefix string // As Sample.InsertPrefix.
	insert string
	rows   int
}

// createKeyedTables makes empty tables: two for each sample that can be a key, with it as the
// whole key and as a part, and one whose key has many types.
func (r *rig) createKeyedTables() (tables []keyedTable) {
	add := func(name, prefix, columns, key string, keys []string) {
		r.db.Exec(fmt.Sprintf("CREATE TABLE %s (%s, n INTEGER, PRIMARY KEY (%s))", name, columns, key))
		insert := fmt.Sprintf("%sINSERT INTO %s VALUES (%s, 0)", prefix, name, strings.Join(keys, ", 0), ("))
		tables = append(tables, keyedTable{name, prefix, insert, len(keys)})
	}
	for _, s := range Samples(r.subject.Engine) {
		if !s.Key {
			continue
		}
		if s.Setup != "" {
			r.db.Exec(s.Setup)
		}
		var alone, paired []string
		for _, v := range s.Values[:len(s.Values)-1] {
			alone, paired = append(alone, v.Literal), append(paired, "1, "+v.Literal, "2, "+v.Literal)
		}
		add("k_"+s.Name, s.InsertPrefix, "k "+s.Type+" NOT NULL", "k", alone)
		add("kk_"+s.Name, s.InsertPrefix, "j INTEGER NOT NULL, k "+s.Type+" NOT NULL", "k, j", paired)
	}
	var wide []string
	for bits := range 32 {
		pick := func(bit int, off, on string) string { return []string{off, on}[bits>>bit&1] }
		wide = append(wide, strings.Join([]string{
			pick(0, "'a,b'", "'a'"), pick(1, "'b'", "''"), pick(2, "1.5", "10"), pick(4, "-1", "1"),
			pick(3, "'2024-01-31 10:00:00'", "'2024-01-31 10:00:00.000001'"),
		}, ", "))
	}
	add("k_wide", "", fmt.Sprintf("a VARCHAR(9) NOT NULL, b %s NOT NULL, c DECIMAL(5,2) NOT NULL, d INTEGER NOT NULL, e %s NOT NULL",
		r.bytesKey, r.timestamp), "e, a, d, c, b", wide)
	return tables
}

func testKeysReadAndWritten(r *rig) {
	for _, keyed := range r.createKeyedTables() {
		r.db.Exec(keyed.insert)
		r.part(keyed.name, func(r *rig) {
			table := r.describe(keyed.name)
			rows := r.read(table)
			r.equal("rows", len(rows), keyed.rows)
			r.checkRanges(table, 1)
			for i := range rows {
				r.equal("Lookup of one key", exact(r.lookup(table, rows[i:i+1])), exact(rows[i:i+1]))
			}
			r.sameSet("Lookup of all keys", exact(r.lookup(table, rows)), exact(rows)...)

			twin := r.createLike(table.Schema, "copy_"+keyed.name)
			rows, changed := relabel(twin, rows), withLast(twin, rows, record.IntValue(1))
			r.must(r.apply(writeRows(twin, connector.Insert, rows[:1]), writeRows(twin, connector.Upsert, changed),
				writeRows(twin, connector.InsertMissing, rows)))
			r.sameSet("after Upsert", exact(r.read(twin)), exact(changed)...)
			r.must(r.apply(writeRows(twin, connector.Delete, rows[1:]), writeRows(twin, connector.Update, rows)))
			r.sameSet("after Delete and Update", exact(r.read(twin)), exact(rows[:1])...)
		})
	}
}

// withLast returns rows with another value in their last column.
func withLast(table *connector.Table, rows []record.Row, last record.Value) []record.Row {
	batch := record.NewBatch(table.Schema)
	for _, row := range rows {
		batch.AddRow(record.Upsert, 0, append(row.Values(nil)[:len(table.Columns)-1], last))
	}
	return batch.Rows()
}

func testKeysCaptured(r *rig, method connector.Method) {
	tables := r.createKeyedTables()
	var names []string
	for _, keyed := range tables {
		names = append(names, keyed.name)
	}
	f := r.follow(method, names...)
	for _, keyed := range tables {
		r.db.Exec(keyed.insert)
	}
	f.converges()
	for _, keyed := range tables {
		r.db.Exec(keyed.prefix + "UPDATE " + keyed.name + " SET n = 1")
	}
	f.converges()

	// The deletes alone must name every key, even where the engine also infers that a table was emptied.
	want := map[string][]string{}
	for _, keyed := range tables {
		for _, row := range f.replicated(keyed.name) {
			want[keyed.name] = append(want[keyed.name], fmt.Sprintf("%q", row.AppendIdentity(nil)))
		}
		r.db.Exec(keyed.prefix + "DELETE FROM " + keyed.name)
	}
	got := map[string][]string{}
	for _, row := range f.sync() {
		if name := row.Schema().Table; row.Op() == record.Delete {
			got[name] = append(got[name], fmt.Sprintf("%q", row.AppendIdentity(nil)))
		}
	}
	for _, name := range names {
		r.sameSet("keys deleted from "+name, got[name], want[name]...)
	}
}

func testExactKeys(r *rig) {
	r.db.Exec(r.caselessSet + "CREATE TABLE t (k " + r.caselessKey + " NOT NULL PRIMARY KEY, n INTEGER); INSERT INTO t VALUES ('x', 1)")
	table := r.describe("t")
	r.equal("Inexact", table.Traits[0].Inexact, true)
	for _, action := range []connector.Action{connector.Insert, connector.InsertMissing, connector.Upsert} {
		r.wantRefusal(fmt.Sprint("action ", action, " of 'X' beside 'x'"), r.apply(write(table, action, "X|2")), record.Unique)
		r.wantRefusal(fmt.Sprint("action ", action, " of 'y' and 'Y'"), r.apply(write(table, action, "y|2", "Y|3")), record.Unique)
	}
	move := write(table, connector.Move, "z|2")
	move.From = rowsOf(table, "X")
	r.must(r.apply(write(table, connector.Update, "X|2"), write(table, connector.Delete, "X"), move))
	r.holds(table, "x|1")

	move.Rows, move.From = rowsOf(table, "X|2"), rowsOf(table, "x")
	r.must(r.apply(move, write(table, connector.Upsert, "X|3")))
	r.holds(table, "X|3")
}

func testKeyCaseChange(r *rig, method connector.Method) {
	r.db.Exec(r.caselessSet + "CREATE TABLE t (k " + r.caselessKey + " NOT NULL PRIMARY KEY, n INTEGER); INSERT INTO t VALUES ('a', 1), ('B', 2)")
	f := r.follow(method, "t")
	f.sees("UPDATE t SET k = 'A' WHERE k = 'a'", "delete a", "moved A|1")
	r.db.Exec("BEGIN; DELETE FROM t WHERE k = 'B'; INSERT INTO t VALUES ('b', 3); COMMIT")
	f.converges()
}

func testSecondUniqueKey(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, code VARCHAR(9) UNIQUE, n INTEGER); INSERT INTO t VALUES (1, 'k', 0), (3, 'm', 0)")
	table := r.describe("t")
	for _, action := range []connector.Action{connector.Insert, connector.InsertMissing, connector.Upsert} {
		r.wantRefusal(fmt.Sprint("action ", action), r.apply(write(table, action, "2|k|9")), record.Unique)
	}
	for _, action := range []connector.Action{connector.Update, connector.Upsert} {
		r.wantRefusal(fmt.Sprint("action ", action), r.apply(write(table, action, "3|k|9")), record.Unique)
	}
	r.holds(table, "1|k|0", "3|m|0")

	// With the code as the flow's key, it is the primary key that must not match.
	byCode := table.Select(table.AllColumns(), []int{1})
	r.wantRefusal("upsert by code", r.apply(write(byCode, connector.Upsert, "1|new|9")), record.Unique)
	r.must(r.apply(write(byCode, connector.Upsert, "7|k|9")))
	r.holds(table, "7|k|9", "3|m|0")
}
