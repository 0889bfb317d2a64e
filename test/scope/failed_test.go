package scope_test

import (
	"fmt"
	"strconv"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

var rejectingTrigger = map[testdb.Engine]string{
	testdb.Postgres: `CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not today'; END$$;
		CREATE TRIGGER veto BEFORE INSERT ON people FOR EACH ROW WHEN (NEW.name = 'veto') EXECUTE FUNCTION veto()`,
	testdb.MySQL:  `CREATE TRIGGER veto BEFORE INSERT ON people FOR EACH ROW IF NEW.name = 'veto' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not today'; END IF`,
	testdb.SQLite: `CREATE TRIGGER veto BEFORE INSERT ON people WHEN NEW.name = 'veto' BEGIN SELECT RAISE(ABORT, 'not today'); END`,
}

func TestEachKindOfRefusalNamesItsColumn(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp := withTables(t, testdb.Postgres, "CREATE TABLE people (id int PRIMARY KEY, name text, badge int, team int, age int, score int, born text, parts int)")
		shop := withTables(t, engine, `CREATE TABLE teams (id INTEGER PRIMARY KEY); INSERT INTO teams VALUES (1);
			CREATE TABLE people (id INTEGER PRIMARY KEY, name VARCHAR(5) NOT NULL, badge INTEGER, team INTEGER, age INTEGER CHECK (age >= 0),
				score INTEGER, born DATE, parts INTEGER, CONSTRAINT one_each UNIQUE (badge), FOREIGN KEY (team) REFERENCES teams (id),
				CONSTRAINT sane CHECK (score < 100), CONSTRAINT sane_together CHECK (score + age < 150));
			INSERT INTO people (id, name, badge) VALUES (0, 'own', 7)`)
		shop.Exec(rejectingTrigger[engine])
		p := project(t, erp.URL, shop.URL, "from: erp/people, to: {into: shop, set: {parts: int(12 / parts)}}")
		cases := []struct{ change, refusal string }{
			{"name = 'fine'", ""},
			{"name = NULL", "not_null name"},
			{"badge = 7", "unique badge"},
			{"team = 9", "foreign_key team"},
			{"age = -1", "check age"},
			{"score = 100", "check score"},
			{"score = 99, age = 99", "check"},
			{"born = 'soon'", "invalid_value born"},
			{"parts = 0", "expression parts"},
			{"name = 'veto'", "rejected"},
			{"name = 'far too long'", map[bool]string{true: "too_long name"}[engine != testdb.SQLite]}, // SQLite has no lengths.
		}
		failed, arrived := []string{}, []string{"0"}
		for _, base := range []int{100, 200} { // The load, and then changes.
			for i, c := range cases {
				id := strconv.Itoa(base + i)
				erp.Exec("INSERT INTO people VALUES (" + id + ", 'fine', NULL, 1, 1, 1, '2000-01-01', 1); UPDATE people SET " + c.change + " WHERE id = " + id)
				if c.refusal == "" {
					arrived = append(arrived, id)
				} else {
					failed = append(failed, id+" "+c.refusal)
				}
			}
			p.Expect(1, "run", "--once")
			wantFailed(t, p, failed...)
			harness.Holds(t, shop, "SELECT id FROM people", arrived...)
		}

		erp.Exec("UPDATE people SET name = 'fixed', badge = NULL, team = 1, age = 1, score = 1, born = NULL, parts = 1 WHERE id < 200; DELETE FROM people WHERE id >= 200")
		p.Once()
		harness.Holds(t, shop, "SELECT name, count(*) FROM people GROUP BY name", "own|1", "fixed|"+strconv.Itoa(len(cases)))
	})
}

func TestBlockedRecordsRetryByThemselves(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, 10), (2, 20), (3, 30)")
		shop := withTables(t, engine, `CREATE TABLE sizes (qty INTEGER PRIMARY KEY); INSERT INTO sizes VALUES (20), (30);
			CREATE TABLE items (id INTEGER PRIMARY KEY, qty INTEGER UNIQUE, FOREIGN KEY (qty) REFERENCES sizes (qty)); INSERT INTO items VALUES (9, 20)`)
		p := project(t, erp.URL, shop.URL, itemsToShop)
		p.Start()
		awaitFailed(t, p, "1 foreign_key qty", "2 unique qty")
		shop.Exec("INSERT INTO sizes VALUES (10); DELETE FROM items WHERE id = 9")
		harness.AwaitEqual(t, erp, shop, "items")
		awaitFailed(t, p)
	})
}

func TestFailureRulesOnServers(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, -1), (2, -200)"), withTables(t, engine, strictItems)
		p := project(t, erp.URL, shop.URL, `from: erp/items, to: {into: shop, on_failure: [
      {when: 'error.kind == "check" && error.column == "qty" && qty > -100', set: {qty: abs(qty)}}, {into: shop/rejects}]}`)
		p.Expect(1, "run", "--once")
		p.Start()
		erp.Exec("INSERT INTO items VALUES (3, -3), (4, -400)")
		awaitRows(t, shop, "SELECT * FROM items", "1|1", "3|3")
		awaitRows(t, shop, "SELECT record, error_kind FROM rejects", `{"id":2,"qty":-200}|check`, `{"id":4,"qty":-400}|check`)
		wantFailed(t, p, "2 check qty", "4 check qty")
	})
}

func TestFailedVerbsBesideARunningProcess(t *testing.T) {
	t.Parallel()
	erp := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, -1), (2, -2), (3, -3)")
	shop := withTables(t, testdb.Postgres, strictItems+"; INSERT INTO items VALUES (9, 9)")
	p := project(t, erp.URL, shop.URL, itemsToShop)
	run := p.Start()
	p.AwaitFollowing()
	failed := p.Failed()
	id := func(i int) string { return strconv.FormatInt(failed[i].ID, 10) }
	wantText(t, p.Expect(0, "failed", "show", id(0)).Stdout, `{"id":1,"qty":-1}`)
	wantText(t, p.Expect(1, "failed", "retry", "--all", "--json").Stdout, `"delivered": 0`, `"failed": 3`)
	wantText(t, p.Expect(0, "failed", "drop", id(0), "--json").Stdout, `"dropped": 1`)

	shop.Exec("ALTER TABLE items RENAME qty TO quantity")
	wantText(t, p.Expect(2, "failed", "retry", "--all").Stderr, "shop/items has no column qty")
	wantFailed(t, p, "2 check qty", "3 check qty")

	shop.Exec("ALTER TABLE items RENAME quantity TO qty; ALTER TABLE items DROP CONSTRAINT items_qty_check")
	wantText(t, p.Expect(0, "failed", "retry", id(1)).Stdout, "Delivered 1 record;")
	harness.Holds(t, shop, "SELECT * FROM items", "2|-2", "9|9")
	run.Stop()
	p.Expect(0, "failed", "retry", "--all")
	harness.Holds(t, shop, "SELECT * FROM items", "2|-2", "3|-3", "9|9")
}

func TestManyRefusedRecordsTakeFewRoundTrips(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		const batch = 10_000
		erp, shop := withTables(t, testdb.SQLite, itemsTable), withTables(t, engine, strictItems)
		proxy := testdb.NewProxy(t, shop)
		p := project(t, erp.URL, proxy.URL, itemsToShop)
		// The load is refused whole, and of the changes every second one.
		addItems(erp, 1, batch, "-1")
		p.Expect(1, "run", "--once")
		addItems(erp, batch+1, 3*batch, "-(id % 2)")
		p.Expect(1, "run", "--once")
		harness.Holds(t, shop, "SELECT count(*) FROM items", strconv.Itoa(batch))
		failed, trips := p.Status().Destination("shop").Failed, proxy.RoundTrips()
		if t.Logf("%d records were refused in %d round trips", failed, trips); failed != 2*batch || trips > failed/20 {
			t.Errorf("want %d records, and at most a round trip for every 20", 2*batch)
		}
	})
}

func TestOversizeRowIsParkedByKey(t *testing.T) {
	t.Parallel()
	erp, shop := withTables(t, testdb.SQLite, "CREATE TABLE items (id INTEGER PRIMARY KEY, body BLOB)"), testdb.New(t, testdb.SQLite)
	p := project(t, erp.URL, shop.URL, itemsToShop)
	for _, id := range []int{1, 3} { // The load, and then changes.
		erp.Exec(fmt.Sprintf("INSERT INTO items VALUES (%d, zeroblob(%d)), (%[1]d + 1, x'01')", id, 81<<20))
		p.Expect(1, "run", "--once")
	}
	wantFailed(t, p, "1 too_long", "3 too_long")
	wantText(t, p.Expect(0, "failed", "list").Stdout, "80 MiB")
	harness.Holds(t, shop, "SELECT id FROM items", "2", "4")
	erp.Exec("UPDATE items SET body = x'02' WHERE id IN (1, 3)")
	p.Once()
	harness.Equal(t, erp, shop, "items")
}

func TestRetrySeesAColumnThatWasWidened(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, 70000)")
		shop := withTables(t, engine, "CREATE TABLE items (id INTEGER PRIMARY KEY, qty SMALLINT)")
		p := project(t, erp.URL, shop.URL, itemsToShop)
		p.Start()
		p.AwaitFollowing()
		wantFailed(t, p, "1 invalid_value qty")
		shop.Exec("ALTER TABLE items " + map[testdb.Engine]string{testdb.Postgres: "ALTER qty TYPE", testdb.MySQL: "MODIFY qty"}[engine] + " BIGINT")
		p.Expect(0, "failed", "retry", "--all")
		harness.Equal(t, erp, shop, "items")
	})
}
