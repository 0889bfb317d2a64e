package testdb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgres struct{}

// postgresProgram finds a program beside initdb, so that all are of one version.
func postgresProgram(name string) (string, error) {
	initdb, err := findProgram("initdb", "install PostgreSQL (apt install postgresql; brew install postgresql@17)",
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin")
	if err != nil {
		return "", err
	}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return "", err
	}
	return filepath.Join(filepath.Dir(initdb), name), nil
}

func (postgres) initialize(s *Server) error {
	initdb, err := postgresProgram("initdb")
	if err != nil {
		return err
	}
	if err := s.folder.write("password", s.password); err != nil {
		return err
	}
	return s.folder.run(initdb, "--pgdata=data", "--username="+adminUser, "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
}

func (postgres) program(s *Server) (program, error) {
	settings := map[string]string{
		"listen_addresses":        loopback,
		"port":                    strconv.Itoa(s.Port),
		"unix_socket_directories": "",
		"timezone":                "UTC",
		"wal_level":               "logical",
		"max_connections":         "400",
		"max_replication_slots":   "100",
		"max_wal_senders":         "100",
	}
	if !s.options.Durable {
		// synchronous_commit stays on: without it, decoding sees commits late.
		maps.Copy(settings, map[string]string{"fsync": "off", "full_page_writes": "off", "shared_buffers": "64MB"})
	}
	if s.options.TLS {
		maps.Copy(settings, map[string]string{
			"ssl": "on", "ssl_cert_file": s.folder.path(certFile), "ssl_key_file": s.folder.path(keyFile),
		})
	}
	maps.Copy(settings, s.options.Settings)
	args := []string{"-D", s.folder.path("data")}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	path, err := postgresProgram("postgres")
	return program{path: path, args: args, cleanStop: syscall.SIGINT, quickStop: syscall.SIGQUIT}, err
}

func (postgres) open(s *Server, database string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(s.URL(cmp.Or(database, "postgres")))
	if err != nil {
		return nil, err
	}
	// The simple protocol takes scripts, and keeps no statements for DDL to spoil.
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	config.RuntimeParams["timezone"] = "UTC"
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["standard_conforming_strings"] = "on"
	return stdlib.OpenDB(*config), nil
}

// dropDatabase takes the database's slots with it. That is refused while one is
// in use, and its user takes a moment to go.
func (postgres) dropDatabase(ctx context.Context, admin *sql.DB, name string) error {
	const endSenders = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = $1"
	for {
		if _, err := admin.ExecContext(ctx, endSenders, name); err != nil {
			return err
		}
		_, err := admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (postgres) createUser(admin *sql.DB, _, name, password string) error {
	_, err := admin.Exec(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, password))
	return err
}

// postgresRows goes under database/sql, which would turn the server's text into Go values.
func postgresRows(pool *sql.DB, query string, args []any) (table [][]string, err error) {
	ctx := context.Background()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = conn.Raw(func(driverConn any) error {
		rows, err := driverConn.(*stdlib.Conn).Conn().Query(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var row []string
			for _, value := range rows.RawValues() {
				if value == nil {
					value = []byte(null)
				}
				row = append(row, string(value))
			}
			table = append(table, row)
		}
		return rows.Err()
	})
	return table, err
}
