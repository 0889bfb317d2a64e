package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// addBehindProxy adds a destination whose network the test can break.
func (r *rig) addBehindProxy(name string, db *testdb.DB) *testdb.Proxy {
	proxy := testdb.NewProxy(r.t, db)
	r.targets[name], r.urls[name] = db, proxy.URL
	r.configure()
	return proxy
}

// awaitSourceReleased waits until the source keeps nothing for us of what it has committed.
func (r *rig) awaitSourceReleased() {
	r.t.Helper()
	if r.capture == "log" {
		end := r.erp.Value("SELECT pg_current_wal_lsn()")
		harness.Await(r.t, "the slot to pass "+end, func() bool {
			return r.erp.Value("SELECT confirmed_flush_lsn >= $1 FROM pg_replication_slots WHERE database = current_database()", end) == "t"
		})
		return
	}
	table := r.changeTable()
	harness.Await(r.t, table+" to be emptied", func() bool { return len(r.erp.Rows("SELECT 1 FROM "+table+" LIMIT 20")) < 20 })
}

// changeTable returns the table that the triggers write to.
func (r *rig) changeTable() string {
	r.t.Helper()
	tables := harness.Tables(r.erp)
	for _, table := range tables {
		if strings.HasPrefix(table, "_tidemark_") && strings.HasSuffix(table, "_changes") {
			return table
		}
	}
	r.t.Fatalf("no table of changes among %q", tables)
	return ""
}

func TestDestinationThatIsDownOrFrozenHoldsBackNobody(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.SQLite)
		postgres := r.addBehindProxy("postgres", isolatedDB(t, testdb.Postgres))
		mysql := r.addBehindProxy("mysql", isolatedDB(t, testdb.MySQL))
		r.erp.Exec(plainTable + "INSERT INTO t SELECT seq, 'loaded' FROM " + series(from.engine, 3000))
		run := r.Start()
		r.AwaitFollowing()
		for round, faults := range []struct {
			down, frozen *testdb.Proxy
			downName     string
		}{{postgres, mysql, "postgres"}, {mysql, postgres, "mysql"}} {
			faults.down.Cut()
			faults.frozen.Freeze()
			for edit := range 3 {
				r.erp.Exec(fmt.Sprintf("UPDATE t SET v = 'edit %d %d'; DELETE FROM t WHERE id = (1 + %[1]d) * 10 + %[2]d", round, edit))
				harness.AwaitEqual(t, r.erp, r.targets["sqlite"], "t")
			}
			r.awaitSourceReleased()
			r.AwaitStatus("the outage and both backlogs", func(s harness.Status) bool {
				down := s.Destination(faults.downName)
				return down.State == "retrying" && down.Error != "" && s.Destination("postgres").Pending > 0 && s.Destination("mysql").Pending > 0
			})
			faults.down.Restore()
			faults.frozen.Restore()
			r.awaitEqual("t")
			r.AwaitFollowing()
		}
		run.Stop()
		r.expectParked()
	})
}

func TestDestinationAddedLaterLoadsWhileTheOthersGoOn(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		const table = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);"
		r := newRig(t, from, testdb.Postgres, testdb.SQLite)
		r.erp.Exec(table + "INSERT INTO t SELECT seq, 0 FROM " + series(from.engine, 500))
		r.sync("t")
		late := isolatedDB(t, testdb.MySQL)
		late.Exec(table)
		release := holdUpInsert(t, late, 400)
		r.add("late", late)
		run := r.Start()
		loading := func(s harness.Status) bool { return s.Destination("late").State == "loading" }
		r.AwaitStatus("the load to begin", loading)
		r.erp.Exec("UPDATE t SET n = 1; DELETE FROM t WHERE id < 10; INSERT INTO t VALUES (0, 0)")
		harness.AwaitEqual(t, r.erp, r.targets["postgres"], "t")
		harness.AwaitEqual(t, r.erp, r.targets["sqlite"], "t")
		r.AwaitStatus("the load to be unfinished", loading)
		release()
		r.awaitEqual("t")
		run.Stop()
	})
}

func TestLogIsTrimmedAndItsDiskSpaceReturned(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgresLog, testdb.SQLite)
	proxy := r.addBehindProxy("postgres", testdb.New(t, testdb.Postgres))
	r.erp.Exec("CREATE TABLE t (id int PRIMARY KEY, noise text)")
	r.Start()
	r.AwaitFollowing()
	proxy.Cut()
	r.erp.Exec("INSERT INTO t SELECT seq, (SELECT string_agg(md5(seq || ' ' || n), '') FROM generate_series(1, 40) n) FROM generate_series(1, 20000) seq")
	r.awaitSourceReleased()
	full := r.stateBytes()
	if full < 10<<20 {
		t.Fatalf("the state has %d bytes, too few for the backlog", full)
	}
	proxy.Restore()
	harness.Eventually(t, func() error {
		if now := r.stateBytes(); now > full/4 {
			return fmt.Errorf("the state has %d bytes, and had %d with the backlog", now, full)
		}
		return nil
	})
	r.awaitEqual("t")
}

func (r *rig) stateBytes() int64 {
	info, err := os.Stat(r.Path(".tidemark/state.db"))
	if err != nil {
		r.t.Fatal(err)
	}
	return info.Size()
}

func TestSequencesEndPastTheDeliveredIDs(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		serial := spelled("serial PRIMARY KEY", "INT AUTO_INCREMENT PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")
		r := newRig(t, from, testdb.Engines...)
		for _, table := range []string{"created", "existing"} {
			r.erp.Exec(fmt.Sprintf("CREATE TABLE %[1]s (id %[2]s, v TEXT); INSERT INTO %[1]s VALUES (5, 'a'), (700, 'b')", table, serial[from.engine]))
		}
		for _, db := range r.targets {
			db.Exec("CREATE TABLE existing (id " + serial[db.Engine] + ", v TEXT)")
		}
		nextIDsExceed := func(id int) {
			t.Helper()
			r.Once()
			for _, table := range []string{"created", "existing"} {
				r.execInTargets("INSERT INTO " + table + " (v) VALUES ('direct')")
				r.targetsHold(fmt.Sprintf("SELECT count(*) FROM %s WHERE v = 'direct' AND id > %d", table, id), "1")
			}
		}
		nextIDsExceed(700)
		r.erp.Exec("INSERT INTO created VALUES (900, 'c'); INSERT INTO existing VALUES (900, 'c')")
		nextIDsExceed(900)
	})
}
