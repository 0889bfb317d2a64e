package record

import (
	"bytes"
	"flag"
	"math"
	"math/big"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// TestMain makes the properties repeatable. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var (
	integerTypes = rapid.Custom(func(t *rapid.T) Type {
		return Type{Kind: Int, Bits: rapid.IntRange(1, 64).Draw(t, "bits"), Unsigned: rapid.Bool().Draw(t, "unsigned")}
	})
	decimalTypes = rapid.Custom(func(t *rapid.T) Type {
		return decimal(rapid.IntRange(0, 30).Draw(t, "precision"), rapid.IntRange(-3, 12).Draw(t, "scale"))
	})
	floatTypes = rapid.SampledFrom([]Type{{Kind: Float, Bits: 32}, TypeOf(Float)})

	numbers = rapid.OneOf(
		rapid.Custom(func(t *rapid.T) Value { // Beside a power of two, where integer types end.
			n := new(big.Int).Lsh(big.NewInt(rapid.SampledFrom([]int64{1, -1}).Draw(t, "sign")), rapid.UintRange(0, 65).Draw(t, "power"))
			return Value{Int, n.Add(n, big.NewInt(rapid.Int64Range(-1, 1).Draw(t, "offset"))).Append(nil, 10)}
		}),
		rapid.Custom(func(t *rapid.T) Value {
			kind := rapid.SampledFrom([]Kind{Decimal, Text}).Draw(t, "kind")
			return Value{kind, []byte(rapid.StringMatching(`-?(0|[1-9][0-9]{0,20}0{0,3})(\.0{0,3}[0-9]{1,12}0{0,2})?`).Draw(t, "digits"))}
		}),
		rapid.Map(rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64), func(f float64) Value { return Value{Float, AppendFloat(nil, f, 64)} }),
		rapid.Map(rapid.Float32Range(-math.MaxFloat32, math.MaxFloat32), func(f float32) Value { return Value{Float, AppendFloat(nil, float64(f), 32)} }),
	)
)

func rational(t *rapid.T, text string) *big.Rat {
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%q is not a number", text)
	}
	return n
}

// fits says, by math/big alone, whether a type has a value that is spelled with n's digits.
func fits(t *rapid.T, n *big.Rat, to Type) bool {
	power := func(exponent int) *big.Rat { return rational(t, "1e"+strconv.Itoa(exponent)) }
	switch {
	case to.Kind == Int && to.Unsigned:
		return n.IsInt() && n.Sign() >= 0 && n.Num().BitLen() <= to.Bits
	case to.Kind == Int && n.Sign() < 0:
		return n.IsInt() && new(big.Int).Not(n.Num()).BitLen() < to.Bits
	case to.Kind == Int:
		return n.IsInt() && n.Num().BitLen() < to.Bits
	case to.Kind == Decimal:
		units := new(big.Rat).Mul(n, power(to.Scale))
		return to.Precision == 0 || units.IsInt() && units.Abs(units).Cmp(power(to.Precision)) < 0
	}
	nearest, _ := n.Float64()
	if narrow, _ := n.Float32(); to.Bits == 32 {
		nearest = float64(narrow)
	}
	return !math.IsInf(nearest, 0) && rational(t, strconv.FormatFloat(nearest, 'e', -1, to.Bits)).Cmp(n) == 0
}

func TestNumbersAreKeptOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, to := numbers.Draw(t, "value"), rapid.OneOf(integerTypes, decimalTypes, floatTypes).Draw(t, "type")
		given, n := v.Clone(), rational(t, v.String())
		converter := Converter{From: TypeOf(v.Kind), To: to}
		got, refusal := converter.Convert(v)
		switch {
		case !v.Equal(given):
			t.Fatalf("the input became %q", v)
		case (refusal == nil) != fits(t, n, to):
			t.Fatalf("%q: got %q, %v", v, got, refusal)
		case refusal != nil:
			return
		case got.Kind != to.Kind || rational(t, got.String()).Cmp(n) != 0:
			t.Fatalf("%q became %s %q", v, got.Kind, got)
		}
		if again, refusal := (&Converter{From: to, To: to}).Convert(got); refusal != nil || !again.Equal(got) {
			t.Fatalf("%q is not canonical: it converts to %q, %v", got, again, refusal)
		}
	})
}

func TestHoldsMeansNoConversion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		types := rapid.SampledFrom([]*rapid.Generator[Type]{integerTypes, decimalTypes, floatTypes}).Draw(t, "kind")
		narrow, wide := types.Draw(t, "narrow"), types.Draw(t, "wide")
		for _, v := range rapid.SliceOfN(numbers, 10, 10).Draw(t, "values") {
			v, refusal := (&Converter{To: narrow}).Convert(v)
			if refusal != nil || !wide.Holds(narrow) {
				continue
			}
			if got, refusal := (&Converter{From: narrow, To: wide}).Convert(v); refusal != nil || !got.Equal(v) {
				t.Fatalf("%q became %q, %v", v, got, refusal)
			}
		}
	})
}

var momentLayouts = map[Kind]string{Date: time.DateOnly, Timestamp: time.DateTime + ".999999999", Instant: time.DateTime + ".999999999+00"}

func TestMomentsAreKeptOrRefused(t *testing.T) {
	const day = 24 * time.Hour
	first, last := time.Date(1, 1, 3, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 29, 0, 0, 0, 0, time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		moment := time.Unix(rapid.Int64Range(first.Unix(), last.Unix()).Draw(t, "seconds"), rapid.Int64Range(0, 999_999_999).Draw(t, "nanoseconds")).UTC()
		moment = moment.Truncate(rapid.SampledFrom([]time.Duration{1, time.Microsecond, time.Millisecond, time.Second, day}).Draw(t, "unit"))
		v := Value{Kind: rapid.SampledFrom([]Kind{Date, Timestamp, Instant, Text}).Draw(t, "from")}
		switch v.Kind {
		case Text:
			v.Bytes = moment.In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone"))).AppendFormat(nil, time.RFC3339Nano)
		case Date:
			moment = moment.Truncate(day)
			fallthrough
		default:
			v.Bytes = moment.AppendFormat(nil, momentLayouts[v.Kind])
		}
		to := Type{Kind: rapid.SampledFrom([]Kind{Date, Timestamp, Instant}).Draw(t, "to"), Scale: rapid.IntRange(0, 6).Draw(t, "scale")}
		unit := time.Duration(math.Pow10(9 - to.Scale))
		if to.Kind == Date {
			unit = day
		}
		got, refusal := (&Converter{From: TypeOf(v.Kind), To: to}).Convert(v)
		if (refusal == nil) != moment.Truncate(unit).Equal(moment) || refusal == nil && got.String() != moment.Format(momentLayouts[to.Kind]) {
			t.Fatalf("%q: got %q, %v", v, got, refusal)
		}
	})
}

func TestTextIsKeptOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a é🌊\x00")), 0, 6, -1).Draw(t, "text")
		from := Type{Kind: Text, Padded: rapid.Bool().Draw(t, "from padded")}
		to := Type{Kind: Text, Length: rapid.IntRange(0, 6).Draw(t, "length"), Padded: rapid.Bool().Draw(t, "to padded")}
		meant := text
		if from.Padded {
			meant = strings.TrimRight(text, " ")
		}
		held := (to.Length == 0 || utf8.RuneCountInString(meant) <= to.Length) && (!to.Padded || !strings.HasSuffix(meant, " "))
		got, refusal := (&Converter{From: from, To: to}).Convert(TextValue(text))
		if (refusal == nil) != held || refusal == nil && got.String() != text && got.String() != meant {
			t.Fatalf("%q: got %q, %v", text, got, refusal)
		}
	})
}

func TestFloatsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wide, narrow := math.Float64frombits(rapid.Uint64().Draw(t, "wide")), float64(rapid.Float32().Draw(t, "narrow"))
		for bits, f := range map[int]float64{64: wide, 32: narrow} {
			text := AppendFloat(nil, f, bits)
			back, err := strconv.ParseFloat(string(text), bits)
			if err != nil || math.Float64bits(back) != math.Float64bits(f) && !math.IsNaN(f) {
				t.Fatalf("%v is written %q and read as %v, %v", f, text, back, err)
			}
		}
	})
}

func TestKeysShareAnIdentityOnlyIfEqual(t *testing.T) {
	parts := rapid.OneOf(
		rapid.Map(rapid.StringMatching(`[\x00-\x061]{0,3}`), TextValue),
		rapid.Map(rapid.StringMatching(`-?(0|10?)(\.[01]0?)?`), func(text string) Value { return Value{Decimal, []byte(text)} }),
		rapid.Map(rapid.Int64Range(-1, 10), IntValue),
		rapid.Just(Value{}),
	)
	rapid.Check(t, func(t *rapid.T) {
		a, b := Key(rapid.SliceOfN(parts, 2, 2).Draw(t, "a")), Key(rapid.SliceOfN(parts, 2, 2).Draw(t, "b"))
		numeric := func(v Value) bool { return v.Kind == Int || v.Kind == Decimal }
		same := true
		for i := range a {
			same = same && (a[i].Equal(b[i]) || numeric(a[i]) && numeric(b[i]) && rational(t, a[i].String()).Cmp(rational(t, b[i].String())) == 0)
		}
		if bytes.Equal(a.AppendIdentity(nil), b.AppendIdentity(nil)) != same {
			t.Fatalf("%q and %q", a, b)
		}
	})
}
