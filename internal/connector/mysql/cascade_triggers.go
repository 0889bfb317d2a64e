package mysql

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector/sqldb"
)

// What a foreign key does to children fires no trigger. So each ancestor of a captured table gets
// triggers that find the rows which its change is about to reach, and log their keys.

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
func (l entryLog) cascadeTriggers(a *ancestry) (triggers []trigger, complete bool) {
	complete = true
	for _, origin := range a.tables {
		for _, event := range cascadeEvents {
			first, all := a.paths(origin, event.deleted)
			complete = complete && all
			if statements := (cascadeWriter{l, event, origin}).descend(first); statements != "" {
				// The name leaves out the database, as the body does.
				name := sqldb.TriggerName(l.id, l.table.Table, fmt.Sprintf("%s%012x", event.role, sqldb.Tag(origin.table)))
				triggers = append(triggers, newTrigger(origin, name, event.event, "1146, 1054", statements))
			}
		}
	}
	return triggers, complete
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
			statements = "IF EXISTS (SELECT 1" + w.rows(s) + ") THEN\n" + statements + deeper + "END IF;\n"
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
	return into + " SELECT " + values + w.rows(s) + ";\n"
}

// rows returns the FROM and WHERE that find a step's rows. The read locks, as only then does it
// see the latest rows, which the cascade will. FOR UPDATE would fail on a table that the
// application's statement uses.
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
	return " FROM " + strings.Join(tables, " STRAIGHT_JOIN ") + " WHERE " + strings.Join(conditions, " AND ") + " LOCK IN SHARE MODE"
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
