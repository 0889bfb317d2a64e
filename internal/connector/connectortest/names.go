package connectortest

import (
	"fmt"
	"strings"

	"example.com/tidemark/internal/connector"
)

var oddNames = []string{"Order Lines", "select", `it's "odd"`, "back`tick\\", "données_日本", "a?b $1 %s;--", "new", "1st"}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// createOddTables makes a table for each odd name. Its key has that name too, and a unique column the next.
func (r *rig) createOddTables() {
	for i, name := range oddNames {
		r.db.Exec(fmt.Sprintf("CREATE TABLE %[1]s (%[1]s INTEGER PRIMARY KEY, %[2]s VARCHAR(9) UNIQUE); INSERT INTO %[1]s VALUES (1, 'a'), (2, 'b')",
			quoteName(name), quoteName(oddNames[(i+1)%len(oddNames)])))
	}
}

func testOddNames(r *rig) {
	r.createOddTables()
	listed, err := r.conn.Tables(r.ctx)
	r.must(err)
	r.sameSet("Tables", listed, oddNames...)
	for i, name := range oddNames {
		r.part(name, func(r *rig) {
			table := r.describe(name)
			r.equal("columns", table.Names(), []string{name, oddNames[(i+1)%len(oddNames)]})
			r.must(r.conn.Permit(r.ctx, name, connector.NeedSelect|connector.NeedInsert))
			r.checkRanges(table, 1)
			twin := r.createLike(table.Schema, name+" 2")
			move := write(twin, connector.Move, "4|d")
			move.From = rowsOf(twin, "3")
			r.must(r.apply(write(twin, connector.Insert, "1|a", "2|b"), write(twin, connector.Upsert, "2|B", "3|c"), write(twin, connector.Delete, "1"), move))
			r.must(r.writer().Finish(r.ctx, twin))
			r.holds(twin, "2|B", "4|d")
			r.sift(twin, rowsOf(twin, "5|e"))
		})
	}
}

func testOddNamesCaptured(r *rig, method connector.Method) {
	r.createOddTables()
	f := r.follow(method, oddNames...)
	for _, name := range oddNames {
		r.db.Exec(fmt.Sprintf("INSERT INTO %[1]s VALUES (3, 'c'); UPDATE %[1]s SET %[1]s = 4 WHERE %[1]s = 1; DELETE FROM %[1]s WHERE %[1]s = 2", quoteName(name)))
	}
	f.converges()
	f.stop()
	f.start()
	f.converges()
}
