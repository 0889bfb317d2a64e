package sqlite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// Methods implements connector.Capturable.
func (c *Connector) Methods() []connector.Method { return []connector.Method{connector.Triggers} }

// Capturer implements connector.Capturable.
func (c *Connector) Capturer(connector.Method) connector.Capturer {
	return &sqldb.TriggerCapturer{TriggerEngine: triggerEngine{c}, DB: c.DB, InOrder: true}
}

// Installed implements connector.Capturable.
func (c *Connector) Installed(ctx context.Context) ([]string, error) {
	names, err := c.Column(ctx, c.SQL("SELECT name FROM sqlite_master WHERE type IN ('table', 'trigger')"))
	ids := map[string]bool{}
	for _, name := range names {
		if id, ours := sqldb.CaptureID(name); ours {
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), unlessNoFile(err)
}

// triggerEngine implements sqldb.TriggerEngine.
type triggerEngine struct{ *Connector }

// objects maps the names of triggers and tables to their CREATE statements.
type objects map[string]string

// installed returns what the file holds of a capture.
func (c *conn) installed(ctx context.Context, id string) (objects, error) {
	prefix := connector.OwnPrefix + id + "_"
	rows, err := c.rows(ctx, "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'trigger') AND instr(name, ?) = 1", prefix)
	found := objects{}
	for _, row := range rows {
		found[row[0]] = row[1]
	}
	return found, err
}

// wanted returns the triggers for each of the capture's tables that is still there with its key.
func (c *conn) wanted(ctx context.Context, capture connector.Capture) (map[string]objects, error) {
	triggers := map[string]objects{}
	for _, table := range capture.Tables {
		d, err := c.define(ctx, table.Table)
		if errors.Is(err, connector.ErrNoTable) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var key []int
		for _, name := range table.KeyNames() {
			key = append(key, d.find(name))
		}
		if !slices.Contains(key, -1) {
			triggers[table.Table] = triggerWriter{definition: d, id: capture.ID, table: table.Table, key: key}.triggers()
		}
	}
	return triggers, nil
}

func (e triggerEngine) Inspect(ctx context.Context, capture connector.Capture) (connector.Installation, error) {
	var installation connector.Installation
	if err := e.Permit(ctx, "", connector.NeedCreate); err != nil {
		return installation, err
	}
	s, err := e.pool.session(ctx, sqldb.Snapshot)
	if err != nil {
		return installation, err
	}
	defer s.Close()
	wanted, err := s.wanted(ctx, capture)
	if err != nil {
		return installation, err
	}
	changes := sqldb.ChangesTable(capture.ID)
	installation.Objects = []string{"table " + changes}
	for _, table := range capture.Tables {
		for _, name := range slices.Sorted(maps.Keys(wanted[table.Table])) {
			installation.Objects = append(installation.Objects, fmt.Sprintf("trigger %s on %s", name, table.Table))
		}
	}
	installation.Notes = []string{
		"SQLite has one writer at a time, and Tidemark writes briefly to install its triggers and, every ten seconds, to trim " + changes +
			": the application needs a busy timeout",
		"the triggers name the columns of each key and unique index, so ALTER TABLE … DROP COLUMN fails on those, even after DROP INDEX, " +
			"until Tidemark has renewed the triggers; while they exist, dropping " + changes + " makes writes to the tables fail",
	}
	wal, err := s.inWAL(ctx)
	if !wal {
		installation.Notes = append(installation.Notes, "the file is not in WAL mode, so the application cannot commit while Tidemark reads, "+
			"and fails unless it has a busy timeout; PRAGMA journal_mode = WAL, run once, ends that")
	}
	return installation, err
}

// Survey stamps a table with a hash of its triggers. They follow its unique indexes, so a new index shows here.
func (e triggerEngine) Survey(ctx context.Context, capture connector.Capture) (map[string]string, error) {
	s, err := e.pool.session(ctx, sqldb.Snapshot)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	stamps := map[string]string{}
	found, err := s.installed(ctx, capture.ID)
	if err != nil || found[sqldb.ChangesTable(capture.ID)] == "" {
		return stamps, err
	}
	wanted, err := s.wanted(ctx, capture)
	for table, triggers := range wanted {
		inForce, text := true, ""
		for _, name := range slices.Sorted(maps.Keys(triggers)) {
			inForce, text = inForce && found[name] == triggers[name], text+triggers[name]
		}
		if inForce {
			stamps[table] = strconv.FormatUint(xxh3.HashString(text), 16)
		}
	}
	return stamps, err
}

func (e triggerEngine) Install(ctx context.Context, capture connector.Capture) error {
	return e.alter(ctx, func(s *session) ([]string, error) {
		found, err := s.installed(ctx, capture.ID)
		if err != nil {
			return nil, err
		}
		byTable, err := s.wanted(ctx, capture)
		wanted := objects{}
		for _, triggers := range byTable {
			maps.Copy(wanted, triggers)
		}
		var statements []string
		changes := sqldb.ChangesTable(capture.ID)
		if found[changes] == "" {
			statements = append(statements, createChanges(changes))
		}
		for name, sql := range found {
			if name != changes && wanted[name] != sql {
				statements = append(statements, "DROP TRIGGER "+quote(name))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			if found[name] != wanted[name] {
				statements = append(statements, wanted[name])
			}
		}
		return statements, err
	})
}

func (e triggerEngine) Remove(ctx context.Context, id string) error {
	return unlessNoFile(e.alter(ctx, func(s *session) (statements []string, err error) {
		found, err := s.installed(ctx, id)
		for name := range found {
			if name == sqldb.ChangesTable(id) {
				statements = append(statements, "DROP TABLE "+quote(name))
			} else {
				statements = append(statements, "DROP TRIGGER "+quote(name))
			}
		}
		return statements, err
	}))
}

// alter runs a plan's statements in one transaction. It takes the write lock only if there are any.
func (e triggerEngine) alter(ctx context.Context, plan func(*session) ([]string, error)) error {
	look, err := e.pool.session(ctx, sqldb.Snapshot)
	if err != nil {
		return err
	}
	statements, err := plan(look)
	look.Close()
	if err != nil || len(statements) == 0 {
		return err
	}
	s, err := e.pool.session(ctx, sqldb.Write)
	if err != nil {
		return err
	}
	defer s.Close()
	if statements, err = plan(s); err != nil {
		return err
	}
	for _, statement := range statements {
		if err := s.script(ctx, statement); err != nil {
			return err
		}
	}
	return s.Commit(ctx)
}

// DecodeKey relies on the entries' key columns having no affinity: they hold what the row's own do.
func (e triggerEngine) DecodeKey(raw record.Value, t record.Type) record.Value {
	return toColumnKind(raw, &t)
}
