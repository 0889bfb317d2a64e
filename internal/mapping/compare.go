package mapping

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"github.com/cockroachdb/apd/v3"
)

// ordered reports whether values of two single kinds have an order.
func ordered(a, b kind) bool {
	both := a | b
	return both.within(number) || both.within(moment|text) || both.within(duration|text) || both.within(uuid|text) ||
		both == binary || both == boolean
}

// equatable reports whether values of two single kinds can be equal.
func equatable(a, b kind) bool { return ordered(a, b) || (a | b).within(container) }

// compare orders values that are not NULL. Text that meets a moment or a time is read as one.
func (f *frame) compare(a, b value) (int, error) {
	var err error
	switch both := a.kind | b.kind; {
	case !ordered(a.kind, b.kind):
		return 0, fmt.Errorf("cannot compare %s with %s", a, b)
	case both.is(number):
		return f.compareNumbers(a, b), nil
	case both.within(text | binary | uuid):
		return bytes.Compare(a.bytes, b.bytes), f.spend(min(len(a.bytes), len(b.bytes)))
	case a.kind == text:
		a, err = readAs(a, b.kind)
	case b.kind == text:
		b, err = readAs(b, a.kind)
	}
	return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.nanos, b.nanos)), err
}

// readAs reads text as a duration or else as a moment.
func readAs(v value, wanted kind) (value, error) {
	if wanted == duration {
		return parseClock(v.bytes)
	}
	return parseMoment(v.bytes)
}

// compareNumbers is exact. As in PostgreSQL, NaN equals itself and is above every other number.
func (f *frame) compareNumbers(a, b value) int {
	if a.isSmallInt() && b.isSmallInt() {
		return cmp.Compare(a.n, b.n)
	}
	if a.isNaN() || b.isNaN() {
		return int(boolValue(a.isNaN()).n - boolValue(b.isNaN()).n)
	}
	if a.isExactlyFloat() && b.isExactlyFloat() {
		x, _ := toFloat(a)
		y, _ := toFloat(b)
		return cmp.Compare(x.float(), y.float())
	}
	return f.asDecimal(a).Cmp(f.asDecimal(b))
}

func (v value) isNaN() bool {
	return v.kind == float && math.IsNaN(v.float()) || v.big != nil && v.big.Form == apd.NaN
}

func (v value) isExactlyFloat() bool {
	return v.kind == float || v.isSmallInt() && v.n < 1<<53 && v.n > -1<<53
}

// equal holds for two NULLs, and never for values that cannot be compared.
func (f *frame) equal(a, b value) (bool, error) {
	switch {
	case a.kind == null || b.kind == null:
		return a.kind == b.kind, nil
	case a.isList() && b.isList():
		return f.equalLists(a, b)
	case a.isObject() && b.isObject():
		return f.equalObjects(a, b)
	case !ordered(a.kind, b.kind):
		return false, nil
	}
	order, err := f.compare(a, b)
	return err == nil && order == 0, f.spend(0)
}

func (f *frame) equalLists(a, b value) (bool, error) {
	left, err := f.itemsOf(a)
	if err != nil {
		return false, err
	}
	right, err := f.itemsOf(b)
	same := err == nil && len(left) == len(right)
	for i := 0; same && i < len(left); i++ {
		same, err = f.equal(left[i], right[i])
	}
	return same, err
}

func (f *frame) equalObjects(a, b value) (bool, error) {
	var fields [2]map[string]value
	for side, object := range []value{a, b} {
		names, values, err := f.members(object)
		if err != nil {
			return false, err
		}
		fields[side] = map[string]value{}
		for i, name := range names {
			fields[side][string(name.bytes)] = values[i]
		}
	}
	for name, left := range fields[0] {
		right, found := fields[1][name]
		if same, err := f.equal(left, right); !found || !same {
			return false, err
		}
	}
	return len(fields[0]) == len(fields[1]), nil
}

// contains reports whether a list has an item equal to v, or an object a field of that name.
func (f *frame) contains(collection, v value) (bool, error) {
	if collection.isObject() {
		_, found, err := f.field(collection, v.bytes)
		return found && v.kind == text, err
	}
	items, err := f.itemsOf(collection)
	for i := 0; err == nil && i < len(items); i++ {
		var same bool
		if same, err = f.equal(v, items[i]); same {
			return true, nil
		}
	}
	return false, err
}
