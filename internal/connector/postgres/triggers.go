package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// triggers implements sqldb.TriggerEngine. Each table has a function, which runs with our
// rights rather than the application's, and two triggers that call it.
type triggers struct{ *Connector }

func (t triggers) Inspect(ctx context.Context, capture connector.Capture) (connector.Installation, error) {
	installation := connector.Installation{
		Objects: []string{"table " + sqldb.ChangesTable(capture.ID)},
		Notes:   []string{"writes to a table fail if one of its key columns is renamed or dropped, until Tidemark has installed its trigger again"},
	}
	checks := []string{mayCreateIn("")}
	for _, table := range capture.Tables {
		installation.Objects = append(installation.Objects, "a function and two triggers on "+table.Table)
		checks = append(checks, mayUse(t.regclass(table), "TRIGGER"), noInheritance(t.regclass(table)))
	}
	return installation, t.problems(ctx, checks...)
}

// body returns the source of a table's function. concat gives a value's own text, whatever its type becomes.
// Naming the table's oid makes every session plan a statement again after an ALTER; a kept plan would fail on a key's new type.
func body(changes string, table *connector.Table, oid string) string {
	key := func(row string) string {
		parts := make([]string, len(table.Key))
		for i, name := range table.KeyNames() {
			field := row + "." + sqldb.QuoteDouble(name)
			present := "'" + oid + "'::regclass IS NOT NULL"
			if !table.Columns[table.Key[i]].NotNull {
				present += " AND num_nonnulls(" + field + ") = 1"
			}
			parts[i] = "CASE WHEN " + present + " THEN concat(" + field + `) COLLATE "C" END`
		}
		return strings.Join(parts, ", ")
	}
	log := func(op, columns, values string) string {
		return fmt.Sprintf("INSERT INTO %s (tbl, op%s) VALUES (%d, '%s'%s);", changes, columns, sqldb.Tag(table.Table), op, values)
	}
	k, o := ", "+sqldb.KeyColumns("k", len(table.Key), ""), ", "+sqldb.KeyColumns("o", len(table.Key), "")
	return "BEGIN\nIF TG_OP = 'INSERT' THEN " + log(sqldb.EntryInsert, k, ", "+key("NEW")) +
		"\nELSIF TG_OP = 'DELETE' THEN " + log(sqldb.EntryDelete, k, ", "+key("OLD")) +
		"\nELSIF TG_OP = 'TRUNCATE' THEN " + log(sqldb.EntryTruncate, "", "") +
		"\nELSIF (" + key("OLD") + ") IS NOT DISTINCT FROM (" + key("NEW") + ") THEN " + log(sqldb.EntryUpdate, k, ", "+key("NEW")) +
		"\nELSE " + log(sqldb.EntryMove, k+o, ", "+key("NEW")+", "+key("OLD")) +
		"\nEND IF;\nRETURN NULL;\nEND -- " + strings.Join(functionSettings(table), " ")
}

// functionSettings makes a key's text canonical whatever the application has set. Each
// setting costs time on every write, so plain keys go without.
func functionSettings(table *connector.Table) []string {
	clauses := []string{"SET search_path = pg_catalog, pg_temp"}
	if slices.ContainsFunc(table.KeyOnly().Columns, func(column record.Column) bool {
		kind, native := column.Type.Kind, column.Type.Native
		return kind != record.Int && kind != record.Decimal && kind != record.UUID && native != "text" && !strings.HasPrefix(native, "character")
	}) {
		clauses = append(clauses, setAll("SET")[:textSettings]...)
	}
	return clauses
}

// changesTable returns the full name of a capture's table of entries, where it is or where it would be created.
func (t triggers) changesTable(ctx context.Context, id string) (string, error) {
	name := sqldb.ChangesTable(id)
	schema, err := t.Column(ctx, t.SQL(`SELECT coalesce((SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass(`,
		literal(name), `)), quote_ident(current_schema()), 'public')`))
	if err != nil {
		return "", err
	}
	return schema[0] + "." + name, nil
}

// Survey's stamp has the ids of the triggers' catalogue rows and of the transactions that last changed them.
func (t triggers) Survey(ctx context.Context, capture connector.Capture) (map[string]string, error) {
	changes, err := t.changesTable(ctx, capture.ID)
	if err != nil {
		return nil, err
	}
	return t.stamps(ctx, capture.Tables, func(table *connector.Table) string {
		return fmt.Sprintf(`SELECT to_hex(hashtext(string_agg(concat(g.oid, ':', g.xmin, ':', to_regclass(%[1]s)::oid), ',' ORDER BY g.oid)))
			FROM pg_trigger g JOIN pg_proc p ON p.oid = g.tgfoid WHERE g.tgrelid = %[2]s AND g.tgenabled IN ('O', 'A')
			AND p.proname = %[3]s AND sha256(convert_to(replace(p.prosrc, concat('''', g.tgrelid, '''::regclass'), '''0''::regclass'), 'UTF8')) = decode('%[4]x', 'hex')
			AND to_regclass(%[1]s) IS NOT NULL HAVING count(*) = 2`,
			literal(changes), t.regclass(table), literal(sqldb.TriggerName(capture.ID, table.Table, "log")), sha256.Sum256([]byte(body(changes, table, "0"))))
	})
}

func (t triggers) Install(ctx context.Context, capture connector.Capture) error {
	inForce, err := t.Survey(ctx, capture)
	if err != nil {
		return err
	}
	changes, err := t.changesTable(ctx, capture.ID)
	if err != nil {
		return err
	}
	var keep, statements []string
	for _, table := range capture.Tables {
		if _, ok := inForce[table.Table]; ok {
			keep = append(keep, sqldb.TriggerName(capture.ID, table.Table, "log"))
			continue
		}
		found, err := t.Strings(ctx, t.SQL("SELECT oid, pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = ", t.regclass(table)))
		if err != nil {
			return err
		} else if len(found) == 0 {
			return connector.ErrChanged
		}
		statements = append(statements, t.installOn(capture.ID, changes, table, found[0][0], found[0][1] == "t"))
	}
	if err := t.dropFunctions(ctx, capture.ID, keep); err != nil || len(statements) == 0 {
		return err
	}
	create := "CREATE TABLE IF NOT EXISTS " + changes + ` (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tbl bigint NOT NULL, op "char" NOT NULL,
		at bigint NOT NULL DEFAULT (date_part('epoch', clock_timestamp()) * 1e6)::int8, usr text NOT NULL DEFAULT session_user, ` +
		sqldb.KeyColumns("k", sqldb.MaxKeyColumns, " text") + ", " + sqldb.KeyColumns("o", sqldb.MaxKeyColumns, " text") +
		") WITH (vacuum_truncate = false)" // Truncating takes a lock that would stall the application.
	return t.Exec(ctx, append([]string{create}, statements...)...)
}

// installOn returns the script for one table. Only its owner can make the triggers fire under
// session_replication_role = replica too, which scripts set to get past foreign keys.
func (t triggers) installOn(id, changes string, table *connector.Table, oid string, owner bool) string {
	name := func(role string) string { return sqldb.TriggerName(id, table.Table, role) }
	function, target := name("log")+"()", t.qualified(table)
	script := briefLocks +
		"CREATE FUNCTION " + function + " RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER " + strings.Join(functionSettings(table), " ") +
		" AS " + literal(body(changes, table, oid)) + "; REVOKE ALL ON FUNCTION " + function + " FROM PUBLIC;" +
		"CREATE TRIGGER " + name("row") + " AFTER INSERT OR UPDATE OR DELETE ON " + target + " FOR EACH ROW EXECUTE FUNCTION " + function + ";" +
		"CREATE TRIGGER " + name("all") + " AFTER TRUNCATE ON " + target + " EXECUTE FUNCTION " + function
	if owner {
		script += "; ALTER TABLE " + target + " ENABLE ALWAYS TRIGGER " + name("row") + ", ENABLE ALWAYS TRIGGER " + name("all")
	}
	return script
}

// dropFunctions removes a capture's functions, and with them their triggers, except those named.
func (t triggers) dropFunctions(ctx context.Context, id string, keep []string) error {
	functions, err := t.Strings(ctx, t.SQL("SELECT proname, oid::regprocedure FROM pg_proc WHERE starts_with(proname, ", literal(connector.OwnPrefix+id+"_"), ")"))
	if err != nil {
		return err
	}
	var statements []string
	for _, function := range functions {
		if !slices.Contains(keep, function[0]) {
			statements = append(statements, briefLocks+"DROP FUNCTION "+function[1]+" CASCADE")
		}
	}
	return t.Exec(ctx, statements...)
}

func (t triggers) Remove(ctx context.Context, id string) error {
	if err := t.dropFunctions(ctx, id, nil); err != nil {
		return err
	}
	tables, err := t.Column(ctx, t.SQL("SELECT 'DROP TABLE ' || oid::regclass FROM pg_class WHERE relname = ", literal(sqldb.ChangesTable(id))))
	if err != nil {
		return err
	}
	return t.Exec(ctx, tables...)
}

func (t triggers) DecodeKey(raw record.Value, as record.Type) record.Value {
	return decode(raw.Bytes, as.Kind)
}

// vacuum clears away deleted entries, which every poll would otherwise step over until autovacuum comes.
func (t triggers) vacuum(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	_ = t.Exec(ctx, "VACUUM (SKIP_LOCKED) "+sqldb.ChangesTable(id)) // It only saves time, and fails behind a pooler.
}
