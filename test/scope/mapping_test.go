package scope_test

import (
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestAppendKeepsEveryChange(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, testdb.Postgres, itemsTable+"; INSERT INTO items VALUES (1, 10)"), testdb.New(t, engine)
		p := project(t, erp.URL, shop.URL, "from: erp/items, to: {into: shop/history, mode: append, set: {op: change.op}}")
		p.Once()
		erp.Exec("UPDATE items SET qty = 11; UPDATE items SET qty = 11; INSERT INTO items VALUES (2, 20); DELETE FROM items WHERE id = 2")
		p.Once()
		p.Once()
		harness.Holds(t, shop, "SELECT id, qty, op FROM history", "1|10|upsert", "1|11|upsert", "1|11|upsert", "2|20|upsert", "2|NULL|delete")
	})
}

func TestTruncateFollowsTheDeletesSetting(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp := withTables(t, testdb.Postgres, itemsTable+"; INSERT INTO items VALUES (1, 10), (2, 20)")
		shop := withTables(t, engine, "CREATE TABLE theirs (id INTEGER PRIMARY KEY, qty INTEGER); INSERT INTO theirs VALUES (9, 90)")
		p := project(t, erp.URL, shop.URL, `from: erp/items, to: [shop, shop/theirs, {into: shop/kept, deletes: ignore},
      {into: shop/flagged, deletes: {soft: gone}}, {into: shop/stamped, deletes: {soft: deleted_at}}]`)
		p.Once()
		erp.Exec("TRUNCATE items; INSERT INTO items VALUES (2, 21)")
		p.Once()
		harness.Holds(t, shop, "SELECT * FROM items", "2|21")
		harness.Holds(t, shop, "SELECT * FROM kept", "1|10", "2|21")
		harness.Holds(t, shop, "SELECT id, qty, CASE WHEN gone THEN 'gone' WHEN NOT gone THEN 'here' END FROM flagged", "1|10|gone", "2|21|here")
		harness.Holds(t, shop, "SELECT id, qty, count(deleted_at) FROM stamped GROUP BY id, qty", "1|10|1", "2|21|0")
		harness.Holds(t, shop, "SELECT * FROM theirs", "1|10", "2|21", "9|90")
		wantText(t, p.Expect(0, "status").Stdout, "shop/theirs may hold rows that the source lacks")
	})
}

func TestSoftDeleteKeepsItsFirstTime(t *testing.T) {
	each(t, testdb.Engines, softDeleteKeepsItsFirstTime)
}

func softDeleteKeepsItsFirstTime(t *testing.T, engine testdb.Engine) {
	erp, shop := withTables(t, testdb.Postgres, itemsTable+"; INSERT INTO items VALUES (1, 10), (2, 20)"), testdb.New(t, engine)
	p := project(t, erp.URL, shop.URL, "from: erp/items, to: {into: shop, where: qty > 0, deletes: {soft: deleted_at}}")
	p.Once()
	erp.Exec("UPDATE items SET qty = 0 WHERE id = 1")
	p.Once()
	const query = "SELECT deleted_at FROM items WHERE id = 1 AND deleted_at IS NOT NULL"
	first := shop.Value(query)
	for _, change := range []string{"UPDATE items SET qty = -1 WHERE id = 1", "TRUNCATE items"} {
		erp.Exec(change)
		p.Once()
		harness.Holds(t, shop, query, first)
	}
	erp.Exec("INSERT INTO items VALUES (1, 12); DELETE FROM items")
	if p.Once(); shop.Value(query) == first {
		t.Error("a row that returned and went again has its old stamp")
	}
}

func TestDecimalsAreExactOnServers(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, engine, "CREATE TABLE items (id INTEGER PRIMARY KEY, net DECIMAL(30,3))"), testdb.New(t, engine)
		shop.Exec("CREATE TABLE items (id INTEGER PRIMARY KEY, gross DECIMAL(32,3))")
		erp.Exec("INSERT INTO items VALUES (1, 12345678901234567890123.1), (2, 0.001)")
		p := project(t, erp.URL, shop.URL, "from: erp/items, to: {into: shop, map: {id: id, gross: net * 1.21}}")
		p.Expect(1, "run", "--once")
		erp.Exec("INSERT INTO items SELECT id + 2, net FROM items")
		p.Expect(1, "run", "--once")
		harness.Holds(t, shop, "SELECT * FROM items", "1|14938271470493827147048.951", "3|14938271470493827147048.951")
		wantFailed(t, p, "2 invalid_value gross", "4 invalid_value gross")
	})
}

func TestFlowsCreateTheirSharedTableTogether(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, 10)"), testdb.New(t, engine)
		config := harness.Connections(map[string]string{"erp": erp.URL, "shop": shop.URL}) + "broadcasts:\n"
		for _, name := range []string{"a", "b", "c", "d"} {
			config += "  " + name + ": {from: erp/items, to: {into: shop, key: [origin, id], set: {origin: {value: " + name + "}}}}\n"
		}
		harness.New(t, config).Once()
		harness.Holds(t, shop, "SELECT origin, id FROM items", "a|1", "b|1", "c|1", "d|1")
	})
}
