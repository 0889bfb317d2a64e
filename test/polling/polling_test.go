// Package polling tests capture by watermark and by comparing, through the binary and against real servers.
package polling

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rig is a broadcast of the table t into SQLite.
type rig struct {
	*harness.Project
	t            *testing.T
	source, copy *testdb.DB
	url          string // By which Tidemark reads the source.
	from         string
}

// onEngines runs a test side by side on some engines, or on all.
func onEngines(t *testing.T, test func(*testing.T, *rig), engines ...testdb.Engine) {
	t.Parallel()
	if len(engines) == 0 {
		engines = testdb.Engines
	}
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			source := testdb.New(t, engine)
			test(t, &rig{Project: harness.New(t, ""), t: t, source: source, copy: testdb.New(t, testdb.SQLite), url: source.URL, from: "t"})
		})
	}
}

// create makes t with an indexed column at, and rows given as SQL.
func (r *rig) create(stampType, rows string) {
	if stampType == "timestamp" && r.source.Engine == testdb.MySQL {
		stampType = "datetime"
	}
	r.source.Exec("CREATE TABLE t (id integer PRIMARY KEY, v varchar(40), at " + stampType + "); CREATE INDEX t_at ON t (at)")
	if rows != "" {
		r.insert(rows)
	}
}

func (r *rig) insert(rows string) { r.source.Exec("INSERT INTO t VALUES " + rows) }

// numbered returns rows for a run of ids, all with one stamp.
func numbered(first, last int, stamp string) string {
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 'v', %s)", id, stamp))
	}
	return strings.Join(rows, ",")
}

// readOnly makes Tidemark a user who may only read what it broadcasts.
func (r *rig) readOnly() (user string) {
	if r.source.Engine != testdb.SQLite {
		user, r.url = r.source.NewUser()
		r.source.Exec("GRANT SELECT ON " + r.from + " TO " + user)
	}
	return user
}

func (r *rig) configure(keys ...string) {
	r.Configure(harness.Connections(map[string]string{"source": r.url, "copy": r.copy.URL}) +
		"broadcasts:\n  flow:\n    from: source/" + r.from + "\n    to: copy\n    " + strings.Join(keys, "\n    ") + "\n")
}

// sync runs once, after which the copy must be equal, and so many changes must have been delivered in all.
func (r *rig) sync(delivered int64) {
	r.t.Helper()
	r.Once()
	harness.Equal(r.t, r.source, r.copy, "t")
	if got := r.Status().Destination("copy").Delivered; got != delivered {
		r.t.Fatalf("%d changes were delivered, want %d", got, delivered)
	}
}

// says runs a verb that must end with an exit code and print each text.
func (r *rig) says(code int, verb string, texts ...string) {
	r.t.Helper()
	result := r.Expect(code, strings.Fields(verb)...)
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			r.t.Errorf("%s does not say %q:\n%s%s", verb, text, result.Stdout, result.Stderr)
		}
	}
}
