package postgres

import (
	"context"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
)

func (c logCapturer) Inspect(ctx context.Context, capture connector.Capture) (connector.Installation, error) {
	name := slotName(capture.ID)
	installation := connector.Installation{
		Objects: []string{"publication " + name, "replication slot " + name},
		Notes: []string{
			"the slot makes the server keep its WAL while Tidemark is down; max_slot_wal_keep_size bounds that, and `tidemark remove` ends it",
			"the server refuses updates and deletes of a published table whose primary key is dropped",
		},
	}
	s, err := c.open(ctx, sqldb.Single)
	if err != nil {
		return installation, err
	}
	pooled := s.state.pooled
	s.Close()
	if pooled {
		return installation, connector.Setupf("connect to the server itself, or use `capture: triggers`",
			"the connection goes through a pooler such as PgBouncer, which cannot carry replication")
	}
	checks := []string{
		`SELECT 'wal_level is ' || current_setting('wal_level'), 'run: ALTER SYSTEM SET wal_level = logical; and restart the server'
			WHERE current_setting('wal_level') <> 'logical'`,
		`SELECT 'the server is a standby', 'connect to the primary server' WHERE pg_is_in_recovery()`,
		`SELECT format('%I may not use replication', current_user), format('run: ALTER ROLE %s REPLICATION;', ` + me + `)
			FROM pg_roles WHERE rolname = current_user AND NOT (rolsuper OR rolreplication) AND NOT EXISTS (
				SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'MEMBER'))`,
		`SELECT 'the server has no free replication slot', 'raise max_replication_slots and max_wal_senders'
			WHERE (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> ` + literal(name) + `) >=
			current_setting('max_replication_slots')::int OR current_setting('max_wal_senders') = '0'`,
		mayCreateInDatabase("a publication") + ` AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = ` + literal(name) + `)`,
	}
	for _, table := range capture.Tables {
		checks = append(checks, c.tableChecks(table)...)
	}
	return installation, c.problems(ctx, checks...)
}

// tableChecks make sure that publishing a table, and each of its partitions, neither breaks the
// application's writes nor leaves out the key.
func (c logCapturer) tableChecks(table *connector.Table) []string {
	relation := c.regclass(table)
	leaves := ` FROM pg_class c WHERE c.relkind = 'r' AND (c.oid = ` + relation + ` OR c.oid IN (SELECT relid FROM pg_partition_tree(` + relation + `)))`
	var key []string
	for _, name := range table.KeyNames() {
		key = append(key, literal(name))
	}
	isKey := "attname = ANY (ARRAY[" + strings.Join(key, ", ") + "]::name[])"
	const byTriggers = "'use `capture: triggers`'"
	return []string{
		noInheritance(relation),
		`SELECT format('%s is not a table, and has no changes of its own', oid::regclass), 'name its tables instead'
			FROM pg_class WHERE oid = ` + relation + ` AND relkind NOT IN ('r', 'p')`,
		`SELECT format('only the owner of %s may publish it', oid::regclass), format('run: GRANT %s TO %s;', relowner::regrole, ` + me + `)
			FROM pg_class WHERE oid = ` + relation + ` AND NOT pg_has_role(relowner, 'USAGE')`,
		`SELECT format('%s is unlogged', c.oid::regclass), ` + byTriggers + leaves + ` AND c.relpersistence <> 'p'`,
		`SELECT format('the log does not show the key of %s as it changes: it is generated or deferrable', c.oid::regclass), ` + byTriggers + leaves + `
			AND (EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND ` + isKey + ` AND attgenerated <> '')
			OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate))`,
		`SELECT format('the replica identity of %s does not cover its key', c.oid::regclass),
			format('run: ALTER TABLE %s REPLICA IDENTITY FULL;', c.oid::regclass)` + leaves + ` AND c.relreplident <> 'f' AND NOT EXISTS (
				SELECT FROM pg_index i WHERE i.indrelid = c.oid AND (c.relreplident = 'd' AND i.indisprimary OR c.relreplident = 'i' AND i.indisreplident)
				AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND ` + isKey + ` AND attnum <> ALL (i.indkey[0:i.indnkeyatts - 1])))`,
	}
}
