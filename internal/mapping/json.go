package mapping

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"example.com/tidemark/internal/record"
)

// parseJSON returns a JSON scalar as the value that it is. An object or an array stays text
// until a part of it is asked for, and then only that level is read.
func (f *frame) parseJSON(raw []byte) (value, error) {
	raw = bytes.TrimSpace(raw)
	switch {
	case len(raw) == 0:
		return value{}, notA("JSON", raw)
	case raw[0] == '{' || raw[0] == '[':
		return value{kind: document, bytes: raw}, nil
	case raw[0] == '"':
		var s string
		err := f.unmarshal(raw, &s)
		return textValue([]byte(s)), err
	case string(raw) == "null":
		return value{}, nil
	case string(raw) == "true" || string(raw) == "false":
		return boolValue(raw[0] == 't'), nil
	default:
		return f.parseExact(raw, integer)
	}
}

func (f *frame) unmarshal(raw []byte, target any) error {
	if err := f.spend(len(raw)); err != nil {
		return err
	}
	if json.Unmarshal(raw, target) != nil {
		return notA("JSON", raw)
	}
	return nil
}

func (v value) isObject() bool { return v.kind == document && v.bytes[0] == '{' }
func (v value) isList() bool   { return v.kind == list || v.kind == document && v.bytes[0] == '[' }

// walk calls visit for each member of a document, with an empty name in an array. It
// pays for each as it goes, so that a huge document is given up before it fills memory.
func (f *frame) walk(v value, visit func(name string, raw []byte) error) error {
	if err := f.spend(len(v.bytes)); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(v.bytes))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var name json.Token
		var raw json.RawMessage
		if v.isObject() {
			name, err = decoder.Token()
		}
		if err != nil || decoder.Decode(&raw) != nil {
			return notA("JSON", v.bytes)
		}
		if err = f.spend(itemCost); err == nil {
			key, _ := name.(string)
			err = visit(key, raw)
		}
	}
	return err
}

// field returns an object's member, which is NULL if it is not there. Of two with one name the last counts.
func (f *frame) field(object value, name []byte) (member value, found bool, err error) {
	var last []byte
	err = f.walk(object, func(key string, raw []byte) error {
		if key == string(name) {
			last = raw
		}
		return nil
	})
	if err != nil || last == nil {
		return value{}, false, err
	}
	member, err = f.parseJSON(last)
	return member, true, err
}

// members returns a document's names and values in its own order.
func (f *frame) members(v value) (names, values []value, err error) {
	err = f.walk(v, func(name string, raw []byte) error {
		member, err := f.parseJSON(raw)
		if values = append(values, member); v.isObject() {
			names = append(names, textValue([]byte(name)))
		}
		return err
	})
	return names, values, err
}

// itemsOf returns the items of a list or of a JSON array, and pays for one visit to each.
func (f *frame) itemsOf(v value) ([]value, error) {
	switch {
	case v.kind == list:
		return *v.items, f.spend(itemCost * len(*v.items))
	case v.isList():
		_, items, err := f.members(v)
		return items, err
	default:
		return nil, fmt.Errorf("the %s is not a list", v)
	}
}

func (f *frame) appendJSON(dst []byte, v value) ([]byte, error) {
	if err := f.spend(itemCost + len(v.bytes)); err != nil {
		return nil, err
	}
	switch v.kind {
	case null:
		return append(dst, "null"...), nil
	case boolean, document:
		return appendScalar(dst, v), nil
	case list:
		dst = append(dst, '[')
		for i, item := range *v.items {
			if i > 0 {
				dst = append(dst, ',')
			}
			var err error
			if dst, err = f.appendJSON(dst, item); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	default:
		if v.kind == text && !utf8.Valid(v.bytes) {
			return nil, notA("UTF-8 text", v.bytes)
		}
		spelled := appendScalar(nil, v)
		return record.Value{Kind: v.kind.recordKind(), Bytes: spelled}.AppendJSON(dst), f.spend(len(spelled) - len(v.bytes))
	}
}

// newObject makes a document of names and values that alternate.
func (f *frame) newObject(pairs []value) (value, error) {
	out := []byte{'{'}
	for i, v := range pairs {
		switch {
		case i%2 == 1:
			out = append(out, ':')
		case v.kind != text:
			return value{}, fmt.Errorf("the name of a field must be text, not %s", v)
		case i > 0:
			out = append(out, ',')
		}
		var err error
		if out, err = f.appendJSON(out, v); err != nil {
			return value{}, err
		}
	}
	return value{kind: document, bytes: append(out, '}')}, nil
}
