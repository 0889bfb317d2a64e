package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func newDatabase(t *testing.T, e testdb.Engine) *database {
	return &database{DB: testdb.New(t, e).SQL, engine: e}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEnginesAgreeAndAnyDifferenceShows(t *testing.T) {
	const rows = 2000
	var all []*database
	for _, e := range testdb.Engines {
		db := newDatabase(t, e)
		must(t, fill(t.Context(), db, rows))
		// SQLite has no md5, so its notes are random.
		must(t, db.exec(t.Context(), "UPDATE items SET note = 'é' WHERE note IS NOT NULL"))
		_, err := makeChanges(t.Context(), db, rows)
		must(t, err)
		all = append(all, db)
	}
	must(t, compare(t.Context(), all[0], all[1:]))

	for _, db := range all {
		before, err := digestOf(t.Context(), db)
		must(t, err)
		if want := rows + changeCount(rows)/5; before.rows != want {
			t.Errorf("%s has %d rows, want %d", db.engine, before.rows, want)
		}
		for _, edit := range []string{
			"quantity = -1", "name = 'x'", "note = ''", "note = NULL", "amount = amount + 0.01",
			"day = '2025-06-02'", "stamp = '2025-06-01 12:00:00.500001'", "active = false", "id = 0",
		} {
			must(t, db.exec(t.Context(), fmt.Sprintf("UPDATE items SET %s WHERE id = %d", edit, rows+1)))
			after, err := digestOf(t.Context(), db)
			must(t, err)
			if after == before {
				t.Errorf("%s: %s went unnoticed", db.engine, edit)
			}
			before = after
		}
	}
	must(t, all[2].exec(t.Context(), "DELETE FROM items WHERE id = 0"))
	if compare(t.Context(), all[0], all[1:]) == nil {
		t.Error("a missing row went unnoticed")
	}
}

func TestReportJudgesTheTarget(t *testing.T) {
	chosen, err := choose([]string{"4b"}, nil)
	must(t, err)
	took := func(seconds time.Duration, megabytes int64) measurement {
		return measurement{elapsed: seconds * time.Second, usage: usage{peakRSS: megabytes * 1e6}}
	}
	for want, ours := range map[string][]measurement{
		"| 2.00x | 1.3x native | yes |":        {took(30, 50), took(3, 50), took(2, 50)},
		"| 1.20x | 1.3x native | no |":         {took(5, 50)},
		"| 6.00x | 1.3x native | no: memory |": {took(1, 50), took(1, 250), took(1, 50)},
	} {
		o := outcome{workload: chosen[0], runs: map[string][]measurement{nameRun: ours, nameNative: {took(6, 0)}}}
		if got := o.line(nameRun); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
