package mysql

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector/sqldb"
)

// What a foreign key does to children fires no trigger. So each ancestor of a captured table gets
// triggers that find the rows which its change is about to reach, and log their keys.

// latest makes a read see the rows that the cascade will, rather than the application's snapshot.
const latest = " LOCK IN SHARE MODE"

// cascadeEvent is an occasion for such a trigger.
type cascadeEvent struct {
	event, role string
	deleted     bool
	row         string // OLD or NEW: the values by which the children refer to the row at that time.
}

var cascadeEvents = []cascadeEvent{
	{"BEFORE DELETE", "d", true, "OLD"},
	{"BEFORE UPDATE", "u", false, "OLD"},
	// Where several paths change one row's key, none of them foresees the whole new key.
	{"AFTER UPDATE", "m", false, "NEW"},
}

// cascadeTriggers ignore missing tables and columns (errors 1146 and 1054): Survey notices that the foreign keys have changed.
func (l entryLog) cascadeTriggers(a *ancestry) (triggers []trigger, shortfalls []string) {
	tooMany, cyclic := false, false
	for _, origin := range a.tables {
		for _, event := range cascadeEvents {
			first, complete := a.paths(origin, event.deleted)
			tooMany, cyclic = tooMany || !complete, cyclic || first.passesThrough(origin)
			if statements := (cascadeWriter{l, event, origin}).descend(first); statements != "" {
				// The name leaves out the database, as the body does.
				name := sqldb.TriggerName(l.id, l.table.Table, fmt.Sprintf("%s%012x", event.role, sqldb.Tag(origin.table)))
				triggers = append(triggers, newTrigger(origin, name, event.event, "1146, 1054", statements))
			}
		}
	}
	if tooMany {
		shortfalls = append(shortfalls, fmt.Sprintf("foreign keys cascade into %s along more than %d paths from one table:"+
			" what the longest of them change is not captured", l.table.Table, mostPaths))
	}
	if cyclic {
		shortfalls = append(shortfalls, fmt.Sprintf("deletes cascade into %s through a table that refers to itself: if one runs at"+
			" READ COMMITTED while a row is added further down, that row's delete may not be captured", l.table.Table))
	}
	return triggers, shortfalls
}

// cascadeWriter writes the body of one trigger.
type cascadeWriter struct {
	entryLog
	cascadeEvent
	origin place
}

// descend returns the statements for all that follows a step. They go deeper only while there are rows.
func (w cascadeWriter) descend(from *step) string {
	var body strings.Builder
	for _, s := range from.next {
		statements := w.log(s)
		if deeper := w.descend(s); deeper != "" {
			statements = "IF EXISTS (SELECT 1" + w.rows(s) + latest + ") THEN\n" + statements + deeper + "END IF;\n"
		}
		if statements != "" {
			statements = w.lock(s) + statements
		}
		if statements != "" && from.from == nil && !from.deleted {
			statements = "IF " + anyChanged(s.key.ParentColumns) + " THEN\n" + statements + "END IF;\n"
		}
		body.WriteString(statements)
	}
	return body.String()
}

// log returns the statement that logs a step's rows, or "" if they need none.
func (w cascadeWriter) log(s *step) string {
	if s.table != placeOf(w.table) {
		return ""
	}
	present := qualifiedBy(alias(s))
	key := loggedKey(w.table, present)
	future := loggedKey(w.table, func(column string) string {
		if source := s.assigned[strings.ToLower(column)]; source != "" {
			return "NEW." + quote(source)
		}
		return present(column)
	})
	var into, values string
	switch moves := !slices.Equal(key, future); {
	case w.row == "NEW" && !moves:
		return ""
	case w.row == "NEW":
		into, values = w.entry(w.origin, sqldb.EntryInsert, key, nil)
	case moves:
		into, values = w.entry(w.origin, sqldb.EntryMove, future, key)
	default:
		into, values = w.entry(w.origin, sqldb.EntryUpdate, key, nil)
	}
	return into + " SELECT " + values + w.rows(s) + latest + ";\n"
}

// lock takes the locks that the cascade is about to, so that no row gains a child between our
// read and the cascade. The server refuses that for a table that the application's statement
// uses (error 1442), and MySQL for a user who may only read it (1142).
func (w cascadeWriter) lock(s *step) string {
	if w.row == "NEW" || s.reenters(w.origin) {
		return ""
	}
	return "BEGIN DECLARE _tidemark_count BIGINT; DECLARE CONTINUE HANDLER FOR 1442, 1142 BEGIN END;\n" +
		"SELECT COUNT(*) INTO _tidemark_count" + w.rows(s) + " FOR UPDATE; END;\n"
}

// rows returns the FROM and WHERE that find a step's rows.
func (w cascadeWriter) rows(last *step) string {
	var tables, conditions []string
	for s := last; s.from != nil; s = s.from {
		parent := w.row
		if s.from.from != nil {
			parent = alias(s.from)
		}
		tables = append(tables, s.table.seenFrom(w.origin)+" "+alias(s))
		for i, column := range s.key.ChildColumns {
			conditions = append(conditions, qualifiedBy(alias(s))(column)+" = "+qualifiedBy(parent)(s.key.ParentColumns[i]))
		}
	}
	slices.Reverse(tables)
	return " FROM " + strings.Join(tables, " STRAIGHT_JOIN ") + " WHERE " + strings.Join(conditions, " AND ")
}

func alias(s *step) string { return fmt.Sprint("_tidemark_", s.depth) }

// anyChanged also compares bytes, as InnoDB cascades a change of letter case.
func anyChanged(columns []string) string {
	same := make([]string, len(columns))
	for i, column := range columns {
		same[i] = fmt.Sprintf("OLD.%[1]s <=> NEW.%[1]s AND CAST(OLD.%[1]s AS BINARY) <=> CAST(NEW.%[1]s AS BINARY)", quote(column))
	}
	return "NOT (" + strings.Join(same, " AND ") + ")"
}
