package connectortest

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// checkRanges splits a table whose keys are unique, and checks that the ranges have the size asked for and hold each row once.
func (r *rig) checkRanges(table *connector.Table, size int) {
	r.Helper()
	ranges := r.readInRanges(table, size)
	for i, rows := range ranges {
		if last := i == len(ranges)-1; last && len(rows) >= size || !last && len(rows) != size {
			r.Errorf("range %d of %d has %d rows, for a size of %d", i+1, len(ranges), len(rows), size)
		}
	}
	r.sameSet("rows of all ranges", exact(slices.Concat(ranges...)), exact(r.read(table))...)
}

// readInRanges passes each range through JSON, as a checkpoint does.
func (r *rig) readInRanges(table *connector.Table, size int) (ranges [][]record.Row) {
	r.Helper()
	const mostRanges = 200
	for after := record.Key(nil); len(ranges) < mostRanges; {
		through, err := r.reader().Split(r.ctx, table, after, size)
		r.must(err)
		text, err := json.Marshal(connector.Range{After: after, Through: through})
		r.must(err)
		var span connector.Range
		r.must(json.Unmarshal(text, &span))
		if ranges, after = append(ranges, r.readRange(table, span)), span.Through; after == nil {
			return ranges
		}
	}
	r.Fatal("Split never reaches the end")
	return nil
}

func testRanges(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9), w INTEGER)")
	table := r.describe("t")
	r.checkRanges(table, 10)
	r.sameSet("Lookup of no keys", plain(r.lookup(table, nil)))
	r.db.Exec("INSERT INTO t VALUES " + strings.Join(numbered("(%[1]d, 'v%[1]d', 0)", -499, 500), ", "))
	for _, size := range []int{99, 250, 1000, 1001} {
		r.checkRanges(table, size)
	}
	r.sameSet("Lookup of more keys than one statement takes", plain(r.lookup(table, rowsOf(table, numbered("%d", 0, 12_000)...))),
		numbered("%[1]d|v%[1]d|0", 0, 500)...)

	some := table.Select([]int{1, 0}, []int{0})
	span := connector.Range{After: record.Key{record.IntValue(8)}, Through: record.Key{record.IntValue(10)}}
	r.sameSet("a range of some columns", plain(r.readRange(some, span)), "v9|9", "v10|10")

	enough := errors.New("enough")
	if err := r.reader().Read(r.ctx, table, connector.Range{}, func([]record.Value) error { return enough }); !errors.Is(err, enough) {
		r.Errorf("Read returned %v, not the error of its Emit", err)
	}
	r.equal("rows after a Read that was cut short", len(r.read(table)), 1000)

	r.db.Exec(r.caselessSet + "CREATE TABLE words (k " + r.caselessKey + " NOT NULL PRIMARY KEY); INSERT INTO words VALUES ('a'), ('B'), ('c'), ('D'), ('_')")
	r.checkRanges(r.describe("words"), 2)
}

// testChosenKey reads by columns that the database does not keep unique or NOT NULL.
func testChosenKey(r *rig) {
	r.db.Exec("CREATE TABLE t (a INTEGER, b INTEGER, n INTEGER); INSERT INTO t VALUES (1, 1, 1), (1, 2, 2), (2, 1, 3), (NULL, 1, 4), (NULL, 1, 5), (3, NULL, 6)")
	described := r.describe("t")
	table := described.Select(described.AllColumns(), []int{0, 1})
	repeated, err := r.reader().Repeated(r.ctx, table)
	r.must(err)
	r.equal("repeated key", repeated, record.Key(nil))
	r.sameSet("rows of all ranges", plain(slices.Concat(r.readInRanges(table, 1)...)), plain(r.read(table))...)

	r.must(r.apply(write(table, connector.Upsert, "1|2|7", "2|2|8"), write(table, connector.InsertMissing, "1|1|9"), write(table, connector.Delete, "2|1")))
	r.holds(table, "1|1|1", "1|2|7", "2|2|8", "NULL|1|4", "NULL|1|5", "3|NULL|6")

	r.db.Exec("INSERT INTO t VALUES (1, 2, 9)")
	repeated, err = r.reader().Repeated(r.ctx, table)
	r.must(err)
	r.equal("repeated key", repeated, record.Key{record.IntValue(1), record.IntValue(2)})
}
