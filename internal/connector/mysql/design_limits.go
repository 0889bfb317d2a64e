package mysql

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tidemark/internal/record"
)

// InnoDB's limits with its usual 16 KB pages, in bytes.
const (
	keyLimit  = 3072
	rowLimit  = 65535 // For all columns, where a TEXT or a BLOB counts as a pointer.
	pageLimit = 8100  // For what cannot leave the row's page.

	longestInline = 255 // A column that cannot be longer always stays in the page.
	lobInRow      = 12
	lobInPage     = 41
	unbounded     = 1 << 32
)

// size returns the most bytes that a value takes, or a little more.
func (n native) size() int {
	t, _ := n.recordType()
	switch {
	case n.isString():
		return n.first * n.characterBytes()
	case n.name == "enum", n.name == "set":
		return 8
	case t.Kind == record.UUID, n.name == "inet4", n.name == "inet6":
		return 16
	case t.Kind == record.Text, t.Kind == record.Bytes, t.Kind == record.JSON:
		return unbounded
	case t.Kind == record.Decimal:
		return t.Precision/2 + 2
	case t.Bits > 0:
		return (t.Bits + 7) / 8
	default:
		return 8
	}
}

// isString reports whether the type has a length of the user's choice.
func (n native) isString() bool {
	return n.name == "char" || n.name == "varchar" || n.name == "binary" || n.name == "varbinary"
}

// fitKey shortens the key's columns so that they fit one index. The narrow ones keep their
// size, and the wide ones share what is left.
func (d *designer) fitKey() {
	size := func(column int) int { return parseNative(d.natives[column]).size() }
	narrowFirst := slices.SortedStableFunc(slices.Values(d.schema.Key), func(a, b int) int { return cmp.Compare(size(a), size(b)) })
	room := keyLimit
	for i, column := range narrowFirst {
		n, share := parseNative(d.natives[column]), room/(len(narrowFirst)-i)
		switch {
		case n.size() <= share:
		case n.charset != "":
			d.natives[column] = collated(fmt.Sprintf("varchar(%d)", share/n.characterBytes()), n.charset, n.collation)
		case n.name == "json":
			d.natives[column] = d.exactText(fmt.Sprintf("varchar(%d)", share/widestCharacter["utf8mb4"]))
		default:
			d.natives[column] = fmt.Sprintf("varbinary(%d)", share)
		}
		room -= size(column)
	}
}

// fitRow turns strings into TEXT and BLOB, widest first, until the row is within both limits.
func (d *designer) fitRow() {
	d.shrink(rowLimit, func(size int) int {
		if size == unbounded {
			return lobInRow
		}
		return size + 2
	})
	d.shrink(pageLimit, func(size int) int {
		if size > longestInline {
			return lobInPage
		}
		return size + 1
	})
}

func (d *designer) shrink(limit int, cost func(size int) int) {
	total := (len(d.natives) + 7) / 8 // A bit for each NULL.
	var candidates []int
	costs := make([]int, len(d.natives))
	for column, text := range d.natives {
		n := parseNative(text)
		costs[column] = cost(n.size())
		total += costs[column]
		if n.isString() && !d.schema.IsKey(column) && costs[column] > cost(unbounded) {
			candidates = append(candidates, column)
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(costs[b], costs[a]) })
	for _, column := range candidates {
		if total <= limit {
			return
		}
		d.natives[column] = lobFor(parseNative(d.natives[column]))
		total -= costs[column] - cost(unbounded)
	}
}

// lobFor returns the TEXT or BLOB that holds all of a string type's values.
func lobFor(n native) string {
	prefix := "long"
	if n.size() <= lobBytes["text"] {
		prefix = ""
	} else if n.size() <= lobBytes["mediumtext"] {
		prefix = "medium"
	}
	if n.charset == "" {
		return prefix + "blob"
	}
	return collated(prefix+"text", n.charset, n.collation)
}
