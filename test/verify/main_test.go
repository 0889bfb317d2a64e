// Package verify tests verify, resync, pause and the healing of gaps through the real binary.
package verify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const itemsTable = `CREATE TABLE items (id bigint PRIMARY KEY, name varchar(40), stock integer)`

// fill inserts the items from one id up to another.
func fill(db *testdb.DB, from, through int) {
	for ; from <= through; from += 1000 {
		var rows []string
		for id := from; id <= min(from+999, through); id++ {
			rows = append(rows, fmt.Sprintf("(%d, 'item %[1]d', %d)", id, id%50))
		}
		db.Exec("INSERT INTO items VALUES " + strings.Join(rows, ","))
	}
}

// config is a broadcast named items. rest holds its further keys, `to` among them.
func config(erp, shop string, rest ...string) string {
	return harness.Connections(map[string]string{"erp": erp, "shop": shop}) +
		"broadcasts:\n  items:\n    from: erp/items\n    " + strings.Join(rest, "\n    ") + "\n"
}

// pair returns a source with so many items, and an empty destination.
func pair(t *testing.T, from, to testdb.Engine, rows int) (erp, shop *testdb.DB) {
	t.Helper()
	erp, shop = testdb.New(t, from), testdb.New(t, to)
	erp.Exec(itemsTable)
	fill(erp, 1, rows)
	return erp, shop
}

type result struct {
	OK     bool `json:"ok"`
	Tables []struct {
		Rows, Missing, Different, Extra, Repaired, Parked int
		Note                                              string
		Differences                                       []struct {
			Kind    string
			Key     json.RawMessage
			Columns []struct {
				Name                string
				Source, Destination json.RawMessage
			}
		}
	}
}

// verify runs `verify items --json`, which must end with an exit code.
func verify(t *testing.T, p *harness.Project, code int, flags ...string) (r result) {
	t.Helper()
	out := p.Expect(code, append([]string{"verify", "items", "--json"}, flags...)...)
	if err := json.Unmarshal([]byte(out.Stdout), &r); err != nil {
		t.Fatalf("%v in %q; stderr: %s", err, out.Stdout, out.Stderr)
	}
	return r
}

// lists fails the test unless the result has exactly these differences.
func (r result) lists(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, table := range r.Tables {
		for _, d := range table.Differences {
			line := d.Kind + " " + strings.Join(strings.Fields(string(d.Key)), "")
			for _, column := range d.Columns {
				line += fmt.Sprintf(" %s:%s>%s", column.Name, column.Source, column.Destination)
			}
			got = append(got, line)
		}
	}
	if err := harness.DiffLines(slices.Clone(want), got); err != nil {
		t.Fatal(err)
	}
}
