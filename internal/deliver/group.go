package deliver

import (
	"cmp"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// group is changes that one write applies.
type group struct {
	groupKey
	changes []*change
}

type groupKey struct {
	route   *Route
	shape   *shape
	action  connector.Action
	round   int
	present string // For partial rows, a byte for each column that says whether it has a value.
}

// groups sorts changes into writes, and the writes into an order that foreign keys allow:
// parents are written before their children, and deleted after them and after their children
// have moved elsewhere. Other deletes go first, since they may free unique values.
func groups(changes []*change, careful bool) []*group {
	var all []*group
	byKey := map[groupKey]*group{}
	var last [connector.Move]*group // For each action, to spare most changes the map.
	for _, c := range changes {
		key := groupKey{route: c.route, shape: c.shape, action: c.action, round: c.round}
		if careful {
			key.action = c.careful()
		}
		if c.partial && c.action != connector.Delete {
			key.present = presence(c.row())
		}
		g := last[key.action]
		if g == nil || g.groupKey != key {
			if g = byKey[key]; g == nil {
				g = &group{groupKey: key}
				byKey[key], all = g, append(all, g)
			}
			last[key.action] = g
		}
		g.changes = append(g.changes, c)
	}
	slices.SortStableFunc(all, func(a, b *group) int {
		phaseA, rankA := a.turn()
		phaseB, rankB := b.turn()
		// Updates go before inserts, for they too may free unique values.
		return cmp.Or(cmp.Compare(phaseA, phaseB), cmp.Compare(rankA, rankB), cmp.Compare(a.round, b.round), cmp.Compare(b.action, a.action))
	})
	return all
}

func (g *group) turn() (phase, rank int) {
	switch {
	case g.action != connector.Delete:
		return 1, g.route.rank
	case len(g.route.Target.Children) == 0:
		return 0, 0
	default:
		return 2, -g.route.rank
	}
}

func presence(row record.Row) string {
	present := make([]byte, len(row.Kinds()))
	for i, kind := range row.Kinds() {
		if kind != record.Absent {
			present[i] = 1
		}
	}
	return string(present)
}

func (g *group) write() connector.Write {
	write := connector.Write{Table: g.shape.view, Action: g.action, Columns: g.shape.all, Rows: make([]record.Row, len(g.changes))}
	for i, c := range g.changes {
		write.Rows[i] = c.row()
	}
	switch {
	case g.action == connector.Delete:
		write.Columns, write.Guard = write.Table.Key, g.route.guard
	case g.present != "":
		write.Columns = slices.DeleteFunc(slices.Clone(write.Columns), func(column int) bool { return g.present[column] == 0 })
	}
	return write
}

// pick returns the changes that meet a condition.
func pick(changes []*change, keep func(*change) bool) []*change {
	var kept []*change
	for _, c := range changes {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

func accepted(c *change) bool { return c.err == nil }

func refused(c *change) bool { return c.err != nil }

func bySourceOrder(a, b *change) int { return cmp.Compare(a.order, b.order) }
