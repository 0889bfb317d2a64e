package sqlite

import (
	"errors"
	"fmt"
	"strings"

	modernc "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

var constraintKinds = map[int]record.ErrorKind{
	codes.SQLITE_CONSTRAINT_NOTNULL:    record.NotNull,
	codes.SQLITE_CONSTRAINT_UNIQUE:     record.Unique,
	codes.SQLITE_CONSTRAINT_PRIMARYKEY: record.Unique,
	codes.SQLITE_CONSTRAINT_ROWID:      record.Unique,
	codes.SQLITE_CONSTRAINT_CHECK:      record.Check,
	codes.SQLITE_CONSTRAINT_DATATYPE:   record.InvalidValue,
}

// classify gives an error of the driver its class. What may pass by itself, such as a lock, a
// full disk or a failed read, stays an outage.
func classify(err error, path string) error {
	failure, ok := errors.AsType[*modernc.Error](err)
	if !ok {
		return err
	}
	code, message := failure.Code(), plainMessage(failure)
	setup := func(remedy string) error { return connector.Setupf(remedy, "%s: %s", path, message) }
	switch code & 0xff {
	case codes.SQLITE_CONSTRAINT:
		return constraintError(code, message)
	case codes.SQLITE_MISMATCH:
		return record.Errorf(record.InvalidValue, "an INTEGER PRIMARY KEY holds only integers")
	case codes.SQLITE_TOOBIG:
		return record.Errorf(record.TooLong, "%s", message)
	case codes.SQLITE_NOTADB:
		return setup("name a SQLite database that is not encrypted in the connection's URL")
	case codes.SQLITE_CORRUPT:
		return setup("restore the file from a backup, or rebuild it with the sqlite3 program's .recover")
	case codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return setup("give Tidemark's user the right to write the file and its folder")
	case codes.SQLITE_CANTOPEN:
		return connector.Setupf("check that its folder exists, and that Tidemark's user may read and write both", "%s cannot be opened", path)
	case codes.SQLITE_ERROR:
		return statementError(message, path)
	default:
		return fmt.Errorf("%s: %w", path, err)
	}
}

// plainMessage takes SQLite's own words out of the driver's "class: words (code)".
func plainMessage(failure *modernc.Error) string {
	message := strings.TrimSuffix(failure.Error(), fmt.Sprintf(" (%d)", failure.Code()))
	if _, words, found := strings.Cut(message, ": "); found {
		return words
	}
	return message
}

func constraintError(code int, message string) error {
	if kind, known := constraintKinds[code]; known {
		return record.Errorf(kind, "%s", message)
	}
	if strings.HasPrefix(message, "FOREIGN KEY") { // RESTRICT has the code of a trigger.
		return foreignKeyError()
	}
	return record.Errorf(record.Rejected, "%s", message)
}

// foreignKeyError is all that can be said: SQLite does not tell which reference is broken.
func foreignKeyError() error {
	return record.Errorf(record.ForeignKey, "FOREIGN KEY constraint failed: the row's parent is missing, or other rows still refer to it")
}

// statementError sorts out SQLite's general error, which only its words explain.
func statementError(message, path string) error {
	says := func(words string) bool { return strings.Contains(message, words) }
	remedy := "mend the table's definition or its triggers"
	switch {
	case says("no such table"):
		return connector.Setupf("create it, or correct its name", "%s: %w%s", path, connector.ErrNoTable, strings.TrimPrefix(message, "no such table"))
	case says("no such column"), says("has no column named"):
		remedy = "add the column, or leave it out of the mapping"
	case says("no such collation"), says("no such function"), says("unknown function"), says("no such module"):
		remedy = "only the application defines it, so Tidemark cannot use this table; leave it out, or change its definition"
	case says("foreign key mismatch"):
		remedy = "give the parent table a unique index on the columns that the foreign key names"
	case says("no such savepoint"):
		message, remedy = "a trigger rolled back the whole transaction", "make it RAISE(ABORT, …), which refuses only the row"
	case says("malformed JSON"), says("integer overflow"): // From a generated column, an index or a check.
		return record.Errorf(record.InvalidValue, "%s", message)
	}
	return connector.Setupf(remedy, "%s: %s", path, message)
}

// nameColumn completes a record error whose message ends with one of the table's columns and names no other.
func nameColumn(err error, table *connector.Table) error {
	refusal := connector.AsRefusal(err)
	if refusal == nil {
		return err
	}
	for _, column := range table.Columns {
		name := table.Table + "." + column.Name
		if strings.HasSuffix(refusal.Message, "failed: "+name) || strings.HasSuffix(refusal.Message, " column "+name) {
			refusal.Column = column.Name
		}
	}
	return err
}
