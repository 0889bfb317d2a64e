// Package capture follows a source: it finds its tables, chooses and installs a way to capture
// their changes, and appends those to the flow's log.
package capture

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// Database is a connector that can be a source.
type Database interface {
	connector.Connector
	connector.Reader
	connector.Capturable
}

// Resolved is the tables that a flow's `from` names, as the flow sees them.
type Resolved struct {
	Tables []*connector.Table
	// Problems has a *config.Error or a Setup error for each table that is left out.
	Problems []error
	// Unreadable has those of them that lack only a privilege.
	Unreadable []*connector.Table
	// Omitted has the names in `omit` that some table has.
	Omitted map[string]bool
}

// Matches reports whether a table's name fits a name in which * stands for any text. Case does not matter.
func Matches(pattern, table string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	return regexp.MustCompile("(?is)^" + expression + "$").MatchString(table)
}

// Resolve describes a flow's tables. Its error is about the source as a whole. Tables without a
// key are problems unless keyless is set.
func Resolve(ctx context.Context, source Database, spec *config.Broadcast, keyless bool) (*Resolved, error) {
	listed, err := source.Tables(ctx)
	if err != nil {
		return nil, err
	}
	r := &Resolved{Omitted: map[string]bool{}}
	for _, from := range spec.From {
		names := []string{from.Name}
		if strings.Contains(from.Name, "*") {
			if names = slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return !Matches(from.Name, name) }); len(names) == 0 {
				r.Problems = append(r.Problems, missing(from, "no table matches "+from.String(), listed))
			}
		}
		for _, name := range names {
			table, err := connector.Find(ctx, source, name)
			if errors.Is(err, connector.ErrNoTable) {
				err = missingOrHidden(ctx, source, from, name, listed)
			} else if err == nil {
				err = r.add(ctx, source, spec, from, table, keyless)
			}
			if err != nil && !NeedsMending(err) {
				return nil, err
			} else if err != nil {
				r.Problems = append(r.Problems, err)
			}
		}
	}
	return r, nil
}

// NeedsMending reports whether an error lasts until a person changes the config or a database.
func NeedsMending(err error) bool {
	_, mistake := errors.AsType[*config.Error](err)
	return mistake || connector.Classify(err) == connector.Setup
}

// missingOrHidden explains a table that was not found. MySQL hides those on which the user has no privilege.
func missingOrHidden(ctx context.Context, source Database, from config.Endpoint, name string, listed []string) error {
	denied := source.Permit(ctx, name, connector.NeedSelect)
	if connector.Classify(denied) == connector.Setup && !errors.Is(denied, connector.ErrNoTable) && config.Nearest(name, listed) == "" {
		return fmt.Errorf("the table %s is missing or hidden: %w", name, denied)
	}
	return missing(from, fmt.Sprintf("%s has no table %s", from.Connection, name), listed)
}

func missing(from config.Endpoint, cause string, listed []string) error {
	const shown = 8
	remedy := "create it, or grant SELECT on it: the database has no tables that this user can see"
	if near := config.Nearest(from.Name, listed); near != "" {
		remedy = fmt.Sprintf("did you mean %s?", near)
	} else if len(listed) > shown {
		remedy = "name one of its tables, such as " + strings.Join(listed[:shown], ", ")
	} else if len(listed) > 0 {
		remedy = "name one of its tables: " + strings.Join(listed, ", ")
	}
	return &config.Error{Place: from.Place, Cause: cause, Remedy: remedy}
}

// add applies `key` and `omit` to a table, and adds it unless it is there already.
func (r *Resolved) add(ctx context.Context, source Database, spec *config.Broadcast, from config.Endpoint, table *connector.Table, keyless bool) error {
	if slices.ContainsFunc(r.Tables, func(other *connector.Table) bool { return other.Table == table.Table }) {
		return nil
	}
	name := from.Connection + "/" + table.Table
	mistake := func(remedy, format string, args ...any) error {
		return &config.Error{Place: from.Place, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
	}
	key := table.Key
	if onlyTable := len(spec.From) == 1 && !strings.Contains(from.Name, "*"); len(spec.Key) > 0 && (len(key) == 0 || onlyTable) {
		key = nil
		for _, column := range spec.Key {
			if key = append(key, table.Find(column)); table.Find(column) < 0 {
				return lostKeyError{mistake("its columns are "+strings.Join(table.Names(), ", "), "`key` names %s, which %s does not have", column, name)}
			}
		}
	}
	if len(key) == 0 && !keyless {
		return lostKeyError{mistake("add a primary key, name the columns that identify a row with `key`, or list the other tables in `from`", "%s has no key", name)}
	}
	columns := table.AllColumns()
	for _, omit := range spec.Omit {
		column := table.Find(omit)
		if slices.Contains(key, column) {
			return mistake("take it out of `omit`", "%s is part of the key of %s", omit, name)
		}
		if column >= 0 {
			r.Omitted[omit], table.Omitted = true, append(table.Omitted, omit)
		}
		columns = slices.DeleteFunc(columns, func(i int) bool { return i == column })
	}
	if err := source.Permit(ctx, table.Table, connector.NeedSelect); err != nil {
		r.Unreadable = append(r.Unreadable, table.Select(columns, key))
		return err
	}
	r.Tables = append(r.Tables, table.Select(columns, key))
	return nil
}

// CheckKeys returns a *config.Error for each table whose key, which the database does not guarantee, is not unique.
func CheckKeys(ctx context.Context, source Database, spec *config.Broadcast, tables []*connector.Table) error {
	var problems []error
	for _, table := range tables {
		if len(table.Key) == 0 || table.IsUnique(table.Key) {
			continue
		}
		repeated, err := source.Repeated(ctx, table)
		if err != nil {
			return err
		}
		if repeated != nil {
			problems = append(problems, RepeatedKey(spec, table, repeated))
		}
	}
	return errors.Join(problems...)
}

// RepeatedKey is the error for a key that several rows of a table have.
func RepeatedKey(spec *config.Broadcast, table *connector.Table, key record.Key) error {
	return &config.Error{
		Place:  spec.Place,
		Cause:  fmt.Sprintf("the key of %s is not unique: several rows have %s", table.Table, key.JSON(table.KeyNames())),
		Remedy: "name columns in `key` that identify one row, or remove the duplicates",
	}
}
