package testdb

import (
	"context"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
)

func TestMain(m *testing.M) { Main(m) }

func onEach(t *testing.T, engines []Engine, test func(*testing.T, Engine)) {
	for _, e := range engines {
		t.Run(string(e), func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

var servers = []Engine{Postgres, MySQL}

// connect opens a URL as a client of Tidemark's would.
func connect(t *testing.T, rawURL string) *sql.DB {
	t.Helper()
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	driver, dsn := "pgx", rawURL
	if u.Scheme == string(MySQL) {
		driver, dsn = "mysql", u.User.String()+"@tcp("+u.Host+")"+u.Path+"?"+u.RawQuery
	}
	pool, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func TestRowsAreText(t *testing.T) {
	onEach(t, Engines, func(t *testing.T, e Engine) {
		db := New(t, e)
		db.Exec(`CREATE TABLE "a b" (id int PRIMARY KEY, note text, day date);
			INSERT INTO "a b" VALUES (1, '', '2024-02-29'), (2, 'é😀', NULL)`)
		want := [][]string{{"2", "é😀", "NULL"}, {"1", "", "2024-02-29"}}
		if diff := cmp.Diff(want, db.Rows(`SELECT * FROM "a b" ORDER BY id DESC`)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestNewUserConnectsAndNoMore(t *testing.T) {
	onEach(t, servers, func(t *testing.T, e Engine) {
		db := New(t, e)
		db.Exec("CREATE TABLE items (id int)")
		name, login := db.NewUser()
		pool := connect(t, login)
		if err := pool.Ping(); err != nil {
			t.Fatal(err)
		}
		if _, err := pool.Exec("SELECT * FROM items"); err == nil {
			t.Error("a new user can read")
		}
		db.Exec("GRANT SELECT ON items TO " + name)
		if _, err := pool.Exec("SELECT * FROM items"); err != nil {
			t.Error(err)
		}
	})
}

func TestCleanupDropsSlots(t *testing.T) {
	t.Run("leave a slot", func(t *testing.T) {
		New(t, Postgres).Exec("SELECT pg_create_logical_replication_slot('left', 'pgoutput')")
	})
	if n := New(t, Postgres).Value("SELECT count(*) FROM pg_replication_slots"); n != "0" {
		t.Errorf("%s slots remain", n)
	}
}

func TestSharedServersOfferTLS(t *testing.T) {
	pg, my := New(t, Postgres), New(t, MySQL)
	for _, secure := range []string{
		strings.Replace(pg.URL, "disable", "verify-full&sslrootcert="+pg.Server.CAFile, 1),
		my.URL + "?tls=skip-verify",
	} {
		if err := connect(t, secure).Ping(); err != nil {
			t.Error(err)
		}
	}
}

func TestHaltResumeStop(t *testing.T) {
	onEach(t, servers, func(t *testing.T, e Engine) {
		s, err := Start(e, Options{Settings: map[string]string{"max_connections": "123"}})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Stop()
		db := s.NewDB(t)
		db.Exec("CREATE TABLE items (id int); INSERT INTO items VALUES (7)")
		s.Halt()
		if db.SQL.Ping() == nil {
			t.Error("a halted server answers")
		}
		if err := s.Resume(); err != nil {
			t.Fatal(err)
		}
		if got := db.Value("SELECT id FROM items"); got != "7" {
			t.Errorf("after resuming, id = %s", got)
		}
		show := map[Engine]string{Postgres: "SHOW max_connections", MySQL: "SELECT @@max_connections"}
		if got := db.Value(show[e]); got != "123" {
			t.Errorf("max_connections = %s", got)
		}
		s.Stop()
		if _, err := os.Stat(s.folder.dir); err == nil {
			t.Error("the folder remains")
		}
	})
}

func TestPgBouncerSharesTwoConnections(t *testing.T) {
	pooled := PgBouncer(t, New(t, Postgres))
	backends := map[int]bool{}
	for range 5 {
		var pid int
		if err := connect(t, pooled).QueryRow("SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
			t.Fatal(err)
		}
		backends[pid] = true
	}
	if len(backends) > 2 {
		t.Errorf("%d server connections", len(backends))
	}
}

func TestProxy(t *testing.T) {
	onEach(t, servers, func(t *testing.T, e Engine) {
		proxy := NewProxy(t, New(t, e))
		pool := connect(t, proxy.URL)
		ask := func(wait time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			defer cancel()
			_, err := pool.ExecContext(ctx, "SELECT 1")
			return err
		}
		mustAnswer := func() {
			t.Helper()
			if err := ask(time.Minute); err != nil {
				t.Fatal(err)
			}
		}
		mustAnswer()
		before := proxy.RoundTrips()
		for range 10 {
			mustAnswer()
		}
		// A pool may check a connection before it lends it.
		if n := proxy.RoundTrips() - before; n < 10 || n > 13 {
			t.Errorf("10 statements took %d round trips", n)
		}
		for name, breakIt := range map[string]func(){"frozen": proxy.Freeze, "cut": proxy.Cut} {
			breakIt()
			for _, connection := range []string{"an old", "a new"} {
				if ask(100*time.Millisecond) == nil {
					t.Errorf("%s connection got an answer while %s", connection, name)
				}
			}
			proxy.Restore()
			mustAnswer()
		}
	})
}
