package connectortest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// simpleTable has a row that stays, so that no change leaves it looking truncated.
const simpleTable = "CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (0, 'stays');"

func testOperations(r *rig, method connector.Method) {
	r.db.Exec(simpleTable + "CREATE TABLE other (id INTEGER PRIMARY KEY)")
	f := r.follow(method, "t")
	f.sees("INSERT INTO t VALUES (1, 'a')", "upsert 1|a")
	f.sees("UPDATE t SET v = NULL WHERE id = 1", "upsert 1|NULL")
	f.sees("UPDATE t SET id = 2, v = 'b' WHERE id = 1", "delete 1", "moved 2|b")
	f.sees("DELETE FROM t WHERE id = 2", "delete 2")
	f.sees("BEGIN; INSERT INTO t VALUES (3, 'c'); ROLLBACK")
	f.sees("INSERT INTO other VALUES (1)")

	r.db.Exec("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
	for _, row := range f.sync() {
		if age := time.Since(time.UnixMicro(row.At())); age.Abs() > caseTimeout {
			r.Errorf("a change that was just made is dated %s ago", age)
		}
	}
	for _, script := range []string{
		"INSERT INTO t VALUES (4, 'a'); UPDATE t SET v = 'b' WHERE id = 4; DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (4, 'c')",
		"UPDATE t SET id = 9 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 9",
		"UPDATE t SET id = 5 WHERE id = 3; UPDATE t SET id = 6 WHERE id = 5; INSERT INTO t VALUES (3, 'again')",
		"UPDATE t SET id = 7 WHERE id = 6; DELETE FROM t WHERE id = 7",
		"DELETE FROM t WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2",
		"SAVEPOINT s; DELETE FROM t; ROLLBACK TO SAVEPOINT s; UPDATE t SET v = 'kept' WHERE id = 1",
	} {
		r.db.Exec("BEGIN; " + script + "; COMMIT")
		f.converges()
	}
}

func testTruncate(r *rig, method connector.Method) {
	r.db.Exec(simpleTable + "CREATE TABLE other (id INTEGER PRIMARY KEY); INSERT INTO other VALUES (1)")
	f := r.follow(method, "t", "other")
	for _, script := range []string{
		r.truncate,
		"INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
		r.truncate + "; INSERT INTO t VALUES (1, 'again'), (2, 'again')",
		"INSERT INTO t VALUES (4, 'd'); " + r.truncate + "; INSERT INTO t VALUES (5, 'e')",
		"UPDATE t SET v = 'x'; " + r.truncate,
		"INSERT INTO t VALUES (6, 'f'); " + r.truncate,
		"INSERT INTO t VALUES (7, 'g')",
	} {
		// Once while the stream runs, and once with all of the script waiting for it.
		r.db.Exec(script)
		f.converges()
		f.stop()
		r.db.Exec(r.truncate + "; " + script)
		f.start()
		f.converges()
	}
}

func testCascades(r *rig, method connector.Method) {
	r.db.Exec(`CREATE TABLE parent (id INTEGER PRIMARY KEY);
		CREATE TABLE child (parent_id INTEGER NOT NULL, n INTEGER NOT NULL, PRIMARY KEY (parent_id, n),
			FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE grandchild (id INTEGER PRIMARY KEY, parent_id INTEGER, n INTEGER,
			FOREIGN KEY (parent_id, n) REFERENCES child (parent_id, n) ON DELETE SET NULL ON UPDATE CASCADE);
		CREATE TABLE tree (id INTEGER PRIMARY KEY, up INTEGER, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
		INSERT INTO parent VALUES (1), (2), (3);
		INSERT INTO child VALUES (1, 1), (1, 2), (2, 1), (3, 1);
		INSERT INTO grandchild VALUES (1, 1, 1), (2, 2, 1), (3, 3, 1);
		INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL)`)
	f := r.follow(method, "child", "grandchild", "tree") // Not the parent, where the changes start.
	for _, statement := range []string{"DELETE FROM parent WHERE id = 1", "UPDATE parent SET id = 9 WHERE id = 2", "DELETE FROM tree WHERE id = 1"} {
		r.db.Exec(statement)
		f.converges()
	}
	r.sameSet("grandchildren", plain(f.replicated("grandchild")), "1|NULL|NULL", "2|9|1", "3|3|1")
}

func testLateCommit(r *rig, method connector.Method) {
	r.needServer()
	r.db.Exec(simpleTable)
	f := r.follow(method, "t")
	slow, err := r.db.SQL.BeginTx(r.ctx, nil)
	r.must(err)
	defer slow.Rollback()
	_, err = slow.ExecContext(r.ctx, "INSERT INTO t VALUES (1, 'late')")
	r.must(err)
	f.sees("INSERT INTO t VALUES (2, 'prompt')", "upsert 2|prompt")
	f.stop()
	f.start()
	f.sees("INSERT INTO t VALUES (3, 'prompt')", "upsert 3|prompt")
	r.must(slow.Commit())
	f.sees("SELECT 1", "upsert 1|late")
}

func testWholeTransactions(r *rig, method connector.Method) {
	r.db.Exec(`CREATE TABLE here (id INTEGER PRIMARY KEY, balance INTEGER); INSERT INTO here VALUES (0, 100), (1, 100), (2, 100);
		CREATE TABLE there (id INTEGER PRIMARY KEY, balance INTEGER); INSERT INTO there VALUES (0, 0), (1, 0)`)
	f := r.follow(method, "here", "there")
	f.afterBlock = func(block *record.Block) {
		var total int64
		for _, row := range append(f.replicated("here"), f.replicated("there")...) {
			total += row.Value(1).Int64()
		}
		if !block.Open && total != 300 {
			r.Errorf("a block that is not Open ends with a total of %d", total)
		}
	}
	for i := range 200 {
		r.db.Exec(fmt.Sprintf("BEGIN; UPDATE here SET balance = balance - 1 WHERE id = %d; UPDATE there SET balance = balance + 1 WHERE id = %d; COMMIT", i%3, i%2))
	}
	f.converges()
}

// testLargeTransaction also stops the stream in the middle of the transaction.
func testLargeTransaction(r *rig, method connector.Method) {
	const rows, rowBytes = 700, 10_000
	r.db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v " + r.longText + "); INSERT INTO t VALUES (0, '" + strings.Repeat("x", rowBytes) + "');" +
		"CREATE TABLE numbers (id INTEGER); INSERT INTO numbers VALUES " + strings.Join(numbered("(%d)", 1, rows), ", "))
	f := r.follow(method, "t")
	f.stop()
	r.db.Exec("INSERT INTO t SELECT numbers.id, t.v FROM numbers, t")
	open := 0
	f.afterBlock = func(block *record.Block) {
		if block.Open {
			open++
		} else if got := len(f.replica["t"]); got != 1 && got != rows+1 {
			r.Errorf("a block that is not Open ends with %d rows", got)
		}
		if block.Size() > 2*connector.BlockBytes+2*rowBytes {
			r.Errorf("a block has %d bytes", block.Size())
		}
	}
	appended := 0
	f.refuseUntilEnded(func(block *record.Block) bool {
		appended += block.Len()
		return appended > rows/2
	})
	f.start()
	f.converges()
	r.equal("the transaction spans blocks", open > 1, true)
}

// refuseUntilEnded runs the stream with a log that fails on a block, and checks that the stream ends with that error.
func (f *follower) refuseUntilEnded(refused func(*record.Block) bool) {
	f.Helper()
	full := errors.New("the disk is full")
	f.log.refuse = func(block *record.Block) error {
		if refused(block) {
			return full
		}
		return nil
	}
	f.start()
	if err := f.ended(); !errors.Is(err, full) {
		f.Fatalf("the stream ended with %v, not with the error of its sink", err)
	}
	f.log.refuse = nil
}
