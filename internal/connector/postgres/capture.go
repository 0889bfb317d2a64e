package postgres

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

// briefLocks goes before statements that lock users' tables: while one waits, the application queues behind it.
const briefLocks = "SET LOCAL lock_timeout = '1s';"

// Methods implements connector.Capturable.
func (c *Connector) Methods() []connector.Method {
	return []connector.Method{connector.Log, connector.Triggers}
}

// Capturer implements connector.Capturable.
func (c *Connector) Capturer(method connector.Method) connector.Capturer {
	if method == connector.Log {
		return logCapturer{c}
	}
	return &sqldb.TriggerCapturer{TriggerEngine: triggers{c}, DB: c.DB, Tidy: triggers{c}.vacuum}
}

// Installed implements connector.Capturable.
func (c *Connector) Installed(ctx context.Context) ([]string, error) {
	names, err := c.Column(ctx, c.SQL(`SELECT name FROM (
		SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication
		UNION SELECT relname FROM pg_class WHERE relkind = 'r' UNION SELECT proname FROM pg_proc
		) t(name) WHERE starts_with(name, '`, connector.OwnPrefix, `')`))
	var ids []string
	for _, name := range names {
		if id, ours := sqldb.CaptureID(name); ours {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// noInheritance is a check for problems: a query of a parent shows its children's rows, and its capture would not.
func noInheritance(relation string) string {
	return `SELECT format('other tables inherit from %s, and changes to their rows would be missed', oid::regclass),
		'name those tables in from, and not their parent' FROM pg_class
		WHERE oid = ` + relation + ` AND relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = oid)`
}

// stamps runs a query for each table that gives its stamp, or no row.
func (c *Connector) stamps(ctx context.Context, tables []*connector.Table, query func(*connector.Table) string) (map[string]string, error) {
	s := c.SQL()
	s.Each(len(tables), ";", func(i int) {
		s.Add("SELECT ", literal(tables[i].Table), ", stamp FROM (", query(tables[i]), ") t(stamp)")
	})
	rows, err := c.Strings(ctx, s)
	stamps := map[string]string{}
	for _, row := range rows {
		stamps[row[0]] = row[1]
	}
	return stamps, err
}
