package record

import (
	"strings"
	"testing"
)

func TestRenamedFrom(t *testing.T) {
	// A name in capitals is of another type.
	layout := func(names string) (columns []Column) {
		for name := range strings.FieldsSeq(names) {
			columns = append(columns, Column{Name: name, Type: Type{Unsigned: name == strings.ToUpper(name)}})
		}
		return columns
	}
	for _, c := range []struct {
		then, now    string
		column, want int
	}{
		{"id a z", "id b z", 1, 1},
		{"id a z", "id b z new", 1, 1},
		{"id a z", "id b z new", 3, -1},
		{"id a b z", "id c d z", 2, 2},
		{"gone id a z", "id b z", 1, 2},
		{"id a", "id b", 1, -1},
		{"id a z", "id B z", 1, -1},
		{"id a b z", "id c z", 1, -1},
		{"id z", "id b z", 1, -1},
		{"id a z", "id a z", 1, -1},
	} {
		if got := RenamedFrom(layout(c.then), layout(c.now), c.column); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
