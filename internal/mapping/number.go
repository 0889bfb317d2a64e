package mapping

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// maxDigits is the size of the largest exact number, written out without an exponent.
const maxDigits = 10_000

var (
	errTooManyDigits = fmt.Errorf("the number would have more than %d digits", maxDigits)
	errFloatRange    = errors.New("the result is out of a float's range")

	// unrounded computes with every digit.
	unrounded = apd.BaseContext.WithPrecision(0)
)

// parseExact reads a number as an integer or a decimal.
func (f *frame) parseExact(b []byte, as kind) (value, error) {
	coefficient, places, short := parseShort(b)
	if short && as == integer && places == 0 {
		return intValue(coefficient), nil
	}
	d := f.newDecimal()
	if short {
		return value{kind: decimal, big: d.SetFinite(coefficient, -places)}, nil
	}
	if len(b) > maxDigits+2 {
		return value{}, errTooManyDigits
	}
	if _, _, err := d.SetString(string(b)); err != nil || d.Form == apd.NaNSignaling {
		return value{}, notA("a number", b)
	}
	if d.Form != apd.Finite {
		return value{kind: decimal, big: d}, nil
	}
	if d.Exponent != 0 {
		as = decimal
	}
	return f.exactValue(d, as)
}

// parseShort reads -12.50 and the like, of up to 18 digits, without allocating.
func parseShort(b []byte) (coefficient int64, places int32, ok bool) {
	digits, point := 0, false
	for i, c := range b {
		switch {
		case c >= '0' && c <= '9' && digits < 18:
			coefficient = coefficient*10 + int64(c-'0')
			digits++
			if point {
				places++
			}
		case c == '.' && !point:
			point = true
		case c != '-' || i > 0:
			return 0, 0, false
		}
	}
	if digits > 0 && b[0] == '-' {
		coefficient = -coefficient
	}
	return coefficient, places, digits > 0
}

// exactValue takes over a finite d and gives it the one form that values have: no positive
// exponent, no negative zero, and an integer in n if it fits.
func (f *frame) exactValue(d *apd.Decimal, as kind) (value, error) {
	digits := max(d.NumDigits()+max(0, int64(d.Exponent)), -int64(d.Exponent))
	if digits > maxDigits {
		return value{}, errTooManyDigits
	}
	if d.Exponent > 0 {
		d.Coeff.Mul(&d.Coeff, powerOfTen(int64(d.Exponent)))
		d.Exponent = 0
	}
	d.Negative = d.Negative && !d.IsZero()
	if as == integer && digits <= 19 {
		if n, err := d.Int64(); err == nil {
			return intValue(n), nil
		}
	}
	return value{kind: as, big: d}, f.spend(int(digits))
}

// asDecimal returns any number as a decimal. A float becomes the digits that it prints as.
func (f *frame) asDecimal(v value) *apd.Decimal {
	switch {
	case v.big != nil:
		return v.big
	case v.kind == float:
		d, _ := f.newDecimal().SetFloat64(v.float()) // Every float has a decimal form.
		return d
	default:
		return f.newDecimal().SetInt64(v.n)
	}
}

// finite is asDecimal for a calculation, which NaN and the infinities cannot enter.
func (f *frame) finite(v value) (*apd.Decimal, error) {
	d := f.asDecimal(v)
	if d.Form != apd.Finite {
		return nil, fmt.Errorf("cannot calculate exactly with %s", d)
	}
	return d, nil
}

func (v value) float() float64 { return math.Float64frombits(uint64(v.n)) }

func parseFloat(b []byte) (value, error) {
	x, err := strconv.ParseFloat(string(b), 64)
	if err != nil {
		return value{}, notA("a float", b)
	}
	return floatValue(x), nil
}

// toFloat returns the float nearest to a number.
func toFloat(v value) (value, error) {
	switch {
	case v.kind == float:
		return v, nil
	case v.big == nil:
		return floatValue(float64(v.n)), nil
	}
	x, err := v.big.Float64()
	if err != nil || x == 0 && !v.big.IsZero() {
		return value{}, errFloatRange
	}
	return floatValue(x), nil
}

// round keeps so many digits after the point; fewer than none rounds to tens, hundreds and so on.
// The result has v's kind.
func (f *frame) round(v value, places int64, rounding apd.Rounder) (value, error) {
	if v.kind == integer && places >= 0 {
		return v, nil
	}
	d := f.asDecimal(v)
	if d.Form != apd.Finite {
		return v, nil
	}
	if places > maxDigits || places < -maxDigits {
		return value{}, errTooManyDigits
	}
	rounded := f.newDecimal()
	rounded.Negative, rounded.Exponent = d.Negative, int32(-places)
	if cut := -places - int64(d.Exponent); cut <= 0 {
		rounded.Coeff.Mul(&d.Coeff, powerOfTen(-cut))
	} else {
		divideRounded(rounded, &d.Coeff, powerOfTen(cut), rounding)
	}
	if v.kind == float {
		return toFloat(value{kind: decimal, big: rounded})
	}
	return f.exactValue(rounded, v.kind)
}

// divideRounded sets the coefficient of a result, which has its sign already, to a / b.
func divideRounded(result *apd.Decimal, a, b *apd.BigInt, rounding apd.Rounder) {
	var rest apd.BigInt
	result.Coeff.QuoRem(a, b, &rest)
	if rest.Sign() != 0 && rounding.ShouldAddOne(&result.Coeff, result.Negative, rest.Add(&rest, &rest).Cmp(b)) {
		result.Coeff.Add(&result.Coeff, powerOfTen(0))
	}
}

var smallPowers = func() (powers [40]apd.BigInt) {
	for n := range powers {
		powers[n].Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
	}
	return powers
}()

// powerOfTen's result must not be changed.
func powerOfTen(n int64) *apd.BigInt {
	if n < int64(len(smallPowers)) {
		return &smallPowers[n]
	}
	return new(apd.BigInt).Exp(&smallPowers[1], apd.NewBigInt(n), nil)
}
