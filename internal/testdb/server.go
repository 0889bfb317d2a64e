package testdb

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	loopback  = "127.0.0.1"
	adminUser = "admin"
)

// Options configures a private server.
type Options struct {
	// Settings are server settings by the engine's own names. They override ours.
	Settings map[string]string
	// Durable keeps the engine's defaults for syncing and buffers. Without it,
	// commits are not synced and buffers are small.
	Durable bool
	// TLS offers, without requiring it, a certificate for localhost and 127.0.0.1.
	TLS bool
}

// Server is a running PostgreSQL or MariaDB. Stop, Halt and Resume must not be
// called at the same time as each other.
type Server struct {
	Engine Engine
	Port   int
	// CAFile is the PEM certificate that signed the server's; empty without TLS.
	CAFile string

	flavor   flavor
	options  Options
	password string
	folder   *folder
	process  *process // nil while halted
	admin    *sql.DB
	pools    sync.Map // set of *sql.DB, whose idle connections a halt breaks
}

// flavor is what differs between the server engines.
type flavor interface {
	// initialize fills the server's folder with an empty cluster.
	initialize(s *Server) error
	program(s *Server) (program, error)
	// open connects as the administrator; an empty name means no test database.
	open(s *Server, database string) (*sql.DB, error)
	dropDatabase(ctx context.Context, admin *sql.DB, name string) error
	createUser(admin *sql.DB, database, name, password string) error
}

// Start starts a private server, which the caller must Stop.
func Start(e Engine, o Options) (*Server, error) {
	s := &Server{Engine: e, options: o, password: randomName("pw")}
	switch e {
	case Postgres:
		s.flavor = postgres{}
	case MySQL:
		s.flavor = mariadb{}
	default:
		return nil, fmt.Errorf("engine %q has no server", e)
	}
	var err error
	if s.folder, err = newFolder(string(e), string(e)); err != nil {
		return nil, fmt.Errorf("start %s: %w", e, err)
	}
	if err := s.boot(); err != nil {
		s.Stop()
		return nil, fmt.Errorf("start %s: %w", e, err)
	}
	return s, nil
}

func (s *Server) boot() error {
	if s.options.TLS {
		if err := writeCertificates(s.folder); err != nil {
			return err
		}
		s.CAFile = s.folder.path(caFile)
	}
	if err := s.flavor.initialize(s); err != nil {
		return err
	}
	err := onFreePort(func(port int) error {
		s.Port = port
		return s.Resume()
	})
	if err != nil {
		return err
	}
	s.admin, err = s.Open("")
	return err
}

// Halt shuts the server down cleanly and keeps its data and port for Resume.
func (s *Server) Halt() {
	if s.process == nil {
		return
	}
	for pool := range s.pools.Range {
		closeIdle(pool.(*sql.DB))
	}
	s.process.shutDown()
	s.process = nil
}

// Resume starts a halted server and returns once it accepts logins.
func (s *Server) Resume() error {
	if s.process != nil {
		return nil
	}
	prog, err := s.flavor.program(s)
	if err != nil {
		return err
	}
	probe, err := s.flavor.open(s, "")
	if err != nil {
		return err
	}
	defer probe.Close()
	s.process, err = s.folder.serve(prog, probe.PingContext)
	return err
}

// Stop ends the server and removes its data. It may be called more than once.
func (s *Server) Stop() {
	if s.admin != nil {
		_ = s.admin.Close()
	}
	if s.process != nil {
		s.process.abort()
		s.process = nil
	}
	s.folder.remove()
}

// URL is the administrator's URL for a database, in the form that Tidemark takes.
func (s *Server) URL(database string) string {
	return databaseURL(s.Engine, url.UserPassword(adminUser, s.password), s.Port, database)
}

// Open returns an administrator's pool, set up as DB.SQL is, for callers without
// a testing.TB. An empty name connects to the server itself.
func (s *Server) Open(database string) (*sql.DB, error) {
	pool, err := s.flavor.open(s, database)
	if err != nil {
		return nil, err
	}
	s.pools.Store(pool, nil)
	return pool, nil
}

// NewDB returns an empty database on this server, dropped when the test ends.
func (s *Server) NewDB(t testing.TB) *DB {
	t.Helper()
	name := randomName("db")
	if _, err := s.admin.Exec("CREATE DATABASE " + name); err != nil {
		t.Fatalf("testdb: create database: %v", err)
	}
	pool, err := s.Open(name)
	if err != nil {
		t.Fatalf("testdb: open database: %v", err)
	}
	db := &DB{Engine: s.Engine, Name: name, URL: s.URL(name), SQL: pool, Server: s, t: t}
	t.Cleanup(db.drop)
	return db
}

// DropDatabase drops a database with its sessions and replication slots.
func (s *Server) DropDatabase(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return s.flavor.dropDatabase(ctx, s.admin, name)
}

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.folder.path(logFile))
	return string(text)
}

func databaseURL(e Engine, user *url.Userinfo, port int, database string) string {
	u := url.URL{Scheme: string(e), User: user, Host: address(port), Path: "/" + database}
	if e == Postgres {
		u.RawQuery = "sslmode=disable"
	}
	return u.String()
}

func address(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}

func closeIdle(pool *sql.DB) {
	const defaultIdle = 2
	pool.SetMaxIdleConns(0)
	pool.SetMaxIdleConns(defaultIdle)
}
