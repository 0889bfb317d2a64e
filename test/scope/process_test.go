package scope_test

import (
	"os"
	"regexp"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestSIGTERMDeliversWhatWasCommitted(t *testing.T) {
	each(t, []testdb.Engine{testdb.Postgres, testdb.SQLite}, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, engine, itemsTable), testdb.New(t, testdb.SQLite)
		p := project(t, erp.URL, shop.URL, itemsToShop)
		run := p.Start()
		p.AwaitFollowing()
		addItems(erp, 1, 20_000, "id")
		run.Stop()
		harness.Equal(t, erp, shop, "items")
		if status := p.Status(); status.Running || status.Destination("shop").State != "stopped" || status.Destination("shop").Delivered != 20_000 {
			t.Errorf("status after the stop: %+v", status)
		}
	})
}

func TestSecondRunIsRefused(t *testing.T) {
	t.Parallel()
	erp, shop := withTables(t, testdb.SQLite, itemsTable), testdb.New(t, testdb.SQLite)
	p := project(t, erp.URL, shop.URL, itemsToShop)
	run := p.Start()
	if !p.AwaitFollowing().Running {
		t.Error("the status does not show the process")
	}
	for _, verb := range [][]string{{"run"}, {"run", "--once"}} {
		wantText(t, p.Expect(1, verb...).Stderr, "another tidemark is already running", ".tidemark")
	}
	p.Expect(0, "check")
	addItems(erp, 1, 3, "id")
	harness.AwaitEqual(t, erp, shop, "items")
	run.Kill()
	if p.Status().Running {
		t.Error("the status shows a process that was killed")
	}
	p.Once()
}

func TestUnreachableSystemEndsARunWithOnce(t *testing.T) {
	t.Parallel()
	erp, shop := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, 1)"), testdb.New(t, testdb.Postgres)
	proxy := testdb.NewProxy(t, shop)
	p := project(t, erp.URL, proxy.URL, itemsToShop)
	proxy.Cut()
	wantText(t, p.Expect(1, "check").Stderr, "tidemark: shop: ")
	wantText(t, p.Expect(1, "run", "--once").Stderr, "tidemark: flow to shop: ")
	proxy.Restore()
	p.Once()
	harness.Equal(t, erp, shop, "items")
}

func TestRemoveBesideARunningProcess(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, engine, itemsTable), testdb.New(t, engine)
		p := project(t, erp.URL, shop.URL, itemsToShop)
		run := p.Start()
		p.AwaitFollowing()
		erp.Exec("INSERT INTO items VALUES (1, 10)")
		wantText(t, p.Expect(0, "remove", "flow").Stdout, "Removed flow.")
		harness.Equal(t, erp, shop, "items")
		run.Stop()
		wantUntouched(t, erp, shop)
		erp.Exec("UPDATE items SET qty = 11")
	})
}

func TestRemoveOrphan(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, engine, itemsTable), testdb.New(t, testdb.SQLite)
		p := project(t, erp.URL, shop.URL, itemsToShop)
		p.Once()
		if err := os.RemoveAll(p.Path(".tidemark")); err != nil {
			t.Fatal(err)
		}
		p.Once()
		checked := p.Expect(0, "check").Stdout
		orphans := regexp.MustCompile("`tidemark remove --orphan (erp/\\w+)`").FindAllStringSubmatch(checked, -1)
		if len(orphans) != 1 {
			t.Fatalf("want one orphan in:\n%s", checked)
		}
		p.Expect(0, "remove", "--orphan", orphans[0][1])
		erp.Exec("INSERT INTO items VALUES (1, 10)")
		p.Once()
		harness.Equal(t, erp, shop, "items")
		p.Expect(0, "remove", "flow")
		wantUntouched(t, erp)
	})
}
