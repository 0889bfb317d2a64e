package connectortest

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/testdb"
)

const rowNeeds = connector.NeedSelect | connector.NeedInsert | connector.NeedUpdate | connector.NeedDelete

// asNewUser returns a login that has no rights on any table, and a rig that connects as it.
func (r *rig) asNewUser() (name string, user *rig) {
	r.Helper()
	r.needServer()
	name, login := r.db.NewUser()
	return name, r.through(login, connectionTimeout)
}

var remedyStatement = regexp.MustCompile(`run: ([^;]+);`)

// mend checks that a user is refused, and is no longer once the statements in the remedies have been run.
func (r *rig) mend(what string, check func() error) {
	r.Helper()
	err := check()
	r.wantClass(what, err, connector.Setup)
	for _, match := range remedyStatement.FindAllStringSubmatch(err.Error(), -1) {
		r.db.Exec(match[1])
	}
	if again := check(); again != nil {
		r.Fatalf("%s is still refused: %v\nafter the remedies of: %v", what, again, err)
	}
}

func (r *rig) mendPermit(table string, needs connector.Need) {
	r.Helper()
	r.mend("Permit on "+table, func() error { return r.conn.Permit(r.ctx, table, needs) })
}

func testPrivileges(r *rig) {
	_, user := r.asNewUser()
	r.db.Exec("CREATE TABLE t (id " + r.serialKey + ", v INTEGER)")
	user.mendPermit("t", connector.NeedSelect)
	table := user.describe("t")
	user.holds(table)
	r.wantClass("a write without the right", user.apply(write(table, connector.Insert, "1|1")), connector.Setup)

	user.mendPermit("t", rowNeeds|connector.NeedFinish)
	r.must(user.apply(write(table, connector.Upsert, numbered("%d|0", 1, 3000)...), write(table, connector.Delete, numbered("%d", 3, 3000)...)))
	user.sift(table, rowsOf(table, "1|0", "2|0"))
	r.must(user.writer().Finish(r.ctx, table))
	user.holds(table, "1|0", "2|0")

	user.mendPermit("fresh", rowNeeds|connector.NeedCreate|connector.NeedFinish)
	schema := *table.Schema
	schema.Table = "fresh"
	fresh, err := user.writer().Design(r.ctx, &schema)
	r.must(err)
	r.must(user.writer().Create(r.ctx, &schema, true))
	r.must(user.apply(write(fresh, connector.Insert, "1|1")))
	r.must(user.writer().Finish(r.ctx, fresh))
	user.holds(fresh, "1|1")
}

func testWrongPassword(r *rig) {
	r.needServer()
	const password = "not-the-password"
	for what, spoil := range map[string]func(*url.URL){
		"a wrong password":   func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), password) },
		"a missing database": func(u *url.URL) { u.Path = "/missing" },
	} {
		u, err := url.Parse(r.db.URL)
		r.must(err)
		spoil(u)
		_, err = r.through(u.String(), connectionTimeout).conn.Tables(r.ctx)
		r.wantClass(what, err, connector.Setup)
		if secret, _ := u.User.Password(); strings.Contains(err.Error(), secret) {
			r.Errorf("the password is in %q", err)
		}
	}
}

func testTLS(r *rig) {
	r.needServer()
	name, login := r.db.NewUser()
	if r.subject.Engine == testdb.MySQL {
		r.db.Exec("ALTER USER " + name + " REQUIRE SSL")
	}
	base, _, _ := strings.Cut(login, "?")
	_, err := r.through(base+"?"+r.verifiedTLS, connectionTimeout).conn.Tables(r.ctx)
	r.wantClass("a certificate from an unknown authority", err, connector.Setup)

	_, err = r.through(base+"?"+r.verifiedTLS+"&"+r.rootTLS+"="+url.QueryEscape(r.db.Server.CAFile), connectionTimeout).conn.Tables(r.ctx)
	r.must(err)
	if r.subject.Engine == testdb.Postgres {
		r.equal("encrypted", r.db.Value("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = $1", name), "t")
	}
}

func testOutage(r *rig) {
	r.needServer()
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	proxy := testdb.NewProxy(r, r.db)
	far := r.through(proxy.URL, 5*time.Second)
	table, tx := far.describe("t"), far.begin()
	r.must(tx.Write(r.ctx, write(table, connector.Insert, "1")))
	proxy.Cut()
	err := tx.Try(r.ctx, func() error { return tx.Write(r.ctx, write(table, connector.Insert, "2")) })
	r.wantClass("a write on a cut connection", err, connector.Outage)
	tx.Rollback()
	_, err = far.conn.Describe(r.ctx, "t")
	r.wantClass("Describe without a server", err, connector.Outage)
	if errors.Is(err, connector.ErrNoTable) {
		r.Errorf("an outage passes for a missing table: %v", err)
	}
	_, _, err = far.ledger().Claim(r.ctx, "a")
	r.wantClass("Claim without a server", err, connector.Outage)
	r.wantClass("Release without a server", far.ledger().Release(r.ctx, "a"), connector.Outage)

	proxy.Restore()
	r.must(far.apply(write(table, connector.Insert, "3")))
	r.holds(table, "3")
}
