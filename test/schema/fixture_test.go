// Package schema tests what the binary does when tables change under it, and its lookups and previews.
package schema

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for a change to be noticed, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "12") // The flag always exists, and the command line overrides it.
	harness.Main(m)
}

// pairing is a source, its capture and a destination.
type pairing struct {
	from    testdb.Engine
	capture string
	to      testdb.Engine
}

// pairings has each engine at either end, and each capture.
var pairings = []pairing{
	{testdb.Postgres, "log", testdb.MySQL},
	{testdb.Postgres, "triggers", testdb.SQLite},
	{testdb.MySQL, "triggers", testdb.Postgres},
	{testdb.SQLite, "triggers", testdb.Postgres},
	{testdb.SQLite, "compare\n    every: 200ms", testdb.SQLite},
	{testdb.Postgres, "watermark\n    watermark: stamp\n    every: 200ms\n    overlap: 1\n    sweep: 1s", testdb.SQLite},
}

var local = pairing{testdb.SQLite, "triggers", testdb.SQLite}

// scene is a broadcast of all of erp's tables to dwh. The table items changes; others does not.
type scene struct {
	testing.TB
	*harness.Project
	pairing
	erp, dwh *testdb.DB
}

const createItems = `CREATE TABLE items (id INTEGER PRIMARY KEY, cost INTEGER NOT NULL, name VARCHAR(5) NOT NULL, stamp INTEGER DEFAULT 0);`

func newScene(t *testing.T, p pairing, destinationKeys string) *scene {
	s := &scene{TB: t, Project: harness.New(t, ""), pairing: p, erp: testdb.New(t, p.from), dwh: testdb.New(t, p.to)}
	s.erp.Exec(createItems + `INSERT INTO items VALUES (1, 10, 'one', 0), (2, 20, 'two', 0);
		CREATE TABLE others (id INTEGER PRIMARY KEY, stamp INTEGER DEFAULT 0); INSERT INTO others (id) VALUES (1)`)
	s.configure("erp/*", "{into: dwh, "+destinationKeys+"}")
	return s
}

func (s *scene) configure(from, to string) {
	s.Configure(harness.Connections(map[string]string{"erp": s.erp.URL, "dwh": s.dwh.URL}) +
		fmt.Sprintf("broadcasts:\n  b:\n    from: %s\n    capture: %s\n    to: %s\n", from, s.capture, to))
}

func eachPairing(t *testing.T, destinationKeys string, test func(*scene)) {
	t.Parallel()
	for _, p := range pairings {
		t.Run(fmt.Sprintf("%s by %s to %s", p.from, strings.Fields(p.capture)[0], p.to), func(t *testing.T) {
			t.Parallel()
			test(newScene(t, p, destinationKeys))
		})
	}
}

// notOurs gives the destination a table items with a row in it, before the first run.
func (s *scene) notOurs() { s.dwh.Exec(createItems + `INSERT INTO items VALUES (1, 0, 'old', 0)`) }

// queue leaves the changes of a script in the log, undelivered.
func (s *scene) queue(script string) {
	s.Helper()
	s.Expect(0, "pause", "b")
	process := s.Start()
	s.erp.Exec(script)
	s.AwaitStatus("the changes to be queued", func(status harness.Status) bool { return status.Destination("dwh").Pending > 0 })
	process.Stop()
	s.Expect(0, "resume", "b")
}

// same fails unless a query gives the same rows on both sides.
func (s *scene) same(query string) {
	s.Helper()
	harness.Holds(s, s.dwh, query, harness.Lines(s.erp, query)...)
}

func (s *scene) says(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// held runs once, which must fail with these words.
func (s *scene) held(parts ...string) {
	s.Helper()
	result := s.Run("run", "--once")
	if result.Code == 0 {
		s.Fatalf("the run succeeded:\n%s", result.Stderr)
	}
	s.says(result.Stderr, parts...)
}

func (s *scene) notes() string { return strings.Join(s.Status().Destination("dwh").Notes, "\n") }

// awaitError waits until the status has an error with these words.
func (s *scene) awaitError(words string) {
	s.Helper()
	s.AwaitStatus("an error with "+words, func(status harness.Status) bool {
		return slices.ContainsFunc(status.Flows, func(f harness.Flow) bool { return strings.Contains(f.Error+f.Destinations[0].Error, words) })
	})
}

// awaitItems waits until the table items is the same on both sides.
func (s *scene) awaitItems() {
	s.Helper()
	harness.AwaitEqual(s, s.erp, s.dwh, "items")
}

// Failed is the test's; the project's lists failed records.
func (s *scene) Failed() bool { return s.TB.Failed() }
