package config

import (
	"fmt"
	"slices"
)

func (r *reader) destination(n *node) *Destination {
	d := &Destination{Place: n.place, Mode: ModeUpsert, Start: StartLoad}
	if n.shape != object {
		d.Into = r.target(n)
		return d
	}
	r.readKeys(n, "a destination", n.place,
		required("into", "shop/customers", into(&d.Into, r.target)),
		optional("only", into(&d.Only, r.names)),
		optional("where", into(&d.Where, r.expression)),
		optional("map", into(&d.Map, r.assignments)),
		optional("set", into(&d.Set, r.assignments)),
		optional("omit", into(&d.Omit, r.names)),
		optional("key", into(&d.Key, r.names)),
		optional("mode", into(&d.Mode, oneOf(r, []Mode{ModeUpsert, ModeInsert, ModeUpdate, ModeAppend}, "replace"))),
		optional("start", into(&d.Start, oneOf(r, []Start{StartLoad, StartNow}))),
		optional("deletes", into(&d.Deletes, r.deletes)),
		optional("shared", into(&d.Shared, r.boolean)),
		optional("on_failure", into(&d.OnFailure, each(r, r.rule))),
		optional("new_columns", into(&d.NewColumns, oneOf(r, []NewColumns{NewColumnsAdd, NewColumnsIgnore, NewColumnsHold}))),
	)
	r.checkDestination(d, n)
	return d
}

func (r *reader) checkDestination(d *Destination, n *node) {
	if len(d.Map) > 0 && len(d.Set) > 0 {
		r.fail(n.placeOfKey("set"), `"set" cannot go with "map", which is the whole output`, "move these columns into map")
	}
	if len(d.Map) > 0 && len(d.Omit) > 0 {
		r.fail(n.placeOfKey("omit"), `"omit" cannot go with "map", which is the whole output`, "leave these columns out of map")
	}
	for _, a := range d.Set {
		if slices.Contains(d.Omit, a.Column) {
			r.fail(a.Place, fmt.Sprintf("the column %q is both set and omitted", a.Column), "keep one of the two")
		}
	}
	if d.Mode != ModeAppend {
		return
	}
	if d.Deletes.Soft != "" {
		r.fail(n.placeOfKey("deletes"), "mode: append writes a delete as a record of its own, so it has no row to mark",
			"remove deletes, and record the change with set: {op: change.op}")
	}
}

func (r *reader) deletes(n *node) Deletes {
	var deletes Deletes
	if n.shape == object {
		r.readKeys(n, `"deletes"`, n.place, required("soft", "deleted_at", into(&deletes.Soft, r.text)))
		return deletes
	}
	switch word := r.text(n); word {
	case "", "delete":
	case "ignore":
		deletes.Ignore = true
	default:
		r.invalid(n, "write delete, ignore or {soft: COLUMN}")
	}
	return deletes
}

func (r *reader) assignments(n *node) []Assignment {
	var assignments []Assignment
	for _, e := range r.entries(n, "COLUMN: EXPRESSION") {
		a := Assignment{Column: e.name, Place: e.place}
		switch {
		case e.name == "":
			r.fail(e.place, "a column's name is empty", "name the column")
		case e.value.shape == nothing:
			r.fail(e.place, fmt.Sprintf("the column %s has no expression", quote(e.name)), "for NULL write {value: null}")
		case e.value.shape == scalar && e.value.text == "":
			r.fail(e.place, fmt.Sprintf("the column %s has no expression", quote(e.name)), `for empty text write {value: ""}`)
		case e.value.shape == object:
			r.readKeys(e.value, "the constant for "+quote(e.name), e.place, required("value", "web", into(&a.Constant, r.constant)))
		default:
			a.Expression = r.expression(e.value)
		}
		assignments = append(assignments, a)
	}
	return assignments
}

func (r *reader) rule(n *node) Rule {
	rule, mistakes := Rule{Place: n.place}, len(r.mistakes)
	r.readKeys(n, "a failure rule", n.place,
		optional("when", into(&rule.When, r.expression)),
		optional("set", into(&rule.Set, r.assignments)),
		optional("into", func(n *node) {
			target := r.target(n)
			rule.Into = &target
		}),
		unsupported("alert"),
	)
	if len(r.mistakes) == mistakes && len(rule.Set) == 0 && rule.Into == nil {
		r.fail(n.place, "the failure rule does nothing", "add set or into")
	}
	return rule
}
