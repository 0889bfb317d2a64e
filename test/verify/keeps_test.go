package verify

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestResyncKeepsAParkedRowThatTheSourceNoLongerHas(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 1)
	shop.Exec("CREATE TABLE items (id bigint PRIMARY KEY, name text NOT NULL, stock integer)")
	erp.Exec("INSERT INTO items VALUES (2, NULL, 0), (3, NULL, 0)")
	p := harness.New(t, config(erp.URL, shop.URL, "to: [{into: shop, deletes: ignore}]"))
	p.Expect(1, "run", "--once")
	erp.Exec("DELETE FROM items WHERE id = 2")
	p.Configure(config(erp.URL, shop.URL, `to: [{into: shop, deletes: ignore, set: {name: 'name ?? "none"'}}]`))
	p.Expect(1, "run", "--once")
	harness.Holds(t, shop, "SELECT id FROM items", "1", "3")
	p.Expect(0, "failed", "retry", "--all")
	harness.Holds(t, shop, "SELECT id, name FROM items", "1|item 1", "2|none", "3|none")
}

func TestResyncKeepsAParkedDelete(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 2)
	shop.Exec(itemsTable + "; INSERT INTO items (id) VALUES (1); CREATE TABLE lots (item bigint REFERENCES items); INSERT INTO lots VALUES (1)")
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
	p.Once()
	erp.Exec("DELETE FROM items WHERE id = 1")
	p.Expect(1, "run", "--once")
	p.Expect(1, "resync", "items")
	shop.Exec("DELETE FROM lots")
	p.Once()
	harness.Equal(t, erp, shop, "items")
}

func TestRenamedConnectionKeepsItsBacklog(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 2)
	before := config(erp.URL, shop.URL, "to: [{into: shop, start: now}]")
	p := harness.New(t, before)
	p.Once()
	p.Expect(0, "pause", "items")
	fill(erp, 3, 4)
	p.Once()
	p.Configure(strings.NewReplacer("  shop:", "  store:", "into: shop", "into: store").Replace(before))
	p.Once()
	harness.Holds(t, shop, "SELECT id FROM items")
	p.Expect(0, "resume", "items")
	p.Once()
	harness.Holds(t, shop, "SELECT id FROM items", "3", "4")
}

func TestTableThatAnotherFlowOnceWroteIsNotPruned(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 1)
	erp.Exec("CREATE TABLE imports (id bigint PRIMARY KEY); INSERT INTO imports VALUES (50)")
	alone := config(erp.URL, shop.URL, "to: shop")
	p := harness.New(t, alone)
	p.Once()
	p.Configure(config(erp.URL, shop.URL, "to: [{into: shop, shared: true}]") + "  import: {from: erp/imports, to: [{into: shop/items, shared: true}]}\n")
	p.Expect(0, "run", "import", "--once")
	p.Expect(0, "remove", "import")
	p.Configure(alone)
	p.Expect(1, "resync", "items")
	harness.Holds(t, shop, "SELECT id FROM items", "1", "50")
}

func TestRowsWithAnotherKeyConstantAreShownAndKept(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.Postgres, testdb.SQLite, 1)
	p := harness.New(t, config(erp.URL, shop.URL, "to: [{into: shop, key: [site, id], set: {site: {value: north}}}]"))
	p.Once()
	shop.Exec("INSERT INTO items (site, id) VALUES ('south', 1)")
	erp.Exec("TRUNCATE items")
	p.Once()
	verify(t, p, 1, "--repair").lists(t, `extra {"site":"south","id":1}`)
	harness.Holds(t, shop, "SELECT site FROM items", "south")
}

func TestComputedKeyPassesFromOneRowToAnother(t *testing.T) {
	t.Parallel()
	for _, capture := range []string{"triggers", "compare"} {
		erp, shop := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.SQLite)
		erp.Exec("CREATE TABLE items (code text PRIMARY KEY, n integer); INSERT INTO items VALUES ('A', 1)")
		p := harness.New(t, config(erp.URL, shop.URL, "capture: "+capture, "to: [{into: shop, set: {code: lower(code)}}]"))
		p.Once()
		erp.Exec("DELETE FROM items; INSERT INTO items VALUES ('a', 2)")
		p.Once()
		harness.Holds(t, shop, "SELECT code, n FROM items", "a|2")

		erp.Exec("INSERT INTO items VALUES ('A', 2)")
		if note := verify(t, p, 1).Tables[0].Note; !strings.Contains(note, `several rows of the source get {"code":"a"}`) {
			t.Errorf("verify noted %q", note)
		}
	}
}

func TestKeyThatStopsBeingUniqueIsAnError(t *testing.T) {
	t.Parallel()
	for _, from := range testdb.Engines {
		erp, shop := testdb.New(t, from), testdb.New(t, testdb.SQLite)
		if erp.Exec("CREATE TABLE items (id bigint NOT NULL, n integer); INSERT INTO items VALUES (7, 1)"); from == testdb.Postgres {
			erp.Exec("ALTER TABLE items REPLICA IDENTITY FULL") // Even so the log is not chosen.
		}
		p := harness.New(t, config(erp.URL, shop.URL, "key: id", "to: shop"))
		p.Once()
		erp.Exec("INSERT INTO items VALUES (7, 2)")
		if out := p.Run("run", "--once"); out.Code == 0 || !strings.Contains(out.Stderr, `several rows have {"id":7}`) {
			t.Fatalf("%s gave %+v", from, out)
		}
		erp.Exec("DELETE FROM items WHERE n = 1")
		p.Once()
		harness.Equal(t, erp, shop, "items")
	}
}

func TestDeleteThatAwaitsTheSweepIsOnItsWay(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 5)
	p := harness.New(t, config(erp.URL, shop.URL, "watermark: stock", "to: shop"))
	p.Start()
	p.AwaitFollowing()
	erp.Exec("DELETE FROM items WHERE id = 1")
	verify(t, p, 0).lists(t)
	harness.AwaitEqual(t, erp, shop, "items")
}

func TestOthersChangesAreNoLag(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 1)
	erp.Exec("CREATE TABLE lots (id integer PRIMARY KEY)")
	p := harness.New(t, strings.Replace(config(erp.URL, shop.URL, "to: [{into: shop, only: items}]"), "erp/items", "erp/*", 1))
	p.Start()
	before := p.AwaitFollowing().Destination("shop").Position
	erp.Exec("INSERT INTO lots VALUES (1)")
	p.AwaitStatus("the position to pass the other table's change", func(s harness.Status) bool {
		return s.Destination("shop").Position > before && s.Destination("shop").Pending == 0
	})
}
