// Package testdb gives tests and benchmarks real databases: throwaway
// PostgreSQL and MariaDB servers on loopback, and SQLite files.
//
// Servers work as root or as an ordinary user, and do not outlive the process
// that started them. A missing server program is a failure, never a skip.
package testdb

import (
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"
)

// Engine names a kind of database by its URL scheme.
type Engine string

// The engines. MySQL is served by MariaDB.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
	SQLite   Engine = "sqlite"
)

// Engines lists every engine, for tests that run on each.
var Engines = []Engine{Postgres, MySQL, SQLite}

// shared holds the servers behind New, each started on first use.
var shared = map[Engine]*lazyServer{Postgres: {}, MySQL: {}}

type lazyServer struct {
	mu     sync.Mutex
	server *Server
	err    error
}

func (l *lazyServer) get(e Engine) (*Server, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.server == nil && l.err == nil {
		l.server, l.err = Start(e, Options{TLS: true})
	}
	return l.server, l.err
}

func (l *lazyServer) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.server != nil {
		l.server.Stop()
	}
	l.server, l.err = nil, nil
}

// Main is a whole TestMain: it runs the tests, stops the shared servers and exits.
func Main(m *testing.M) {
	code := m.Run()
	StopShared()
	os.Exit(code)
}

// StopShared stops the servers that New started, for a TestMain that cannot use Main.
func StopShared() {
	for _, l := range shared {
		l.stop()
	}
}

// New returns an empty database that is dropped when the test ends. Tests that
// run in parallel share the server: one that halts it, changes its settings or
// holds up others' replication slots with a long transaction should use Start.
func New(t testing.TB, e Engine) *DB {
	t.Helper()
	if e == SQLite {
		return newSQLite(t)
	}
	l, ok := shared[e]
	if !ok {
		t.Fatalf("testdb: unknown engine %q", e)
	}
	s, err := l.get(e)
	if err != nil {
		t.Fatalf("testdb: %v", err)
	}
	return s.NewDB(t)
}

// randomName needs no quoting in SQL or in a URL.
func randomName(prefix string) string {
	return prefix + strings.ToLower(rand.Text()[:12])
}
