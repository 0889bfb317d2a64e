package connectortest

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

func testActions(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9), n INTEGER NOT NULL DEFAULT 7)")
	table := r.describe("t")
	move := func(from []string, to ...string) connector.Write {
		w := write(table, connector.Move, to...)
		w.From = rowsOf(table, from...)
		return w
	}
	before := []string{"1|a|1", "2|b|2"}
	for name, c := range map[string]struct {
		write connector.Write
		want  []string
	}{
		"insert":              {write(table, connector.Insert, "3|NULL|3", "4||4"), []string{"1|a|1", "2|b|2", "3|NULL|3", "4||4"}},
		"insert some columns": {write(table, connector.Insert, "3|c"), []string{"1|a|1", "2|b|2", "3|c|7"}},
		"insert missing":      {write(table, connector.InsertMissing, "2|x|9", "3|c|3"), []string{"1|a|1", "2|b|2", "3|c|3"}},
		"update":              {write(table, connector.Update, "2|NULL|9", "3|c|3"), []string{"1|a|1", "2|NULL|9"}},
		"update some columns": {write(table, connector.Update, "2|x"), []string{"1|a|1", "2|x|2"}},
		"update only the key": {write(table, connector.Update, "2", "3"), before},
		"upsert":              {write(table, connector.Upsert, "3|c|3", "1|a|1", "2|x|9"), []string{"1|a|1", "2|x|9", "3|c|3"}},
		"upsert some columns": {write(table, connector.Upsert, "2|x", "3|c"), []string{"1|a|1", "2|x|2", "3|c|7"}},
		"upsert only the key": {write(table, connector.Upsert, "2", "3"), []string{"1|a|1", "2|b|2", "3|NULL|7"}},
		"upsert nothing":      {write(table, connector.Upsert), before},
		"delete":              {write(table, connector.Delete, "2", "3"), []string{"1|a|1"}},
		"delete nothing":      {write(table, connector.Delete), before},
		"clear":               {write(table, connector.Clear), nil},
		"move":                {move([]string{"2", "8"}, "5|x|9", "6|y|9"), []string{"1|a|1", "5|x|9"}},
		"move some columns":   {move([]string{"2"}, "5"), []string{"1|a|1", "5|b|2"}},
	} {
		r.db.Exec("DELETE FROM t; INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)")
		r.part(name, func(r *rig) {
			tx := r.begin()
			r.must(tx.Write(r.ctx, c.write))
			r.holds(table, before...)
			tx.Rollback()
			r.holds(table, before...)
			r.must(r.apply(c.write))
			r.holds(table, c.want...)
		})
	}

	// A flow that lacks a required column can still change the rows that exist.
	r.db.Exec("CREATE TABLE wider (id INTEGER PRIMARY KEY, needed INTEGER NOT NULL, v VARCHAR(9)); INSERT INTO wider VALUES (1, 5, 'a')")
	wider := r.describe("wider")
	partial := wider.Select([]int{2, 0}, []int{0})
	r.must(r.apply(write(partial, connector.Upsert, "b|1"), write(partial, connector.InsertMissing, "c|1")))
	r.wantRefusal("a new row without a required column", r.apply(write(partial, connector.Upsert, "b|2")), record.NotNull)
	r.holds(wider, "1|5|b")
}

// testManyRows is for connectors that write large batches in another way than small ones.
func testManyRows(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(20))")
	table := r.describe("t")
	rows := func(v string, first, last int) []string { return numbered("%[1]d|"+v+"\t'\\%[1]d", first, last) }
	r.must(r.apply(
		write(table, connector.Insert, rows("a", 1, 8000)...),
		write(table, connector.Upsert, rows("b", 7001, 9000)...),
		write(table, connector.InsertMissing, rows("c", 8501, 10_000)...),
		write(table, connector.Update, rows("d", 9501, 11_000)...),
		write(table, connector.Delete, numbered("%d", -10, 6000)...),
	))
	r.holds(table, slices.Concat(rows("a", 6001, 7000), rows("b", 7001, 9000), rows("c", 9001, 9500), rows("d", 9501, 10_000))...)
	r.wantRefusal("one existing key among many", r.apply(write(table, connector.Insert, rows("e", 1, 6001)...)), record.Unique)
	r.equal("rows", len(r.read(table)), 4000)
}

func testGuard(r *rig) {
	r.db.Exec(`CREATE TABLE parent (id INTEGER PRIMARY KEY, boss INTEGER, FOREIGN KEY (boss) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE TABLE child (id INTEGER PRIMARY KEY, parent_id INTEGER, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE);
		INSERT INTO parent VALUES (1, NULL), (2, NULL), (3, 3), (4, 2); INSERT INTO child VALUES (10, 1)`)
	parent, child := r.describe("parent"), r.describe("child")
	guarded := func(action connector.Action, keys ...string) error {
		w := write(parent, action, keys...)
		w.Guard = parent.Children
		return r.apply(w)
	}
	r.wantRefusal("delete of a row with a child", guarded(connector.Delete, "4", "1"), record.ForeignKey)
	r.wantRefusal("delete of a row with a child in its own table", guarded(connector.Delete, "2"), record.ForeignKey)
	r.wantRefusal("clear", guarded(connector.Clear), record.ForeignKey)
	r.must(guarded(connector.Delete, "3", "4"))
	r.holds(parent, "1|NULL", "2|NULL")
	r.holds(child, "10|1")
	r.must(r.apply(write(parent, connector.Delete, "1")))
	r.holds(child)
	r.must(guarded(connector.Clear))
	r.holds(parent)
}

func testTry(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	table, tx := r.describe("t"), r.begin()
	insert := func(ids ...string) error { return tx.Write(r.ctx, write(table, connector.Insert, ids...)) }
	regret := errors.New("regret")
	r.must(insert("1"))
	r.must(tx.Try(r.ctx, func() error {
		r.must(insert("2"))
		r.wantRefusal("inner attempt", tx.Try(r.ctx, func() error { return insert("3", "1") }), record.Unique)
		return tx.Try(r.ctx, func() error { return insert("4") })
	}))
	err := tx.Try(r.ctx, func() error {
		r.must(tx.Try(r.ctx, func() error { return insert("5") }))
		return regret
	})
	if !errors.Is(err, regret) {
		r.Errorf("Try returned %v, not the error of its attempt", err)
	}
	r.must(insert("6"))
	r.must(tx.Commit(r.ctx, connector.Progress{}))
	tx.Rollback()
	r.holds(table, "1", "2", "4", "6")
}

func testDeferredConstraints(r *rig) {
	if !r.deferrable {
		r.Skipf("%s checks every constraint at once", r.subject.Engine)
	}
	r.db.Exec("CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES parent (id) DEFERRABLE)")
	parent, child := r.describe("parent"), r.describe("child")
	r.must(r.apply(write(child, connector.Insert, "1|1"), write(parent, connector.Insert, "1")))

	tx := r.begin()
	r.must(tx.Write(r.ctx, write(child, connector.Insert, "2|2")))
	r.wantRefusal("commit of an orphan", tx.Commit(r.ctx, connector.Progress{}), record.ForeignKey)

	tx = r.begin()
	r.wantRefusal("attempt with an orphan", tx.Try(r.ctx, func() error {
		r.must(tx.Write(r.ctx, write(child, connector.Insert, "3|3")))
		return nil
	}), record.ForeignKey)
	for _, id := range []string{"4", "5"} { // The constraints wait again after a check, failed or passed.
		r.must(tx.Try(r.ctx, func() error {
			r.must(tx.Write(r.ctx, write(child, connector.Insert, id+"|"+id)))
			return tx.Write(r.ctx, write(parent, connector.Insert, id))
		}))
	}
	r.must(tx.Commit(r.ctx, connector.Progress{}))
	r.holds(child, "1|1", "4|4", "5|5")
}

func testSift(r *rig) {
	r.db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9) NOT NULL UNIQUE, boss INTEGER, CHECK (id < 100), FOREIGN KEY (boss) REFERENCES t (id));
		INSERT INTO t VALUES (1, 'a', NULL)`)
	table, tx := r.describe("t"), r.begin()
	sifter, ok := tx.(connector.Sifter)
	if !ok {
		r.Skip("the transaction is not a Sifter")
	}
	sift := func(w connector.Write, want ...string) {
		r.Helper()
		refusals, err := sifter.Sift(r.ctx, w)
		r.must(err)
		var got []string
		for _, refusal := range refusals {
			got = append(got, fmt.Sprint(refusal.Index, " ", refusal.Err.Kind))
		}
		r.equal(fmt.Sprint("refusals of action ", w.Action), got, want)
	}
	sift(write(table, connector.Upsert, "2|b|1", "3|NULL|1", "4|b|1", "100|x|1", "5|e|99", "6|f|2", "1|A|NULL"),
		"1 not_null", "2 unique", "3 check", "4 foreign_key")
	sift(write(table, connector.Insert, "6|x|1", "7|g|1"), "0 unique")
	sift(write(table, connector.InsertMissing, "7|x|1", "8|g|1", "9|i|1"), "1 unique")
	sift(write(table, connector.Update, "9|g|1", "7|G|1", "50|z|1"), "0 unique")
	sift(write(table, connector.Delete, "1", "6", "2", "50"), "0 foreign_key")
	r.must(tx.Commit(r.ctx, connector.Progress{}))
	r.holds(table, "1|A|NULL", "7|G|1", "9|i|1")
}

func testTxKeys(r *rig) {
	r.db.Exec("CREATE TABLE t (a INTEGER NOT NULL, v INTEGER, b INTEGER NOT NULL, PRIMARY KEY (b, a)); INSERT INTO t VALUES (1, 0, 10), (2, 0, 9), (1, 0, 9)")
	table, tx := r.describe("t"), r.begin()
	r.must(tx.Write(r.ctx, write(table, connector.Insert, "3|0|9")))
	keys := func(after record.Key, limit int) []record.Row {
		return r.collect(table.KeyOnly(), func(emit connector.Emit) error { return tx.Keys(r.ctx, table, after, limit, emit) })
	}
	first := keys(nil, 2)
	r.equal("first keys", plain(first), []string{"9|1", "9|2"})
	r.equal("further keys", plain(keys(first[1].Key(), 5)), []string{"9|3", "10|1"})
}

func testFinish(r *rig) {
	r.db.Exec("CREATE TABLE existing (id " + r.serialKey + ", v INTEGER)")
	existing := r.describe("existing")
	schema := *existing.Schema
	schema.Table = "created"
	created, err := r.writer().Design(r.ctx, &schema)
	r.must(err)
	r.must(r.writer().Create(r.ctx, &schema, true))
	for _, table := range []*connector.Table{existing, created} {
		r.must(r.apply(write(table, connector.Insert, "0|0", "70|1")))
		r.must(r.writer().Finish(r.ctx, table))
		r.must(r.writer().Finish(r.ctx, table))
		finished := r.describe(table.Table)
		r.equal("key after Finish", finished.Key, []int{0})
		r.must(r.apply(write(finished, connector.Upsert, "70|2")))
		r.db.Exec("INSERT INTO " + table.Table + " (v) VALUES (3)")
		r.holds(finished, "0|0", "70|2", "71|3")
	}
}
