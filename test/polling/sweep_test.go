package polling

import (
	"fmt"
	"os"
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestSweepFindsDeletesAndUnstampedEditsWhenItIsDue(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", "(1, 'a', 10), (2, 'b', 20), (3, 'c', 30)")
		r.readOnly()
		r.configure("watermark: at")
		r.sync(0)
		r.insert("(4, 'only ever polled', 40)")
		r.sync(1)
		r.source.Exec("DELETE FROM t WHERE id IN (2, 4); UPDATE t SET v = 'by hand' WHERE id = 1")
		r.Once()
		harness.Holds(t, r.copy, "SELECT id FROM t WHERE v <> 'by hand'", "1", "2", "3", "4")
		r.configure("watermark: at", "sweep: 1ms")
		r.sync(4)
		r.insert("(2, 'b', 20), (4, 'only ever polled', 40)")
		r.sync(6)
		r.sync(6)
	})
}

func TestCompareFollowsATableWhosePagesGrowAndEmpty(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(100_001, 135_000, "NULL"))
		r.configure("capture: compare")
		r.sync(0)
		r.insert(numbered(1, 35_000, "NULL"))
		r.source.Exec("DELETE FROM t WHERE id IN (100001, 130000); UPDATE t SET v = NULL WHERE id = 135000")
		r.sync(35_003)
		r.source.Exec("DELETE FROM t WHERE id <= 31000")
		r.sync(66_003)
		r.insert("(7, 'back', NULL)")
		r.sync(66_004)
	})
}

func TestCompareTellsApartKeysThatTheSourceTakesForEqual(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.source.Exec("CREATE TABLE t (a varchar(9) COLLATE utf8mb4_general_ci, b decimal(5,2), PRIMARY KEY (a, b))")
		r.insert("('a', 1.25), ('B', 2.25), ('c', 3.25)")
		r.configure("capture: compare")
		r.sync(0)
		r.source.Exec("UPDATE t SET a = 'A' WHERE a = 'a'; DELETE FROM t WHERE a = 'b'")
		r.sync(3)
	}, testdb.MySQL)
}

func TestChangedSettingsAndColumnsLoseNothing(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(1, 5, "10"))
		r.configure("capture: compare")
		r.sync(0)
		r.source.Exec("DELETE FROM t WHERE id = 1; UPDATE t SET v = 'x', at = 1 WHERE id = 2")
		r.configure("watermark: at")
		r.sync(2)
		r.source.Exec("UPDATE t SET v = 'y' WHERE id = 3")
		r.configure("watermark: id")
		r.sync(3)
		r.source.Exec("DELETE FROM t WHERE id = 2; UPDATE t SET v = 'z' WHERE id = 3")
		r.configure("watermark: id", "omit: at")
		r.Once()
		harness.Holds(t, r.copy, "SELECT id, v FROM t", "3|z", "4|v", "5|v")
	}, testdb.Postgres)
}

func TestKillsLoseNothing(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(1, 2000, "0"))
		r.readOnly()
		r.configure("watermark: at", "every: 5ms", "sweep: 40ms")
		step := 0
		for round := range 8 {
			process := r.Start()
			for until := time.Now().Add(time.Duration(60+40*round) * time.Millisecond); time.Now().Before(until); time.Sleep(5 * time.Millisecond) {
				step++
				r.insert(numbered(2000+step, 2000+step, fmt.Sprint(step)))
				r.source.Exec(fmt.Sprintf("UPDATE t SET at = %d WHERE id %% 50 = %d; UPDATE t SET v = '%d' WHERE id < 9; DELETE FROM t WHERE id IN (%d, %d)",
					step, step%50, step%2, 10+step, 1990+step))
			}
			process.Kill()
		}
		r.Start()
		harness.AwaitEqual(t, r.source, r.copy, "t")
	})
}

func TestRowsThatALoadReadAndThatThenChangedBackAreSent(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", "(1, 'a', 1), (2, 'b', 2), (9, 'z', 90)")
		r.readOnly()
		r.configure("watermark: at")
		r.Once()
		r.insert("(5, 'polled', 95)")
		r.Once()
		r.insert("(10, 'y', 100)")
		r.Once()

		// No poll sees any of this, and only the second copy's load does.
		r.source.Exec("UPDATE t SET v = 'brief' WHERE id = 1; DELETE FROM t WHERE id IN (2, 5); INSERT INTO t VALUES (3, 'brief', 3)")
		second := testdb.New(t, testdb.SQLite)
		config := harness.Connections(map[string]string{"source": r.url, "copy": r.copy.URL, "second": second.URL}) +
			"broadcasts:\n  flow:\n    from: source/t\n    to: [copy, second]\n    watermark: at\n"
		r.Configure(config)
		r.Once()
		harness.Equal(t, r.source, second, "t")
		r.source.Exec("UPDATE t SET v = 'a' WHERE id = 1; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (2, 'b', 2), (5, 'polled', 95)")
		r.Configure(config + "    sweep: 1ms\n")
		r.Once()
		harness.Equal(t, r.source, second, "t")
		harness.Equal(t, r.source, r.copy, "t")
	})
}

func TestRowsThatARepairReadAndThatThenChangedBackAreSent(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", "(1, 'a', 1), (2, 'b', 2), (9, 'z', 90)")
		r.configure("watermark: at")
		r.Once()
		r.source.Exec("UPDATE t SET v = 'brief' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'brief', 3)")
		r.Run("verify", "flow", "--repair")
		harness.Equal(t, r.source, r.copy, "t")
		r.source.Exec("UPDATE t SET v = 'a' WHERE id = 1; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (2, 'b', 2)")
		r.configure("watermark: at", "sweep: 1ms")
		r.Once()
		harness.Equal(t, r.source, r.copy, "t")
	}, testdb.SQLite)
}

func TestIdlePollsWriteNothing(t *testing.T) {
	for _, capture := range []string{"watermark: at", "capture: compare"} {
		t.Run(capture, func(t *testing.T) {
			onEngines(t, func(t *testing.T, r *rig) {
				r.create("bigint", numbered(1, 50, "10"))
				r.configure(capture, "every: 5ms")
				r.Start()
				r.AwaitFollowing()
				written := func() time.Time {
					info, err := os.Stat(r.Path(".tidemark/state.db-wal"))
					if err != nil {
						t.Fatal(err)
					}
					return info.ModTime()
				}
				harness.Await(t, "a hundred polls without a write", func() bool {
					before := written()
					time.Sleep(700 * time.Millisecond)
					return written().Equal(before)
				})
				r.insert("(51, 'new', 11)")
				harness.AwaitEqual(t, r.source, r.copy, "t")
			}, testdb.Postgres)
		})
	}
}
