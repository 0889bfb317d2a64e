package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/tidemark/internal/record"
)

const secret = "hunter2"

// connections takes lines 1 to 4.
const connections = `connections:
  erp: postgres://app:` + secret + `@db/erp
  shop: mysql://app@shop/shop
  site: sqlite:site.db
`

const everyKey = `state: var/state
connections:
  erp: {url: "postgresql://app:${PASSWORD}@db/erp", timeout: 1d2h}
  site: sqlite:data/site.db
broadcasts:
  sales:
    from: [erp/orders, erp/sales.*]
    capture: log
    key: id
    omit: [card, pin]
    max_backlog: 2GiB
    to:
      - into: site
        only: [orders, lines]
        where: total > 0
        set:
          origin: {value: web}
        omit: note
        key: [id, origin]
        mode: update
        start: now
        deletes: {soft: gone}
        shared: true
        on_failure:
          when: error.kind == "not_null"
          set: {name: '"none"'}
          into: site/rejects
      - into: site
        only: refunds
        map: {id: id}
        deletes: ignore
      - site/all
`

func parseText(text string) (*Config, error) {
	env := map[string]string{"PASSWORD": secret + "@/ :", "EMPTY": "", "WORD": `a"b'c\: d`, "SECRET": secret}
	return parse("t.yaml", []byte(text), func(name string) (string, bool) {
		value, set := env[name]
		return value, set
	})
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := parseText(text)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// withBroadcast puts the keys of a broadcast on line 7 and after.
func withBroadcast(keys ...string) string {
	return connections + "broadcasts:\n  b:\n    " + strings.Join(keys, "\n    ") + "\n"
}

// withDestination puts more keys of a destination on line 10 and after.
func withDestination(keys ...string) string {
	return withBroadcast("from: erp/customers", "to:", "  - into: shop\n        "+strings.Join(keys, "\n        "))
}

func TestLoadReadsEveryKey(t *testing.T) {
	t.Setenv("PASSWORD", "p@ss/ w")
	folder := t.TempDir()
	path := filepath.Join(folder, "tidemark.yaml")
	at := func(line int) Place { return Place{path, line} }
	web := record.TextValue("web")
	want := &Config{
		Path: path, State: filepath.Join(folder, "var/state"),
		Connections: map[string]*Connection{
			"erp":  {"erp", at(3), "postgres", "postgres://app:p%40ss%2F%20w@db/erp", 26 * time.Hour},
			"site": {"site", at(4), "sqlite", "sqlite:" + filepath.Join(folder, "data/site.db"), 30 * time.Second},
		},
		Broadcasts: []*Broadcast{{
			Name: "sales", Place: at(6), From: []Endpoint{{"erp", "orders", at(7)}, {"erp", "sales.*", at(7)}},
			Capture: "log", Key: []string{"id"}, Omit: []string{"card", "pin"}, MaxBacklog: 2 << 30,
			To: []*Destination{{
				Name: "site[lines,orders]", Place: at(13), Into: Endpoint{"site", "", at(13)}, Only: []string{"orders", "lines"},
				Where: &Expression{"total > 0", at(15)}, Set: []Assignment{{"origin", at(17), nil, &web}},
				Omit: []string{"note"}, Key: []string{"id", "origin"}, Mode: ModeUpdate, Start: StartNow,
				Deletes: Deletes{Soft: "gone"}, Shared: true,
				OnFailure: []Rule{{
					Place: at(25), When: &Expression{`error.kind == "not_null"`, at(25)},
					Set:  []Assignment{{"name", at(26), &Expression{`"none"`, at(26)}, nil}},
					Into: &Endpoint{"site", "rejects", at(27)},
				}},
			}, {
				Name: "site[refunds]", Place: at(28), Into: Endpoint{"site", "", at(28)}, Only: []string{"refunds"},
				Map:  []Assignment{{"id", at(30), &Expression{"id", at(30)}, nil}},
				Mode: ModeUpsert, Start: StartLoad, Deletes: Deletes{Ignore: true},
			}, {
				Name: "site/all", Place: at(32), Into: Endpoint{"site", "all", at(32)}, Mode: ModeUpsert, Start: StartLoad,
			}},
		}},
	}
	for name, text := range map[string]string{
		"plain":            everyKey,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"no last newline":  strings.TrimSpace(everyKey),
		"tab after colons": strings.ReplaceAll(everyKey, "mode: ", "mode:\t"),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Load(path)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	config := mustParse(t, "---\n"+withBroadcast("from: erp/customers", "to: [shop, site]"))
	if want := filepath.Join(filepath.Dir(config.Path), ".tidemark"); config.State != want || !filepath.IsAbs(want) {
		t.Errorf("state is %s, want %s", config.State, want)
	}
	if b := config.Broadcasts[0]; b.MaxBacklog != 10<<30 || b.Capture != "" || b.To[1].Name != "site" {
		t.Errorf("got %+v", b)
	}
}

func TestLoadNamesAFileThatCannotBeRead(t *testing.T) {
	folder := t.TempDir()
	for path, want := range map[string]string{
		folder + "/none.yaml": ": there is no such file; create it, or name another with -c FILE",
		folder:                ": cannot read the file: is a directory; name a readable file with -c FILE",
	} {
		_, err := Load(path)
		if mistake := (*Error)(nil); !errors.As(err, &mistake) || err.Error() != path+want {
			t.Errorf("got %v, want %s", err, path+want)
		}
	}
}

func TestAliasesAndMerges(t *testing.T) {
	to := mustParse(t, withBroadcast("from: erp/a", "to:",
		"  - &base {into: shop, omit: &private [x, y], mode: insert}",
		"  - {<<: *base, into: site}",
		"  - {into: site/b, omit: *private, mode: insert}")).Broadcasts[0].To
	for _, d := range to[1:] {
		if diff := cmp.Diff(to[0], d, cmpopts.IgnoreFields(Destination{}, "Name", "Place", "Into")); diff != "" || d.Into.Connection != "site" {
			t.Errorf("%s: %s", d.Name, diff)
		}
	}
}

func TestConstantsKeepWhatWasTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"null": "null ", "~": "null ", `""`: "text ", `"null"`: "text null",
		"true": "boolean t", "False": "boolean f", "no": "text no", `"true"`: "text true",
		"0": "integer 0", "-12": "integer -12", "123456789012345678901234567890": "integer 123456789012345678901234567890",
		"1.10": "decimal 1.10", "0.12345678901234567890123": "decimal 0.12345678901234567890123",
		"00420": "text 00420", "+31": "text +31", "1e3": "text 1e3", "0x1F": "text 0x1F", "1_000": "text 1_000",
		".inf": "text .inf", "2024-01-31": "text 2024-01-31", "12:30": "text 12:30", "'42'": "text 42",
		"Replace me": "text Replace me", "${WORD}": `text a"b'c\: d`, "${EMPTY}": "text ", "$${WORD} $5": "text ${WORD} $5",
	} {
		value := mustParse(t, withDestination("set:", "  c:", "    value: "+typed)).Broadcasts[0].To[0].Set[0].Constant
		if got := fmt.Sprintf("%s %s", value.Kind, value); got != want {
			t.Errorf("%s is %q, want %q", typed, got, want)
		}
	}
}

func TestVariableStaysInsideAnExpressionString(t *testing.T) {
	for _, where := range []string{`a == "${WORD}"`, `a == '${WORD}'`, "a == `${WORD}`"} {
		got := mustParse(t, withDestination("where: "+where)).Broadcasts[0].To[0].Where.tokens()
		if diff := cmp.Diff([]string{"a", "==", `"a"b'c\: d`}, got); diff != "" {
			t.Errorf("%s: %s", where, diff)
		}
	}
}

func TestFingerprint(t *testing.T) {
	of := func(keys ...string) string {
		return mustParse(t, withDestination(keys...)).Broadcasts[0].To[0].Fingerprint()
	}
	base := of(`where: a=="x"`, "set: {b: c, d: {value: 1}}", "omit: [e, f]")
	if want := "40f4de2c4863dc86dadc12adbbbf6eca"; base != want {
		t.Errorf("the stored form changed: %s, want %s", base, want)
	}
	if same := of("omit: [f, e]", "start: now", "mode: upsert", "set:", "  d: {value: 1}", "  b: c", "where: a == 'x' // why"); same != base {
		t.Error("layout changed the fingerprint")
	}
	seen := map[string]string{}
	for _, key := range []string{
		"start: load", "where: a", "where: b", `where: '"a"'`, "set: {a: b}", "map: {a: b}", "set: {a: {value: b}}",
		"set: {a: {value: 1}}", `set: {a: {value: "1"}}`, "omit: a", "key: a", "key: [a, b]", "key: [b, a]",
		"mode: insert", "deletes: ignore", "deletes: {soft: a}",
	} {
		if other, clash := seen[of(key)]; clash {
			t.Errorf("%s and %s have one fingerprint", key, other)
		}
		seen[of(key)] = key
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "-1d30m": -1470 * time.Minute,
		"5": 0, "d": 0, "1d5": 0, "1d-1h": 0, "999999d": 0, "": 0,
	} {
		if got, ok := ParseDuration(text); got != want || ok != (want != 0) {
			t.Errorf("%q is %v, %t; want %v", text, got, ok, want)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{
		"form": "from", "FROM": "from", "wher": "where", "onfailure": "on_failure", "too": "to", "x": "", "filter": "", "": "",
	} {
		if got := Nearest(word, []string{"to", "from", "where", "on_failure", "y"}); got != want {
			t.Errorf("%q is nearest to %q, want %q", word, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	for _, text := range mistakes {
		if len(text) < 2000 {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := parseText(text)
		if err != nil {
			if mistake := (*Error)(nil); !errors.As(err, &mistake) || mistake.Place.File == "" || mistake.Remedy == "" {
				t.Fatalf("an error without a place or a remedy: %v", err)
			}
			return
		}
		for _, b := range config.Broadcasts {
			for _, d := range b.To {
				if config.Connections[d.Into.Connection] == nil || config.Connections[b.From[0].Connection] == nil || d.Fingerprint() == "" {
					t.Fatalf("accepted %+v", d)
				}
			}
		}
	})
}

func TestExpressionTextAndLinesSurviveYAML(t *testing.T) {
	for typed, want := range map[string]string{
		"'a == \"x\ty\"'":                "a == \"x\ty\"",
		"a\t# why":                       "a",
		"a == \"x  y\"   # why":          `a == "x  y"`,
		"-a > 1 && !b":                   "-a > 1 && !b",
		`row["é, ü"] in [1, 2]`:          `row["é, ü"] in [1, 2]`,
		"a &&\n          b":              "a && b",
		">\n          a &&\n          b": "a && b",
		"|\n          a ? b : c\n":       "a ? b : c",
		"'! a &&\n          b'":          "! a && b",
		"1.10":                           "1.10",
	} {
		text := withDestination("where: "+typed, "set: {a: b}")
		d := mustParse(t, text).Broadcasts[0].To[0]
		if d.Where.Source != want || d.Where.Place.Line != 10 || d.Set[0].Place.Line != strings.Count(text, "\n") {
			t.Errorf("%q is %q on line %d, before line %d", typed, d.Where.Source, d.Where.Place.Line, d.Set[0].Place.Line)
		}
	}
}
