package postgres

import (
	"context"
	"errors"
	"strings"

	"example.com/tidemark/internal/connector"
)

var tablePrivileges = []struct {
	need connector.Need
	name string
}{
	{connector.NeedSelect, "SELECT"}, {connector.NeedInsert, "INSERT"}, {connector.NeedUpdate, "UPDATE"}, {connector.NeedDelete, "DELETE"},
}

// me is SQL for the user's name as an identifier.
const me = "quote_ident(current_user)"

// Permit implements connector.Connector.
func (c *Connector) Permit(ctx context.Context, name string, needs connector.Need) error {
	table, err := c.Describe(ctx, name)
	if errors.Is(err, connector.ErrNoTable) && needs&connector.NeedCreate != 0 {
		schema, _ := splitName(name)
		return c.problems(ctx, mayCreateIn(schema))
	}
	if err != nil {
		return err
	}
	// A table in a schema that the user cannot use is found by its name in the catalogue alone.
	relation := `(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = ` + literal(table.Path[0]) + ` AND c.relname = ` + literal(table.Path[1]) + `)`
	checks := []string{
		`SELECT format('%I may not use the schema %s', current_user, relnamespace::regnamespace),
			format('run: GRANT USAGE ON SCHEMA %s TO %s;', relnamespace::regnamespace, ` + me + `)
			FROM pg_class WHERE oid = ` + relation + ` AND NOT has_schema_privilege(relnamespace, 'USAGE')`,
		`SELECT format('row security would hide rows of %s from %I', oid::regclass, current_user), format('run: ALTER ROLE %s BYPASSRLS;', ` + me + `)
			FROM pg_class WHERE oid = ` + relation + ` AND row_security_active(oid)`,
	}
	for _, privilege := range tablePrivileges {
		if needs&privilege.need != 0 {
			checks = append(checks, mayUse(relation, privilege.name))
		}
	}
	if needs&connector.NeedFinish != 0 {
		checks = append(checks, `SELECT format('%I may not move the sequence %s past the loaded rows', current_user, seqrelid::regclass),
			format('run: GRANT SELECT, UPDATE ON SEQUENCE %s TO %s;', seqrelid::regclass, `+me+`) FROM (`+sequencesOf(relation, "true")+`) s
			WHERE NOT (has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, 'SELECT, USAGE'))`)
	}
	return c.problems(ctx, checks...)
}

// problems runs queries that each give a cause and a remedy for every fault that they find.
func (c *Connector) problems(ctx context.Context, checks ...string) error {
	rows, err := c.Strings(ctx, c.SQL(strings.Join(checks, ";")))
	if err != nil {
		return err
	}
	var problems []error
	for _, row := range rows {
		problems = append(problems, &connector.SetupError{Cause: errors.New(row[0]), Remedy: row[1], Barred: strings.HasPrefix(row[1], "run: GRANT ")})
	}
	return errors.Join(problems...)
}

// mayUse is a check for problems that the user has a privilege on a table.
func mayUse(relation, privilege string) string {
	return `SELECT format('%I lacks ` + privilege + ` on %s', current_user, oid::regclass),
		format('run: GRANT ` + privilege + ` ON %s TO %s;', oid::regclass, ` + me + `)
		FROM pg_class WHERE oid = ` + relation + ` AND NOT has_table_privilege(oid, '` + privilege + `')`
}

// mayCreateIn is a check for problems that the user may create things in a schema, or in the default one for "".
func mayCreateIn(schema string) string {
	name := "coalesce(current_schema(), 'public')"
	if schema != "" {
		name = literal(schema)
	}
	return `SELECT format('%I may not create tables in the schema %I', current_user, nspname),
			format('run: GRANT USAGE, CREATE ON SCHEMA %I TO %s;', nspname, ` + me + `) FROM pg_namespace
			WHERE nspname = ` + name + ` AND NOT (has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE'));` +
		mayCreateInDatabase("the schema "+schema) + ` AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = ` + name + `)`
}

// mayCreateInDatabase is a check for problems that the user may create something outside any schema.
func mayCreateInDatabase(what string) string {
	return `SELECT format('%I may not create %s', current_user, ` + literal(what) + `),
		format('run: GRANT CREATE ON DATABASE %I TO %s;', current_database(), ` + me + `)
		WHERE NOT has_database_privilege(current_database(), 'CREATE')`
}
