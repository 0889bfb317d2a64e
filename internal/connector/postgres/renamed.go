package postgres

import (
	"slices"

	"github.com/jackc/pglogrepl"

	"example.com/tidemark/internal/record"
)

// placeRenamed finds the places of columns that had other names when the change was made.
func (r *relation) placeRenamed(message *pglogrepl.RelationMessage) {
	then := make([]record.Column, len(message.Columns))
	var keyed []int // Those of the replica identity that have no place.
	for i, column := range message.Columns {
		then[i] = record.Column{Name: column.Name, Type: record.Type{Kind: r.kinds[i]}}
		if r.places[i] < 0 && r.keyed[i] && message.ReplicaIdentity != 'f' {
			keyed = append(keyed, i)
		}
	}
	now := make([]record.Column, len(r.table.Columns))
	for i, column := range r.table.Columns {
		now[i] = record.Column{Name: column.Name, Type: record.Type{Kind: column.Type.Kind}}
	}
	for i := range now {
		old := record.RenamedFrom(then, now, i)
		if old < 0 && r.table.IsKey(i) && r.table.Primary && len(keyed) == 1 && then[keyed[0]].Type == now[i].Type {
			old = keyed[0]
		}
		// The log lacks generated columns, so one may stand where an omitted column does.
		if old >= 0 && r.places[old] < 0 && !r.table.Traits[i].Generated && !slices.Contains(r.places, i) {
			r.places[old] = i
		}
	}
}
