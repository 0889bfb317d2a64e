package mapping

import (
	"bytes"
	"fmt"

	"github.com/cockroachdb/apd/v3"

	"example.com/tidemark/internal/record"
)

const truncate = apd.RoundDown

var numberFunctions = map[string]function{
	"!":   {takes: []kind{boolean}, gives: boolean, call: not},
	"not": {takes: []kind{boolean}, gives: boolean, call: not},
	"+": {takes: []kind{number}, infer: sameAsFirst(number), call: func(_ *frame, args []value) (value, error) {
		return args[0], nil
	}},
	"-": {takes: []kind{number | duration}, infer: sameAsFirst(number | duration), call: func(f *frame, args []value) (value, error) {
		return f.negate(args[0])
	}},
	"abs": {takes: []kind{number}, infer: sameAsFirst(number), call: func(f *frame, args []value) (value, error) {
		if f.compareNumbers(args[0], intValue(0)) < 0 {
			return f.negate(args[0])
		}
		return args[0], nil
	}},
	"round":   {takes: []kind{number, integer}, optional: 1, infer: sameAsFirst(number), call: rounder(apd.RoundHalfUp)},
	"floor":   {takes: []kind{number}, infer: sameAsFirst(number), call: rounder(apd.RoundFloor)},
	"ceil":    {takes: []kind{number}, infer: sameAsFirst(number), call: rounder(apd.RoundCeiling)},
	"min":     extreme(-1),
	"max":     extreme(+1),
	"int":     {takes: []kind{number | text | boolean}, gives: integer, call: convertToInt},
	"decimal": {takes: []kind{number | text}, gives: decimal, call: convertToDecimal},
	"float": {takes: []kind{number | text}, gives: float, call: func(_ *frame, args []value) (value, error) {
		if args[0].kind == text {
			return parseFloat(bytes.TrimSpace(args[0].bytes))
		}
		return toFloat(args[0])
	}},
}

func not(_ *frame, args []value) (value, error) { return boolValue(!args[0].isTrue()), nil }

// clamped returns an integer that counts something; one beyond 64 bits is as good as the largest.
func (v value) clamped() int64 {
	if v.big != nil {
		return int64(v.big.Sign()) * (1<<63 - 1)
	}
	return v.n
}

func rounder(rounding apd.Rounder) func(*frame, []value) (value, error) {
	return func(f *frame, args []value) (value, error) {
		if len(args) == 2 {
			return f.round(args[0], args[1].clamped(), rounding)
		}
		return f.round(args[0], 0, rounding)
	}
}

// extreme is min or max, of its arguments and of the items of any list among them.
func extreme(direction int) function {
	const sortable = number | moment | duration
	infer := func(args []*term) (gives, items kind) {
		for _, arg := range args {
			gives |= (arg.kinds | arg.itemKinds()) & sortable
		}
		return gives, null
	}
	var best func(f *frame, values []value) (value, error)
	best = func(f *frame, values []value) (found value, err error) {
		for i, v := range values {
			if v.isList() {
				var items []value
				if items, err = f.itemsOf(v); err == nil {
					v, err = best(f, items)
				}
			}
			if err != nil || v.kind == null {
				return value{}, err
			}
			if !v.kind.is(sortable) {
				return value{}, fmt.Errorf("the %s is not a number, a date or a duration", v)
			}
			order := direction
			if i > 0 {
				if order, err = f.compare(v, found); err != nil {
					return value{}, err
				}
			}
			if order == direction {
				found = v
			}
		}
		return found, nil
	}
	return function{takes: []kind{sortable | container}, variadic: true, infer: infer, call: best}
}

// convertToInt drops the fraction of a number. Text must be a whole number.
func convertToInt(f *frame, args []value) (value, error) {
	v := args[0]
	if v.kind == boolean || v.isSmallInt() {
		return intValue(v.n), nil
	}
	given, err := convertToDecimal(f, args)
	if err != nil {
		return value{}, err
	}
	whole, err := f.round(given, 0, truncate)
	if err != nil {
		return value{}, err
	}
	if whole.big.Form != apd.Finite || v.kind == text && whole.big.Cmp(given.big) != 0 {
		return value{}, notA("a whole number", appendScalar(nil, v))
	}
	return f.exactValue(whole.big, integer)
}

func convertToDecimal(f *frame, args []value) (value, error) {
	switch v := args[0]; v.kind {
	case text:
		parsed, err := f.parseExact(bytes.TrimSpace(v.bytes), decimal)
		if err == nil && parsed.big.Form != apd.Finite {
			return value{}, notA("a number", v.bytes)
		}
		return parsed, err
	case float:
		return f.parseExact(record.AppendFloat(nil, v.float(), 64), decimal)
	default:
		return value{kind: decimal, big: f.asDecimal(v)}, nil
	}
}
