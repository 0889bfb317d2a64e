package connector

import (
	"slices"

	"example.com/tidemark/internal/record"
)

// Table describes a table as it now is. Name is how Tables lists it.
type Table struct {
	*record.Schema // Its Key is the primary key, or else the first of Unique whose columns are all NOT NULL.

	Path    []string // The parts of the table's name in SQL.
	View    bool
	Primary bool     // Key is the primary key.
	Partial bool     // Select left out a column that an insert needs.
	Traits  []Traits // For each column.
	Unique  [][]int  // The columns of the primary key and of each unique index that covers whole columns of every row.
	Parents []Reference
	// Children are the references to this table, from tables that the user can see.
	Children []Reference
	Rows     int64 // An estimate, or 0.
	RowBytes int   // An estimate of the average, or 0.

	// Reorders says that a new column may be put anywhere, so that its place tells nothing of its past.
	Reorders bool
	// Omitted names the columns that a flow's `omit` has left out.
	Omitted []string

	Constraints []Constraint // Those whose refusals do not name their column.
}

// Traits is what a writer must know about a column beyond its type.
type Traits struct {
	HasDefault bool // An insert may leave it out.
	Generated  bool // The database computes it; it cannot be written.
	Fixed      bool // It can be inserted but not updated.
	Inexact    bool // It compares unequal text as equal, by case, accent or trailing spaces.
	// Opaque says that the database may round or cut what it is given in ways that Tidemark
	// cannot foresee, so that only values of the same native type are safe.
	Opaque bool
	// Base is the type in SQL, without limits, that a bound value is cast to where the dialect needs one.
	Base string
	// Collation is, in SQL, the one by which the key's index compares the column, where a query must name it to use that index.
	Collation string
	// Accepts, unless nil, refuses a present value, already in the column's canonical form,
	// that the database would reject or alter for a reason that record.Type cannot express.
	Accepts func(record.Value) *record.Error
}

// Reference is a foreign key.
type Reference struct {
	Child, Parent               string   // Table names.
	ChildPath                   []string // The parts of the child's name in SQL.
	ChildColumns, ParentColumns []string
	OnDelete, OnUpdate          Reaction
}

// Reaction is what a change to a parent row does to its children.
type Reaction uint8

// The reactions.
const (
	Restrict Reaction = iota // The change is refused.
	Cascade                  // The children are deleted, or take the new key.
	Detach                   // The children's columns become NULL or their default.
)

// IsUnique reports whether no two rows can agree on exactly these columns.
func (t *Table) IsUnique(columns []int) bool {
	return slices.ContainsFunc(t.Unique, func(unique []int) bool { return sameSet(unique, columns) })
}

// ChooseKey sets Key where there is no primary key, as Table describes.
func (t *Table) ChooseKey() {
	for _, unique := range t.Unique {
		nullable := slices.ContainsFunc(unique, func(column int) bool { return !t.Columns[column].NotNull })
		if len(t.Key) == 0 && !nullable {
			t.Key = unique
		}
	}
}

// Select returns the table as a flow sees it: these columns in this order, with this key, both
// given as indexes into t.Columns. Unique keeps the indexes whose columns all remain.
func (t *Table) Select(columns, key []int) *Table {
	view := *t
	view.Schema, view.Traits, view.Unique = &record.Schema{Table: t.Table}, nil, nil
	for _, column := range columns {
		view.Columns, view.Traits = append(view.Columns, t.Columns[column]), append(view.Traits, t.Traits[column])
	}
	translate := func(indexes []int) (translated []int) {
		for _, column := range indexes {
			translated = append(translated, slices.Index(columns, column))
		}
		return translated
	}
	view.Key = translate(key)
	view.Primary = t.Primary && sameSet(key, t.Key)
	for _, unique := range t.Unique {
		if kept := translate(unique); !slices.Contains(kept, -1) {
			view.Unique = append(view.Unique, kept)
		}
	}
	for column := range t.Columns {
		view.Partial = view.Partial || t.Required(column) && !slices.Contains(columns, column)
	}
	return &view
}

// Required reports whether an insert must give the column a value.
func (t *Table) Required(column int) bool {
	return t.Columns[column].NotNull && !t.Traits[column].HasDefault && !t.Traits[column].Generated
}

// AllColumns returns the index of each column.
func (t *Table) AllColumns() []int {
	columns := make([]int, len(t.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func sameSet(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// ParentsFirst returns the indexes of tables so that each comes after those that it refers
// to. Where references form a cycle, one of them is disregarded.
func ParentsFirst(tables []*Table) []int {
	byName := map[string][]int{}
	for i, table := range tables {
		byName[table.Table] = append(byName[table.Table], i)
	}
	var order []int
	visited := make([]bool, len(tables))
	var visit func(int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		for _, reference := range tables[i].Parents {
			for _, parent := range byName[reference.Parent] {
				visit(parent)
			}
		}
		order = append(order, i)
	}
	for i := range tables {
		visit(i)
	}
	return order
}
