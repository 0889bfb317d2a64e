package mapping

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/tidemark/internal/record"
)

var edgeIntegers = rapid.SampledFrom([]int64{0, 1, -1, math.MaxInt64, math.MinInt64, 1 << 32, 1<<53 + 1, 3037000500})

func drawNumber(t *rapid.T, label string) (record.Value, *big.Rat) {
	v := record.IntValue(rapid.OneOf(rapid.Int64(), edgeIntegers).Draw(t, label))
	switch rapid.IntRange(0, 3).Draw(t, label+" kind") {
	case 0:
		v = cell(record.Int, strconv.FormatUint(rapid.Uint64().Draw(t, label), 10))
	case 1:
		v = cell(record.Decimal, rapid.StringMatching(`-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?`).Draw(t, label))
	}
	rat, _ := new(big.Rat).SetString(v.String())
	return v, rat
}

// calculated returns the number that an expression of a and b gives, or nil for a refusal.
func calculated(t *rapid.T, source string, a, b record.Value) *big.Rat {
	schema := &record.Schema{Columns: []record.Column{column("a", a.Kind), column("b", b.Kind)}}
	kind, digits, _ := strings.Cut(evaluate(source, schema, []record.Value{a, b}), " ")
	if kind == "refused:" {
		return nil
	}
	rat, ok := new(big.Rat).SetString(digits)
	if !ok || strings.ContainsAny(digits, "eE") || rat.Sign() == 0 && digits[0] == '-' {
		t.Fatalf("%s is %s %s", source, kind, digits)
	}
	return rat
}

func rounded(x *big.Rat, places int) *big.Rat {
	result, _ := new(big.Rat).SetString(x.FloatString(places))
	return result
}

func truncated(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom())) }

func floored(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

// quotient follows the manual's rule for division.
func quotient(x, y *big.Rat, dividend record.Value) *big.Rat {
	q := new(big.Rat).Quo(x, y)
	_, fraction, _ := strings.Cut(dividend.String(), ".")
	places := max(20, len(fraction))
	if small, ok := strings.CutPrefix(new(big.Rat).Abs(q).FloatString(300), "0."); ok && q.Sign() != 0 {
		places = max(places, len(small)-len(strings.TrimLeft(small, "0"))+20)
	}
	return rounded(q, places)
}

func TestArithmeticAgreesWithMathBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, x := drawNumber(t, "a")
		b, y := drawNumber(t, "b")
		want := map[string]*big.Rat{
			"decimal(a + b)": new(big.Rat).Add(x, y), "decimal(a - b)": new(big.Rat).Sub(x, y),
			"decimal(a * b)": new(big.Rat).Mul(x, y), "a ** 3": new(big.Rat).Mul(x, new(big.Rat).Mul(x, x)),
			"decimal(abs(a))": new(big.Rat).Abs(x), "decimal(-a)": new(big.Rat).Neg(x),
			"decimal(round(a))": rounded(x, 0), "decimal(round(a, 3))": rounded(x, 3),
			"decimal(int(a))": truncated(x), "decimal(floor(a))": floored(x),
			"decimal(-ceil(-a))": floored(x), "a < b ? -1 : a == b ? 0 : 1": big.NewRat(int64(x.Cmp(y)), 1),
			"a / b": nil, "decimal(a % b)": nil,
		}
		if y.Sign() != 0 {
			want["a / b"] = quotient(x, y, a)
			want["decimal(a % b)"] = new(big.Rat).Sub(x, new(big.Rat).Mul(y, truncated(new(big.Rat).Quo(x, y))))
		}
		if want["a * b"] = want["decimal(a * b)"]; a.Kind == record.Int && b.Kind == record.Int && !want["a * b"].Num().IsInt64() {
			want["a * b"] = nil
		}
		for source, want := range want {
			if got := calculated(t, source, a, b); (got == nil) != (want == nil) || got != nil && got.Cmp(want) != 0 {
				t.Fatalf("%s of %s and %s is %v, want %v", source, a, b, got, want)
			}
		}
	})
}

func TestInstantsAgreeWithTime(t *testing.T) {
	schema := &record.Schema{Columns: []record.Column{column("a", record.Instant)}}
	rapid.Check(t, func(t *rapid.T) {
		start := time.UnixMicro(rapid.Int64Range(-5e16, 2e17).Draw(t, "start"))
		step := time.Duration(rapid.Int64Range(-1e15, 1e15).Draw(t, "step")) * time.Microsecond
		got := evaluate(`a + duration("`+step.String()+`")`, schema, []record.Value{record.InstantValue(start)})
		if want := "timestamp with time zone " + record.InstantValue(start.Add(step)).String(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
