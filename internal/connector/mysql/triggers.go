package mysql

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

const (
	// entryID takes no lock, unlike AUTO_INCREMENT. Without its top byte, the server's id,
	// UUID_SHORT is the server's start time followed by a counter.
	entryID   = "UUID_SHORT() & 0xFFFFFFFFFFFFFF"
	entryTime = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))"
)

// triggerHead is what the catalog shows of a trigger.
type triggerHead struct {
	on    place
	name  string
	event string // Such as AFTER INSERT.
	label string // It starts the body and is a hash of the rest, which the catalog does not keep exactly.
}

type trigger struct {
	triggerHead
	body string
}

func newTrigger(on place, name, event, ignoredErrors, statements string) trigger {
	body := "BEGIN\nDECLARE CONTINUE HANDLER FOR " + ignoredErrors + " BEGIN END;\n" + statements + "END"
	return trigger{triggerHead{on, name, event, "v" + fingerprint(body)}, body}
}

func (t trigger) create() string {
	return fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH ROW %s: %s", place{t.on.database, t.name}, t.event, t.on, t.label, t.body)
}

func (h triggerHead) drop() string {
	return "DROP TRIGGER IF EXISTS " + place{h.on.database, h.name}.String()
}

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// plan is the triggers that a capture needs. Each serves one captured table, so that adding a
// table leaves those of the others in force.
type plan struct {
	triggers  map[string][]trigger
	databases []string
	cascades  bool
	notes     []string
}

func (p *plan) all() (all []trigger) {
	for _, table := range slices.Sorted(maps.Keys(p.triggers)) {
		all = append(all, p.triggers[table]...)
	}
	return all
}

func (c *Connector) plan(ctx context.Context, capture connector.Capture) (*plan, error) {
	p := &plan{triggers: map[string][]trigger{}}
	graph := &cascadeGraph{source: c, parents: map[place][]*foreignKey{}}
	for _, table := range capture.Tables {
		ancestry, err := graph.ancestry(ctx, placeOf(table))
		if err != nil {
			return nil, err
		}
		log := entryLog{id: capture.ID, changes: c.changes(capture.ID), table: table}
		cascades, shortfalls := log.cascadeTriggers(ancestry)
		p.cascades = p.cascades || len(cascades) > 0
		p.triggers[table.Table] = append(log.rowTriggers(), cascades...)
		p.notes = append(p.notes, shortfalls...)
	}
	p.databases = graph.databases
	return p, nil
}

// entryLog writes the SQL that logs one table's entries.
type entryLog struct {
	id      string
	changes place
	table   *connector.Table
}

// rowTriggers ignore a missing table of changes (error 1146), which Survey notices.
func (l entryLog) rowTriggers() []trigger {
	on := placeOf(l.table)
	oldKey, newKey := loggedKey(l.table, qualifiedBy("OLD")), loggedKey(l.table, qualifiedBy("NEW"))
	log := func(op string, key, previous []string) string {
		into, values := l.entry(on, op, key, previous)
		return into + " VALUES (" + values + ");\n"
	}
	same := make([]string, len(oldKey))
	for i := range same {
		same[i] = oldKey[i] + " <=> " + newKey[i]
	}
	update := "IF " + strings.Join(same, " AND ") + " THEN\n" + log(sqldb.EntryUpdate, newKey, nil) +
		"ELSE\n" + log(sqldb.EntryMove, newKey, oldKey) + "END IF;\n"
	name := func(role string) string { return sqldb.TriggerName(l.id, l.table.Table, role) }
	return []trigger{
		newTrigger(on, name("ins"), "AFTER INSERT", "1146", log(sqldb.EntryInsert, newKey, nil)),
		newTrigger(on, name("upd"), "AFTER UPDATE", "1146", update),
		newTrigger(on, name("del"), "AFTER DELETE", "1146", log(sqldb.EntryDelete, oldKey, nil)),
	}
}

// entry returns the start of an entry's INSERT, and its values, for a trigger on some table.
func (l entryLog) entry(on place, op string, key, previous []string) (into, values string) {
	columns := sqldb.KeyColumns("k", len(key), "")
	if previous != nil {
		columns += ", " + sqldb.KeyColumns("o", len(previous), "")
	}
	into = fmt.Sprintf("INSERT INTO %s (id, tbl, op, at, usr, %s)", l.changes.seenFrom(on), columns)
	return into, fmt.Sprintf("%s, %d, '%s', %s, USER(), %s",
		entryID, sqldb.Tag(l.table.Table), op, entryTime, strings.Join(slices.Concat(key, previous), ", "))
}

// seenFrom leaves out the database where it can, so that a copy of the database under another name keeps to itself.
func (p place) seenFrom(other place) string {
	if p.database == other.database {
		return quote(p.table)
	}
	return p.String()
}

func qualifiedBy(row string) func(column string) string {
	return func(column string) string { return row + "." + quote(column) }
}

// loggedKey returns an expression for each of an entry's key columns, given one for each of the table's.
func loggedKey(table *connector.Table, expression func(column string) string) []string {
	parts := make([]string, len(table.Key))
	for i, index := range table.Key {
		column := table.Columns[index]
		parts[i] = loggedForm(expression(column.Name), column.Type)
	}
	return parts
}

// loggedForm gives a value bytes that do not depend on the session's time zone or character set.
func loggedForm(expression string, t record.Type) string {
	switch t.Kind {
	case record.Instant:
		// MariaDB's UNIX_TIMESTAMP of the zero date is NULL.
		expression = fmt.Sprintf("IF(%[1]s IS NULL, NULL, IFNULL(UNIX_TIMESTAMP(%[1]s), 0))", expression)
	case record.Text, record.JSON, record.UUID:
		expression = "CONVERT(" + expression + " USING utf8mb4)"
	default:
		expression = fetch(expression, t)
	}
	return "CAST(" + expression + " AS BINARY)"
}
