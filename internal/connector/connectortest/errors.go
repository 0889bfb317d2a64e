package connectortest

import (
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

func testRecordErrors(r *rig) {
	r.db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9) NOT NULL UNIQUE, boss INTEGER, CHECK (id < 100), FOREIGN KEY (boss) REFERENCES t (id));
		INSERT INTO t VALUES (1, 'a', NULL), (2, 'b', 1)`)
	r.db.Exec(r.reject)
	table := r.describe("t")
	refused := func(kind record.ErrorKind, w connector.Write) record.Error {
		r.Helper()
		return r.wantRefusal(strings.Join(plain(w.Rows), ", "), r.apply(w), kind)
	}
	for _, action := range []connector.Action{connector.Insert, connector.Upsert} {
		r.equal("column", refused(record.NotNull, write(table, action, "3|c|1", "4|NULL|1")).Column, "v")
		refused(record.Unique, write(table, action, "3|a|1"))
		refused(record.Check, write(table, action, "100|c|1"))
		refused(record.ForeignKey, write(table, action, "3|c|99"))
		if message := refused(record.Rejected, write(table, action, "3|rejected|1")).Message; !strings.Contains(message, "not today") {
			r.Errorf("the trigger's words are not in %q", message)
		}
	}
	refused(record.Unique, write(table, connector.Insert, "1|c|1"))
	refused(record.NotNull, write(table, connector.Update, "1|NULL|1"))
	refused(record.ForeignKey, write(table, connector.Delete, "1"))
	if table.Columns[1].Type.Length > 0 {
		refused(record.TooLong, write(table, connector.Insert, "3|far too long|1"))
		refused(record.TooLong, write(table, connector.Update, "1|far too long|1"))
	}
	r.holds(table, "1|a|NULL", "2|b|1")
	if r.address != "" {
		r.db.Exec("CREATE TABLE hosts (id INTEGER PRIMARY KEY, v " + r.address + ")")
		refused(record.InvalidValue, write(r.describe("hosts"), connector.Upsert, "1|nowhere"))
	}
}

func testSetupErrors(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a')")
	table := r.describe("t")
	r.must(r.apply(write(table, connector.Upsert, "1|b")))
	ignore := func([]record.Value) error { return nil }
	for _, change := range []string{"ALTER TABLE t DROP COLUMN v", "DROP TABLE t"} {
		r.db.Exec(change)
		r.wantClass("Read after "+change, r.reader().Read(r.ctx, table, connector.Range{}, ignore), connector.Setup)
		for _, action := range []connector.Action{connector.Insert, connector.Update, connector.Upsert} {
			r.wantClass("Write after "+change, r.apply(write(table, action, "2|b")), connector.Setup)
		}
		tx := r.begin()
		if sifter, ok := tx.(connector.Sifter); ok {
			_, err := sifter.Sift(r.ctx, write(table, connector.Upsert, "2|b"))
			r.wantClass("Sift after "+change, err, connector.Setup)
		}
		tx.Rollback()
	}
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9))")
	r.must(r.apply(write(table, connector.Upsert, "1|mended")))
	r.holds(table, "1|mended")
}
