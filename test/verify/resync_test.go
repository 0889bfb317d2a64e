package verify

import (
	"os"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

const edits = "DELETE FROM items WHERE id = 1; UPDATE items SET stock = 99 WHERE id = 2; INSERT INTO items VALUES (500, 'new', 5)"

// heals runs the flow once, which must say why it resyncs and leave the tables equal.
func heals(t *testing.T, p *harness.Project, erp, shop *testdb.DB, why string) {
	t.Helper()
	if log := p.Once().Stderr; !strings.Contains(log, "resyncing") || !strings.Contains(log, why) {
		t.Fatalf("the log does not give the reason %q:\n%s", why, log)
	}
	harness.Equal(t, erp, shop, "items")
	if log := p.Once().Stderr; strings.Contains(log, "resyncing") {
		t.Fatalf("it resynced again:\n%s", log)
	}
}

func TestHealsALostOrRecreatedSlot(t *testing.T) {
	t.Parallel()
	for why, recreate := range map[string]bool{"slot was dropped": false, "slot is ahead of the log": true} {
		erp, shop := pair(t, testdb.Postgres, testdb.MySQL, 10)
		p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
		p.Once()
		slot := erp.Value("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
		harness.Eventually(t, func() error {
			_, err := erp.SQL.Exec("SELECT pg_drop_replication_slot($1)", slot)
			return err
		})
		if erp.Exec(edits); recreate {
			erp.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", slot)
		}
		heals(t, p, erp, shop, why)
	}
}

func TestHealsADroppedTriggerWhileRunning(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.Postgres, 10)
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
	run := p.Start()
	p.AwaitFollowing()
	script := "BEGIN;"
	for _, trigger := range harness.Lines(erp, "SELECT name FROM sqlite_schema WHERE type = 'trigger'") {
		script += "DROP TRIGGER " + trigger + ";"
	}
	erp.Exec(script + edits + "; COMMIT")
	harness.AwaitEqual(t, erp, shop, "items")
	run.AwaitLog("triggers were dropped")
}

func TestHealsADestinationRestoredFromABackup(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.MySQL, testdb.Postgres, 10)
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
	p.Once()
	shop.Exec("CREATE TABLE old_items AS TABLE items; CREATE TABLE old_position AS TABLE _tidemark_position")
	erp.Exec(edits)
	p.Once()
	shop.Exec("TRUNCATE items, _tidemark_position; INSERT INTO items TABLE old_items; INSERT INTO _tidemark_position TABLE old_position")
	heals(t, p, erp, shop, "restored from a backup")
}

func TestHealsAStateFolderRestoredFromABackup(t *testing.T) {
	t.Parallel()
	for _, from := range testdb.Engines {
		erp, shop := pair(t, from, testdb.SQLite, 10)
		p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
		p.Once()
		backup := t.TempDir()
		if err := os.CopyFS(backup, os.DirFS(p.Path(".tidemark"))); err != nil {
			t.Fatal(err)
		}
		erp.Exec("UPDATE items SET stock = 7")
		p.Once()
		erp.Exec(edits)
		if err := os.RemoveAll(p.Path(".tidemark")); err != nil {
			t.Fatal(err)
		}
		if err := os.CopyFS(p.Path(".tidemark"), os.DirFS(backup)); err != nil {
			t.Fatal(err)
		}
		heals(t, p, erp, shop, "")
	}
}

func TestHealsABacklogPastItsBound(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 10)
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop", "max_backlog: 10KB"))
	p.Once()
	p.Expect(0, "pause", "items")
	for _, from := range []int{1000, 5000, 9000} {
		fill(erp, from, from+2999)
		p.Once()
	}
	erp.Exec(edits)
	harness.Holds(t, shop, "SELECT count(*) FROM items", "10")
	p.Expect(0, "resume", "items")
	heals(t, p, erp, shop, "max_backlog")
}

func TestHealsAnEditOfFilterOrMapping(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.Postgres, testdb.SQLite, 6)
	p := harness.New(t, config(erp.URL, shop.URL, "to: [{into: shop, where: id <= 3}]"))
	p.Once()
	p.Configure(config(erp.URL, shop.URL, "to: [{into: shop, where: id >= 3 && id < 5, set: {name: upper(name)}}]"))
	p.Once()
	harness.Holds(t, shop, "SELECT id, name FROM items", "3|ITEM 3", "4|ITEM 4")
}

func TestResyncsOneTableOfOneDestination(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.Postgres, testdb.MySQL, 10)
	site := testdb.New(t, testdb.SQLite)
	erp.Exec("CREATE TABLE lots (id integer PRIMARY KEY); INSERT INTO lots VALUES (1)")
	p := harness.New(t, harness.Connections(map[string]string{"erp": erp.URL, "shop": shop.URL, "site": site.URL})+
		"broadcasts:\n  items: {from: erp/*, to: [shop, site]}\n")
	p.Start()
	p.AwaitFollowing()
	for _, db := range []*testdb.DB{shop, site} {
		db.Exec("DELETE FROM items WHERE id < 4; DELETE FROM lots")
	}
	p.Expect(0, "resync", "items", "--table", "items", "--to", "shop")
	const counts = "SELECT (SELECT count(*) FROM items), (SELECT count(*) FROM lots)"
	harness.Holds(t, shop, counts, "10|0")
	harness.Holds(t, site, counts, "7|0")
}

func TestPauseHoldsOneDestinationAcrossRestarts(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.Postgres, testdb.SQLite, 10)
	site := testdb.New(t, testdb.SQLite)
	p := harness.New(t, harness.Connections(map[string]string{"erp": erp.URL, "shop": shop.URL, "site": site.URL})+
		"broadcasts:\n  items: {from: erp/items, to: [shop, site]}\n")
	run := p.Start()
	p.AwaitFollowing()
	p.Expect(0, "pause", "items", "--to", "shop")
	erp.Exec(edits)
	harness.AwaitEqual(t, erp, site, "items")
	run.Stop()
	run = p.Start()
	p.AwaitStatus("shop to be paused with its changes waiting", func(s harness.Status) bool {
		return s.Running && s.Destination("site").State == "following" && s.Destination("shop").State == "paused" && s.Destination("shop").Pending == 3
	})
	harness.Holds(t, shop, "SELECT count(*), max(stock) FROM items", "10|10")
	if out := p.Expect(1, "resync", "items", "--to", "shop"); !strings.Contains(out.Stderr, "paused") {
		t.Fatalf("resync said %q", out.Stderr)
	}
	p.Expect(0, "resume", "items")
	harness.AwaitEqual(t, erp, shop, "items")
	if run.Stop(); strings.Contains(run.Log(), "resyncing") {
		t.Fatalf("a pause needs no resync:\n%s", run.Log())
	}
}
