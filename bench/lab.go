package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"example.com/tidemark/internal/testdb"
)

// lab is what the trials share: servers, a working folder and the binary.
type lab struct {
	options
	dir       string
	servers   map[serverKey]*server
	seeded    bool // the PostgreSQL source server has its template
	databases int  // made so far, to name the next
}

// Sources and destinations never share a server, so no decoder has to read past
// a destination's writes.
type serverKey struct {
	engine testdb.Engine
	source bool
}

type server struct {
	*testdb.Server
	admin *sql.DB
}

func newLab(o options) (*lab, error) {
	dir, err := os.MkdirTemp("", "tidemark-bench-")
	return &lab{options: o, dir: dir, servers: map[serverKey]*server{}}, err
}

func (l *lab) close() {
	for _, s := range l.servers {
		_ = s.admin.Close()
		s.Stop()
	}
	if l.keep {
		log.Print("kept ", l.dir)
		return
	}
	_ = os.RemoveAll(l.dir)
}

// findTidemark makes l.binary an absolute path, building the program if need be.
func (l *lab) findTidemark(ctx context.Context) error {
	if l.binary != "" {
		path, err := exec.LookPath(l.binary)
		if err == nil {
			l.binary, err = filepath.Abs(path)
		}
		return err
	}
	l.binary = filepath.Join(l.dir, "tidemark")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", l.binary, "example.com/tidemark/cmd/tidemark").CombinedOutput()
	if err != nil {
		return fmt.Errorf("build tidemark: %w\n%s", err, output)
	}
	return nil
}

func (l *lab) server(key serverKey) (*server, error) {
	if s := l.servers[key]; s != nil {
		return s, nil
	}
	started, err := testdb.Start(key.engine, testdb.Options{Durable: true, Settings: key.settings()})
	if err != nil {
		return nil, err
	}
	admin, err := started.Open("")
	if err != nil {
		started.Stop()
		return nil, err
	}
	l.servers[key] = &server{started, admin}
	return l.servers[key], nil
}

func (k serverKey) settings() map[string]string {
	if k.engine == testdb.MySQL {
		return map[string]string{"innodb_buffer_pool_size": "1G", "innodb_log_file_size": "1G"}
	}
	settings := map[string]string{
		"shared_buffers":     "1GB",
		"max_connections":    "100",
		"max_wal_size":       "4GB", // with the next, no checkpoint during a timing of 1M rows
		"checkpoint_timeout": "1h",
	}
	if !k.source {
		settings["wal_level"] = "replica"
		settings["wal_retrieve_retry_interval"] = "10ms" // the subscription launcher's nap
	}
	return settings
}
