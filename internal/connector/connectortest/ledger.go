package connectortest

import (
	"errors"
	"strings"

	"example.com/tidemark/internal/connector"
)

func (r *rig) claim(id string) (int64, connector.Marks) {
	r.Helper()
	epoch, marks, err := r.ledger().Claim(r.ctx, id)
	r.must(err)
	return epoch, marks
}

func (r *rig) mark(id string, epoch int64, marks connector.Marks) error {
	r.Helper()
	return r.begin().Commit(r.ctx, connector.Progress{ID: id, Epoch: epoch, Marks: marks})
}

func (r *rig) wantFenced(err error) {
	r.Helper()
	if !errors.Is(err, connector.ErrFenced) {
		r.Errorf("got %v, want ErrFenced", err)
	}
}

func testLedgerMarks(r *rig) {
	first, marks := r.claim("a")
	r.equal("marks of a new id", marks, connector.Marks{})
	longName, longText := strings.Repeat("n", 100), strings.Repeat(`{"é🌊": 'x\'}`, 10_000)
	r.must(r.mark("a", first, connector.Marks{connector.PositionMark: "1", "gone": "x", "kept": "y", "Kept": "z", longName: longText}))
	for range 2 { // Setting what is already there must not look like being fenced.
		r.must(r.mark("a", first, connector.Marks{connector.PositionMark: "2", "gone": "", "kept": "Y"}))
	}
	r.must(r.mark("a", first, nil))
	_, marks = r.claim("A")
	r.equal("marks of another id", marks, connector.Marks{})

	second, marks := r.claim("a")
	r.equal("the epoch rises", second > first, true)
	r.equal("marks", marks, connector.Marks{connector.PositionMark: "2", "kept": "Y", "Kept": "z", longName: longText})
	listed, err := r.conn.Tables(r.ctx)
	r.must(err)
	r.sameSet("Tables", listed)
}

func testLedgerFencing(r *rig) {
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	table := r.describe("t")
	stale, _ := r.claim("a")
	successor := r.through(r.db.URL, connectionTimeout)
	// Where writers can overlap, the takeover comes in the middle of the stale transaction.
	var epoch int64
	if !r.writer().Concurrent() {
		epoch, _ = successor.claim("a")
	}
	tx := r.begin()
	r.must(tx.Write(r.ctx, write(table, connector.Insert, "1")))
	if r.writer().Concurrent() {
		epoch, _ = successor.claim("a")
	}
	r.wantFenced(tx.Commit(r.ctx, connector.Progress{ID: "a", Epoch: stale, Marks: connector.Marks{connector.PositionMark: "stale"}}))
	r.wantFenced(r.mark("a", stale, nil))
	r.holds(table)

	tx = successor.begin()
	r.must(tx.Write(r.ctx, write(table, connector.Insert, "2")))
	r.must(tx.Commit(r.ctx, connector.Progress{ID: "a", Epoch: epoch, Marks: connector.Marks{"by": "successor"}}))
	r.holds(table, "2")
	_, marks := r.claim("a")
	r.equal("marks", marks, connector.Marks{"by": "successor"})
}

func testLedgerRelease(r *rig) {
	r.must(r.ledger().Release(r.ctx, "never claimed"))
	epochs := map[string]int64{}
	for _, id := range []string{"a", "b"} {
		epochs[id], _ = r.claim(id)
		r.must(r.mark(id, epochs[id], connector.Marks{"of": id}))
	}
	r.must(r.ledger().Release(r.ctx, "a"))
	r.wantFenced(r.mark("a", epochs["a"], nil))
	_, marks := r.claim("b")
	r.equal("marks of the other id", marks, connector.Marks{"of": "b"})
	r.must(r.ledger().Release(r.ctx, "b"))
	r.equal("what is left", r.db.Rows(r.ownObjects), [][]string(nil))
}

func testNoLedger(r *rig) {
	_, user := r.asNewUser()
	for _, situation := range []string{"no table", "another user's table"} {
		if _, _, err := user.ledger().Claim(r.ctx, "a"); !errors.Is(err, connector.ErrNoLedger) {
			r.Errorf("Claim with %s: got %v, want ErrNoLedger", situation, err)
		}
		r.must(user.ledger().Release(r.ctx, "a"))
		r.claim("b")
	}
}
