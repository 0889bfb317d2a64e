package sqlite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector/sqldb"
)

// The application's own SQLite runs this SQL, so it keeps to what version 3.8 has built in.

// now is the time in Unix microseconds, which SQLite knows to the millisecond.
const now = "CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER) * 1000"

// createChanges declares no constraint, because the ON CONFLICT of the application's statement
// would apply to it, and no type for the keys, because an affinity would alter them.
func createChanges(name string) string {
	return fmt.Sprintf("CREATE TABLE %s (id INTEGER PRIMARY KEY AUTOINCREMENT, tbl INTEGER, op TEXT, at INTEGER, usr TEXT, %s, %s)",
		quote(name), sqldb.KeyColumns("k", sqldb.MaxKeyColumns, ""), sqldb.KeyColumns("o", sqldb.MaxKeyColumns, ""))
}

// triggerWriter spells one table's triggers.
type triggerWriter struct {
	*definition
	id    string
	table string // The name that the capture knows it by.
	key   []int
}

func (w triggerWriter) triggers() objects {
	triggers := objects{}
	add := func(role, event string, statements ...string) {
		if name := sqldb.TriggerName(w.id, w.table, role); len(statements) > 0 {
			triggers[name] = fmt.Sprintf("CREATE TRIGGER %s %s ON %s BEGIN\n  %s;\nEND", quote(name), event, quote(w.name), strings.Join(statements, ";\n  "))
		}
	}
	sameKey := w.keyList("NEW.%[1]s IS OLD.%[1]s COLLATE BINARY", " AND ")
	updateOp := fmt.Sprintf("CASE WHEN %s THEN '%s' ELSE '%s' END", sameKey, sqldb.EntryUpdate, sqldb.EntryMove)
	add("ins", "AFTER INSERT", w.log("'"+sqldb.EntryInsert+"'", "NEW.%s", ""))
	add("upd", "AFTER UPDATE", w.log(updateOp, "NEW.%s", "OLD.%s"))
	add("del", "AFTER DELETE", w.log("'"+sqldb.EntryDelete+"'", "OLD.%s", ""))

	// REPLACE deletes the rows in its way without firing their triggers, so they are logged
	// beforehand, as rows that may have changed or gone.
	var beforeInsert, beforeUpdate []string
	from, prefix := quote(w.name), ""
	if sameName(w.name, "new") || sameName(w.name, "old") {
		from, prefix = from+" AS existing", "existing."
	}
	for _, conflict := range w.conflicts() {
		statement := w.log("'"+sqldb.EntryUpdate+"'", prefix+"%s", "") + " FROM " + from + " WHERE " + conflict
		beforeInsert = append(beforeInsert, statement)
		beforeUpdate = append(beforeUpdate, statement+" AND NOT ("+w.keyList("%[1]s IS OLD.%[1]s COLLATE BINARY", " AND ")+")")
	}
	add("rins", "BEFORE INSERT", beforeInsert...)
	add("rupd", "BEFORE UPDATE", beforeUpdate...)
	return triggers
}

// log returns a statement that adds an entry. key and previous are formats for keyList.
func (w triggerWriter) log(op, key, previous string) string {
	columns, values := sqldb.KeyColumns("k", len(w.key), ""), w.keyList(key, ", ")
	if previous != "" {
		columns, values = columns+", "+sqldb.KeyColumns("o", len(w.key), ""), values+", "+w.keyList(previous, ", ")
	}
	return fmt.Sprintf("INSERT INTO %s (tbl, op, at, %s) SELECT %d, %s, %s, %s",
		quote(sqldb.ChangesTable(w.id)), columns, sqldb.Tag(w.table), op, now, values)
}

// keyList formats the quoted name of each of the key's columns.
func (w triggerWriter) keyList(format, separator string) string {
	items := make([]string, len(w.key))
	for i, column := range w.key {
		items[i] = fmt.Sprintf(format, quote(w.columns[column].name))
	}
	return strings.Join(items, separator)
}

// conflicts returns, for each way that NEW can collide with a row of another key, a condition that finds that row.
func (w triggerWriter) conflicts() (conditions []string) {
	if rowid := w.rowidName(); rowid != "" && w.rowidColumn < 0 {
		conditions = append(conditions, rowid+" = NEW."+rowid)
	}
	for _, unique := range w.uniques {
		if w.coversKey(unique) {
			continue
		}
		var parts []string
		for _, term := range unique.terms {
			parts = append(parts, w.sameTerm(term))
		}
		if unique.where != nil {
			parts = append(parts, "("+unique.where.String()+")")
		}
		conditions = append(conditions, strings.Join(parts, " AND "))
	}
	return conditions
}

// coversKey reports whether rows that collide in an index have exactly the same key.
func (w triggerWriter) coversKey(unique uniqueIndex) bool {
	for _, column := range w.key {
		if !slices.ContainsFunc(unique.terms, func(term indexTerm) bool { return term.column == column && term.collation == binaryCollation }) {
			return false
		}
	}
	return true
}

// sameTerm compares a row with NEW as one term of an index does, and so can use that index.
func (w triggerWriter) sameTerm(term indexTerm) string {
	if term.column >= 0 {
		return fmt.Sprintf("%s = %s COLLATE %s", quote(w.columns[term.column].name), w.newValue(term.column), quote(term.collation))
	}
	var inputs []string
	for i, column := range w.columns {
		if term.expression.mentions(column.name) {
			inputs = append(inputs, w.newValue(i)+" AS "+quote(column.name))
		}
	}
	if inputs == nil {
		inputs = []string{"1"}
	}
	return fmt.Sprintf("(%[1]s) = (SELECT %[1]s FROM (SELECT %[2]s)) COLLATE %[3]s", term.expression, strings.Join(inputs, ", "), quote(term.collation))
}

var literal = regexp.MustCompile(`^([-+]?[\d.]+|[xX]?('[^']*')+)$`)

// newValue returns the value that a column is about to get, as a BEFORE trigger can tell it.
func (w triggerWriter) newValue(index int) string {
	column := w.columns[index]
	value := "NEW." + quote(column.name)
	switch {
	case column.generated:
		// An UPDATE computes it for a BEFORE trigger from only those columns that the trigger names.
		var inputs []string
		for _, input := range w.inputs(index, nil) {
			inputs = append(inputs, "NEW."+quote(w.columns[input].name))
		}
		return fmt.Sprintf("CASE WHEN coalesce(1, %s) THEN %s END", strings.Join(inputs, ", "), value)
	case column.notNull && literal.MatchString(column.fallback):
		// REPLACE puts the default in place of a NULL.
		return fmt.Sprintf("coalesce(%s, %s)", value, column.fallback)
	default:
		return value
	}
}

// inputs adds a column, and all that it is computed from, to those found.
func (w triggerWriter) inputs(index int, found []int) []int {
	found = append(found, index)
	for i, other := range w.columns {
		if w.columns[index].generated && w.columns[index].source.mentions(other.name) && !slices.Contains(found, i) {
			found = w.inputs(i, found)
		}
	}
	return found
}
