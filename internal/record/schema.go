package record

import (
	"slices"
	"strings"
)

// Column is one named, typed field of a schema.
type Column struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	Serial  bool   `json:"serial,omitempty"` // The database numbers new rows in this column.
}

// Schema describes the rows of a batch. It does not change once a batch uses it.
type Schema struct {
	Table   string   `json:"table"`
	Columns []Column `json:"columns"`
	Key     []int    `json:"key"` // Indexes into Columns, in the key's order.
}

// Find returns the index of the named column, or -1.
func (s *Schema) Find(name string) int {
	return MatchName(s.Names(), name)
}

// Names returns the names of all columns.
func (s *Schema) Names() []string {
	names := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		names[i] = column.Name
	}
	return names
}

// KeyNames returns the names of the key's columns.
func (s *Schema) KeyNames() []string {
	return s.KeyOnly().Names()
}

// IsKey reports whether a column is part of the key.
func (s *Schema) IsKey(column int) bool { return slices.Contains(s.Key, column) }

// KeyOnly returns a schema of the key's columns alone.
func (s *Schema) KeyOnly() *Schema {
	keys := &Schema{Table: s.Table}
	for i, column := range s.Key {
		keys.Columns = append(keys.Columns, s.Columns[column])
		keys.Key = append(keys.Key, i)
	}
	return keys
}

// Equal reports whether both describe the same rows.
func (s *Schema) Equal(other *Schema) bool {
	return s == other ||
		s.Table == other.Table && slices.Equal(s.Columns, other.Columns) && slices.Equal(s.Key, other.Key)
}

// MatchName returns the index of name among names, ignoring case where only one
// name then matches, or -1.
func MatchName(names []string, name string) int {
	if exact := slices.Index(names, name); exact >= 0 {
		return exact
	}
	found := -1
	for i, candidate := range names {
		if strings.EqualFold(candidate, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// KeyOf returns the key among a row's values.
func (s *Schema) KeyOf(values []Value) Key {
	key := make(Key, len(s.Key))
	for i, column := range s.Key {
		key[i] = values[column]
	}
	return key
}

// RowOf returns a row that has a key and no other values.
func (s *Schema) RowOf(key Key) []Value {
	values := slices.Repeat([]Value{{Kind: Absent}}, len(s.Columns))
	for i, column := range s.Key {
		values[column] = key[i]
	}
	return values
}
