package connectortest

import (
	"errors"
	"fmt"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
)

func testResume(r *rig, method connector.Method) {
	r.db.Exec(simpleTable)
	f := r.follow(method, "t")
	f.sees("INSERT INTO t VALUES (1, 'a')", "upsert 1|a")
	f.stop()
	r.db.Exec("INSERT INTO t VALUES (2, 'b')")
	f.start()
	f.sees("SELECT 1", "upsert 2|b")

	// What the log did not take must still be at the source.
	f.stop()
	r.db.Exec("DELETE FROM t WHERE id = 1")
	f.refuseUntilEnded(func(block *record.Block) bool { return block.Len() > 0 })
	f.start()
	f.sees("SELECT 1", "delete 1")
	f.converges()
}

// testOlderPosition is a state folder restored from a backup: the changes since come again, or a gap does.
func testOlderPosition(r *rig, method connector.Method) {
	r.db.Exec(simpleTable)
	f := r.follow(method, "t")
	for _, situation := range []string{"before any change", "after some"} {
		f.stop()
		f.play()
		position, replica := f.log.position, f.replicated("t")
		f.start()
		for range 2 {
			r.db.Exec("INSERT INTO t SELECT max(id) + 1, 'new' FROM t")
			f.sync()
		}
		f.stop()
		f.play()
		f.log.position = position
		clear(f.replica["t"])
		for _, row := range replica {
			f.playChange(row)
		}
		f.start()
		f.sync()
		r.sameSet("replica from a position "+situation, plain(f.replicated("t")), plain(r.read(f.tables["t"]))...)
	}
}

func testGaps(r *rig, method connector.Method) {
	r.db.Exec(simpleTable)
	f := r.follow(method, "t")
	breakages := map[string]func(){"removal": func() { r.must(f.capturer.Remove(r.ctx, f.id)) }}
	if name := connector.OwnPrefix + f.id; method == connector.Log {
		breakages["a dropped slot"] = func() { r.dropSlot(name) }
		breakages["a recreated slot"] = func() {
			r.dropSlot(name)
			r.db.Exec("INSERT INTO t VALUES (-1, 'between')")
			r.db.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", name)
		}
		breakages["a table taken out of the publication and put back"] = func() {
			r.db.Exec(fmt.Sprintf("ALTER PUBLICATION %[1]s DROP TABLE t; INSERT INTO t VALUES (-2, 'between'); ALTER PUBLICATION %[1]s ADD TABLE t", name))
		}
	} else {
		breakages["a dropped trigger"] = func() { r.db.Exec(r.db.Rows(r.dropTrigger)[0][0]) }
	}
	breakages["a table made anew"] = func() { r.db.Exec("DROP TABLE t; " + simpleTable) }
	id := 0
	for what, breakage := range breakages {
		id++
		f.stop()
		breakage()
		r.db.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 'unseen')", id))
		f.start()
		f.sync()
		r.sameSet("gap after "+what, f.takeGaps(), "t")
		r.db.Exec(fmt.Sprintf("UPDATE t SET v = 'seen' WHERE id = %d", id))
		f.converges()
	}
}

func testGapWhileRunning(r *rig, method connector.Method) {
	r.db.Exec(simpleTable)
	f := r.follow(method, "t")
	if method == connector.Log {
		r.db.Exec("ALTER PUBLICATION " + connector.OwnPrefix + f.id + " DROP TABLE t")
	} else {
		r.db.Exec(r.db.Rows(r.dropTrigger)[0][0])
	}
	if err := f.ended(); !errors.Is(err, connector.ErrChanged) {
		r.Fatalf("the stream ended with %v, want ErrChanged", err)
	}
	f.start()
	f.sync()
	r.sameSet("gap", f.takeGaps(), "t")
}

// dropSlot waits for the server to notice that the slot's reader has gone.
func (r *rig) dropSlot(name string) {
	for r.db.Value("SELECT active FROM pg_replication_slots WHERE slot_name = $1", name) == "t" {
		r.must(r.ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	r.db.Exec("SELECT pg_drop_replication_slot($1)", name)
}

func testTablesComeAndGo(r *rig, method connector.Method) {
	r.db.Exec(simpleTable + "CREATE TABLE other (id INTEGER PRIMARY KEY); INSERT INTO other VALUES (0)")
	f := r.follow(method, "t")
	for i, step := range []struct{ names, gap []string }{
		{[]string{"t", "other"}, []string{"other"}},
		{[]string{"other"}, nil},
		{[]string{"other", "t"}, []string{"t"}},
	} {
		f.stop()
		r.db.Exec(fmt.Sprintf("INSERT INTO t VALUES (%[1]d, 'x'); INSERT INTO other VALUES (%[1]d)", i+1))
		f.names = step.names
		f.start()
		f.sync()
		r.sameSet(fmt.Sprint("gap on following ", step.names), f.takeGaps(), step.gap...)
		f.equalsSource()
	}
}

func testSilence(r *rig, method connector.Method) {
	r.needServer()
	r.db.Exec(simpleTable)
	const timeout = 2 * time.Second
	proxy := testdb.NewProxy(r, r.db)
	f := r.follow(method, "t")
	f.stop()
	f.capturer = r.through(proxy.URL, timeout).capturer(method)
	defer proxy.Restore()
	f.start()
	f.sees("INSERT INTO t VALUES (1, 'a')", "upsert 1|a")

	proxy.Freeze()
	frozen := time.Now()
	r.wantClass("silence", f.ended(), connector.Outage)
	if waited := time.Since(frozen); waited > 4*timeout {
		r.Errorf("the silence was noticed after %s, with a timeout of %s", waited, timeout)
	}
	proxy.Cut()
	f.capturer = r.capturer(method)
	if method == connector.Log {
		r.db.Exec("SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots WHERE database = current_database()")
	}
	f.start()
	f.sees("INSERT INTO t VALUES (2, 'b')", "upsert 2|b")
}

func testUnrelatedAlters(r *rig, method connector.Method) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9), spare INTEGER); INSERT INTO t VALUES (0, 'stays', 0)")
	f := r.follow(method, "t")
	f.stop()
	work := func(table string, id int) {
		r.db.Exec(fmt.Sprintf("INSERT INTO %[1]s (id) VALUES (%[2]d), (-1); UPDATE %[1]s SET id = 100 + id WHERE id = %[2]d; DELETE FROM %[1]s WHERE id = -1", table, id))
	}
	for i, alter := range []string{"ADD COLUMN tier INTEGER", "DROP COLUMN spare", "RENAME COLUMN v TO w"} {
		r.db.Exec("ALTER TABLE t " + alter)
		work("t", i+1)
	}
	f.start()
	f.sync()
	var ids []string
	for _, row := range f.replicated("t") {
		ids = append(ids, row.Key()[0].String())
	}
	r.sameSet("keys in the replica", ids, "0", "101", "102", "103")
	f.sees("INSERT INTO t VALUES (4, 'new', 3)", "upsert 4|new|3")

	f.stop()
	r.db.Exec("ALTER TABLE t RENAME TO renamed")
	work("renamed", 5)
	r.must(f.capturer.Remove(r.ctx, f.id))
	r.equal("what is left on a renamed table", r.db.Rows(r.ownObjects), [][]string(nil))
	work("renamed", 6)
}

func testApplicationUser(r *rig, method connector.Method) {
	name, application := r.asNewUser()
	r.db.Exec(simpleTable + "GRANT SELECT, INSERT, UPDATE, DELETE ON t TO " + name)
	f, table := r.follow(method, "t"), r.describe("t")
	r.must(application.apply(write(table, connector.Insert, "1|a", "2|b"), write(table, connector.Update, "1|c"), write(table, connector.Delete, "2")))
	f.converges()
	r.holds(table, "0|stays", "1|c")
}

func testCaptureAsOrdinaryUser(r *rig, method connector.Method) {
	_, user := r.asNewUser()
	r.db.Exec(simpleTable)
	user.mendPermit("t", connector.NeedSelect)
	user.mend("Inspect", func() error {
		_, err := user.capturer(method).Inspect(r.ctx, user.capture(r.captureID(), "t"))
		return err
	})
	f := user.follow(method, "t")
	f.sees("INSERT INTO t VALUES (1, 'a')", "upsert 1|a")
	f.sees("DELETE FROM t WHERE id = 1", "delete 1")
	f.stop()
	r.must(f.capturer.Remove(r.ctx, f.id))
	r.equal("what is left", r.db.Rows(r.ownObjects), [][]string(nil))
}

func testInspectAndRemove(r *rig, method connector.Method) {
	r.db.Exec(simpleTable)
	installed := func(want ...string) {
		r.Helper()
		ids, err := role[connector.Capturable](r).Installed(r.ctx)
		r.must(err)
		r.sameSet("Installed", ids, want...)
	}
	capturer, id := r.capturer(method), r.captureID()
	installation, err := capturer.Inspect(r.ctx, r.capture(id, "t"))
	r.must(err)
	r.equal("Inspect names objects", len(installation.Objects) > 0, true)
	r.must(capturer.Remove(r.ctx, id))
	r.equal("what Inspect left", r.db.Rows(r.ownObjects), [][]string(nil))

	// One id starts with the other.
	first, second := r.followAs(id, method, "t"), r.followAs(id+"2", method, "t")
	r.claim("destination")
	installed(first.id, second.id)
	listed, err := r.conn.Tables(r.ctx)
	r.must(err)
	r.sameSet("Tables", listed, "t")
	first.stop()
	r.must(capturer.Remove(r.ctx, first.id))
	installed(second.id)
	second.sees("INSERT INTO t VALUES (1, 'a')", "upsert 1|a")
	second.converges()

	second.stop()
	r.must(capturer.Remove(r.ctx, second.id))
	r.must(r.ledger().Release(r.ctx, "destination"))
	installed()
	r.equal("what Remove left", r.db.Rows(r.ownObjects), [][]string(nil))
	r.db.Exec("UPDATE t SET v = 'works'")
}

func testViewRefused(r *rig, method connector.Method) {
	r.db.Exec(simpleTable + "CREATE VIEW seen AS SELECT id, v FROM t")
	view := r.describe("seen")
	_, err := r.capturer(method).Inspect(r.ctx, connector.Capture{ID: r.captureID(), Tables: []*connector.Table{view.Select([]int{0, 1}, []int{0})}})
	r.wantClass("Inspect of a view", err, connector.Setup)
}
