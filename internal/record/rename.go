package record

import "slices"

// RenamedFrom returns the index among an earlier layout's columns of the one that was renamed to
// column, or -1. It holds only where new columns always come last: then a new name in an old
// one's place, with its type and ahead of a column that both layouts have, was not dropped and added.
func RenamedFrom(then, now []Column, column int) int {
	has := func(columns []Column, c Column) bool {
		return slices.ContainsFunc(columns, func(other Column) bool { return other.Name == c.Name })
	}
	if has(then, now[column]) {
		return -1
	}
	// Between the nearest columns on either side that both have, each must have as many.
	start, end := column, column
	for start > 0 && !has(then, now[start-1]) {
		start--
	}
	for end < len(now) && !has(then, now[end]) {
		end++
	}
	if end == len(now) {
		return -1
	}
	thenEnd := slices.IndexFunc(then, func(c Column) bool { return c.Name == now[end].Name })
	thenStart := thenEnd
	for thenStart > 0 && !has(now, then[thenStart-1]) {
		thenStart--
	}
	if old := thenStart + column - start; thenEnd-thenStart == end-start && then[old].Type == now[column].Type {
		return old
	}
	return -1
}
