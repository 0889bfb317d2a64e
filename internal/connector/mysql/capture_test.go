package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

func TestCaptureWhateverTheApplicationsSession(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (at timestamp(1) NOT NULL, name char(5), code int UNIQUE, PRIMARY KEY (at, name))`)
	w := f.follow("t")
	w.after(
		`SET time_zone = '+09:00', sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,ANSI', NAMES latin1;
		INSERT INTO t VALUES ('2024-01-01 00:00:00.5', 'é', 1), ('2024-01-01', 'a', 2), ('2024-01-01', 'keep', 3)`,
		`UPDATE t SET name = 'A' WHERE code = 2`,
		`REPLACE INTO t VALUES ('2025-01-01', 'new', 1)`,
	)
	equal(t, w.ops[record.Moved], 1)
}

func TestCaptureInARepeatedHour(t *testing.T) {
	f := setUpServer(t, nil, `INSERT INTO mysql.time_zone VALUES (1, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Eastern', 1);
		INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, -18000, 0, 'EST'), (1, 1, -14400, 1, 'EDT');
		INSERT INTO mysql.time_zone_transition VALUES (1, UNIX_TIMESTAMP('2026-03-08 07:00'), 1), (1, UNIX_TIMESTAMP('2026-11-01 06:00'), 0);
		CREATE TABLE t (at timestamp NOT NULL PRIMARY KEY, n int)`)
	f.follow("t").after(
		`INSERT INTO t VALUES ('2026-11-01 05:10:00', 1), ('2026-11-01 06:10:00', 2)`,
		`SET time_zone = 'Eastern'; UPDATE t SET n = n + 10`,
		`DELETE FROM t WHERE n = 12`,
	)
	equal(t, f.Value("SELECT at FROM t"), "2026-11-01 01:10:00")
}

func TestCaptureOfTruncate(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (a int, b varchar(5) CHARACTER SET latin1, PRIMARY KEY (a, b))`)
	w := f.follow("t")
	w.after(`INSERT INTO t VALUES (1, 'é'), (2, 'é')`, `BEGIN; DELETE FROM t WHERE a = 1; INSERT INTO t VALUES (3, 'é'), (4, 'é');
		DELETE FROM t WHERE a = 4; COMMIT`)
	equal(t, w.ops[record.Truncate]+w.ops[record.Emptied], 0)
	w.stop()
	f.Exec(`TRUNCATE t; INSERT INTO t VALUES (5, 'é')`)
	w.reopen("t")
	w.agrees()
}

func TestOpenTransactionHoldsNothingBack(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	w := f.follow("t")
	slow := f.begin()
	for id := 0; id < 9; id += 3 {
		f.Exec("INSERT INTO t VALUES (?), (?)", id, id+1)
		must(t, slow.Write(f.ctx, writeOf(f.describe("t"), connector.Insert, fmt.Sprint(id+2))))
		w.agrees()
	}
	must(t, slow.Commit(f.ctx, connector.Progress{}))
	w.agrees()
	equal(t, f.Value("SELECT count(*) FROM _tidemark_"+captureID+"_changes"), "1")
}

const family = `CREATE TABLE top (id varchar(5) PRIMARY KEY, note int);
	CREATE TABLE middle (top varchar(5), n int, PRIMARY KEY (top, n), FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE leaf (top varchar(5), n int, id int, PRIMARY KEY (top, n, id),
		CONSTRAINT leaf_middle FOREIGN KEY (top, n) REFERENCES middle (top, n) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE loose (id int PRIMARY KEY, top varchar(5), n int, FOREIGN KEY (top, n) REFERENCES middle (top, n) ON DELETE SET NULL ON UPDATE SET NULL)`

const familyRows = `INSERT INTO top (id) VALUES ('a'), ('b'), ('c'), ('d'), ('keep'); INSERT INTO middle SELECT id, 1 FROM top;
	INSERT INTO leaf SELECT top, n, 1 FROM middle; INSERT INTO loose SELECT ascii(top), top, n FROM middle`

func TestCascades(t *testing.T) {
	f := setUp(t, family)
	w := f.follow("leaf", "loose")
	w.after(familyRows, `UPDATE top SET id = 'A' WHERE id = 'a'`)
	equal(t, w.ops[record.Moved], 1)
	w.after(
		`UPDATE middle SET n = 2 WHERE top = 'b'`,
		`UPDATE IGNORE top SET id = 'b' WHERE id = 'c'`,
		`DELETE FROM top WHERE id IN (SELECT top FROM leaf WHERE n = 2)`,
		`REPLACE INTO top (id) VALUES ('c')`,
		`DELETE top FROM top JOIN leaf ON leaf.top = top.id WHERE top.id = 'd'`,
	)
	before := w.ops[record.Upsert]
	w.after(`UPDATE top SET note = 1`)
	equal(t, w.ops[record.Upsert], before)
}

func TestCascadeAlongTwoPaths(t *testing.T) {
	f := setUp(t, `CREATE TABLE p (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE); INSERT INTO p VALUES (1, 1, 1), (2, 2, 2);
		CREATE TABLE pair (a int, b int, PRIMARY KEY (a, b),
		FOREIGN KEY (a) REFERENCES p (a) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (b) REFERENCES p (b) ON DELETE CASCADE ON UPDATE CASCADE)`)
	f.follow("pair").after(`INSERT INTO pair SELECT x.a, y.b FROM p x, p y`, `UPDATE p SET a = 8, b = 9 WHERE id = 1`, `DELETE FROM p WHERE id = 1`)
}

func TestCascadeSeesRowsNewerThanTheApplicationsSnapshot(t *testing.T) {
	f := setUp(t, family)
	w := f.follow("leaf")
	w.after(familyRows, `BEGIN; SELECT * FROM leaf`)
	must(t, f.write(writeOf(f.describe("leaf"), connector.Insert, "a|1|2")))
	w.agrees()
	w.after(`DELETE FROM top WHERE id = 'a'; COMMIT`)
}

func TestCascadeSeesARowAddedWhileItRuns(t *testing.T) {
	f := setUp(t, family)
	w := f.follow("leaf")
	w.after(familyRows)
	late := f.begin()
	must(t, late.Write(f.ctx, writeOf(f.describe("loose"), connector.Insert, "1|a|1"))) // It now shares a lock on the middle row.
	deleter, deletion, deleted := f.begin(), writeOf(f.describe("top"), connector.Delete, "a"), make(chan error)
	go func() { deleted <- deleter.Write(f.ctx, deletion) }() // At READ COMMITTED.
	for f.Value("SELECT count(*) FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id"+
		" WHERE trx_state = 'LOCK WAIT' AND db = DATABASE()") == "0" {
		time.Sleep(150 * time.Millisecond) // The server refreshes that view only after 100 ms without a reader.
	}
	must(t, late.Write(f.ctx, writeOf(f.describe("leaf"), connector.Insert, "a|1|2")))
	must(t, late.Commit(f.ctx, connector.Progress{}))
	must(t, <-deleted)
	w.agrees()
	must(t, deleter.Commit(f.ctx, connector.Progress{}))
	w.agrees()
	equal(t, w.ops[record.Delete], 2)
}

func TestCascadeThroughATree(t *testing.T) {
	f := setUp(t, `CREATE TABLE tree (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)`)
	rows := "INSERT INTO tree VALUES (100, NULL), (200, 200), (1, NULL)"
	for id := 2; id <= 15; id++ {
		rows += fmt.Sprintf(", (%d, %d)", id, id-1)
	}
	f.follow("tree").after(rows, `DELETE FROM tree WHERE id = 1`, `DELETE FROM tree WHERE id = 200`)
}

func TestCascadeFromAnotherDatabase(t *testing.T) {
	other := setUp(t, `CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (2)`)
	f := setUp(t, `CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES `+other.Name+`.p (id) ON DELETE CASCADE)`)
	w := f.follow("c")
	w.after(`INSERT INTO c VALUES (1), (2)`, `DELETE FROM `+other.Name+`.p WHERE id = 1`)
	w.stop()
	must(t, f.c.Capturer(connector.Triggers).Remove(f.ctx, captureID))
	equal(t, other.Rows("SHOW TRIGGERS"), nil)
}

func TestTooManyCascadePathsAreReported(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY, a int, b int,
		FOREIGN KEY (a) REFERENCES t (id) ON DELETE CASCADE, FOREIGN KEY (b) REFERENCES t (id) ON DELETE CASCADE)`)
	installation, err := f.c.Capturer(connector.Triggers).Inspect(f.ctx, f.capture("t"))
	must(t, err)
	equal(t, slices.ContainsFunc(installation.Notes, func(note string) bool { return strings.Contains(note, "paths") }), true)
	f.follow("t").after(`INSERT INTO t VALUES (1, NULL, NULL), (2, 1, NULL), (3, NULL, 2), (4, 3, 3), (9, NULL, NULL)`, `DELETE FROM t WHERE id = 1`)
}

func TestOnlyChangedTablesGetAGap(t *testing.T) {
	f := setUp(t, family)
	w := f.follow("leaf")
	equal(t, w.reopen("leaf", "loose"), []string{"loose"})
	equal(t, w.reopen("leaf", "loose"), nil)
	w.stop()
	f.Exec(`ALTER TABLE leaf ADD extra int; ALTER TABLE top DROP note`)
	equal(t, w.reopen("leaf", "loose"), nil)
	w.stop()
	f.Exec(`ALTER TABLE leaf DROP FOREIGN KEY leaf_middle`)
	equal(t, w.reopen("leaf", "loose"), []string{"leaf"})
}

func TestApplicationOutlivesWhatTriggersUse(t *testing.T) {
	f := setUp(t, family)
	w := f.follow("leaf", "loose")
	w.after(familyRows)
	w.stop()
	f.Exec(`DROP TABLE leaf; DELETE FROM top WHERE id = 'a'; UPDATE top SET id = 'z' WHERE id = 'b';
		ALTER TABLE top RENAME COLUMN id TO code; DELETE FROM top WHERE code = 'c'; UPDATE top SET code = 'y' WHERE code = 'z';
		DROP TABLE _tidemark_` + captureID + `_changes; INSERT INTO loose (id) VALUES (1)`)
	equal(t, f.Value("SELECT count(*) FROM middle"), "3")
	installed, err := f.c.Installed(f.ctx)
	must(t, err)
	equal(t, installed, []string{captureID})
	equal(t, w.reopen("loose"), []string{"loose"})
}

func TestInstallGivesWayToTheApplication(t *testing.T) {
	f := setUp(t, `CREATE TABLE t (id int PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1)`)
	_, err := f.c.Capturer(connector.Triggers).Open(f.ctx, f.capture("t"), nil, &follower{})
	if err == nil || connector.Classify(err) != connector.Outage {
		t.Errorf("want an outage, got %v", err)
	}
}
