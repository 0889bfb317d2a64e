package mysql_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/mysql"
	"example.com/tidemark/internal/testdb"
)

func TestBadURLsKeepThePassword(t *testing.T) {
	for _, bad := range []string{
		"mysql://u:secret@127.0.0.1:port/db", "mysql://u:secret@127.0.0.1", "mysql://u:1/secret@127.0.0.1/db", "mysql://u:1?secret@127.0.0.1/db",
		"postgres://u:secret@127.0.0.1/db", "mysql://127.0.0.1/db?secret", "mysql://127.0.0.1/db?ssl-mode=secret", "mysql://127.0.0.1/db?tls=secret",
		"mysql://u:secret@127.0.0.1/db?ssl-ca=missing.pem", "mysql://u:secret@127.0.0.1/db?ssl-cert=missing.pem",
		"mysql://u:secret@127.0.0.1/db?tls=true&sslmode=disabled",
	} {
		_, err := mysql.Open(bad, time.Second)
		if wantSetup(t, err); strings.Contains(err.Error(), "secret") {
			t.Errorf("the password shows in: %v", err)
		}
	}
}

func (f *fixture) lookUp(url, query string) (string, error) {
	c := open(f.t, url)
	rows, err := c.Strings(f.ctx, c.SQL(query))
	if err != nil {
		return "", err
	}
	return rows[0][len(rows[0])-1], nil
}

func TestTLS(t *testing.T) {
	f, plain := setUp(t, ""), setUpServer(t, nil, "")
	const cipher = "SHOW STATUS LIKE 'Ssl_cipher'"
	ca := "ssl-ca=" + url.QueryEscape(f.Server.CAFile)
	for address, encrypted := range map[string]bool{
		f.URL: true, f.URL + "?ssl-mode=REQUIRED": true, f.URL + "?tls=skip-verify": true, f.URL + "?" + ca: true,
		f.URL + "?sslmode=verify_identity&" + ca: true, f.URL + "?sslmode=disabled": false, f.URL + "?tls=false": false, plain.URL: false,
	} {
		used, err := f.lookUp(address, cipher)
		must(t, err)
		equal(t, used != "", encrypted)
	}
	for _, address := range []string{f.URL + "?tls=true", f.URL + "?ssl-mode=verify_ca", plain.URL + "?ssl-mode=required"} {
		_, err := f.lookUp(address, cipher)
		wantSetup(t, err, "TLS")
	}
}

func TestConnecting(t *testing.T) {
	f := setUp(t, "")
	host, err := f.lookUp(f.URL+"?socket="+url.QueryEscape(f.Value("SELECT @@socket")), "SELECT USER()")
	must(t, err)
	equal(t, strings.HasSuffix(host, "@localhost"), true)

	_, err = f.lookUp(strings.Replace(f.URL, "@", "wrong@", 1), "SELECT 1")
	wantSetup(t, err, "password")
	_, err = f.lookUp(f.URL+"_missing", "SELECT 1")
	wantSetup(t, err, "create the database")

	proxy := testdb.NewProxy(t, f.DB)
	proxy.Freeze()
	silent, err := mysql.Open(proxy.URL, 100*time.Millisecond)
	must(t, err)
	defer silent.Close()
	if _, err = silent.Begin(f.ctx); err == nil || connector.Classify(err) != connector.Outage {
		t.Errorf("a silent server gave %v", err)
	}
}

// grantAsTold runs the statements that an error recommends.
func (f *fixture) grantAsTold(err error) {
	f.t.Helper()
	wantSetup(f.t, err, "GRANT")
	for _, statement := range regexp.MustCompile(`GRANT [^;]*;`).FindAllString(err.Error(), -1) {
		f.Exec(statement)
	}
}

const allNeeds = connector.NeedSelect | connector.NeedInsert | connector.NeedUpdate | connector.NeedDelete

func TestPermit(t *testing.T) {
	f := setUp(t, "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE old (id int PRIMARY KEY) ENGINE=MyISAM")
	must(t, f.c.Permit(f.ctx, "old", connector.NeedSelect))
	wantSetup(t, f.c.Permit(f.ctx, "old", connector.NeedInsert), "ENGINE=InnoDB")
	_, err := f.c.Capturer(connector.Triggers).Inspect(f.ctx, f.capture("old"))
	wantSetup(t, err, "ENGINE=InnoDB")

	for name, grant := range map[string]func(user string){
		"as told":  func(string) { f.grantAsTold(f.c.Permit(f.ctx, "t", allNeeds)) },
		"wildcard": func(user string) { f.Exec("GRANT ALL ON `" + f.Name[:len(f.Name)-2] + "_%`.* TO " + user) },
		"role": func(user string) {
			f.Exec(strings.NewReplacer("$user", user, "$db", f.Name).Replace(`CREATE ROLE $user_role;
				GRANT SELECT, INSERT, UPDATE, DELETE ON $db.t TO $user_role; GRANT $user_role TO $user; SET DEFAULT ROLE $user_role FOR $user`))
		},
	} {
		user, address := f.NewUser()
		f.c = open(t, address)
		wantSetup(t, f.c.Permit(f.ctx, "t", allNeeds), "GRANT SELECT, INSERT, UPDATE, DELETE ON")
		if name == "wildcard" {
			f.Exec("REVOKE ALL ON " + f.Name + ".* FROM " + user) // Only the most specific grant on a database counts.
		}
		grant(user)
		must(t, f.c.Permit(f.ctx, "t", allNeeds))
		must(t, f.write(writeOf(f.describe("t"), connector.Upsert, "1")))
	}
}

func TestCaptureAsAnOrdinaryUser(t *testing.T) {
	f := setUpServer(t, map[string]string{"log_bin": "log", "server_id": "4294967295"}, `CREATE TABLE p (id int PRIMARY KEY);
		CREATE TABLE c (id int PRIMARY KEY, pid int, FOREIGN KEY (pid) REFERENCES p (id) ON DELETE CASCADE)`)
	_, address := f.NewUser()
	f.c = open(t, address)
	f.grantAsTold(f.c.Permit(f.ctx, "c", connector.NeedSelect))
	inspect := func() error {
		_, err := f.c.Capturer(connector.Triggers).Inspect(f.ctx, f.capture("c"))
		return err
	}
	wantSetup(t, inspect(), "log_bin_trust_function_creators", "GRANT TRIGGER", "GRANT SELECT, TRIGGER")
	equal(t, len(f.Rows("SHOW TABLES"))+len(f.Rows("SHOW TRIGGERS")), 2)
	f.grantAsTold(inspect())
	f.Exec("SET GLOBAL log_bin_trust_function_creators = 1")
	must(t, inspect())

	follower := f.follow("c")
	f.Exec("INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1, 1), (2, 2)")
	follower.agrees()
	application, address := f.NewUser()
	f.Exec("GRANT SELECT, DELETE ON p TO " + application)
	must(t, open(t, address).Exec(f.ctx, "DELETE FROM p WHERE id = 1"))
	follower.agrees()
	follower.stop()

	must(t, f.c.Capturer(connector.Triggers).Remove(f.ctx, captureID))
	equal(t, len(f.Rows("SHOW TABLES"))+len(f.Rows("SHOW TRIGGERS")), 2)

	f.Exec("SET GLOBAL read_only = 1")
	wantSetup(t, f.c.Permit(f.ctx, "c", connector.NeedInsert), "read-only")
	f.Exec("SET GLOBAL read_only = 0")
}
