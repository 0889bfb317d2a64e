package record

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
)

// AppendJSON appends v as users see it in JSON: numbers with every digit, times in
// RFC 3339, bytes in base64. What JSON has no form for, such as NaN, is a string.
func (v Value) AppendJSON(dst []byte) []byte {
	text := v.Bytes
	switch v.Kind {
	case Null, Absent:
		return append(dst, "null"...)
	case Bool, Int, Decimal, Float, JSON:
		if text = spelled(v); json.Valid(text) {
			return append(dst, text...)
		}
	case Bytes:
		text = base64.StdEncoding.AppendEncode(nil, text)
	case Timestamp, Instant:
		text = bytes.Replace(bytes.Replace(text, []byte(" "), []byte("T"), 1), []byte("+00"), []byte("Z"), 1)
	}
	return appendJSONString(dst, string(text))
}

func appendJSONString(dst []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return append(dst, quoted...)
}

// JSON returns the row as an object, without its Absent columns.
func (r Row) JSON() json.RawMessage {
	return Key(r.Values(nil)).JSON(r.Schema().Names())
}

// KeyJSON returns the row's key as an object.
func (r Row) KeyJSON() json.RawMessage {
	return r.Key().JSON(r.Schema().KeyNames())
}

// JSON returns the values as an object with these names, without those that are Absent.
func (k Key) JSON(names []string) json.RawMessage {
	out := []byte{'{'}
	for i, v := range k {
		if v.Kind == Absent {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = v.AppendJSON(append(appendJSONString(out, names[i]), ':'))
	}
	return append(out, '}')
}
