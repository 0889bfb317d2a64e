package mapping

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
)

var textFunctions = map[string]function{
	"contains":    textTest(bytes.Contains),
	"startsWith":  textTest(bytes.HasPrefix),
	"endsWith":    textTest(bytes.HasSuffix),
	"hasPrefix":   textTest(bytes.HasPrefix),
	"hasSuffix":   textTest(bytes.HasSuffix),
	"indexOf":     textSearch(bytes.Index),
	"lastIndexOf": textSearch(bytes.LastIndex),
	"upper":       changeCase(bytes.ToUpper),
	"lower":       changeCase(bytes.ToLower),
	"trimPrefix":  trimAffix(bytes.TrimPrefix),
	"trimSuffix":  trimAffix(bytes.TrimSuffix),
	"split":       splitter(bytes.SplitN),
	"splitAfter":  splitter(bytes.SplitAfterN),
	"trim": {takes: []kind{text, text}, optional: 1, gives: text, call: func(_ *frame, args []value) (value, error) {
		if len(args) == 2 {
			return textValue(bytes.Trim(args[0].bytes, string(args[1].bytes))), nil
		}
		return textValue(bytes.TrimSpace(args[0].bytes)), nil
	}},
	"replace": {takes: []kind{text, text, text, integer}, optional: 1, gives: text, call: replace},
	"repeat":  {takes: []kind{text, integer}, gives: text, call: repeat},
	"string":  {takes: []kind{anything}, gives: text, call: convertToText},
	"type": {takes: []kind{anything}, gives: text, call: func(_ *frame, args []value) (value, error) {
		return textValue([]byte(args[0].kind.String())), nil
	}},
	"toBase64": {takes: []kind{text | binary}, gives: text, call: func(_ *frame, args []value) (value, error) {
		return textValue(base64.StdEncoding.AppendEncode(nil, args[0].bytes)), nil
	}},
	"fromBase64": {takes: []kind{text}, gives: text, call: func(_ *frame, args []value) (value, error) {
		decoded, err := base64.StdEncoding.AppendDecode(nil, args[0].bytes)
		if err != nil || !utf8.Valid(decoded) {
			return value{}, notA("text in base64", args[0].bytes)
		}
		return textValue(decoded), nil
	}},
}

func textTest(test func(a, b []byte) bool) function {
	return function{takes: []kind{text, text}, gives: boolean, call: func(_ *frame, args []value) (value, error) {
		return boolValue(test(args[0].bytes, args[1].bytes)), nil
	}}
}

// textSearch counts in characters, as slices do.
func textSearch(search func(a, b []byte) int) function {
	return function{takes: []kind{text, text}, gives: integer, call: func(_ *frame, args []value) (value, error) {
		index := search(args[0].bytes, args[1].bytes)
		if index > 0 {
			index = utf8.RuneCount(args[0].bytes[:index])
		}
		return intValue(int64(index)), nil
	}}
}

func changeCase(change func([]byte) []byte) function {
	return function{takes: []kind{text}, gives: text, call: func(_ *frame, args []value) (value, error) {
		if !utf8.Valid(args[0].bytes) {
			return value{}, notA("UTF-8 text", args[0].bytes)
		}
		return textValue(change(args[0].bytes)), nil
	}}
}

func trimAffix(trim func(a, b []byte) []byte) function {
	return function{takes: []kind{text, text}, gives: text, call: func(_ *frame, args []value) (value, error) {
		return textValue(trim(args[0].bytes, args[1].bytes)), nil
	}}
}

// limited returns count, or the optional argument at index if that is smaller and not negative.
func limited(count int, args []value, index int) int {
	if index < len(args) && args[index].clamped() >= 0 {
		return int(min(int64(count), args[index].clamped()))
	}
	return count
}

func splitter(split func(a, separator []byte, n int) [][]byte) function {
	call := func(f *frame, args []value) (value, error) {
		count := limited(bytes.Count(args[0].bytes, args[1].bytes)+1, args, 2)
		if err := f.spend(itemCost * count); err != nil {
			return value{}, err
		}
		items := make([]value, 0, count)
		for _, part := range split(args[0].bytes, args[1].bytes, count) {
			items = append(items, textValue(part))
		}
		return listValue(items), nil
	}
	return function{takes: []kind{text, text, integer}, optional: 1, gives: list, items: text, call: call}
}

func replace(f *frame, args []value) (value, error) {
	count := limited(bytes.Count(args[0].bytes, args[1].bytes), args, 3)
	if err := f.spend(count * len(args[2].bytes)); err != nil {
		return value{}, err
	}
	return textValue(bytes.Replace(args[0].bytes, args[1].bytes, args[2].bytes, count)), nil
}

func repeat(f *frame, args []value) (value, error) {
	count := int(min(max(args[1].clamped(), 0), int64(f.budget)+1))
	if err := f.spend(count * len(args[0].bytes)); err != nil {
		return value{}, err
	}
	return textValue(bytes.Repeat(args[0].bytes, count)), nil
}

func convertToText(f *frame, args []value) (value, error) {
	switch v := args[0]; {
	case v.kind == list:
		return toJSON(f, args)
	case v.kind == binary && !utf8.Valid(v.bytes):
		return value{}, notA("UTF-8 text", v.bytes)
	case v.kind.is(text | binary | uuid | document):
		return textValue(v.bytes), nil
	default:
		spelled := appendScalar(nil, v)
		return textValue(spelled), f.spend(len(spelled))
	}
}

// matches compiles a written pattern once, and any other for each row.
func (c *compiler) matches(node *ast.BinaryNode) (*term, error) {
	args, err := c.compileAll(node.Left, node.Right)
	if err != nil {
		return nil, err
	}
	var written *regexp.Regexp
	if pattern := args[1].constant; pattern != nil && pattern.kind == text {
		if written, err = regexp.Compile(string(pattern.bytes)); err != nil {
			return nil, c.fail(err.Error(), "write the pattern in RE2 syntax")
		}
	}
	match := func(f *frame, args []value) (_ value, err error) {
		pattern := written
		if pattern == nil {
			if err := f.spend(itemCost * itemCost * len(args[1].bytes)); err != nil {
				return value{}, err
			}
			if pattern, err = regexp.Compile(string(args[1].bytes)); err != nil {
				return value{}, fmt.Errorf("the %s is not a pattern", args[1])
			}
		}
		return boolValue(pattern.Match(args[0].bytes)), nil
	}
	return c.apply("matches", &function{takes: []kind{text, text}, gives: boolean, call: match}, args)
}
