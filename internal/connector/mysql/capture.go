package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// triggerEngine implements sqldb.TriggerEngine.
type triggerEngine struct{ *Connector }

var (
	_ sqldb.TruncateBlind = triggerEngine{}
	_ sqldb.EntryDeleter  = triggerEngine{}
)

// Methods implements connector.Capturable.
func (c *Connector) Methods() []connector.Method { return []connector.Method{connector.Triggers} }

// Capturer implements connector.Capturable.
func (c *Connector) Capturer(connector.Method) connector.Capturer {
	return &sqldb.TriggerCapturer{TriggerEngine: triggerEngine{c}, DB: c.DB, NextID: entryID}
}

// Installed implements connector.Capturable.
func (c *Connector) Installed(ctx context.Context) ([]string, error) {
	query := c.SQL("SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = ").Text(c.database)
	query.Add(" AND TABLE_NAME LIKE ").Text(ownNames(""))
	query.Add("; SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ").Text(c.database)
	rows, err := c.catalog(ctx, query.Add(" AND TRIGGER_NAME LIKE ").Text(ownNames("")))
	var ids []string
	for _, row := range rows {
		if id, ours := sqldb.CaptureID(row[0]); ours {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

func (c *Connector) changes(id string) place { return place{c.database, sqldb.ChangesTable(id)} }

// installedTriggers returns the creation time of each of a capture's triggers in some databases, or for nil in all.
func (c *Connector) installedTriggers(ctx context.Context, id string, databases []string) (map[triggerHead]string, error) {
	query := c.SQL("SELECT EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE, TRIGGER_NAME, ACTION_TIMING, EVENT_MANIPULATION,",
		" SUBSTRING_INDEX(LEFT(ACTION_STATEMENT, 64), ':', 1), CREATED FROM information_schema.TRIGGERS WHERE TRIGGER_NAME LIKE ")
	query.Text(ownNames(id + "_"))
	if databases != nil {
		query.Add(" AND EVENT_OBJECT_SCHEMA IN (").Each(len(databases), ", ", func(i int) { query.Text(databases[i]) }).Add(")")
	}
	rows, err := c.catalog(ctx, query)
	installed := map[triggerHead]string{}
	for _, row := range rows {
		installed[triggerHead{on: place{row[0], row[1]}, name: row[2], event: row[3] + " " + row[4], label: row[5]}] = row[6]
	}
	return installed, err
}

// Survey implements sqldb.TriggerEngine.
func (e triggerEngine) Survey(ctx context.Context, capture connector.Capture) (map[string]string, error) {
	stamps := map[string]string{}
	if changes, err := e.list(ctx, e.changes(capture.ID)); changes == nil || err != nil {
		return stamps, err
	}
	plan, err := e.plan(ctx, capture)
	if err != nil {
		return nil, err
	}
	installed, err := e.installedTriggers(ctx, capture.ID, plan.databases)
	if err != nil {
		return nil, err
	}
	for table, triggers := range plan.triggers {
		var stamp []string
		for _, trigger := range triggers {
			if created, inForce := installed[trigger.triggerHead]; inForce {
				stamp = append(stamp, trigger.label+created)
			}
		}
		if len(stamp) == len(triggers) {
			stamps[table] = fingerprint(strings.Join(stamp, ","))
		}
	}
	return stamps, nil
}

// Install implements sqldb.TriggerEngine. CREATE TRIGGER waits for the transactions that have written to its table.
func (e triggerEngine) Install(ctx context.Context, capture connector.Capture) error {
	plan, err := e.plan(ctx, capture)
	if err != nil {
		return err
	}
	unwanted, err := e.installedTriggers(ctx, capture.ID, nil)
	if err != nil {
		return err
	}
	changes, err := e.list(ctx, e.changes(capture.ID))
	if err != nil {
		return err
	}
	var removals, creations []string
	if changes == nil {
		creations = append(creations, createChanges(e.changes(capture.ID)))
	}
	for _, trigger := range plan.all() {
		// Without the table of changes a trigger has logged nothing, for transactions that may still be open.
		if _, inForce := unwanted[trigger.triggerHead]; inForce && changes != nil {
			delete(unwanted, trigger.triggerHead)
		} else {
			creations = append(creations, trigger.create())
		}
	}
	for head := range unwanted {
		removals = append(removals, head.drop())
	}
	return e.alter(ctx, append(removals, creations...)...)
}

func createChanges(changes place) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (id bigint NOT NULL PRIMARY KEY, tbl bigint NOT NULL, op binary(1) NOT NULL,"+
		" at bigint NOT NULL, usr text CHARACTER SET utf8mb4, %s, %s) ENGINE=InnoDB ROW_FORMAT=DYNAMIC",
		changes, sqldb.KeyColumns("k", sqldb.MaxKeyColumns, " longblob"), sqldb.KeyColumns("o", sqldb.MaxKeyColumns, " longblob"))
}

// Remove implements sqldb.TriggerEngine.
func (e triggerEngine) Remove(ctx context.Context, id string) error {
	installed, err := e.installedTriggers(ctx, id, nil)
	if err != nil {
		return err
	}
	var statements []string
	for head := range installed {
		statements = append(statements, head.drop())
	}
	if changes, err := e.list(ctx, e.changes(id)); err != nil {
		return err
	} else if changes != nil {
		statements = append(statements, "DROP TABLE IF EXISTS "+changes.String())
	}
	return e.alter(ctx, statements...)
}

// DecodeKey implements sqldb.TriggerEngine. It undoes loggedForm.
func (triggerEngine) DecodeKey(raw record.Value, t record.Type) record.Value {
	if t.Kind == record.Instant {
		raw.Bytes = fromEpoch(raw.Bytes)
	}
	return new(decoder).fromText(raw.Bytes, &t)
}

// DeleteEntries implements sqldb.EntryDeleter. Given an IN list, the server may choose to scan instead.
func (e triggerEngine) DeleteEntries(id string, entries []int64) *sqldb.Statement {
	list, _ := json.Marshal(entries) // Numbers always marshal.
	s := e.SQL("DELETE entry FROM JSON_TABLE(").Text(string(list)).Add(", '$[*]' COLUMNS (id bigint PATH '$')) done")
	return s.Add(" STRAIGHT_JOIN ", e.changes(id).String(), " entry FORCE INDEX (PRIMARY) ON entry.id = done.id")
}

// AllNew implements sqldb.TruncateBlind. Entries have no index on their keys, so it groups both sides by a hash.
func (e triggerEngine) AllNew(ctx context.Context, session sqldb.Session, id string, table *connector.Table, entries, anchor int64) (bool, error) {
	surplus, err := sqldb.Strings(ctx, session, e.SQL("SELECT 1 FROM ").Name(table.Path...).Add(" LIMIT 1 OFFSET ").Int(entries))
	if len(surplus) > 0 || err != nil {
		return false, err
	}
	hash := func(parts []string) string {
		return "UNHEX(SHA2(CONCAT_WS(',', HEX(" + strings.Join(parts, "), HEX(") + ")), 256))"
	}
	query := e.SQL("SELECT 1 FROM (SELECT ", hash(loggedKey(table, qualifiedBy("t"))), " AS hash, 0 AS logged FROM ").Name(table.Path...)
	query.Add(" t UNION ALL SELECT ", hash(strings.Split(sqldb.KeyColumns("k", len(table.Key), ""), ", ")), ", 1 FROM ", e.changes(id).String())
	query.Add(" WHERE tbl = ").Int(sqldb.Tag(table.Table)).Add(" AND id <> ").Int(anchor)
	query.Add(" AND op IN (").Text(sqldb.EntryInsert).Add(", ").Text(sqldb.EntryMove)
	old, err := sqldb.Strings(ctx, session, query.Add(")) sides GROUP BY hash HAVING MAX(logged) = 0 LIMIT 1"))
	return len(old) == 0, err
}
