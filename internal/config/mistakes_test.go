package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite testdata/mistakes.txt")

const oneBroadcast = "broadcasts: {b: {from: erp/a, to: erp/b}}\n"

func withConnection(text string) string { return "connections:\n  erp: " + text + "\n" + oneBroadcast }

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

// mistakes holds files that are refused. Their messages are in testdata/mistakes.txt.
var mistakes = map[string]string{
	"file: empty":           "# nothing\n",
	"file: a list":          "- a\n",
	"file: no broadcasts":   connections,
	"file: no connections":  oneBroadcast,
	"file: empty sections":  "connections:\nbroadcasts: {}\n",
	"file: later sections":  withConnection("sqlite:a") + "syncs: {}\nlisten: :80\nstate: postgres://u:" + secret + "@h/d\n",
	"file: misspelt key":    connections + "brodcasts: {}\n",
	"file: two documents":   connections + "---\n" + oneBroadcast,
	"file: too large":       strings.Repeat("#\n", 600_000),
	"file: UTF-16":          "\xff\xfea\x00",
	"file: Latin-1":         "a: b\nc: caf\xe9\n",
	"yaml: alias bomb":      aliasBomb(),
	"yaml: alias of itself": "a: &a [*a]\n",
	"yaml: deep brackets":   "a: " + strings.Repeat("[", 100_000),
	"yaml: deep dashes":     strings.Repeat("- ", 100_000) + "a",
	"yaml: tab":             "connections:\n\terp: sqlite:a\n",
	"yaml: tab after space": withBroadcast("from: erp/a", "\tto: shop"),
	"yaml: tab in a value":  withDestination("where: a\tin b"),
	"yaml: repeated key":    withDestination("mode: insert", "mode: update", "start: then"),
	"yaml: tag":             withDestination("where: ! deleted  # hide them"),
	"yaml: joined tag":      withDestination(`where: !deleted && a == 'x'`),
	"yaml: tag in braces":   withBroadcast("from: erp/a", "to: {into: shop, where: !deleted}"),
	"yaml: tag on a URL":    withConnection("!" + secret),
	"yaml: star":            withDestination("only: *_log"),
	"yaml: leading quote":   withDestination("set:", `  a: "No. " + string(id)`),
	"yaml: ternary":         withDestination("set:", `  a: b ? 1 : 2`),
	"yaml: list as text":    withDestination("set:", `  a: [1, 2]`),
	"yaml: unclosed quote":  withConnection(`"postgres://u:` + secret + "@h/d"),
	"yaml: ${ in braces":    withConnection("{url: postgres://u:${PASSWORD}@h/d}"),

	"connection: unset variable": withConnection("postgres://${USER_NAME}:${NONE}@h/d"),
	"connection: bad variable":   withConnection("postgres://u:${" + secret + ":-x}@h/d"),
	"connection: empty variable": withConnection("${EMPTY}"),
	"connection: variable host":  withConnection("postgres://${PASSWORD}/d"),
	"connection: no scheme":      withConnection("u:" + secret + "@tcp(h)/d"),
	"connection: misspelt":       withConnection("postgress://u:" + secret + "@h/d"),
	"connection: later scheme":   withConnection("https://u:" + secret + "@h/d"),
	"connection: / in password":  withConnection("postgres://u:12/" + secret + "@h/d"),
	"connection: # in password":  withConnection("postgres://u:12#" + secret + "@h/d"),
	"connection: ? in password":  withConnection("postgres://u:12?" + secret + "@h/d"),
	"connection: % in password":  withConnection("postgres://u:%" + secret + "@h/d"),
	"connection: no file":        withConnection("'sqlite:'"),
	"connection: options":        withConnection("{uri: 'sqlite:a', timeout: 30, headers: {}, password: " + secret + "}"),
	"connection: names":          "connections:\n  erp: sqlite:a\n  queue: sqlite:b\n  a b: sqlite:c\n  mysql://u:" + secret + "@h:\n" + oneBroadcast,

	"broadcast: no keys":          withBroadcast(""),
	"broadcast: no from":          withBroadcast("to: []"),
	"broadcast: many at once":     withBroadcast("form: erp/a", "to: [shpo, warehouse, queue/q]", "capture: watermark", "max_backlog: 10", "verify: {}"),
	"broadcast: bare source":      withBroadcast("from: erp", "to: shop/"),
	"broadcast: two connections":  withBroadcast("from: [erp/a, erp/a, shop/b]", "to: site/*"),
	"broadcast: URL as endpoint":  withBroadcast("from: erp/a", "to: mysql://u:"+secret+"@h/d"),
	"broadcast: own source":       withBroadcast("from: erp/a*", "to: [erp, erp/ab, erp/b, erp/archive.a]"),
	"broadcast: same destination": withBroadcast("from: erp/a", "to:", "- shop", "- into: shop"),
	"broadcast: log on MySQL":     withBroadcast("from: shop/a", "to: site", "capture: log", "key: [a, a]", "omit: a"),
	"broadcast: append, polling":  withBroadcast("from: erp/a", "watermark: at", "to: {into: shop, mode: append}"),
	"broadcast: polling values":   withBroadcast("from: erp/a", "to: shop", "watermark: [a, b, c]", "overlap: soon", "every: 5"),
	"broadcast: polling unused":   withBroadcast("from: erp/a", "to: shop", "capture: triggers", "watermark: at", "every: 5s"),
	"broadcast: sweep alone":      withBroadcast("from: erp/a", "to: shop", "capture: compare", "sweep: 1h"),
	"broadcast: append, triggers": withBroadcast("from: erp/a", "capture: triggers", "to: {into: shop, mode: append}"),

	"destination: unknown key":    withDestination("filter: a", "new_columns: drop"),
	"destination: words":          withDestination("mode: upsrt", "start: ${SECRET}", "deletes: soft", "shared: yes"),
	"destination: map and set":    withDestination("map: {a: b}", "set: {c: d}", "omit: c"),
	"destination: append, soft":   withDestination("mode: append", "deletes: {soft: gone}"),
	"destination: assignments":    withDestination("set:", "  a:", `  b: ""`, "  c: {valeu: 1}", "  d: {value: [1]}"),
	"destination: rules":          withDestination("on_failure:", "- when: a", "- alert: ops", "- into: erp/customers"),
	"expression: SQL":             withDestination("where: a = 1"),
	"expression: cut by comment":  withDestination(`where: a == "x #1"`),
	"expression: secret variable": withDestination("where: a ${SECRET}"),
	"expression: huge number":     withDestination("where: a > 1e99999"),
	"expression: nested chains":   withDestination("where: " + strings.Repeat("1 < (", 80) + "a" + strings.Repeat(") < 2", 80)),
	"expression: too long":        withDestination("where: " + strings.Repeat("a+", 40_000) + "a"),
	"expression: too many parts":  withDestination("where: " + strings.Repeat("a+", 6000) + "a"),
}

func TestMistakes(t *testing.T) {
	var got strings.Builder
	for _, name := range slices.Sorted(maps.Keys(mistakes)) {
		_, err := parseText(mistakes[name])
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v", name, err)
		}
		fmt.Fprintf(&got, "# %s\n%v\n", name, err)
	}
	const path = "testdata/mistakes.txt"
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("(-want +got; -update accepts):\n%s", diff)
	}
}
