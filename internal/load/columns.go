package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// Layout is a table's columns as they were last written.
type Layout struct {
	Columns []record.Column `json:"columns,omitempty"` // Those that the mapping gave.
	Ignored []string        `json:"ignored,omitempty"` // Those of them that have no place in the table.
	Left    []string        `json:"left,omitempty"`    // Columns of the table that the mapping once gave.
	Omitted []string        `json:"omitted,omitempty"` // The source's columns that `omit` kept back.
}

func layoutOf(route *deliver.Route) Layout {
	lacking := func(name string) bool { return route.Source.Find(name) < 0 }
	omitted := slices.Concat(route.Source.Omitted, slices.DeleteFunc(slices.Clone(route.Spec.Omit), lacking))
	return Layout{Columns: route.Wanted.Columns, Omitted: omitted}
}

// Notes returns what the operator should know about the columns of the named table.
func (l Layout) Notes(table string) (notes []string) {
	for _, name := range l.Ignored {
		notes = append(notes, fmt.Sprintf("%s has no column %s, so its values are not copied; add it there and it is filled", table, name))
	}
	for _, name := range l.Left {
		notes = append(notes, fmt.Sprintf("the column %s of %s is no longer written, and keeps its last values", name, table))
	}
	return notes
}

// Adaptation is what makes an existing table fit its route. It follows from the table as it is
// and from the state before any step, so after a crash the steps that remain are found again.
type Adaptation struct {
	Layout
	Alterations []connector.Alteration
}

type planner struct {
	Adaptation
	database deliver.Database
	route    *deliver.Route
	target   *connector.Table // As it will be after the alterations so far.
	designed *connector.Table // What would be created for the route, once that is needed.
	before   State
}

// plan returns a table's adaptation, and the table as that will leave it. before is zero at the first start.
func plan(ctx context.Context, database deliver.Database, route *deliver.Route, target *connector.Table, before State) (Adaptation, *connector.Table, error) {
	p := &planner{database: database, route: route, target: target.Select(target.AllColumns(), target.Key), before: before}
	p.Layout = layoutOf(route)
	var problems []error
	for i, column := range p.Columns {
		if place := p.target.Find(column.Name); place < 0 {
			problems = append(problems, p.place(ctx, i))
		} else if before.Owned {
			problems = append(problems, p.widen(ctx, i, place))
		}
	}
	for _, name := range slices.Concat(before.Layout.Left, p.gone()) {
		place := p.target.Find(name)
		if place < 0 || route.Wanted.Find(name) >= 0 {
			continue
		}
		if p.Left = append(p.Left, name); before.Owned && p.target.Required(place) {
			p.allowNull(place)
		}
	}
	return p.Adaptation, p.target, errors.Join(problems...)
}

// gone returns the columns that were written last time, are still in the table, and now get no values.
func (p *planner) gone() (names []string) {
	for _, column := range p.before.Layout.Columns {
		if p.route.Wanted.Find(column.Name) < 0 && p.target.Find(column.Name) >= 0 && !slices.Contains(p.before.Layout.Ignored, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// lostOmitted returns a column that was omitted and that the source no longer has under that name, or "".
func (p *planner) lostOmitted() string {
	for _, name := range p.before.Layout.Omitted {
		if record.MatchName(p.Omitted, name) < 0 && p.route.Source.Find(name) < 0 {
			return name
		}
	}
	return ""
}

// earlier returns a column as the mapping last gave it.
func (p *planner) earlier(name string) (record.Column, bool) {
	if i := slices.IndexFunc(p.before.Layout.Columns, func(c record.Column) bool { return c.Name == name }); i >= 0 {
		return p.before.Layout.Columns[i], true
	}
	return record.Column{}, false
}

// place decides about a column that the table lacks. Where it does nothing, binding the route reports the column.
func (p *planner) place(ctx context.Context, index int) error {
	name, table := p.Columns[index].Name, p.route.Name()
	_, seen := p.earlier(name)
	started, named := p.before.Fingerprint != "", p.route.Assigns(name)
	gone := strings.Join(p.gone(), ", ")
	replaces := !seen && !named && gone != ""
	switch old := p.renamedFrom(index); {
	case p.route.Wanted.IsKey(index) && replaces:
		return connector.Setupf(fmt.Sprintf("rename it in %s too, or back at the source", table),
			"the key column %s of %s is new and %s is gone, as after a rename", name, p.route.Source.Table, gone)
	case p.route.Wanted.IsKey(index):
		return nil
	case replaces && !p.before.Owned:
		return connector.Setupf(fmt.Sprintf("rename it in %s too, add %s there, or leave it out with `omit`", table, name),
			"%s has a new column %s and no longer has %s, as after a rename, and %s is not Tidemark's to alter", p.route.Source.Table, name, gone, table)
	case replaces && old >= 0:
		p.Alterations = append(p.Alterations, connector.Alteration{Action: connector.RenameColumn, Column: p.target.Columns[old].Name, NewName: name})
		p.target.Columns[old].Name = name
		if p.target.Columns[old].NotNull && !p.Columns[index].NotNull {
			p.allowNull(old)
		}
		return nil
	}
	var usual config.NewColumns
	if p.before.Owned {
		usual = config.NewColumnsAdd
	} else if started && (!seen || slices.Contains(p.before.Layout.Ignored, name)) {
		usual = config.NewColumnsIgnore
	}
	switch policy := cmp.Or(p.route.Spec.NewColumns, usual); {
	case policy == config.NewColumnsAdd && !seen && !named && p.lostOmitted() != "":
		return connector.Setupf(fmt.Sprintf("add %s to `omit`, or if it is another column add it to %s", name, table),
			"%s has a new column %s and no longer has %s, which `omit` keeps back", p.route.Source.Table, name, p.lostOmitted())
	case policy == config.NewColumnsAdd:
		return p.add(ctx, index)
	case policy == config.NewColumnsIgnore && !named:
		p.Ignored = append(p.Ignored, name)
	case policy == config.NewColumnsHold && started:
		return connector.Setupf("add it there, or leave it out with `omit`", "%s has no column %s, and `new_columns` says hold", table, name)
	}
	return nil
}

// renamedFrom returns the table's column that is certain to be this one under its old name, or -1.
func (p *planner) renamedFrom(index int) int {
	sameMapping := strings.HasPrefix(p.before.Fingerprint, specFingerprint(p.route))
	old := record.RenamedFrom(p.before.Layout.Columns, p.Columns, index)
	if old < 0 || !sameMapping || p.route.Source.Reorders {
		return -1
	}
	return p.target.Find(p.before.Layout.Columns[old].Name)
}

func (p *planner) design(ctx context.Context) (err error) {
	if p.designed == nil {
		p.designed, err = p.database.Design(ctx, p.route.Wanted)
	}
	return err
}

func (p *planner) add(ctx context.Context, index int) error {
	if err := p.design(ctx); err != nil {
		return err
	}
	column := record.Column{Name: p.Columns[index].Name, Type: p.designed.Columns[index].Type}
	p.Alterations = append(p.Alterations, connector.Alteration{Action: connector.AddColumn, Column: column.Name, Type: column.Type})
	p.target.Columns, p.target.Traits = append(p.target.Columns, column), append(p.target.Traits, p.designed.Traits[index])
	return nil
}

func (p *planner) allowNull(place int) {
	if !p.target.IsKey(place) {
		p.Alterations = append(p.Alterations, connector.Alteration{Action: connector.AllowNull, Column: p.target.Columns[place].Name})
		p.target.Columns[place].NotNull = false
	}
}

// carryOut alters the route's table and binds the route to the result. It first marks a table that has
// been written as stale. A type that the database refuses to widen stays, and what does not fit it is parked.
func (a Adaptation) carryOut(ctx context.Context, d *deliver.Destination, route *deliver.Route, state *State) error {
	if state.Fingerprint != "" && state.Stale == "" {
		state.Stale = "its columns changed"
		if err := d.Mark(ctx, connector.Marks{MarkName(route.Source.Table): state.Encode()}); err != nil {
			return err
		}
	}
	for _, alteration := range a.Alterations {
		table, err := d.Database.Describe(ctx, route.Target.Table)
		if err == nil {
			err = d.Database.Alter(ctx, table, alteration)
		}
		switch {
		case err == nil:
		case connector.Classify(err) == connector.Outage:
			return fmt.Errorf("%s of %s: %w", alteration, route.Name(), err)
		case alteration.Action != connector.RetypeColumn:
			if setup, ok := errors.AsType[*connector.SetupError](err); ok {
				err = setup.Cause
			}
			return connector.Setupf("do that yourself, or let this user alter the table", "cannot %s of %s: %s", alteration, route.Name(), err.Error())
		}
	}
	altered, err := d.Database.Describe(ctx, route.Target.Table)
	if err != nil {
		return err
	}
	return route.Bind(altered)
}
