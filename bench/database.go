package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"

	"example.com/tidemark/internal/testdb"
)

// seedDatabase is the template of PostgreSQL sources: copying beats filling.
const seedDatabase = "seed"

type database struct {
	*sql.DB
	engine    testdb.Engine
	name, url string
	server    *server // nil for SQLite
}

func (db *database) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return nil
}

// settle leaves nothing for vacuum or a checkpoint to do.
func (db *database) settle(ctx context.Context) error {
	switch db.engine {
	case testdb.Postgres:
		return db.exec(ctx, "VACUUM ANALYZE", "CHECKPOINT")
	case testdb.MySQL:
		var filled bool
		const exists = "SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND table_name = 'items'"
		if err := db.QueryRowContext(ctx, exists).Scan(&filled); err != nil || !filled {
			return err
		}
		return db.exec(ctx, "ANALYZE TABLE items", "FLUSH TABLES items FOR EXPORT; UNLOCK TABLES")
	default:
		return db.exec(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	}
}

func (t *trial) createDatabases(w workload) (err error) {
	if t.source, err = t.createSource(w.from); err != nil {
		return err
	}
	for range w.destinations {
		db, err := t.createDatabase(serverKey{engine: w.to}, "")
		if err != nil {
			return err
		}
		t.destinations = append(t.destinations, db)
		if w.tableExists {
			if err := db.exec(t.ctx, createItems[w.to]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trial) createSource(e testdb.Engine) (*database, error) {
	key := serverKey{engine: e, source: true}
	if e == testdb.Postgres {
		if err := t.seed(key); err != nil {
			return nil, err
		}
		return t.createDatabase(key, " TEMPLATE "+seedDatabase)
	}
	db, err := t.createDatabase(key, "")
	if err != nil {
		return nil, err
	}
	return db, fill(t.ctx, db, t.rows)
}

func (t *trial) seed(key serverKey) error {
	if t.seeded {
		return nil
	}
	s, err := t.server(key)
	if err != nil {
		return err
	}
	db, err := s.create(t.ctx, seedDatabase, "")
	if err != nil {
		return err
	}
	defer db.Close()
	if err := fill(t.ctx, db, t.rows); err != nil {
		return err
	}
	t.seeded = true
	return db.exec(t.ctx, "VACUUM (FREEZE, ANALYZE)")
}

// createDatabase makes a database that lasts as long as the trial.
func (t *trial) createDatabase(key serverKey, clause string) (*database, error) {
	t.databases++
	name := fmt.Sprintf("bench%d", t.databases)
	if key.engine == testdb.SQLite {
		path := t.path(name + ".db")
		pool, err := testdb.OpenSQLite(path)
		if err != nil {
			return nil, err
		}
		t.later(func() error { return os.Remove(path) })
		t.later(pool.Close)
		return &database{DB: pool, engine: key.engine, name: name, url: "sqlite:" + path}, nil
	}
	s, err := t.server(key)
	if err != nil {
		return nil, err
	}
	db, err := s.create(t.ctx, name, clause)
	if err != nil {
		return nil, err
	}
	t.later(func() error { return s.DropDatabase(name) })
	t.later(db.Close)
	return db, nil
}

func (s *server) create(ctx context.Context, name, clause string) (*database, error) {
	if _, err := s.admin.ExecContext(ctx, "CREATE DATABASE "+name+clause); err != nil {
		return nil, err
	}
	return s.open(name)
}

func (s *server) open(name string) (*database, error) {
	pool, err := s.Open(name)
	return &database{DB: pool, engine: s.Engine, name: name, url: s.URL(name), server: s}, err
}

func credentials(db *database) (user, password string) {
	u, _ := url.Parse(db.url) // testdb made it
	password, _ = u.User.Password()
	return u.User.Username(), password
}
