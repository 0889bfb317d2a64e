package scope_test

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// wantHeldThenResumed makes a change during a fault, which the status must name and which must park nothing.
func wantHeldThenResumed(t *testing.T, p *harness.Project, erp, shop *testdb.DB, named string, mend func()) {
	t.Helper()
	erp.Exec("INSERT INTO items SELECT max(id) + 1, 5 FROM items")
	p.AwaitStatus("an error that says "+named, func(s harness.Status) bool {
		d := s.Destination("shop")
		return d.Error != "" && strings.Contains(d.Error, named) && d.Pending > 0 && (d.State == "held" || d.State == "retrying")
	})
	p.Expect(1, "status")
	wantFailed(t, p)
	mend()
	harness.AwaitEqual(t, erp, shop, "items")
	p.AwaitFollowing()
	p.Expect(0, "status")
}

func TestDroppedColumnParksNothing(t *testing.T) {
	each(t, testdb.Engines, func(t *testing.T, engine testdb.Engine) {
		// The table has a row already, so it is not Tidemark's to alter.
		const filled = itemsTable + "; INSERT INTO items VALUES (1, NULL)"
		erp, shop := withTables(t, testdb.SQLite, filled), withTables(t, engine, filled)
		p := project(t, erp.URL, shop.URL, itemsToShop)
		p.Start()
		p.AwaitFollowing()
		shop.Exec("ALTER TABLE items DROP COLUMN qty")
		wantHeldThenResumed(t, p, erp, shop, "qty", func() { shop.Exec("ALTER TABLE items ADD COLUMN qty BIGINT") })
	})
}

func TestNewRequiredColumnParksNothing(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, 1)"), testdb.New(t, engine)
		p := project(t, erp.URL, shop.URL, itemsToShop)
		p.Start()
		p.AwaitFollowing()
		shop.Exec("ALTER TABLE items ADD COLUMN owner INTEGER NOT NULL DEFAULT 0; ALTER TABLE items ALTER COLUMN owner DROP DEFAULT")
		wantHeldThenResumed(t, p, erp, shop, "owner", func() { shop.Exec("ALTER TABLE items DROP COLUMN owner") })
	})
}

func TestOutageAndRevokedPrivilegeParkNothing(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, testdb.SQLite, itemsTable+"; INSERT INTO items VALUES (1, 1)"), withTables(t, engine, itemsTable)
		user, login := shop.NewUser()
		shop.Exec("GRANT SELECT, INSERT, UPDATE, DELETE ON items TO " + user)
		proxy := testdb.NewProxy(t, shop)
		through := parseURL(t, login)
		through.Host = parseURL(t, proxy.URL).Host
		p := project(t, erp.URL, through.String(), itemsToShop)
		run := p.Start()
		p.AwaitFollowing()

		proxy.Cut()
		wantHeldThenResumed(t, p, erp, shop, "", proxy.Restore)
		shop.Exec("REVOKE INSERT ON items FROM " + user)
		wantHeldThenResumed(t, p, erp, shop, "GRANT INSERT", func() { shop.Exec("GRANT INSERT ON items TO " + user) })
		run.Stop()
		wantNoPassword(t, p, login, run.Log())
	})
}
