package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// source is an engine and the way its changes are captured.
type source struct {
	engine  testdb.Engine
	capture string
}

var (
	postgresLog      = source{testdb.Postgres, "log"}
	postgresTriggers = source{testdb.Postgres, "triggers"}
	mysqlTriggers    = source{testdb.MySQL, "triggers"}
	sqliteTriggers   = source{testdb.SQLite, "triggers"}

	postgresSources = []source{postgresLog, postgresTriggers}
	serverSources   = []source{postgresLog, postgresTriggers, mysqlTriggers}
	allSources      = []source{postgresLog, postgresTriggers, mysqlTriggers, sqliteTriggers}
)

// forEach runs a parallel subtest for each source.
func forEach(t *testing.T, sources []source, test func(*testing.T, source)) {
	t.Parallel()
	for _, from := range sources {
		t.Run(string(from.engine)+"_"+from.capture, func(t *testing.T) {
			t.Parallel()
			test(t, from)
		})
	}
}

// rig is a project with one broadcast, of every table of the connection erp.
type rig struct {
	*harness.Project
	t       *testing.T
	erp     *testdb.DB
	capture string
	targets map[string]*testdb.DB // By connection name.

	// These take effect at the next configure.
	urls       map[string]string
	timeout    string // Of every connection.
	from       string
	sourceKeys string // One more key of the broadcast.
	targetKeys string // More keys of every destination, separated by commas.
}

// newRig has a destination of each given engine, under that engine's name.
func newRig(t *testing.T, from source, engines ...testdb.Engine) *rig {
	return newRigOn(t, testdb.New(t, from.engine), from.capture, engines...)
}

func newRigOn(t *testing.T, erp *testdb.DB, capture string, engines ...testdb.Engine) *rig {
	r := &rig{
		Project: harness.New(t, ""), t: t, erp: erp, capture: capture, targets: map[string]*testdb.DB{},
		urls: map[string]string{"erp": erp.URL}, timeout: "30s", from: "erp/*",
	}
	for _, engine := range engines {
		r.add(string(engine), testdb.New(t, engine))
	}
	return r
}

func (r *rig) add(name string, db *testdb.DB) {
	r.targets[name], r.urls[name] = db, db.URL
	r.configure()
}

func (r *rig) configure() {
	config := "connections:\n"
	for _, name := range slices.Sorted(maps.Keys(r.urls)) {
		config += fmt.Sprintf("  %s: {url: %q, timeout: %s}\n", name, r.urls[name], r.timeout)
	}
	config += fmt.Sprintf("broadcasts:\n  all:\n    from: %s\n    capture: %s\n    %s\n    to:\n", r.from, r.capture, r.sourceKeys)
	for _, name := range slices.Sorted(maps.Keys(r.targets)) {
		config += fmt.Sprintf("      - {%s}\n", strings.TrimSuffix("into: "+name+", "+r.targetKeys, ", "))
	}
	r.Configure(config)
}

func (r *rig) execInTargets(script string) {
	r.t.Helper()
	for _, db := range r.targets {
		db.Exec(script)
	}
}

// sync delivers what the source has, and expects the tables to be equal everywhere with nothing parked.
func (r *rig) sync(tables ...string) {
	r.t.Helper()
	if result := r.Run("run", "--once"); result.Code != 0 {
		r.t.Fatalf("run --once: exit code %d\n%s\nparked: %.300q", result.Code, result.Stderr, r.refusals())
	}
	for _, db := range r.targets {
		harness.Equal(r.t, r.erp, db, tables...)
	}
}

// syncParking delivers what the source has, and expects some of it to be parked.
func (r *rig) syncParking() {
	r.t.Helper()
	if result := r.Expect(1, "run", "--once"); strings.Count(result.Stderr, "tidemark: ") != 1 || !strings.Contains(result.Stderr, "failed record") {
		r.t.Fatalf("run --once should report failed records and nothing else:\n%s", result.Stderr)
	}
}

func (r *rig) awaitEqual(tables ...string) {
	r.t.Helper()
	for _, db := range r.targets {
		harness.AwaitEqual(r.t, r.erp, db, tables...)
	}
}

// targetsHold expects a query to give the same lines in every destination.
func (r *rig) targetsHold(query string, want ...string) {
	r.t.Helper()
	for _, db := range r.targets {
		harness.Holds(r.t, db, query, want...)
	}
}

// expectParked expects exactly these failed records, each as "DESTINATION TABLE ID KIND".
func (r *rig) expectParked(want ...string) {
	r.t.Helper()
	var got []string
	for _, f := range r.Failed() {
		got = append(got, fmt.Sprintf("%s %s %s %s", f.Destination, f.Table, f.Key["id"], f.Error.Kind))
	}
	if err := harness.DiffLines(want, got); err != nil {
		r.t.Fatalf("failed records: %v\n%.300q", err, r.refusals())
	}
}

// inEveryTarget repeats the ends of expectParked's lines for each destination.
func (r *rig) inEveryTarget(records ...string) (lines []string) {
	for name := range r.targets {
		for _, record := range records {
			lines = append(lines, name+" "+record)
		}
	}
	return lines
}

func (r *rig) refusals() (lines []string) {
	failed := r.Failed()
	for _, f := range failed[:min(len(failed), 12)] {
		lines = append(lines, fmt.Sprintf("%s %s %s %s: %s", f.Destination, f.Op, f.Table, f.Key, f.Error))
	}
	return lines
}

// bothPaths runs a test twice: fill's rows go by first load, and then by change capture.
func bothPaths(t *testing.T, prepare func(*testing.T) *rig, fill string, check func(*testing.T, *rig)) {
	for _, path := range []string{"load", "capture"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			r := prepare(t)
			if path == "capture" {
				r.Once()
			}
			r.erp.Exec(fill)
			check(t, r)
		})
	}
}

// privateServer is for a test that changes settings, or that holds a transaction open, which delays other tests' new slots.
func privateServer(t *testing.T, engine testdb.Engine, settings map[string]string) *testdb.Server {
	t.Helper()
	server, err := testdb.Start(engine, testdb.Options{Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// isolatedDB returns a database in which a transaction may stay open.
func isolatedDB(t *testing.T, engine testdb.Engine) *testdb.DB {
	if engine == testdb.Postgres {
		return privateServer(t, engine, nil).NewDB(t)
	}
	return testdb.New(t, engine)
}

// series returns a table expression whose column seq runs from 1 to n.
func series(engine testdb.Engine, n int) string {
	return fmt.Sprintf(map[testdb.Engine]string{
		testdb.Postgres: "generate_series(1, %d) seq",
		testdb.MySQL:    "seq_1_to_%d",
		testdb.SQLite:   "(WITH RECURSIVE s(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM s WHERE seq < %d) SELECT seq FROM s)",
	}[engine], n)
}

func truncate(engine testdb.Engine, table string) string {
	if engine == testdb.SQLite {
		return "DELETE FROM " + table + ";"
	}
	return "TRUNCATE " + table + ";"
}

func transaction(statements string) string { return "BEGIN; " + statements + "; COMMIT;" }
