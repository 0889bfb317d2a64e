package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestRowOf64MiBArrivesAndOneOverTheLimitIsParkedByKey(t *testing.T) {
	// Each engine reads such rows by both paths, and writes them.
	next := map[source]testdb.Engine{postgresLog: testdb.MySQL, mysqlTriggers: testdb.SQLite, sqliteTriggers: testdb.Postgres}
	forEach(t, []source{postgresLog, mysqlTriggers, sqliteTriggers}, func(t *testing.T, from source) {
		const large, tooLarge = 64 << 20, 80<<20 + 1024
		r := newRig(t, from, next[from])
		text := spelled("repeat(repeat('x', 1024), %d / 1024)", "repeat(repeat('x', 1024), %d / 1024)", "printf('%%.*c', %d, 'x')")[from.engine]
		insert := func(id int) {
			r.erp.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, "+text+"), (%d, "+text+"), (%d, 'small')", id, large, id+1, tooLarge, id+2))
			r.syncParking()
		}
		r.erp.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, body " + spelled("text", "LONGTEXT", "TEXT")[from.engine] + ")")
		insert(1)
		insert(11)
		r.expectParked(r.inEveryTarget("t 2 too_long", "t 12 too_long")...)
		r.targetsHold("SELECT id, octet_length(body) FROM t", fmt.Sprint("1|", large), "3|5", fmt.Sprint("11|", large), "13|5")
		r.erp.Exec("UPDATE t SET body = 'cut' WHERE id IN (2, 12)")
		r.Once()
		r.targetsHold("SELECT id FROM t WHERE id IN (2, 12) AND body = 'cut'", "2", "12")
	})
}

func TestHugeTransactionOutlastsAStalledDestinationAndArrivesWhole(t *testing.T) {
	t.Parallel()
	const rows, senderTimeout = 100_000, 5 * time.Second // About 40 MB.
	server := privateServer(t, testdb.Postgres, map[string]string{"wal_sender_timeout": senderTimeout.String()})
	r, db := newRigOn(t, server.NewDB(t), "log"), server.NewDB(t)
	r.timeout = senderTimeout.String() // The stream sets the server's timeout to its own.
	proxy := r.addBehindProxy("postgres", db)
	r.erp.Exec("CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t SELECT seq, '' FROM " + series(testdb.Postgres, rows))
	run := r.Start()
	r.AwaitFollowing()

	proxy.Freeze()
	stalled := time.After(senderTimeout + time.Second)
	r.erp.Exec("UPDATE t SET body = repeat(md5(id::text), 12)")
	r.awaitSourceReleased()
	<-stalled
	proxy.Restore()
	harness.Await(t, "the update", func() bool {
		updated := db.Value("SELECT count(*) FROM t WHERE body <> ''")
		if updated != "0" && updated != strconv.Itoa(rows) {
			t.Fatalf("%s of the transaction's %d rows are visible", updated, rows)
		}
		return updated != "0"
	})
	harness.Holds(t, db, "SELECT count(*) FROM t WHERE body = repeat(md5(id::text), 12)", strconv.Itoa(rows))
	if strings.Contains(server.Log(), "replication timeout") {
		t.Error("the server timed the stream out")
	}
	if runtime.GOOS == "linux" && !harness.Race() {
		if peak := peakMegabytes(t, run.PID()); peak > 200 {
			t.Errorf("peak memory %d MB, want at most 200", peak)
		}
	}
	run.Stop()
}

func peakMegabytes(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		t.Fatalf("no peak memory in the process's status: %v", err)
	}
	kibibytes, _ := strconv.Atoi(string(match[1]))
	return kibibytes * 1024 / 1e6
}
