package testdb

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

type mariadb struct{}

func mariadbProgram(name string) (string, error) {
	return findProgram(name, "install MariaDB (apt install mariadb-server; brew install mariadb)",
		"/usr/sbin", "/usr/libexec", "/usr/local/sbin")
}

// mariadbStorage is given to the installer too, which lays out InnoDB's files.
func mariadbStorage(s *Server) map[string]string {
	settings := map[string]string{"datadir": s.folder.path("data")}
	if !s.options.Durable {
		maps.Copy(settings, map[string]string{
			"innodb_flush_log_at_trx_commit": "2",
			"innodb_doublewrite":             "0",
			"innodb_buffer_pool_size":        "128M",
			"innodb_log_file_size":           "48M",
			"innodb_use_native_aio":          "0",
			"loose_debug_no_sync":            "1",
		})
	}
	return settings
}

func mariadbArgs(settings map[string]string) []string {
	args := []string{"--no-defaults"}
	for name, value := range settings {
		args = append(args, "--"+name+"="+value)
	}
	return args
}

func (mariadb) initialize(s *Server) error {
	install, err := mariadbProgram("mariadb-install-db")
	if err != nil {
		return err
	}
	grants := fmt.Sprintf("CREATE USER IF NOT EXISTS %[1]s IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n",
		adminUser, s.password)
	if err := s.folder.write("init.sql", grants); err != nil {
		return err
	}
	return s.folder.run(install, append(mariadbArgs(mariadbStorage(s)), "--skip-test-db", "--skip-name-resolve")...)
}

func (mariadb) program(s *Server) (program, error) {
	settings := mariadbStorage(s)
	maps.Copy(settings, map[string]string{
		"bind_address":         loopback,
		"port":                 strconv.Itoa(s.Port),
		"socket":               s.folder.path("socket"),
		"pid_file":             s.folder.path("pid"),
		"init_file":            s.folder.path("init.sql"),
		"skip_name_resolve":    "1",
		"character_set_server": "utf8mb4",
		"max_allowed_packet":   "256M",
		"max_connections":      "400",
	})
	if s.options.TLS {
		maps.Copy(settings, map[string]string{"ssl_cert": s.folder.path(certFile), "ssl_key": s.folder.path(keyFile)})
	}
	for name, value := range s.options.Settings {
		settings[strings.ReplaceAll(name, "-", "_")] = value
	}
	path, err := mariadbProgram("mariadbd")
	return program{path: path, args: mariadbArgs(settings), cleanStop: syscall.SIGTERM, quickStop: syscall.SIGKILL}, err
}

func (mariadb) open(s *Server, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd = adminUser, s.password
	config.Net, config.Addr, config.DBName = "tcp", address(s.Port), database
	config.Collation = "utf8mb4_general_ci"
	config.MultiStatements = true
	config.InterpolateParams = true
	config.MaxAllowedPacket = 0 // the server's
	config.Logger = &mysql.NopLogger{}
	config.Params = map[string]string{"time_zone": "'+00:00'", "sql_mode": "CONCAT(@@sql_mode, ',ANSI_QUOTES')"}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// dropDatabase first ends the sessions whose locks would hold it up.
func (mariadb) dropDatabase(ctx context.Context, admin *sql.DB, name string) error {
	// A session that reads the catalogue may be another test's, passing through this database. It ends by itself.
	sessions, err := textRows(admin,
		"SELECT id FROM information_schema.processlist WHERE db = ? AND coalesce(info, '') NOT LIKE '%information_schema%'", []any{name})
	if err != nil {
		return err
	}
	for _, session := range sessions {
		_, _ = admin.ExecContext(ctx, "KILL "+session[0]) // it may have gone by itself
	}
	_, err = admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
	return err
}

// createUser grants ALTER ROUTINE because a login can only name a database in
// which it holds some right, and that one says nothing about tables.
func (mariadb) createUser(admin *sql.DB, database, name, password string) error {
	_, err := admin.Exec(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT ALTER ROUTINE ON %[3]s.* TO %[1]s",
		name, password, database))
	return err
}
