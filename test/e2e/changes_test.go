package e2e

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

const plainTable = "CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(20));"

func TestKeyChangeLeavesNoRowUnderTheOldKey(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(plainTable + "INSERT INTO t VALUES (1, 'a'), (5, 'e'), (6, 'f')")
		r.sync("t")
		r.erp.Exec(`UPDATE t SET id = 2 WHERE id = 1;
			UPDATE t SET id = 0 WHERE id = 5; UPDATE t SET id = 5 WHERE id = 6; UPDATE t SET id = 6 WHERE id = 0`)
		r.Once()
		r.targetsHold("SELECT * FROM t", "2|a", "5|f", "6|e")
	})
}

func TestSeveralChangesToOneKeyInABatchEndAsTheLast(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(plainTable + "INSERT INTO t VALUES (3, 'old')")
		r.sync("t")
		r.erp.Exec(transaction(`INSERT INTO t VALUES (1, 'a'), (2, 'a'); UPDATE t SET v = 'b'; DELETE FROM t; INSERT INTO t VALUES (1, 'c'), (3, 'new')`))
		r.Once()
		r.targetsHold("SELECT * FROM t", "1|c", "3|new")
	})
}

func TestTruncateKeepsOnlyLaterRows(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(plainTable + "INSERT INTO t VALUES (9, 'loaded')")
		r.sync("t")
		r.erp.Exec("INSERT INTO t VALUES (1, 'a'), (2, 'b');" + truncate(from.engine, "t") + "INSERT INTO t VALUES (3, 'c')")
		r.sync("t")
		r.erp.Exec("INSERT INTO t VALUES (4, 'd')")
		r.Once()
		r.targetsHold("SELECT id FROM t", "3", "4")
	})
}

func TestTruncateSparesATableThatIsNotOursAndSaysSo(t *testing.T) {
	forEach(t, serverSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(plainTable + "INSERT INTO t VALUES (1, 'a')")
		r.execInTargets(plainTable + "INSERT INTO t VALUES (99, 'theirs')")
		r.Once()
		r.erp.Exec("TRUNCATE t; INSERT INTO t VALUES (3, 'c')")
		r.Once()
		r.targetsHold("SELECT id FROM t WHERE id > 1", "3", "99")
		for _, d := range r.Status().Flows[0].Destinations {
			if !strings.Contains(strings.Join(d.Notes, "\n"), "rows that the source") {
				t.Errorf("%s does not mention its extra rows: %q", d.Name, d.Notes)
			}
		}
	})
}

func TestUnchangedLargeValueStaysWhole(t *testing.T) {
	forEach(t, postgresSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec("CREATE TABLE d (id int PRIMARY KEY, n int, body text); ALTER TABLE d ALTER body SET STORAGE EXTERNAL")
		r.Once()
		for _, batch := range []string{
			"INSERT INTO d VALUES (1, 0, repeat('x', 99999)); UPDATE d SET n = 1",
			"UPDATE d SET n = 2",
			"UPDATE d SET id = 2",
			"UPDATE d SET id = 3; UPDATE d SET n = 3; UPDATE d SET id = 4; INSERT INTO d VALUES (3, 0, repeat('y', 99999))",
			"UPDATE d SET n = 4; DELETE FROM d WHERE id = 3",
		} {
			r.erp.Exec(batch)
			r.sync("d")
		}
		r.targetsHold("SELECT id, n, length(body) FROM d", "4|4|99999")
	})
}

func TestPartitionsArriveUnderTheirParent(t *testing.T) {
	forEach(t, postgresSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(`CREATE TABLE ev (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
			CREATE TABLE ev1 PARTITION OF ev FOR VALUES FROM (0) TO (100); INSERT INTO ev VALUES (1, 'loaded')`)
		r.sync("ev")
		r.erp.Exec("CREATE TABLE ev2 PARTITION OF ev FOR VALUES FROM (100) TO (200); INSERT INTO ev VALUES (150, 'moves'); INSERT INTO ev2 VALUES (160, 'direct')")
		r.sync("ev")
		r.erp.Exec("UPDATE ev SET id = 50 WHERE id = 150")
		r.Once()
		r.targetsHold("SELECT * FROM ev", "1|loaded", "50|moves", "160|direct")
		for _, db := range r.targets {
			if tables := strings.Join(harness.Tables(db), " "); strings.Contains(tables, "ev1") || strings.Contains(tables, "ev2") {
				t.Errorf("%s has partitions as tables: %s", db.Engine, tables)
			}
		}
		// Detaching sends no changes of rows.
		r.erp.Exec("ALTER TABLE ev DETACH PARTITION ev2; DROP TABLE ev2")
		r.Once()
		r.Run("verify", "all", "--repair")
		r.targetsHold("SELECT id FROM ev", "1", "50")
	})
}

func TestAlwaysGeneratedIdentityKeepsTheSourcesIDs(t *testing.T) {
	forEach(t, postgresSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Postgres)
		const table = "CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text);"
		r.execInTargets(table)
		r.erp.Exec(table + "ALTER TABLE t ALTER id RESTART 70; INSERT INTO t (v) VALUES ('a')")
		r.sync("t")
		r.erp.Exec("UPDATE t SET v = 'b'; INSERT INTO t (v) VALUES ('c')")
		r.sync("t")
		r.execInTargets("INSERT INTO t (v) VALUES ('direct')")
		r.targetsHold("SELECT * FROM t", "70|b", "71|c", "72|direct")
	})
}

func TestKeylessTableIsRefusedAndItsApplicationUnharmed(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.SQLite)
		r.erp.Exec(plainTable + "CREATE TABLE notes (msg TEXT); INSERT INTO notes VALUES ('x'), ('y')")
		if refusal := r.Expect(2, "run", "--once").Stderr; !strings.Contains(refusal, "notes has no key") || !strings.Contains(refusal, "add a primary key") {
			t.Errorf("the refusal lacks its cause or remedy: %s", refusal)
		}
		harness.Holds(t, r.erp, "SELECT count(*) FROM notes", "2")
		if tables := harness.Tables(r.erp); len(tables) != 2 {
			t.Errorf("a refused run installed something: %q", tables)
		}
		r.from = "erp/t"
		r.configure()
		r.sync("t")
		r.erp.Exec("UPDATE notes SET msg = 'z'; DELETE FROM notes; INSERT INTO t VALUES (1, 'a')")
		r.sync("t")
	})
}

func TestCaseInsensitiveKeysSurviveEditsAndRenames(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(caselessTable(from.engine) + "INSERT INTO t VALUES ('a', 1), ('B', 2), ('c', 3), ('D', 4)")
		r.sync("t")
		r.erp.Exec("UPDATE t SET n = 20 WHERE id = 'b'; UPDATE t SET id = 'A' WHERE id = 'a'")
		r.Once()
		r.targetsHold("SELECT * FROM t", "A|1", "B|20", "c|3", "D|4")
	})
}

func TestCaseInsensitiveKeysEditedDuringALoadOfSeveralRanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, mysqlTriggers, testdb.Postgres, testdb.SQLite)
	r.erp.Exec(caselessTable(testdb.MySQL) + "INSERT INTO t SELECT concat(elt(seq % 4 + 1, 'a', 'B', 'c', 'D'), seq), seq FROM " + series(testdb.MySQL, 130_000))
	run := r.Start()
	for n := 1; n < 40 || r.Status().Destination("sqlite").State != "following"; n++ {
		r.erp.Exec("UPDATE t SET id = upper(id) WHERE id = concat('a', ? * 400); UPDATE t SET n = 0 WHERE id = concat('d', ? * 400 + 3)", n, n)
	}
	r.AwaitFollowing()
	run.Stop()
	r.sync("t")
}

func TestKeysThatADestinationWouldMergeAreReported(t *testing.T) {
	t.Parallel()
	prepare := func(t *testing.T) *rig {
		r := newRig(t, postgresLog, testdb.Engines...)
		r.erp.Exec("CREATE TABLE t (id text PRIMARY KEY, n int)")
		for _, db := range r.targets {
			db.Exec(caselessTable(db.Engine))
		}
		return r
	}
	bothPaths(t, prepare, "INSERT INTO t VALUES ('X', 1), ('y', 3); INSERT INTO t VALUES ('x', 2)", func(t *testing.T, r *rig) {
		r.syncParking()
		r.expectParked(r.inEveryTarget(`t "x" unique`)...)
		r.targetsHold("SELECT * FROM t", "X|1", "y|3")
		r.erp.Exec("UPDATE t SET n = 20 WHERE id = 'x'")
		r.syncParking()
		r.targetsHold("SELECT * FROM t", "X|1", "y|3")
		r.erp.Exec("DELETE FROM t WHERE id = 'x'")
		r.sync("t")
	})
}

func caselessTable(engine testdb.Engine) string {
	return map[testdb.Engine]string{
		testdb.Postgres: "CREATE EXTENSION citext; CREATE TABLE t (id citext PRIMARY KEY, n int);",
		testdb.MySQL:    "CREATE TABLE t (id VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT);",
		testdb.SQLite:   "CREATE TABLE t (id TEXT COLLATE NOCASE PRIMARY KEY, n INTEGER);",
	}[engine]
}

func TestCascadesAtTheSourceAreCaptured(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(`CREATE TABLE parent (id INTEGER PRIMARY KEY);
			CREATE TABLE child (id INTEGER PRIMARY KEY, pid INTEGER, FOREIGN KEY (pid) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE grandchild (id INTEGER PRIMARY KEY, cid INTEGER, FOREIGN KEY (cid) REFERENCES child (id) ON DELETE CASCADE);
			CREATE TABLE orphan (id INTEGER PRIMARY KEY, pid INTEGER, FOREIGN KEY (pid) REFERENCES parent (id) ON DELETE SET NULL ON UPDATE SET NULL);
			INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child VALUES (10, 1), (20, 2), (30, 3);
			INSERT INTO grandchild VALUES (100, 10), (200, 20); INSERT INTO orphan VALUES (1, 1), (2, 2), (3, 3)`)
		tables := []string{"parent", "child", "grandchild", "orphan"}
		r.sync(tables...)
		r.erp.Exec("DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 4 WHERE id = 2")
		r.sync(tables...)
		r.targetsHold("SELECT * FROM child", "20|4", "30|3")
	})
}

func TestReplaceRemovesTheRowThatItDisplaces(t *testing.T) {
	forEach(t, []source{mysqlTriggers, sqliteTriggers}, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec("CREATE TABLE u (id INTEGER PRIMARY KEY, code VARCHAR(5) UNIQUE); INSERT INTO u VALUES (1, 'k'), (3, 'm'), (4, 'n')")
		r.sync("u")
		r.erp.Exec("REPLACE INTO u VALUES (2, 'k')")
		r.sync("u")
		r.targetsHold("SELECT id FROM u WHERE code = 'k'", "2")
		if from.engine == testdb.SQLite {
			r.erp.Exec("UPDATE OR REPLACE u SET code = 'm' WHERE id = 4; INSERT OR IGNORE INTO u VALUES (5, 'k')")
			r.sync("u")
		}
	})
}

func TestUpsertNeverOverwritesARowThroughASecondUniqueKey(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE u (id INTEGER PRIMARY KEY, code VARCHAR(5) UNIQUE, v VARCHAR(9));"
	prepare := func(t *testing.T) *rig {
		r := newRig(t, postgresLog, testdb.Engines...)
		r.erp.Exec(table)
		r.execInTargets(table + "INSERT INTO u VALUES (1, 'k', 'theirs')")
		return r
	}
	bothPaths(t, prepare, "INSERT INTO u VALUES (2, 'k', 'ours'), (3, 'm', 'ours')", func(t *testing.T, r *rig) {
		for range 2 {
			r.syncParking()
			r.expectParked(r.inEveryTarget("u 2 unique")...)
			r.targetsHold("SELECT * FROM u", "1|k|theirs", "3|m|ours")
			r.erp.Exec("UPDATE u SET v = 'edited' WHERE id = 2")
		}
	})
}
