package mapping

import (
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/apd/v3"
)

// quotientDigits is the least number of places, and of significant digits, that a quotient is given.
const quotientDigits = 20

var errDivisionByZero = errors.New("division by zero")

// resultKind returns the kind of "a operator b" for single kinds, or null where it means nothing.
// The compiler and the evaluation both go by it.
func resultKind(operator string, a, b kind) kind {
	both, additive := a|b, operator == "+" || operator == "-"
	switch {
	case both == integer && operator != "/" && operator != "**":
		return integer
	case both.within(exact):
		return decimal
	case both.within(number):
		return float
	case operator == "+" && (both == text || both == binary):
		return both
	case additive && both == duration, operator == "-" && both.within(moment):
		return duration
	case operator == "*" && both == duration|integer:
		return duration
	case additive && a.is(moment) && b == duration, operator == "+" && a == duration && b.is(moment):
		return (both&moment | timestamp).widest()
	default:
		return null
	}
}

// calculate applies +, -, *, /, % or ** to values that are not NULL.
func (f *frame) calculate(operator string, a, b value) (value, error) {
	switch result := resultKind(operator, a.kind, b.kind); result {
	case null:
		return value{}, cannotApply(operator, a, b)
	case integer, decimal:
		if a.isSmallInt() && b.isSmallInt() {
			if n, fits := calculateSmall(operator, a.n, b.n); fits {
				return intValue(n), nil
			}
		}
		return f.calculateExact(operator, a, b, result)
	case float:
		return calculateFloat(operator, a, b)
	case text, binary:
		if err := f.spend(len(a.bytes) + len(b.bytes)); err != nil {
			return value{}, err
		}
		joined := make([]byte, 0, len(a.bytes)+len(b.bytes))
		return value{kind: result, bytes: append(append(joined, a.bytes...), b.bytes...)}, nil
	default:
		return calculateTime(operator, a, b, result)
	}
}

func cannotApply(operator string, a, b fmt.Stringer) error {
	return fmt.Errorf("cannot apply %s to %s and %s", operator, a, b)
}

// calculateSmall is the quick way for integers; it gives up where the result might not fit.
func calculateSmall(operator string, a, b int64) (result int64, fits bool) {
	switch operator {
	case "+":
		return a + b, (a+b > a) == (b > 0)
	case "-":
		return a - b, (a-b < a) == (b > 0)
	case "*":
		return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64)
	case "%":
		if b != 0 {
			return a % b, true
		}
	}
	return 0, false
}

func (f *frame) calculateExact(operator string, a, b value, as kind) (value, error) {
	x, err := f.finite(a)
	if err != nil {
		return value{}, err
	}
	y, err := f.finite(b)
	if err != nil {
		return value{}, err
	}
	result := f.newDecimal()
	switch operator {
	case "+":
		_, err = unrounded.Add(result, x, y)
	case "-":
		_, err = unrounded.Sub(result, x, y)
	case "*":
		_, err = unrounded.Mul(result, x, y)
	case "/":
		err = divide(result, x, y)
	case "%":
		err = remainder(result, x, y)
	default:
		err = power(result, x, y)
	}
	if err != nil {
		return value{}, err
	}
	return f.exactValue(result, as)
}

// divide rounds half away from zero at the furthest of: the 20th place, the 20th
// significant digit and the dividend's last place. Zeros at the end are dropped.
func divide(result, x, y *apd.Decimal) error {
	if y.IsZero() {
		return errDivisionByZero
	}
	places := max(quotientDigits, -int64(x.Exponent), quotientDigits-1-leadingPower(x, y))
	var scaled apd.BigInt
	scaled.Mul(&x.Coeff, powerOfTen(places+int64(x.Exponent)-int64(y.Exponent)))
	result.Negative, result.Exponent = x.Negative != y.Negative, int32(-places)
	divideRounded(result, &scaled, &y.Coeff, apd.RoundHalfUp)
	result.Reduce(result)
	return nil
}

// leadingPower returns the power of ten of the first digit of x / y.
func leadingPower(x, y *apd.Decimal) int64 {
	var alignedX, alignedY apd.BigInt
	alignedX.Mul(&x.Coeff, powerOfTen(max(0, y.NumDigits()-x.NumDigits())))
	alignedY.Mul(&y.Coeff, powerOfTen(max(0, x.NumDigits()-y.NumDigits())))
	power := x.NumDigits() + int64(x.Exponent) - y.NumDigits() - int64(y.Exponent)
	if alignedX.Cmp(&alignedY) < 0 {
		power--
	}
	return power
}

// remainder has the sign of x.
func remainder(result, x, y *apd.Decimal) error {
	if y.IsZero() {
		return errDivisionByZero
	}
	_, err := apd.BaseContext.WithPrecision(2*maxDigits).Rem(result, x, y)
	return err
}

func power(result, x, y *apd.Decimal) error {
	n, err := y.Int64()
	if err != nil {
		return fmt.Errorf("the power %s has no exact result; use a whole exponent, or float()", y.Text('f'))
	}
	if n > maxDigits || n < -maxDigits || max(n, -n)*max(x.NumDigits()-1, -int64(x.Exponent)) > maxDigits {
		return errTooManyDigits
	}
	var raised apd.Decimal
	raised.Coeff.Exp(&x.Coeff, apd.NewBigInt(max(n, -n)), nil)
	raised.Negative, raised.Exponent = x.Negative && n%2 != 0, x.Exponent*int32(max(n, -n))
	if n < 0 {
		return divide(result, apd.New(1, 0), &raised)
	}
	result.Set(&raised)
	return nil
}

func calculateFloat(operator string, a, b value) (value, error) {
	a, err := toFloat(a)
	if err != nil {
		return value{}, err
	}
	if b, err = toFloat(b); err != nil {
		return value{}, err
	}
	x, y := a.float(), b.float()
	if y == 0 && (operator == "/" || operator == "%") {
		return value{}, errDivisionByZero
	}
	var result float64
	switch operator {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		result = x / y
	case "%":
		result = math.Mod(x, y)
	default:
		result = math.Pow(x, y)
	}
	if isFinite(x) && isFinite(y) && !isFinite(result) {
		return value{}, errFloatRange
	}
	return floatValue(result), nil
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// negate takes a number or a duration.
func (f *frame) negate(v value) (value, error) {
	return f.calculate("*", v, intValue(-1))
}
