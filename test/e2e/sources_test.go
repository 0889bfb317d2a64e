package e2e

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestSlotAdvancesWhileTheCapturedTablesAreQuiet(t *testing.T) {
	t.Parallel()
	server := privateServer(t, testdb.Postgres, nil)
	r := newRigOn(t, server.NewDB(t), "log", testdb.SQLite)
	r.from = "erp/t"
	r.configure()
	r.erp.Exec(plainTable)
	run := r.Start()
	r.AwaitFollowing()
	for _, busy := range []*testdb.DB{r.erp, server.NewDB(t)} {
		busy.Exec("CREATE TABLE busy AS SELECT repeat('x', 1000) FROM generate_series(1, 20000)")
		end := r.erp.Value("SELECT pg_current_wal_lsn()")
		harness.Await(t, "the slot to let go of the log before "+end, func() bool {
			busy.Exec("INSERT INTO busy VALUES ('x')")
			busy.Exec("CHECKPOINT")
			return r.erp.Value("SELECT restart_lsn >= $1 FROM pg_replication_slots", end) == "t"
		})
	}
	// Whatever the slot has passed must be on our disk.
	r.erp.Exec("INSERT INTO t VALUES (1, 'a')")
	r.awaitSourceReleased()
	run.Kill()
	if log := r.Once().Stderr; strings.Contains(log, "resync") {
		t.Errorf("the slot was ahead of the log:\n%s", log)
	}
	r.targetsHold("SELECT * FROM t", "1|a")
}

func TestFourFlowsWorkThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	erp, shop := testdb.New(t, testdb.Postgres), testdb.New(t, testdb.Postgres)
	config := harness.Connections(map[string]string{"erp": testdb.PgBouncer(t, erp), "shop": testdb.PgBouncer(t, shop)}) + "broadcasts:\n"
	tables := []string{"a", "b", "c", "d"}
	for _, table := range tables {
		erp.Exec(fmt.Sprintf("CREATE TABLE %[1]s (id int PRIMARY KEY, %[1]s int); INSERT INTO %[1]s SELECT seq, 0 FROM generate_series(1, 500) seq", table))
		config += fmt.Sprintf("  %[1]s: {from: erp/%[1]s, to: shop}\n", table)
	}
	p := harness.New(t, config)
	run := p.Start()
	p.AwaitFollowing()
	for round := 1; round <= 8; round++ {
		for _, table := range tables {
			erp.Exec(fmt.Sprintf("UPDATE %[1]s SET %[1]s = %[2]d; DELETE FROM %[1]s WHERE id = %[2]d; INSERT INTO %[1]s VALUES (-%[2]d, 0)", table, round))
		}
		harness.AwaitEqual(t, erp, shop, tables...)
	}
	run.Stop()
	if log := run.Log(); strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") {
		t.Error("the run met errors")
	}
}

// expectResync makes changes while blind has the capture out of action, and expects the next run to notice and mend the gap.
func expectResync(t *testing.T, r *rig, blind func() (restore func())) {
	r.erp.Exec(plainTable + "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
	r.sync("t")
	restore := blind()
	r.erp.Exec("UPDATE t SET v = 'unseen' WHERE id = 1; INSERT INTO t VALUES (4, 'unseen'); DELETE FROM t WHERE id = 3")
	restore()
	r.erp.Exec("UPDATE t SET v = 'seen' WHERE id = 2")
	if log := r.Once().Stderr; !strings.Contains(log, "resync") {
		t.Errorf("the gap was not reported:\n%s", log)
	}
	r.targetsHold("SELECT * FROM t", "1|unseen", "2|seen", "4|unseen")
}

func TestLostOrRecreatedSlotLeadsToAResync(t *testing.T) {
	t.Parallel()
	for name, recreate := range map[string]bool{"lost": false, "recreated": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, postgresLog, testdb.Engines...)
			expectResync(t, r, func() func() {
				slot := r.erp.Value("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
				harness.Eventually(t, func() error {
					_, err := r.erp.SQL.Exec("SELECT pg_drop_replication_slot($1)", slot)
					return err
				})
				return func() {
					if recreate {
						r.erp.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", slot)
					}
				}
			})
		})
	}
}

func TestDroppedTriggersLeadToAResync(t *testing.T) {
	forEach(t, []source{postgresTriggers, mysqlTriggers, sqliteTriggers}, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		expectResync(t, r, func() func() {
			for _, trigger := range r.erp.Rows(spelled(
				"SELECT quote_ident(tgname) || ' ON t' FROM pg_trigger WHERE tgrelid = 't'::regclass",
				"SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = database()",
				"SELECT name FROM sqlite_schema WHERE type = 'trigger'")[from.engine]) {
				r.erp.Exec("DROP TRIGGER " + trigger[0])
			}
			return func() {}
		})
	})
}

func TestSilentSourceTimesOutShowsInStatusAndReconnects(t *testing.T) {
	forEach(t, serverSources, func(t *testing.T, from source) {
		r := newRigOn(t, isolatedDB(t, from.engine), from.capture, testdb.SQLite)
		proxy := testdb.NewProxy(t, r.erp)
		r.urls["erp"], r.timeout = proxy.URL, "2s"
		r.configure()
		r.erp.Exec(plainTable)
		run := r.Start()
		r.AwaitFollowing()
		proxy.Freeze()
		r.erp.Exec("INSERT INTO t VALUES (1, 'in the silence')")
		r.AwaitStatus("the silence to show", func(s harness.Status) bool { return s.Flows[0].State == "retrying" && s.Flows[0].Error != "" })
		r.Expect(1, "status")
		proxy.Restore()
		r.awaitEqual("t")
		r.AwaitStatus("capture to be back", func(s harness.Status) bool { return s.Flows[0].State == "capturing" && s.Flows[0].Error == "" })
		run.Stop()
	})
}
