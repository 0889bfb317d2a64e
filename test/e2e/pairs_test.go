package e2e

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestEveryKindOfChangeReachesEveryEngine(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(`CREATE TABLE people (id INTEGER PRIMARY KEY, name VARCHAR(40), born DATE);
			INSERT INTO people VALUES (1, 'Ada', '1815-12-10'), (2, '', NULL), (3, NULL, '2000-02-29')`)
		run := r.Start()
		if got := r.AwaitFollowing().Flows[0].Capture; got != from.capture {
			t.Fatalf("capture by %s, want %s", got, from.capture)
		}
		r.awaitEqual("people")
		for _, edit := range []string{
			"INSERT INTO people VALUES (4, 'Édith 🌊', '1915-12-19'), (5, 'Eve', NULL)",
			"UPDATE people SET name = 'Grace', born = NULL WHERE id IN (1, 3)",
			"DELETE FROM people WHERE id = 2",
			"UPDATE people SET id = 40 WHERE id = 4",
			truncate(from.engine, "people"),
			"INSERT INTO people VALUES (1, 'Again', NULL)",
		} {
			r.erp.Exec(edit)
			r.awaitEqual("people")
		}
		r.erp.Exec("INSERT INTO people VALUES (6, 'Just before the stop', NULL)")
		run.Stop()
		r.targetsHold("SELECT id FROM people", "1", "6")
		r.expectParked()
	})
}

func TestPatternCarriesManyTablesAndThoseCreatedLater(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		var tables []string
		create := func() {
			table := fmt.Sprint("t", len(tables))
			tables = append(tables, table)
			r.erp.Exec(fmt.Sprintf("CREATE TABLE %[1]s (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO %[1]s VALUES (1, '%[1]s'), (2, 'x')", table))
		}
		for range 25 {
			create()
		}
		r.sync(tables...)
		run := r.Start()
		create()
		for _, table := range tables {
			r.erp.Exec(fmt.Sprintf("UPDATE %[1]s SET v = 'new %[1]s' WHERE id = 1; DELETE FROM %[1]s WHERE id = 2", table))
		}
		r.awaitEqual(tables...)
		run.Stop()
	})
}

func TestOddNamesAreKept(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		tables := []string{"Order Details", "select", "größe_日本", "it's \"q\" `b`", `50% ? $1 \`, strings.Repeat("n", 63)}
		columns := `"Key Col", "from", "naïve", "a""b'c` + "`" + `", "x.y ? $1 %s\"`
		edit := func(script string) {
			for _, table := range tables {
				r.erp.Exec(strings.ReplaceAll(script, "TBL", harness.Quote(table)))
			}
			r.sync(tables...)
		}
		edit("CREATE TABLE TBL (" + strings.ReplaceAll(columns, ",", " INTEGER,") + ` TEXT, PRIMARY KEY ("Key Col"));
			INSERT INTO TBL VALUES (1, 2, 3, 4, 'a'), (2, 3, 4, 5, 'b'), (3, 4, 5, 6, 'c')`)
		edit(`INSERT INTO TBL VALUES (4, 5, 6, 7, 'd'); UPDATE TBL SET "from" = 0 WHERE "Key Col" = 1;
			UPDATE TBL SET "Key Col" = 20 WHERE "Key Col" = 2; DELETE FROM TBL WHERE "Key Col" = 3`)
		r.targetsHold("SELECT "+columns+` FROM "Order Details"`, "1|0|3|4|a", "20|3|4|5|b", "4|5|6|7|d")
	})
}

func TestCompositeAndTextKeys(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		exact := map[testdb.Engine]string{testdb.MySQL: "COLLATE utf8mb4_nopad_bin"}[from.engine]
		r.erp.Exec(fmt.Sprintf(`CREATE TABLE words (word VARCHAR(20) %[1]s PRIMARY KEY, n INTEGER);
			CREATE TABLE items (n INTEGER, day DATE, a VARCHAR(9) %[1]s, b VARCHAR(9) %[1]s, PRIMARY KEY (b, day, a));
			INSERT INTO words VALUES ('', 1), ('a', 2), ('A', 3), ('a ', 4), ('á', 5), ('it''s', 6), ('007', 7), ('7', 8), ('NULL', 9);
			INSERT INTO items VALUES (1, '2024-01-01', 'a', 'bc'), (2, '2024-01-01', 'ab', 'c'), (3, '2024-01-02', 'a', 'bc'), (4, '2024-01-01', '', 'a,b')`, exact))
		r.sync("words", "items")
		r.erp.Exec(`INSERT INTO words VALUES ('🌊', 10), (' ', 11); UPDATE words SET n = -n WHERE n IN (1, 3, 7);
			DELETE FROM words WHERE n IN (2, 8); UPDATE words SET word = 'IT''S' WHERE n = 6;
			UPDATE items SET n = 10 WHERE n = 1; DELETE FROM items WHERE n = 2; UPDATE items SET day = '2024-03-01' WHERE n = 3;
			INSERT INTO items VALUES (5, '2024-01-01', 'a,b', '')`)
		r.sync("words", "items")
	})
}

func TestBinaryKeys(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		kind := map[testdb.Engine]string{testdb.Postgres: "bytea", testdb.MySQL: "VARBINARY(16)", testdb.SQLite: "BLOB"}[from.engine]
		inDialect := strings.NewReplacer("x'", map[bool]string{true: `'\x`, false: "x'"}[from.engine == testdb.Postgres]).Replace
		expect := func(want ...string) {
			r.Once()
			for _, db := range r.targets {
				key := map[bool]string{true: "encode(id, 'hex')", false: "lower(hex(id))"}[db.Engine == testdb.Postgres]
				harness.Holds(t, db, "SELECT "+key+", n FROM blobs", want...)
			}
		}
		r.erp.Exec("CREATE TABLE blobs (id " + kind + " PRIMARY KEY, n INTEGER)")
		r.erp.Exec(inDialect("INSERT INTO blobs VALUES (x'', 1), (x'00', 2), (x'0000', 3), (x'ff27', 4), (x'5c', 5)"))
		expect("|1", "00|2", "0000|3", "ff27|4", "5c|5")
		r.erp.Exec(inDialect(`UPDATE blobs SET n = 10 WHERE n = 1; DELETE FROM blobs WHERE n = 2;
			UPDATE blobs SET id = x'c328' WHERE n = 4; INSERT INTO blobs VALUES (x'20', 6)`))
		expect("|10", "0000|3", "c328|4", "5c|5", "20|6")
	})
}
