// Package deliver writes rows to a destination: it maps them, fits them to the destination's
// types, collapses and orders them, applies them set-wise, and parks what is refused.
package deliver

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/mapping"
	"example.com/tidemark/internal/record"
)

// Route takes one source table's rows to one table of a destination.
type Route struct {
	Source  *connector.Table
	Spec    *config.Destination
	Mapping *mapping.Mapping
	// Wanted is the table that would be created: the mapping's output under the destination's name.
	Wanted *record.Schema
	Shared bool // Something else in the config writes that table too.

	// The rest is set by Bind and by whoever prepares the table.
	Target *connector.Table
	Owned  bool // Rows that the source lacks may be deleted.
	// Unindexed says that the key's index is still to be built. Only new rows may be written.
	Unindexed bool
	// Ignored names the mapped columns that are not written. Bind goes by it.
	Ignored []string

	main   *shape
	shapes sync.Map // The shape of each mapped schema.

	described time.Time // When Target was last known to be current.

	// These are set by Destination.SetRoutes.
	rank   int                   // Parents have lower ranks than their children.
	guard  []connector.Reference // Those by which a delete would silently alter rows that we deliver.
	cyclic bool                  // The table refers to itself, or to one that refers to it.
}

// NewRoute compiles a destination's settings for a table. Its errors are *config.Error.
func NewRoute(spec *config.Destination, source *connector.Table) (*Route, error) {
	return NewRouteWith(spec, source, nil)
}

// NewRouteWith is NewRoute for expressions that may look up a catalog's tables, and may return its errors too.
func NewRouteWith(spec *config.Destination, source *connector.Table, catalog mapping.Catalog) (*Route, error) {
	compiled, err := mapping.CompileWith(spec, source.Schema, catalog)
	if err != nil {
		return nil, err
	}
	output := compiled.Output()
	r := &Route{Source: source, Spec: spec, Mapping: compiled}
	r.Wanted = &record.Schema{Table: source.Table, Columns: slices.Clone(output.Columns), Key: output.Key}
	if spec.Into.Name != "" {
		r.Wanted.Table = spec.Into.Name
	}
	if soft := spec.Deletes.Soft; soft != "" {
		if spec.Mode == config.ModeInsert {
			return nil, r.mistake("use another mode, or ignore deletes", "`mode: insert` changes no row that is there, so it could not clear %s when a row returns", soft)
		}
		if output.Find(soft) >= 0 {
			return nil, r.mistake("omit it, or name another column", "%s is a column of %s, so it cannot also mark deleted rows", soft, source.Table)
		}
		kind := record.Bool
		if namesMoment.MatchString(soft) {
			kind = record.Instant
		}
		r.Wanted.Columns = append(r.Wanted.Columns, record.Column{Name: soft, Type: record.TypeOf(kind)})
	}
	return r, nil
}

// namesMoment matches the names of soft-delete columns that are created as timestamps rather than booleans.
var namesMoment = regexp.MustCompile(`(At|On|(?i:_at|_on|date|time|stamp))$`)

func (r *Route) mistake(remedy, format string, args ...any) error {
	return &config.Error{Place: r.Spec.Place, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

func (r *Route) appends() bool { return r.Spec.Mode == config.ModeAppend }

// Name returns the destination's table as an endpoint.
func (r *Route) Name() string { return r.Spec.Into.Connection + "/" + r.Wanted.Table }

// Bind matches the route's columns with the destination's table. It returns a *config.Error
// for each that has no safe place there.
func (r *Route) Bind(target *connector.Table) (err error) {
	if target.View {
		return r.mistake("name a table", "%s is a view", r.Name())
	}
	r.Target, r.described = target, time.Now()
	r.shapes.Clear()
	if r.main, err = r.shapeOf(r.Mapping.Output()); err != nil {
		return err
	}
	var problems []error
	view := r.main.view
	if !r.appends() && !r.Unindexed && !view.IsUnique(view.Key) {
		key := strings.Join(view.KeyNames(), ", ")
		problems = append(problems, r.mistake(fmt.Sprintf("add a unique index on (%s) there, or name its key with `key`", key),
			"%s has no primary key or unique index on (%s)", r.Name(), key))
	}
	for i, column := range target.Columns {
		if target.Required(i) && r.Spec.Mode != config.ModeUpdate && view.Find(column.Name) < 0 && !r.ruleSets(column.Name) {
			problems = append(problems, r.mistake("give it one with `set`, or a default in the database",
				"the column %s of %s is NOT NULL and gets no value", column.Name, r.Name()))
		}
	}
	for _, rule := range r.Spec.OnFailure {
		for _, set := range rule.Set {
			if target.Find(set.Column) < 0 && r.Spec.Into.Name != "" {
				problems = append(problems, &config.Error{Place: set.Place, Cause: r.Name() + " has no column " + set.Column, Remedy: "name one of its columns"})
			}
		}
	}
	return errors.Join(problems...)
}

// Assigns reports whether the destination's settings name a column as one to write.
func (r *Route) Assigns(column string) bool {
	names := func(a config.Assignment) bool { return strings.EqualFold(a.Column, column) }
	return slices.ContainsFunc(r.Spec.Map, names) || slices.ContainsFunc(r.Spec.Set, names) ||
		strings.EqualFold(r.Spec.Deletes.Soft, column) || r.ruleSets(column)
}

func (r *Route) ruleSets(column string) bool {
	return slices.ContainsFunc(r.Spec.OnFailure, func(rule config.Rule) bool {
		return slices.ContainsFunc(rule.Set, func(set config.Assignment) bool { return strings.EqualFold(set.Column, column) })
	})
}

// View returns the columns of the destination's table that the route writes, with the route's key.
func (r *Route) View() *connector.Table { return r.main.view }

// HasSerial reports whether the route writes a column that the database would number by itself.
func (r *Route) HasSerial() bool {
	return slices.ContainsFunc(r.View().Columns, func(column record.Column) bool { return column.Serial })
}

// Needs returns what the route does to its table.
func (r *Route) Needs() connector.Need {
	if r.appends() {
		return connector.NeedInsert
	}
	needs := connector.NeedSelect
	if r.Spec.Mode != config.ModeUpdate {
		needs |= connector.NeedInsert
	}
	// Even `mode: insert` updates a row that was deleted and inserted again.
	if r.Spec.Mode != config.ModeInsert || !r.Spec.Deletes.Ignore {
		needs |= connector.NeedUpdate
	}
	if r.Spec.Deletes == (config.Deletes{}) {
		needs |= connector.NeedDelete
	}
	return needs
}

// Copies returns, for each column of View, the source's column of which it is a plain copy, or -1.
func (r *Route) Copies() []int {
	copies := make([]int, len(r.main.columns))
	for i, column := range r.main.columns {
		if copies[i] = -1; column.from != softColumn {
			copies[i] = r.Mapping.CopiedFrom(column.from)
		}
	}
	return copies
}

// KeysApart reports whether the key here copies the whole of the source's, so that two of its rows never share one.
func (r *Route) KeysApart() bool {
	copies, view := r.Copies(), r.View()
	return len(view.Key) == 0 || !slices.ContainsFunc(r.Source.Key, func(column int) bool {
		return !slices.ContainsFunc(view.Key, func(part int) bool { return copies[part] == column })
	})
}

// KeyStaysUnique reports whether the source guarantees that no two of its rows get the same key here.
func (r *Route) KeyStaysUnique() bool {
	copies := r.Copies()
	var sourceKey []int
	for _, column := range r.main.view.Key {
		from, to := r.main.columns[column].source, r.main.view.Columns[column].Type
		if !from.SameNative(to) && (from.Kind != to.Kind || from.Kind != record.Int && from.Kind != record.UUID) {
			return false
		}
		sourceKey = append(sourceKey, copies[column])
	}
	return len(sourceKey) > 0 && r.Source.IsUnique(sourceKey)
}
