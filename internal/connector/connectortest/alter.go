package connectortest

import (
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

func testAlter(r *rig) {
	r.db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, "a b" VARCHAR(9) NOT NULL DEFAULT ' NOT NULL', n INTEGER NOT NULL CHECK (n <> 13));
		CREATE UNIQUE INDEX t_n ON t (n);
		INSERT INTO t VALUES (1, 'one', 7)`)
	designed, err := r.writer().Design(r.ctx, &record.Schema{Table: "t", Columns: []record.Column{
		{Name: "short", Type: record.Type{Kind: record.Text, Length: 30}}, {Name: "added", Type: record.TypeOf(record.Int)},
	}})
	r.must(err)
	text, number := designed.Columns[0].Type, designed.Columns[1].Type
	for _, a := range []connector.Alteration{
		{Action: connector.AddColumn, Column: "added", Type: number},
		{Action: connector.RetypeColumn, Column: "a b", Type: text},
		{Action: connector.RetypeColumn, Column: "n", Type: number},
		{Action: connector.RenameColumn, Column: "a b", NewName: "c d"},
		{Action: connector.AllowNull, Column: "n"},
	} {
		r.must(r.writer().Alter(r.ctx, r.describe("t"), a))
	}
	table := r.describe("t")
	r.equal("names", table.Names(), []string{"id", "c d", "n", "added"})
	r.equal("the new type", table.Columns[1].Type, text)
	r.equal("NOT NULL stays through a change of type", table.Columns[1].NotNull, true)
	r.equal("the index stays", table.IsUnique([]int{2}), true)

	r.db.Exec(`INSERT INTO t (id) VALUES (2); INSERT INTO t VALUES (3, 'longer than nine', 5000000000, 1); UPDATE t SET added = 0 WHERE id < 3;
		UPDATE t SET n = 2 WHERE n IS NULL`)
	r.holds(table, "1|one|7|0", "2| NOT NULL|2|0", "3|longer than nine|5000000000|1")
	r.wantRefusal("the check stays", r.apply(write(table, connector.Insert, "4|x|13|0")), record.Check)
}

func testPeek(r *rig) {
	marks, err := r.ledger().Peek(r.ctx, "a")
	r.must(err)
	r.equal("marks without a ledger", len(marks), 0)
	epoch, _ := r.claim("a")
	r.must(r.mark("a", epoch, connector.Marks{"kept": "x"}))
	marks, err = r.ledger().Peek(r.ctx, "a")
	r.must(err)
	r.equal("marks", marks, connector.Marks{"kept": "x"})
	r.must(r.mark("a", epoch, nil)) // The claimant is not fenced.
}
