package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/mapping"
	"example.com/tidemark/internal/record"
)

// lookupTable is a database's table, as lookup() reads it.
type lookupTable struct {
	database connector.Reader
	table    *connector.Table
	from     config.Endpoint
	timeout  time.Duration
}

// FindLookupTable checks that the user may read a table and that the columns to match identify a row of it.
func FindLookupTable(ctx context.Context, database Database, timeout time.Duration, from config.Endpoint, match []string) (mapping.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	mistake := func(remedy, format string, args ...any) error {
		return &config.Error{Place: from.Place, Cause: "lookup(): " + fmt.Sprintf(format, args...), Remedy: remedy}
	}
	table, err := connector.Find(ctx, database, from.Name)
	if errors.Is(err, connector.ErrNoTable) {
		return nil, mistake("create it, or correct the name", "%s has no table %s that this user can see", from.Connection, from.Name)
	} else if err == nil {
		err = database.Permit(ctx, table.Table, connector.NeedSelect)
	}
	if err != nil {
		return nil, fmt.Errorf("look up %s: %w", from, err)
	}
	var key []int
	for _, name := range match {
		column := table.Find(name)
		if column < 0 {
			return nil, mistake("its columns are "+strings.Join(table.Names(), ", "), "%s has no column %s", from, name)
		}
		key = append(key, column)
	}
	unmatched := func(column int) bool { return !slices.Contains(key, column) }
	if !slices.ContainsFunc(table.Unique, func(unique []int) bool { return !slices.ContainsFunc(unique, unmatched) }) {
		return nil, mistake("match its key, or add a unique index on those columns", "several rows of %s may have the same (%s)", from, strings.Join(match, ", "))
	}
	return &lookupTable{database: database, table: table.Select(table.AllColumns(), key), from: from, timeout: timeout}, nil
}

// Schema implements mapping.Table.
func (t *lookupTable) Schema() *record.Schema { return t.table.Schema }

// Fetch implements mapping.Table. It never returns a record error, so a fault here parks nothing.
func (t *lookupTable) Fetch(ctx context.Context, keys []record.Key, emit func([]record.Value) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience*t.timeout)
	defer cancel()
	if err := t.fetch(ctx, slices.DeleteFunc(keys, t.cannotHold), emit); err != nil {
		return fmt.Errorf("look up %s: %w", t.from, err)
	}
	return nil
}

func (t *lookupTable) cannotHold(key record.Key) bool {
	for i, column := range t.table.Key {
		if accepts := t.table.Traits[column].Accepts; accepts != nil && accepts(key[i]) != nil {
			return true
		}
	}
	return false
}

// fetch halves its way past keys that the database refuses as values of their type. No row has those.
func (t *lookupTable) fetch(ctx context.Context, keys []record.Key, emit connector.Emit) error {
	err := t.database.Lookup(ctx, t.table, keys, emit)
	if connector.AsRefusal(err) == nil {
		return err
	}
	if len(keys) <= 1 {
		return nil
	}
	if err := t.fetch(ctx, keys[:len(keys)/2], emit); err != nil {
		return err
	}
	return t.fetch(ctx, keys[len(keys)/2:], emit)
}
