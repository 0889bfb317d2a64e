package mapping

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

var listFunctions = map[string]function{
	"len":    {takes: []kind{text | binary | container}, gives: integer, call: length},
	"..":     {takes: []kind{integer, integer}, gives: list, items: integer, call: integerRange},
	"join":   {takes: []kind{container, text}, optional: 1, gives: text, call: join},
	"toJSON": {takes: []kind{anything}, gives: text, call: toJSON},
	"fromJSON": {takes: []kind{text}, gives: anyJSON, call: func(f *frame, args []value) (value, error) {
		if !json.Valid(args[0].bytes) {
			return value{}, notA("JSON", args[0].bytes)
		}
		return f.parseJSON(args[0].bytes)
	}},
	"[:]": {takes: []kind{text | binary | container, integer, integer}, infer: inferSlice, call: func(f *frame, args []value) (value, error) {
		return f.slice(args[0], args[1].clamped(), args[2].clamped())
	}},
	"first": {takes: []kind{container}, infer: inferItem, call: func(f *frame, args []value) (value, error) {
		return f.get(args[0], intValue(0))
	}},
	"last": {takes: []kind{container}, infer: inferItem, call: func(f *frame, args []value) (value, error) {
		return f.get(args[0], intValue(-1))
	}},
	"get": {takes: []kind{container, text | integer}, infer: inferItem, call: func(f *frame, args []value) (value, error) {
		return f.get(args[0], args[1])
	}},
	"keys": {takes: []kind{document}, gives: list, items: text, call: func(f *frame, args []value) (value, error) {
		names, _, err := f.members(args[0])
		return listValue(names), err
	}},
	"values": {takes: []kind{document}, gives: list, items: anyJSON, call: func(f *frame, args []value) (value, error) {
		_, values, err := f.members(args[0])
		return listValue(values), err
	}},
}

func inferItem(args []*term) (gives, items kind) { return args[0].itemKinds(), null }

func inferSlice(args []*term) (gives, items kind) {
	if gives = args[0].kinds & (text | binary); args[0].kinds.is(container) {
		gives |= list
	}
	return gives, args[0].itemKinds()
}

func length(f *frame, args []value) (value, error) {
	switch v := args[0]; v.kind {
	case text:
		return intValue(int64(utf8.RuneCount(v.bytes))), nil
	case binary:
		return intValue(int64(len(v.bytes))), nil
	case list:
		return intValue(int64(len(*v.items))), nil
	default:
		var count int64
		err := f.walk(v, func(string, []byte) error {
			count++
			return nil
		})
		return intValue(count), err
	}
}

func integerRange(f *frame, args []value) (value, error) {
	low, high := args[0].n, args[1].n
	span, fits := calculateSmall("-", high, low)
	if !fits || args[0].big != nil || args[1].big != nil {
		return value{}, errBudget
	}
	count := int(min(max(span, -1), int64(f.budget))) + 1
	if err := f.spend(itemCost * count); err != nil {
		return value{}, err
	}
	items := make([]value, count)
	for i := range items {
		items[i] = intValue(low + int64(i))
	}
	return listValue(items), nil
}

// join leaves out NULLs, as SQL's concat_ws does.
func join(f *frame, args []value) (value, error) {
	items, err := f.itemsOf(args[0])
	if err != nil {
		return value{}, err
	}
	var joined, separator []byte
	for _, item := range items {
		if item.kind == null {
			continue
		}
		if item.kind != text {
			return value{}, fmt.Errorf("join() takes a list of text, and this one holds the %s", item)
		}
		if err := f.spend(len(separator) + len(item.bytes)); err != nil {
			return value{}, err
		}
		if joined = append(append(joined, separator...), item.bytes...); len(args) == 2 {
			separator = args[1].bytes
		}
	}
	return textValue(joined), nil
}

func toJSON(f *frame, args []value) (value, error) {
	encoded, err := f.appendJSON(nil, args[0])
	return textValue(encoded), err
}
