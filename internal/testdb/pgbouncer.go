package testdb

import (
	"context"
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const pgbouncerConfig = `[databases]
%s = host=%s port=%d
[pgbouncer]
listen_addr = %[2]s
listen_port = %[4]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
max_client_conn = 200
ignore_startup_parameters = extra_float_digits
`

// PgBouncer puts a pooler in front of a PostgreSQL database until the test ends,
// and returns the administrator's URL through it. It pools by transaction, over
// two server connections, and does not track prepared statements.
func PgBouncer(t testing.TB, db *DB) (url string) {
	t.Helper()
	if db.Engine != Postgres {
		t.Fatalf("testdb: PgBouncer cannot serve %s", db.Engine)
	}
	path, err := findProgram("pgbouncer", "install PgBouncer (apt install pgbouncer; brew install pgbouncer)",
		"/usr/sbin", "/usr/local/sbin")
	if err != nil {
		t.Fatalf("testdb: %v", err)
	}
	f, err := newFolder("pgbouncer", "postgres")
	if err != nil {
		t.Fatalf("testdb: %v", err)
	}
	t.Cleanup(f.remove)
	if err := f.write("users.txt", fmt.Sprintf("%q %q\n", adminUser, db.Server.password)); err != nil {
		t.Fatalf("testdb: %v", err)
	}
	err = onFreePort(func(port int) error {
		url = db.urlThrough(port)
		config := fmt.Sprintf(pgbouncerConfig, db.Name, loopback, db.Server.Port, port)
		if tracksPreparedStatements(path) {
			config += "max_prepared_statements = 0\n"
		}
		if err := f.write("pgbouncer.ini", config); err != nil {
			return err
		}
		prog := program{path: path, args: []string{"pgbouncer.ini"}, quickStop: syscall.SIGKILL}
		p, err := f.serve(prog, func(ctx context.Context) error {
			conn, err := pgconn.Connect(ctx, url)
			if err != nil {
				return err
			}
			return conn.Close(ctx)
		})
		if err == nil {
			t.Cleanup(p.abort)
		}
		return err
	})
	if err != nil {
		t.Fatalf("testdb: %v", err)
	}
	return url
}

// tracksPreparedStatements is true from 1.21; older versions refuse the setting.
func tracksPreparedStatements(path string) bool {
	output, _ := exec.Command(path, "--version").Output()
	var major, minor int
	_, _ = fmt.Sscanf(string(output), "PgBouncer %d.%d", &major, &minor)
	return major > 1 || minor >= 21
}
