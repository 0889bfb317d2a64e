package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxMistakes is how many mistakes are reported at once.
const maxMistakes = 100

// reader turns a file into a Config and gathers the mistakes that it meets on the way.
type reader struct {
	file      string // As the user named it.
	folder    string
	lookupEnv func(string) (string, bool)
	lines     []string
	config    *Config
	mistakes  []*Error
}

func (r *reader) line(number int) Place { return Place{r.file, number} }

func (r *reader) fail(place Place, cause, remedy string) {
	r.mistakes = append(r.mistakes, &Error{place, cause, remedy})
}

func (r *reader) failed() bool { return len(r.mistakes) > 0 }

// err joins the mistakes in the file's order. One that an alias repeats is told once.
func (r *reader) err() error {
	slices.SortStableFunc(r.mistakes, func(a, b *Error) int { return a.Place.Line - b.Place.Line })
	var all []error
	told := map[Error]bool{}
	for _, mistake := range r.mistakes {
		if len(all) == maxMistakes {
			all = append(all, &Error{r.line(0), "there are more mistakes", "mend those above first"})
			break
		}
		if !told[*mistake] {
			told[*mistake] = true
			all = append(all, mistake)
		}
	}
	return errors.Join(all...)
}

// key declares one key of a set of keys.
type key struct {
	name    string
	read    func(*node) // Nil where this version does not support the key.
	example string      // Set where the key is required.
}

func optional(name string, read func(*node)) key { return key{name: name, read: read} }

func required(name, example string, read func(*node)) key { return key{name, read, example} }

func unsupported(name string) key { return key{name: name} }

// into makes a key's read function out of a field and the way to read it.
func into[T any](field *T, read func(*node) T) func(*node) {
	return func(n *node) { *field = read(n) }
}

// each makes a function that reads a list, or one item, out of the way to read an item.
func each[T any](r *reader, read func(*node) T) func(*node) []T {
	return func(n *node) []T {
		if n.shape == list && len(n.items) == 0 {
			r.fail(n.place, fmt.Sprintf("%s is an empty list", quote(n.key)), "give it at least one item")
		}
		var items []T
		for _, item := range n.asList() {
			items = append(items, read(item))
		}
		return items
	}
}

// readKeys reads the keys of owner, which stands at place, in the order of their declaration.
func (r *reader) readKeys(n *node, owner string, place Place, keys ...key) {
	var valid, all []string
	for _, k := range keys {
		all = append(all, k.name)
		if k.read != nil {
			valid = append(valid, k.name)
		}
	}
	listed := "its keys are " + strings.Join(valid, ", ")
	if n.shape != object {
		r.fail(n.place, fmt.Sprintf("%s must be a set of keys, and this is %s", owner, n.shape), listed)
		return
	}
	misspelt := map[string]bool{}
	for _, e := range n.entries {
		if !slices.Contains(all, e.name) {
			misspelt[Nearest(e.name, valid)] = true
			r.fail(e.place, fmt.Sprintf("unknown key %s in %s", quote(e.name), owner), suggest(e.name, valid, listed))
		}
	}
	for _, k := range keys {
		switch e := n.find(k.name); {
		case e != nil && k.read == nil:
			r.fail(e.place, fmt.Sprintf("this version does not support %q", k.name), "remove it")
		case e != nil:
			k.read(e.value)
		case k.example != "" && !misspelt[k.name]:
			r.fail(place, fmt.Sprintf("%s has no %q", owner, k.name), fmt.Sprintf("add it, as in %s: %s", k.name, k.example))
		}
	}
}

// entries returns the entries of a set of keys that the user names, each of the given form.
func (r *reader) entries(n *node, form string) []entry {
	switch {
	case n.shape == nothing || n.shape == object && len(n.entries) == 0:
		r.fail(n.place, fmt.Sprintf("%s is empty", quote(n.key)), "add at least one "+form)
	case n.shape != object:
		r.fail(n.place, fmt.Sprintf("%s must be a set of keys, and this is %s", quote(n.key), n.shape), "write each as "+form)
	}
	return n.entries
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,62}$`)

func (r *reader) checkName(e entry, what string) {
	if !namePattern.MatchString(e.name) {
		r.fail(e.place, fmt.Sprintf("%s cannot name a %s", quote(e.name), what),
			"use up to 63 letters (A to Z), digits, _ and -, and do not start with -")
	}
}
