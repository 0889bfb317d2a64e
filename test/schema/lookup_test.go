package schema

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

const createCustomers = `CREATE TABLE customers (an8 INTEGER PRIMARY KEY, name VARCHAR(20), credit NUMERIC(8,2), region CHAR(4));
	CREATE TABLE regions (code CHAR(4) PRIMARY KEY, title VARCHAR(20));
	INSERT INTO customers VALUES (10, 'Ada', 1.25, 'NL'), (11, 'Bo', 2, NULL); INSERT INTO regions VALUES ('NL', 'Holland');`

// lookUp sends items to dwh with some destination keys, and a connection crm to look up.
func (s *scene) lookUp(crm, keys string) {
	s.Configure(harness.Connections(map[string]string{"erp": s.erp.URL, "dwh": s.dwh.URL, "crm": crm}) +
		"broadcasts:\n  b:\n    from: erp/items\n    to:\n      into: dwh\n      " + keys + "\n")
}

const buyerAndRegion = `set:
        buyer: 'lookup("crm/customers", {an8: cost}).name ?? "nobody"'
        credit: 'let c = lookup("crm/customers", {an8: cost}); int(c.credit * 100)'
        region: 'lookup("crm/regions", {code: lookup("crm/customers", {an8: cost}).region}).title'`

func TestLookupGivesTypedFieldsOrNil(t *testing.T) {
	t.Parallel()
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.MySQL, testdb.SQLite} {
		t.Run(fmt.Sprint(engine), func(t *testing.T) {
			s, crm := newScene(t, local, ""), testdb.New(t, engine)
			crm.Exec(createCustomers)
			s.lookUp(crm.URL, buyerAndRegion)
			s.Once()
			s.erp.Exec(`INSERT INTO items VALUES (3, 11, 'three', 0), (4, 5000000000, 'four', 0)`)
			s.Once()
			harness.Holds(t, s.dwh, "SELECT id, buyer, coalesce(credit, -1), coalesce(region, '-') FROM items",
				"1|Ada|125|Holland", "2|nobody|-1|-", "3|Bo|200|-", "4|nobody|-1|-")
			s.Expect(0, "verify", "b")
		})
	}
}

func TestLookupIsBatchedAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	s, crm := newScene(t, local, ""), testdb.New(t, testdb.Postgres)
	crm.Exec(createCustomers + `INSERT INTO customers SELECT n, 'c' || n, 0, 'NL' FROM generate_series(100, 5099) n`)
	s.erp.Exec(`WITH RECURSIVE s(n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM s WHERE n < 5099) INSERT INTO items SELECT n, n, 'x', 0 FROM s`)
	proxy := testdb.NewProxy(t, crm)
	s.lookUp(proxy.URL, buyerAndRegion)
	s.Start()
	s.AwaitFollowing()
	harness.Holds(t, s.dwh, "SELECT count(*) FROM items WHERE buyer = 'c' || id AND region = 'Holland'", "5000")
	if t.Logf("%d round trips for 5,002 rows", proxy.RoundTrips()); proxy.RoundTrips() > 100 {
		t.Error("the lookups were not batched")
	}

	proxy.Cut()
	crm.Exec(`INSERT INTO customers VALUES (20, 'Cy', 0, NULL)`) // The load found no such customer.
	s.erp.Exec(`INSERT INTO items VALUES (3, 20, 'three', 0)`)
	s.AwaitStatus("the outage", func(status harness.Status) bool {
		d := status.Destination("dwh")
		return d.State == "retrying" && strings.Contains(d.Error, "look up crm/")
	})
	proxy.Restore()
	harness.Await(t, "the row", func() bool { return len(s.dwh.Rows("SELECT 1 FROM items WHERE id = 3 AND buyer = 'Cy'")) == 1 })

	crm.Exec(`ALTER TABLE customers RENAME TO clients`)
	s.erp.Exec(`INSERT INTO items VALUES (4, 11, 'four', 0)`)
	s.AwaitStatus("the hold", func(status harness.Status) bool { return status.Destination("dwh").State == "held" })
	if failed := s.Project.Failed(); len(failed) > 0 {
		t.Fatalf("parked: %+v", failed)
	}
	crm.Exec(`ALTER TABLE clients RENAME TO customers`)
	harness.Await(t, "the row", func() bool { return len(s.dwh.Rows("SELECT 1 FROM items WHERE id = 4 AND buyer = 'Bo'")) == 1 })
}

func TestLookupInTheDestinationWithOneConnection(t *testing.T) {
	t.Parallel()
	s := newScene(t, pairing{testdb.SQLite, "triggers", testdb.Postgres}, "")
	s.dwh.Exec(createCustomers)
	separator := "?"
	if strings.Contains(s.dwh.URL, "?") {
		separator = "&"
	}
	s.dwh.URL += separator + "pool_max_conns=1"
	s.lookUp(s.dwh.URL, `where: 'lookup("dwh/customers", {an8: cost}) != nil'`)
	s.Once()
	harness.Holds(t, s.dwh, "SELECT id FROM items", "1")
}

func TestLookupMistakesShowAtCheck(t *testing.T) {
	t.Parallel()
	s, crm := newScene(t, local, ""), testdb.New(t, testdb.Postgres)
	crm.Exec(createCustomers)
	for keys, want := range map[string]string{
		`set: {x: 'lookup("cmr/customers", {an8: id})'}`:                         `unknown connection "cmr"`,
		`set: {x: 'lookup("crm/clients", {an8: id})'}`:                           "crm has no table clients",
		`set: {x: 'lookup("crm/customers", {id: id})'}`:                          "crm/customers has no column id",
		`set: {x: 'lookup("crm/customers", {name: name})'}`:                      "several rows of crm/customers may have the same (name)",
		`set: {x: 'lookup("crm/customers", {an8: name})'}`:                       "cannot compare",
		`set: {x: 'lookup("crm/customers", {an8: id}).nmae'}`:                    `did you mean "name"`,
		`set: {x: 'lookup("crm/customers", {an8: id}).name * 2'}`:                "cannot apply *",
		`set: {x: 'lookup(name, {an8: id})'}`:                                    "a table's name in quotes",
		`set: {id: 'lookup("crm/customers", {an8: id}).an8'}`:                    "depends on lookup()",
		`on_failure: {set: {name: 'lookup("crm/customers", {an8: cost}).name'}}`: "only in where, map and set",
	} {
		s.lookUp(crm.URL, keys)
		s.says(s.Expect(2, "check").Stderr, want)
	}
	_, stranger := crm.NewUser()
	s.lookUp(stranger, buyerAndRegion)
	s.says(s.Expect(1, "check").Stderr, "GRANT SELECT")
}
