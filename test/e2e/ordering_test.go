package e2e

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// constrained returns a rig whose databases all have a schema, and whose destinations are written by ordinary users.
func constrained(t *testing.T, from source, schema func(testdb.Engine) string) *rig {
	r := newRig(t, from, testdb.Engines...)
	r.erp.Exec(schema(from.engine))
	for name, db := range r.targets {
		db.Exec(schema(db.Engine))
		r.urls[name] = ordinaryWriter(db)
	}
	r.configure()
	return r
}

// ordinaryWriter returns the URL of a user who may write the database's tables and create its own.
func ordinaryWriter(db *testdb.DB) string {
	if db.Engine == testdb.SQLite {
		return db.URL
	}
	user, url := db.NewUser()
	if db.Engine == testdb.Postgres {
		db.Exec(fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO %[1]s; GRANT CREATE ON SCHEMA public TO %[1]s", user))
	} else {
		db.Exec(fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON %s.* TO %s", db.Name, user))
	}
	return url
}

func portable(schema string) func(testdb.Engine) string {
	return func(testdb.Engine) string { return schema }
}

// converges applies each batch of edits in turn, the first before the load, and expects equal tables after each.
func converges(t *testing.T, schema func(testdb.Engine) string, tables []string, batches ...string) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := constrained(t, from, schema)
		for _, batch := range batches {
			t.Log(batch)
			r.erp.Exec(transaction(batch))
			r.sync(tables...)
		}
	})
}

// family names its tables so that children sort before their parents.
func family(actions string) func(testdb.Engine) string {
	return portable(fmt.Sprintf(`CREATE TABLE parent (id INTEGER PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE);
		CREATE TABLE child (id INTEGER PRIMARY KEY, pid INTEGER NOT NULL, FOREIGN KEY (pid) REFERENCES parent (id) %[1]s);
		CREATE TABLE baby (id INTEGER PRIMARY KEY, cid INTEGER NOT NULL, FOREIGN KEY (cid) REFERENCES child (id) %[1]s)`, actions))
}

var familyTables = []string{"parent", "child", "baby"}

const familyRows = `INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO child VALUES (10, 1), (20, 2), (30, 3);
	INSERT INTO baby VALUES (100, 10), (200, 20), (300, 30)`

func TestParentsAreWrittenFirstAndDeletedLast(t *testing.T) {
	converges(t, family(""), familyTables, familyRows,
		`INSERT INTO parent VALUES (4, 'd'); INSERT INTO child VALUES (40, 4); INSERT INTO baby VALUES (400, 40);
		DELETE FROM baby WHERE id = 100; DELETE FROM child WHERE id = 10; DELETE FROM parent WHERE id = 1`,
		"INSERT INTO parent VALUES (5, 'e'); UPDATE child SET pid = 5 WHERE pid = 2; DELETE FROM parent WHERE id = 2",
		`DELETE FROM baby WHERE id = 300; DELETE FROM child WHERE id = 30; DELETE FROM parent WHERE id = 3;
		INSERT INTO parent VALUES (6, 'c'); INSERT INTO child VALUES (30, 6); INSERT INTO baby VALUES (300, 30)`)
}

func TestTableThatRefersToItself(t *testing.T) {
	var chain, unchain []string
	for id := 140; id > 100; id-- {
		chain = append(chain, fmt.Sprintf("INSERT INTO staff VALUES (%d, %d)", id, id+1))
		unchain = append(unchain, fmt.Sprint("DELETE FROM staff WHERE id = ", 241-id))
	}
	converges(t, portable("CREATE TABLE staff (id INTEGER PRIMARY KEY, boss INTEGER, FOREIGN KEY (boss) REFERENCES staff (id))"), []string{"staff"},
		"INSERT INTO staff VALUES (141, NULL), (5, 141), (9, 5), (2, 9), (7, 2), (1, 7)",
		strings.Join(chain, ";"),
		strings.Join(unchain, ";"),
		"INSERT INTO staff VALUES (20, NULL), (21, 20); UPDATE staff SET boss = 21 WHERE id = 20",
		"UPDATE staff SET boss = NULL WHERE id = 20; DELETE FROM staff WHERE id = 21; DELETE FROM staff WHERE id = 20")
}

// mutual has two tables that refer to each other.
func mutual(nullability string) func(testdb.Engine) string {
	return func(engine testdb.Engine) string {
		const reference = "FOREIGN KEY (head) REFERENCES person (id)"
		team := "CREATE TABLE team (id INTEGER PRIMARY KEY, head INTEGER " + nullability
		const person = "CREATE TABLE person (id INTEGER PRIMARY KEY, team INTEGER NOT NULL, FOREIGN KEY (team) REFERENCES team (id));"
		if engine == testdb.SQLite {
			return team + ", " + reference + ");" + person
		}
		return team + ");" + person + "ALTER TABLE team ADD " + reference
	}
}

func TestTablesThatReferToEachOther(t *testing.T) {
	found := func(id int) string {
		return fmt.Sprintf("INSERT INTO team VALUES (%[1]d, NULL); INSERT INTO person VALUES (%[1]d0, %[1]d); UPDATE team SET head = %[1]d0 WHERE id = %[1]d", id)
	}
	converges(t, mutual(""), []string{"team", "person"}, found(1), found(2),
		"UPDATE team SET head = NULL WHERE id = 1; DELETE FROM person WHERE id = 10; DELETE FROM team WHERE id = 1")
}

func TestUniqueValuesAreSwappedAndReused(t *testing.T) {
	converges(t, portable("CREATE TABLE seat (id INTEGER PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE)"), []string{"seat"},
		"INSERT INTO seat VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')",
		"UPDATE seat SET code = '-' WHERE id = 1; UPDATE seat SET code = 'a' WHERE id = 2; UPDATE seat SET code = 'b' WHERE id = 1",
		"DELETE FROM seat WHERE id = 3; INSERT INTO seat VALUES (0, 'c'); UPDATE seat SET code = 'e' WHERE id = 4; UPDATE seat SET code = 'd' WHERE id = 1",
		`UPDATE seat SET code = '-' WHERE id = 0; UPDATE seat SET code = 'c' WHERE id = 1; UPDATE seat SET code = 'd' WHERE id = 2;
		UPDATE seat SET code = 'a' WHERE id = 0`)
}

func TestParentsKeyChangesBesideASecondUniqueColumn(t *testing.T) {
	converges(t, family("ON UPDATE CASCADE"), familyTables, familyRows,
		"UPDATE parent SET id = 7 WHERE id = 1",
		"UPDATE parent SET id = 8 WHERE id = 2; UPDATE parent SET id = 9 WHERE id = 8; UPDATE child SET id = 21 WHERE id = 20")
}

func TestCascadeAtTheDestinationLosesNoGrandchildren(t *testing.T) {
	converges(t, family("ON DELETE CASCADE ON UPDATE CASCADE"), familyTables, familyRows,
		"UPDATE parent SET id = 7 WHERE id = 1",
		"INSERT INTO parent VALUES (5, 'e'); UPDATE child SET pid = 5 WHERE pid = 2; DELETE FROM parent WHERE id = 2",
		"UPDATE parent SET code = '-' WHERE id = 7; UPDATE parent SET code = 'a' WHERE id = 3; UPDATE parent SET code = 'c' WHERE id = 7",
		"UPDATE child SET pid = 7 WHERE pid = 3; DELETE FROM parent WHERE id = 3; INSERT INTO parent VALUES (6, 'a'); UPDATE child SET pid = 6 WHERE id = 30",
		"DELETE FROM parent WHERE id = 5")
}

func TestSwapOfValuesThatChildrenFollowDetachesNoChild(t *testing.T) {
	t.Parallel()
	r := constrained(t, postgresTriggers, portable(`CREATE TABLE parent (id INTEGER PRIMARY KEY, code VARCHAR(9) UNIQUE);
		CREATE TABLE note (id INTEGER PRIMARY KEY, code VARCHAR(9), FOREIGN KEY (code) REFERENCES parent (code) ON UPDATE CASCADE)`))
	r.from = "erp/parent"
	r.configure()
	r.erp.Exec("INSERT INTO parent VALUES (1, 'a'), (2, 'b')")
	r.sync("parent")
	r.execInTargets("INSERT INTO note VALUES (10, 'a'), (20, 'b')")
	r.erp.Exec("UPDATE parent SET code = '-' WHERE id = 1; UPDATE parent SET code = 'a' WHERE id = 2; UPDATE parent SET code = 'b' WHERE id = 1")
	r.sync("parent")
	r.targetsHold("SELECT * FROM note", "10|b", "20|a")
}

func TestRealCycleIsReportedAsOne(t *testing.T) {
	t.Parallel()
	prepare := func(t *testing.T) *rig {
		r := newRig(t, postgresLog, testdb.Postgres, testdb.MySQL)
		r.erp.Exec("CREATE TABLE team (id int PRIMARY KEY, head int); CREATE TABLE person (id int PRIMARY KEY, team int);" + plainTable)
		r.execInTargets(mutual("NOT NULL")(testdb.Postgres))
		return r
	}
	bothPaths(t, prepare, transaction("INSERT INTO team VALUES (1, 10); INSERT INTO person VALUES (10, 1); INSERT INTO t VALUES (1, 'a')"), func(t *testing.T, r *rig) {
		r.syncParking()
		r.expectParked(r.inEveryTarget("team 1 foreign_key", "person 10 foreign_key")...)
		r.targetsHold("SELECT * FROM t", "1|a")
		for _, f := range r.Failed() {
			if !strings.Contains(f.Error.Message, "cycle") {
				t.Errorf("%s %s: %s", f.Destination, f.Table, f.Error.Message)
			}
		}
	})
}

func TestOrphanGoesThroughByItselfOnceItsParentArrives(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgresLog, testdb.Engines...)
	r.erp.Exec("CREATE TABLE parent (id int PRIMARY KEY, code text); CREATE TABLE child (id int PRIMARY KEY, pid int); INSERT INTO child VALUES (10, 1)")
	r.execInTargets(family("")(testdb.Postgres))
	r.syncParking()
	r.expectParked(r.inEveryTarget("child 10 foreign_key")...)
	r.Start()
	r.erp.Exec("INSERT INTO parent VALUES (1, 'a')")
	r.awaitEqual("parent", "child")
	harness.Await(t, "the failed records to go", func() bool { return len(r.Failed()) == 0 })
}
