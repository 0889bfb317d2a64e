package record

import (
	"fmt"
	"testing"
)

func integer(bits int) Type  { return Type{Kind: Int, Bits: bits} }
func unsigned(bits int) Type { return Type{Kind: Int, Bits: bits, Unsigned: true} }
func decimal(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

//nolint:gocritic // The spaces in some of the values are meant.
func TestConvert(t *testing.T) {
	const invalid, tooLong = "!" + string(InvalidValue), "!" + string(TooLong)
	const id = "123e4567-e89b-12d3-a456-426614174000"
	const idBytes = "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"
	text, char4 := TypeOf(Text), Type{Kind: Text, Length: 4, Padded: true}
	float32Type, span := Type{Kind: Float, Bits: 32}, Type{Kind: Time, Scale: 6, Span: true}
	for _, c := range []struct {
		from, to Type
		cases    map[string]string
	}{
		{integer(64), TypeOf(Bool), map[string]string{"1": "t", "0": "f", "5": invalid, "-1": invalid}},
		{TypeOf(Decimal), TypeOf(Bool), map[string]string{"1.00": "t", "0.0": "f", "10": invalid, "0.5": invalid}},
		{text, TypeOf(Bool), map[string]string{"true": "t", "FALSE": "f", "yes": invalid, "": invalid}},
		{TypeOf(Bool), integer(8), map[string]string{"t": "1", "f": "0"}},
		{TypeOf(Bool), text, map[string]string{"t": "true", "f": "false"}},
		{TypeOf(Bool), TypeOf(JSON), map[string]string{"t": "true"}},

		{integer(64), integer(8), map[string]string{"127": "127", "-128": "-128", "128": invalid, "-129": invalid}},
		{integer(64), unsigned(1), map[string]string{"0": "0", "1": "1", "2": invalid, "-1": invalid}},
		{unsigned(64), integer(64), map[string]string{"9223372036854775807": "9223372036854775807", "9223372036854775808": invalid}},
		{TypeOf(Decimal), unsigned(64), map[string]string{
			"18446744073709551615.00": "18446744073709551615", "18446744073709551616": invalid, "-0.0": "0", "2.5": invalid, "NaN": invalid,
		}},
		{TypeOf(Float), integer(64), map[string]string{"1e+15": "1000000000000000", "-0": "0", "1e+19": invalid, "1e-05": invalid, "Infinity": invalid}},
		{text, integer(32), map[string]string{"42": "42", "00420": invalid, "7B": invalid, " 1": invalid, "+1": invalid, "1e3": invalid, "": invalid, "-": invalid}},

		{TypeOf(Decimal), decimal(5, 2), map[string]string{
			"1.5": "1.50", "-999.990": "-999.99", "0": "0.00", "1000": invalid, "0.00471": invalid, "NaN": "NaN",
		}},
		{TypeOf(Decimal), decimal(3, -2), map[string]string{"99900": "99900", "0": "0", "150": invalid, "100000": invalid}},
		{TypeOf(Decimal), decimal(2, 4), map[string]string{"0.0099": "0.0099", "0.01": invalid}},
		{TypeOf(Float), TypeOf(Decimal), map[string]string{"1e-07": "0.0000001", "0.1": "0.1", "-Infinity": "-Infinity"}},
		{text, TypeOf(Decimal), map[string]string{"1.50": "1.50", "NaN": invalid, "1.": invalid, ".5": invalid, "1,5": invalid}},

		{TypeOf(Decimal), TypeOf(Float), map[string]string{"0.10": "0.1", "0.12345678901234567890": invalid, "NaN": "NaN"}},
		{integer(64), TypeOf(Float), map[string]string{"9007199254740992": "9.007199254740992e+15", "9007199254740993": invalid}},
		{TypeOf(Float), float32Type, map[string]string{"0.1": "0.1", "1000000": "1e+06", "0.30000000000000004": invalid, "1e+39": invalid, "1e-50": invalid}},
		{float32Type, TypeOf(Float), map[string]string{"0.1": "0.1", "1e+06": "1000000", "-0": "-0"}},

		{text, Type{Kind: Text, Length: 3}, map[string]string{"🌊🌊🌊": "🌊🌊🌊", "abcd": tooLong, "abc ": tooLong, "": ""}},
		{text, char4, map[string]string{"ab": "ab", "ab ": invalid}},
		{char4, char4, map[string]string{"ab  ": "ab"}},
		{char4, text, map[string]string{"ab  ": "ab  "}},
		{char4, Type{Kind: Text, Length: 2}, map[string]string{"ab  ": "ab", "abc ": tooLong}},
		{TypeOf(Bytes), text, map[string]string{"é": "é", "\xff": invalid}},
		{text, Type{Kind: Bytes, Length: 2}, map[string]string{"é": "é", "éa": tooLong}},
		{TypeOf(Bytes), Type{Kind: Bytes, Length: 2, Padded: true}, map[string]string{"ab": "ab", "a": invalid}},

		{text, TypeOf(UUID), map[string]string{"123E4567E89B12D3A456426614174000": id, id: id, "123": invalid}},
		{TypeOf(Bytes), TypeOf(UUID), map[string]string{idBytes: id, "short": invalid}},
		{TypeOf(UUID), TypeOf(Bytes), map[string]string{id: idBytes}},
		{text, TypeOf(JSON), map[string]string{`{"a":  1.0}`: `{"a":  1.0}`, "{": invalid, "": invalid}},
		{TypeOf(Float), TypeOf(JSON), map[string]string{"1e+15": "1e+15", "NaN": invalid}},

		{TypeOf(Date), TypeOf(Instant), map[string]string{
			"2024-01-31": "2024-01-31 00:00:00+00", "0044-03-15 BC": "0044-03-15 00:00:00+00 BC", "-infinity": "-infinity",
		}},
		{TypeOf(Instant), TypeOf(Date), map[string]string{"2024-01-31 00:00:00+00": "2024-01-31", "2024-01-31 00:00:00.000001+00": invalid}},
		{TypeOf(Instant), Type{Kind: Timestamp, Scale: 3}, map[string]string{
			"2024-01-31 10:00:00.123+00": "2024-01-31 10:00:00.123", "2024-01-31 10:00:00.1234+00": invalid,
		}},
		{text, TypeOf(Instant), map[string]string{
			"2024-01-31T10:00:00.500Z": "2024-01-31 10:00:00.5+00", "2024-01-01 00:30+01:00": "2023-12-31 23:30:00+00",
			"2024-01-31 10:00:00.1234567": invalid, "2024-01-31 10:00:00.0000000001": invalid, "2024-01-31 10:00:00,0000000001": invalid,
			"2023-02-29": invalid, "0000-00-00": invalid, "2024-00-09": invalid, "0000-01-01": invalid, "31/01/2024": invalid, "infinity": invalid,
		}},
		{span, TypeOf(Time), map[string]string{"24:00:00": "24:00:00", "24:00:00.5": invalid, "-00:00:01": invalid, "100:00:00": invalid}},
		{TypeOf(Time), Type{Kind: Time}, map[string]string{"10:00:00": "10:00:00", "10:00:00.5": invalid}},
		{text, span, map[string]string{"-838:59:59.500": "-838:59:59.5", "10:00:00.000": "10:00:00", "10:60:00": invalid, "10:00": invalid}},

		{integer(64), TypeOf(Date), map[string]string{"20240131": invalid}},
		{TypeOf(Time), TypeOf(Timestamp), map[string]string{"10:00:00": invalid}},
	} {
		converter := Converter{From: c.from, To: c.to}
		for given, want := range c.cases {
			v, refusal := converter.Convert(Value{c.from.Kind, []byte(given)})
			got := v.String()
			if refusal != nil {
				got = "!" + string(refusal.Kind)
			} else if v.Kind != c.to.Kind {
				got = fmt.Sprint(v.Kind, " ", got)
			}
			if got != want {
				t.Errorf("%s %q to %+v: got %q, want %q", c.from, given, c.to, got, want)
			}
		}
	}
}

func TestAnyColumnKeepsEachValue(t *testing.T) {
	converter := Converter{From: TypeOf(Any), To: TypeOf(Any)}
	for _, v := range []Value{IntValue(1), TextValue("1"), {Bytes, []byte("1")}} {
		if got, refusal := converter.Convert(v); refusal != nil || !got.Equal(v) {
			t.Errorf("%s %q: got %s %q, %v", v.Kind, v, got.Kind, got, refusal)
		}
	}
}
