package mysql

import "testing"

func TestSurvivesBinaryJSON(t *testing.T) {
	for document, want := range map[string]bool{
		`{"a": [1, 0.1, 1.50, 1e300, null], "b": {"a": "1.00000000000000000001"}}`: true,
		`[18446744073709551615, -9223372036854775808]`:                             true,
		`18446744073709551617`:            false,
		`{"a": [0.12345678901234567890]}`: false,
		`[1e400]`:                         false,
		`[1e-400]`:                        false,
		`[{"a": 1, "a": 2}]`:              false,
		`{`:                               false,
	} {
		if got := survivesBinaryJSON([]byte(document)); got != want {
			t.Errorf("%s: got %t", document, got)
		}
	}
}
