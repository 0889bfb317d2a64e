package mapping

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tidemark/internal/config"
)

// compileKey sets the output's key and checks that a delete, which carries only the source's key, can find its row.
func (m *Mapping) compileKey(dest *config.Destination) (err error) {
	switch {
	case m.appends:
		return nil
	case len(dest.Key) > 0:
		m.output.Key, err = m.namedKey(dest)
	default:
		m.output.Key, err = m.followedKey(dest)
	}
	mistakes := []error{err}
	for _, index := range m.output.Key {
		f := &m.fields[index]
		f.inKey = true
		if input := m.inputOutsideKey(f); input != "" && !m.ignoresDeletes {
			mistakes = append(mistakes, &config.Error{
				Place:  f.place,
				Cause:  fmt.Sprintf("the key column %q depends on %s, which is not in the key of table %s, so a delete could not find its row", f.column.Name, input, m.source.Table),
				Remedy: "derive the key from the source's key and constants, or write deletes: ignore",
			})
		}
	}
	return errors.Join(mistakes...)
}

func (m *Mapping) namedKey(dest *config.Destination) ([]int, error) {
	var key []int
	for _, name := range dest.Key {
		switch index := m.output.Find(name); {
		case index < 0:
			return nil, &config.Error{
				Place:  dest.Place,
				Cause:  fmt.Sprintf("the key column %q is not in the output for table %s", name, m.source.Table),
				Remedy: suggestColumn(name, m.output.Names()),
			}
		case slices.Contains(key, index):
			return nil, &config.Error{Place: dest.Place, Cause: fmt.Sprintf("the key lists %q twice", name), Remedy: "keep one of them"}
		default:
			key = append(key, index)
		}
	}
	return key, nil
}

func (m *Mapping) followedKey(dest *config.Destination) ([]int, error) {
	if len(m.source.Key) == 0 {
		return nil, &config.Error{
			Place:  dest.Place,
			Cause:  fmt.Sprintf("table %s has no key", m.source.Table),
			Remedy: "name its identifying columns with key on the broadcast, or write mode: append",
		}
	}
	var key []int
	for _, column := range m.source.Key {
		index := m.successor(column)
		if index < 0 {
			return nil, &config.Error{
				Place:  dest.Place,
				Cause:  fmt.Sprintf("the key column %q of table %s is not in the output", m.source.Columns[column].Name, m.source.Table),
				Remedy: "keep it, under any name, or say which columns match rows with key",
			}
		}
		key = append(key, index)
	}
	return key, nil
}

// successor returns the output column that stands for one of the source's, or -1: the
// column of that name if it is copied or computed from it, or else the first copy.
func (m *Mapping) successor(column int) int {
	if index := m.output.Find(m.source.Columns[column].Name); index >= 0 && slices.Contains(m.fields[index].reads(), column) {
		return index
	}
	return slices.IndexFunc(m.fields, func(f field) bool { return f.copyOf == column })
}

// reads returns the source's columns that the field depends on.
func (f *field) reads() []int {
	switch {
	case f.copyOf >= 0:
		return []int{f.copyOf}
	case f.program != nil:
		return f.program.reads
	default:
		return nil
	}
}

// inputOutsideKey names something other than the source's key that a field depends on, or returns "".
func (m *Mapping) inputOutsideKey(f *field) string {
	for _, column := range f.reads() {
		if !m.source.IsKey(column) {
			return fmt.Sprintf("%q", m.source.Columns[column].Name)
		}
	}
	switch {
	case f.program == nil:
		return ""
	case f.program.looksUp:
		return "lookup()"
	default:
		return f.program.changes
	}
}
