package e2e

import (
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/tidemark/internal/connector/connectortest"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestEveryTypeArrivesExactlyOrIsParked(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		r := newRig(t, from, testdb.Engines...)
		samples := connectortest.Samples(from.engine)
		for _, s := range samples {
			s.Create(r.erp)
		}
		r.Once()
		for _, s := range samples {
			s.Fill(r.erp)
		}
		for _, engine := range testdb.Engines {
			r.add("loaded_"+string(engine), testdb.New(t, engine))
		}
		r.syncParking()
		parked := parkedValues(t, r)
		for _, engine := range testdb.Engines {
			captured, loaded := string(engine), "loaded_"+string(engine)
			for _, s := range samples {
				got := storedValues(r.targets[captured], s)
				if byLoad := storedValues(r.targets[loaded], s); !slices.Equal(got, byLoad) {
					t.Errorf("%s in %s: capture gave %.80v and the load %.80v", s.Name, engine, got, byLoad)
				}
				if engine == from.engine {
					if want := storedValues(r.erp, s); !slices.Equal(got, want) {
						t.Errorf("%s within %s: got %.80v, want %.80v", s.Name, engine, got, want)
					}
				}
				for i, v := range s.Values {
					refusal, isParked := parked[place{captured, s.Table(), i + 1}]
					switch byLoad := parked[place{loaded, s.Table(), i + 1}]; {
					case refusal != byLoad:
						t.Errorf("%s %.80s in %s: capture says %v and the load %v", s.Name, v.Literal, engine, refusal, byLoad)
					case isParked == got[i].present:
						t.Errorf("%s %.80s in %s: parked %t, and present %t", s.Name, v.Literal, engine, isParked, got[i].present)
					case isParked && (engine == from.engine || !mayBeParked(s, v)):
						t.Errorf("%s %.80s should reach %s: %v", s.Name, v.Literal, engine, refusal)
					case !isParked && engine != from.engine && !got[i].means(v.Want, engine) && !got[i].means(inColumnsTerms(s, v.Want, engine), engine):
						t.Errorf("%s in %s: got %.80q, want %.80q", s.Name, engine, got[i].text, v.Want.Bytes)
					}
				}
			}
		}
	})
}

// outlandish matches values that some engine has no place for: infinities, NaN, negative zero,
// NUL, years outside 1 to 9999, and numbers of more than 65 digits or 30 decimals.
var outlandish = regexp.MustCompile(`(?i)^-?infinity$|^NaN$|^-0$|\x00| BC$|^\d{5,}-\d\d-|^\d{66,}$|\.\d{31,}$`)

// mayBeParked keeps parking from being the answer to ordinary values.
func mayBeParked(s connectortest.Sample, v connectortest.SampleValue) bool {
	return v.Want.Kind != record.Null &&
		(v.Want.Kind != s.Kind || strings.HasSuffix(s.Name, "_mixed") || s.Kind != record.Bytes && outlandish.Match(v.Want.Bytes))
}

// respelled has the texts in SQLite's typed columns that other engines may store as a value of that type.
var respelled = map[record.Kind]map[string]string{
	record.Bool: {"t": "t", "true": "t"},
	record.Date: {"2024-01-31 00:00:00": "2024-01-31"},
	record.Time: {"10:00:00.500": "10:00:00.5", "25:00:00": "25:00:00"},
	record.UUID: {"123E4567-E89B-12D3-A456-426614174000": "123e4567-e89b-12d3-a456-426614174000"},
	record.Timestamp: {
		"2024-01-31": "2024-01-31 00:00:00", "2024-01-31T10:00:00Z": "2024-01-31 10:00:00", "2024-01-31 10:00:00.000": "2024-01-31 10:00:00",
	},
	record.Instant: {
		"2024-01-31 10:00:00+00": "2024-01-31 10:00:00+00", "2024-01-31 10:00:00+02:00": "2024-01-31 08:00:00+00", "2024-01-31 10:00:00": "2024-01-31 10:00:00+00",
	},
}

func inColumnsTerms(s connectortest.Sample, v record.Value, engine testdb.Engine) record.Value {
	if text, ok := respelled[s.Kind][string(v.Bytes)]; ok && v.Kind == record.Text {
		return record.Value{Kind: s.Kind, Bytes: []byte(text)}
	}
	if s.Type == "char(4)" && engine == testdb.MySQL { // It shows a CHAR without its padding.
		v.Bytes = []byte(strings.TrimRight(string(v.Bytes), " "))
	}
	return v
}

// place is a row of a destination's table.
type place struct {
	destination, table string
	id                 int
}

// parkedValues returns the failed records, each of which must blame the column v.
func parkedValues(t *testing.T, r *rig) map[place]harness.Refusal {
	parked := map[place]harness.Refusal{}
	for _, f := range r.Failed() {
		id, err := strconv.Atoi(string(f.Key["id"]))
		if err != nil || f.Error.Column != "v" || f.Error.Message == "" || f.Error.Kind != "invalid_value" && f.Error.Kind != "too_long" {
			t.Errorf("%s %s %s is parked without its key, column or cause: %+v", f.Destination, f.Table, f.Key, f.Error)
		}
		parked[place{f.Destination, f.Table, id}] = f.Error
	}
	return parked
}

// stored is a value as a database's own driver reads it.
type stored struct {
	present bool
	class   string // "null", SQLite's storage class, or PostgreSQL's "bytea".
	text    string
}

// storedValues returns a sample's table in the order of its Values.
func storedValues(db *testdb.DB, s connectortest.Sample) []stored {
	columns := map[testdb.Engine]string{
		testdb.Postgres: "CASE WHEN num_nulls(v) = 1 THEN 'null' WHEN pg_typeof(v) = 'bytea'::regtype THEN 'bytea' ELSE '' END, v",
		testdb.MySQL:    "IF(v <=> NULL, 'null', ''), v",
		testdb.SQLite:   "typeof(v), v",
	}[db.Engine]
	if db.Engine == testdb.MySQL && s.Kind == record.Float {
		columns += " + 0e0" // A FLOAT is otherwise shown with six digits.
	}
	values := make([]stored, len(s.Values))
	for _, row := range db.Rows("SELECT id, " + columns + " FROM " + s.Table()) {
		id, _ := strconv.Atoi(row[0])
		if row[1] == "bytea" || db.Engine == testdb.Postgres && s.Kind == record.Bytes && row[1] != "null" {
			raw, _ := hex.DecodeString(strings.TrimPrefix(row[2], `\x`))
			row[1], row[2] = "", string(raw)
		}
		values[id-1] = stored{true, row[1], row[2]}
	}
	return values
}

var zerosOrZone = regexp.MustCompile(`(?:(\.\d*[1-9])0*|\.0+)?(?:\+00(?::00)?)?( BC)?$`)

// means reports whether a value in another engine is the source's. It shares no code with the product's conversions.
func (s stored) means(want record.Value, engine testdb.Engine) bool {
	text := string(want.Bytes)
	if want.Kind == record.Null || s.class == "null" {
		return want.Kind == record.Null && s.class == "null"
	}
	switch want.Kind {
	case record.Bool:
		return s.text == text || s.text == map[string]string{"t": "1", "f": "0"}[text] && engine != testdb.Postgres
	case record.Int, record.Decimal:
		return s.text == text || sameNumber(text, s.text)
	case record.Float:
		got, err := strconv.ParseFloat(s.text, 64)
		return err == nil && slices.ContainsFunc([]int{32, 64}, func(bits int) bool {
			want, err := strconv.ParseFloat(text, bits)
			return err == nil && (math.Float64bits(got) == math.Float64bits(want) || math.IsNaN(got) && math.IsNaN(want))
		})
	case record.Time, record.Timestamp, record.Instant:
		return zerosOrZone.ReplaceAllString(s.text, "$1$2") == zerosOrZone.ReplaceAllString(text, "$1$2")
	default:
		return s.text == text
	}
}

func sameNumber(a, b string) bool {
	x, okX := new(big.Rat).SetString(a)
	y, okY := new(big.Rat).SetString(b)
	return okX && okY && x.Cmp(y) == 0
}
