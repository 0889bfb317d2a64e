package mysql

import (
	"context"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
)

const (
	deepestCascade = 15  // InnoDB refuses to go further.
	mostPaths      = 200 // In one trigger. Two cascades from a table to itself make 65,534.
)

// cascadeGraph holds the foreign keys that change their children, read a database at a time.
type cascadeGraph struct {
	source    *Connector
	databases []string
	parents   map[place][]*foreignKey
}

// ancestry is the tables whose changes can cascade into one table, itself first.
type ancestry struct {
	tables   []place
	children map[place][]*foreignKey // Only those that lead towards the table.
}

func (g *cascadeGraph) ancestry(ctx context.Context, table place) (*ancestry, error) {
	a := &ancestry{tables: []place{table}, children: map[place][]*foreignKey{}}
	for i := 0; i < len(a.tables); i++ {
		if err := g.read(ctx, a.tables[i].database); err != nil {
			return nil, err
		}
		for _, key := range g.parents[a.tables[i]] {
			a.children[key.parent] = append(a.children[key.parent], key)
			if !slices.Contains(a.tables, key.parent) {
				a.tables = append(a.tables, key.parent)
			}
		}
	}
	return a, nil
}

func (g *cascadeGraph) read(ctx context.Context, database string) error {
	if slices.Contains(g.databases, database) {
		return nil
	}
	g.databases = append(g.databases, database)
	keys, err := g.source.foreignKeys(ctx, database, "")
	for _, key := range keys {
		if key.OnDelete != connector.Restrict || key.OnUpdate != connector.Restrict {
			g.parents[key.child] = append(g.parents[key.child], key)
		}
	}
	return err
}

// step is what a cascade does to the rows of one table. The first step is the row that fired the trigger.
type step struct {
	table place
	from  *step
	key   *foreignKey // By which from reaches these rows.
	depth int

	deleted bool
	// assigned has, in lower case, the columns that an update changes, each with the column of the first step's
	// row whose new value it takes, or "" for NULL. The first step may change any.
	assigned map[string]string

	next []*step
}

// paths returns the steps by which a delete or an update in one table reaches the ancestry's
// own. Where there are too many it keeps the shortest.
func (a *ancestry) paths(origin place, deleted bool) (first *step, complete bool) {
	first = &step{table: origin, deleted: deleted}
	steps := []*step{first}
	complete = true
	for i := 0; i < len(steps); i++ {
		for _, key := range a.children[steps[i].table] {
			switch next := steps[i].follow(key); {
			case next == nil:
			case len(steps) > mostPaths:
				complete = false
			default:
				steps[i].next, steps = append(steps[i].next, next), append(steps, next)
			}
		}
	}
	for _, s := range slices.Backward(steps) {
		s.next = slices.DeleteFunc(s.next, func(next *step) bool { return next.table != a.tables[0] && len(next.next) == 0 })
	}
	return first, complete
}

// follow returns what a step does to the children by one key, or nil for nothing.
func (s *step) follow(key *foreignKey) *step {
	reaction := key.OnUpdate
	if s.deleted {
		reaction = key.OnDelete
	}
	if reaction == connector.Restrict || s.depth == deepestCascade || s.updates(key.child) {
		return nil
	}
	next := &step{table: key.child, from: s, key: key, depth: s.depth + 1, deleted: s.deleted && reaction == connector.Cascade}
	if next.deleted {
		return next
	}
	next.assigned = map[string]string{}
	for i, column := range key.ParentColumns {
		if s.from == nil {
			next.assigned[strings.ToLower(key.ChildColumns[i])] = column
		} else if source, changed := s.assigned[strings.ToLower(column)]; changed || s.deleted {
			next.assigned[strings.ToLower(key.ChildColumns[i])] = source
		}
	}
	if len(next.assigned) == 0 {
		return nil
	}
	if reaction == connector.Detach {
		for _, column := range key.ChildColumns {
			next.assigned[strings.ToLower(column)] = ""
		}
	}
	return next
}

// updates reports whether this step or an earlier one updates a table. InnoDB refuses to cascade back into it.
func (s *step) updates(table place) bool {
	return s != nil && (!s.deleted && s.table == table || s.from.updates(table))
}

// reenters reports whether the path has come back to the table in which it began.
func (s *step) reenters(origin place) bool {
	return s.from != nil && (s.table == origin || s.from.reenters(origin))
}

// passesThrough reports whether a later step is in a table, and is not the last of its path.
func (s *step) passesThrough(table place) bool {
	return slices.ContainsFunc(s.next, func(next *step) bool {
		return next.table == table && len(next.next) > 0 || next.passesThrough(table)
	})
}
