package polling

import (
	"context"
	"sync"
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestTiedStampsAllArriveOnce(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		const tie = "'2024-05-01 10:00:00'"
		r.create("timestamp", numbered(5, 5, tie))
		r.readOnly()
		r.configure("watermark: at", "overlap: 0")
		r.sync(0)
		r.insert(numbered(2, 2, tie))
		r.sync(1)
		r.insert(numbered(1001, 2000, tie))
		r.source.Exec("UPDATE t SET v = 'edited' WHERE id = 5")
		r.sync(1002)
		r.sync(1002)
	})
}

// begin runs a statement in a transaction that stays open until commit is called.
func (r *rig) begin(statement string) (commit func()) {
	r.t.Helper()
	tx, err := r.source.SQL.Begin()
	if err == nil {
		r.t.Cleanup(func() { _ = tx.Rollback() })
		_, err = tx.Exec(statement)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return func() {
		if err := tx.Commit(); err != nil {
			r.t.Fatal(err)
		}
	}
}

func TestLateCommitArrivesHoweverFarBehindTheMark(t *testing.T) {
	for stampType, stamps := range map[string][4]string{
		"timestamp": {"'2024-05-01 10:00:00'", "'2024-05-02 10:00:00'", "'2024-05-03 10:00:00'", "'2024-05-04 10:00:00'"},
		"bigint":    {"10", "20", "30", "40"},
	} {
		t.Run(stampType, func(t *testing.T) {
			onEngines(t, func(t *testing.T, r *rig) {
				r.create(stampType, numbered(1, 1, stamps[0]))
				r.insert(numbered(9, 9, stamps[0]))
				if user := r.readOnly(); r.source.Engine == testdb.MySQL {
					r.source.Exec("GRANT PROCESS ON *.* TO " + user)
				}
				r.configure("watermark: at")
				r.sync(0)
				commit := r.begin("INSERT INTO t VALUES " + numbered(2, 2, stamps[1]))
				r.insert(numbered(3, 3, stamps[2]))
				r.sync(1)
				r.insert(numbered(4, 4, stamps[3]))
				r.sync(2)
				r.sync(2)
				commit()
				r.sync(3)
			}, testdb.Postgres, testdb.MySQL)
		})
	}
}

func TestCommitOfATransactionOlderThanTheFlowArrives(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(2, 2, "20"))
		commit := r.begin("INSERT INTO t VALUES " + numbered(1, 1, "10"))
		r.configure("watermark: at")
		r.sync(0)
		commit()
		r.sync(1)
	}, testdb.Postgres, testdb.MySQL)
}

func TestLateCommitArrivesWhileAMonitorKeepsTheListOfTransactionsOld(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(1, 1, "10"))
		r.configure("watermark: at")
		r.sync(0)
		var monitor sync.WaitGroup
		defer monitor.Wait()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		monitor.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if _, err := r.source.SQL.Exec("SELECT count(*) FROM information_schema.INNODB_TRX"); err != nil {
					t.Error(err)
				}
			}
		})
		commit := r.begin("INSERT INTO t VALUES " + numbered(2, 2, "20"))
		r.insert(numbered(3, 3, "30"))
		r.sync(1)
		r.sync(1)
		commit()
		r.sync(2)
	}, testdb.MySQL)
}

func TestHiddenLateCommitIsPointedOutAndSwept(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(1, 1, "10"))
		r.readOnly()
		r.configure("watermark: at")
		r.says(0, "check", "cannot see open transactions", "GRANT PROCESS")
		r.sync(0)
		commit := r.begin("INSERT INTO t VALUES " + numbered(2, 2, "20"))
		r.insert(numbered(3, 3, "30"))
		r.sync(1)
		r.sync(1)
		commit()
		r.configure("watermark: at", "sweep: 1ms")
		r.sync(2)
	}, testdb.MySQL)
}

func TestRowWithoutAStampArrives(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("timestamp", "(1, 'a', '2024-05-01 10:00:00'), (2, 'b', NULL)")
		r.configure("watermark: at")
		r.sync(0)
		r.insert("(9, 'c', NULL)")
		r.sync(1)
		r.sync(1)
	})
}

func TestManyRowsWithoutAStampAreWarnedOf(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("timestamp", numbered(1, 10_001, "NULL"))
		r.configure("watermark: at")
		r.says(0, "run --once", "NULL for a watermark", "column=at", "rows=10001")
	}, testdb.SQLite)
}

func TestZonelessStampsSurviveZonesAndTheRepeatedHour(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("timestamp", "(1, 'a', '2026-03-01 12:00:00')")
		if r.Env = []string{"TZ=Asia/Tokyo"}; r.source.Engine == testdb.Postgres {
			r.source.Exec("ALTER DATABASE " + r.source.Name + " SET TimeZone = 'America/New_York'")
		}
		r.readOnly()
		r.configure("watermark: at")
		r.sync(0)
		for i, stamp := range []string{"'2026-03-01 12:05:00'", "'2026-03-08 02:30:00'", "'2026-11-01 01:50:00'", "'2026-11-01 01:55:00'", "'2026-11-01 01:10:00'"} {
			r.insert(numbered(i+2, i+2, stamp))
			r.sync(int64(i + 1))
		}
	})
}

func TestStampsFromTheFutureDoNotMoveTheMark(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("timestamp", "(1, 'a', '2024-05-01 10:00:00'), (2, 'b', '2999-01-01 00:00:00')")
		r.readOnly()
		r.configure("watermark: at")
		r.sync(0)
		r.insert("(3, 'c', '9999-12-31 23:59:59')")
		r.sync(1)
		r.sync(1)
		r.insert("(4, 'd', '2024-05-01 10:30:00')")
		r.sync(2)
		r.sync(2)
		r.insert("(5, 'by a slow clock', '2024-05-01 10:29:10')")
		r.sync(3)
	})
}

// Each case has a first row, one that lies just inside the overlap, and one that lies outside it and so shows that polls are narrow.
func TestEveryKindOfWatermarkReadsItsOverlapAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		columns, keys, first, inside, outside string
		engines                               []testdb.Engine
	}{
		"date and time": {"d date, c time", "watermark: [d, c]", "'2024-01-01', '12:00:20'", "'2024-01-01', '11:59:30'", "'2024-01-01', '11:58:00'", nil},
		"JD Edwards":    {"d decimal(6), c integer", "watermark: [d, c]", "124001, 20", "123365, 235930", "123365, 220000", nil},
		"YYYYMMDD":      {"d integer, c integer", "watermark: [d, c]", "20240301, 20", "20240229, 235930", "20240229, 220000", []testdb.Engine{testdb.MySQL}},
		"number":        {"n smallint", "watermark: n\n    overlap: 5", "100", "95", "94", nil},
		"instant":       {"i timestamptz", "watermark: i", "'2024-01-01 09:00:20+09'", "'2023-12-31 23:59:30+00'", "'2023-12-31 23:58:00+00'", []testdb.Engine{testdb.Postgres}},
		"ISO text":      {"s text", "watermark: s", "'2024-01-01T12:00:20.000Z'", "'2024-01-01 11:59:30'", "'2024-01-01T11:58:00Z'", []testdb.Engine{testdb.SQLite}},
	} {
		t.Run(name, func(t *testing.T) {
			onEngines(t, func(t *testing.T, r *rig) {
				r.source.Exec("CREATE TABLE t (id integer PRIMARY KEY, " + c.columns + ")")
				r.insert("(1, " + c.first + ")")
				r.readOnly()
				r.configure(c.keys)
				r.Once()
				r.insert("(2, " + c.inside + "), (3, " + c.outside + ")")
				r.Once()
				harness.Holds(t, r.copy, "SELECT id FROM t", "1", "2")
			}, c.engines...)
		})
	}
}

func TestWatermarkMayBeOmitted(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", "(1, 'a', 10)")
		r.configure("watermark: at", "omit: at")
		r.Once()
		r.source.Exec("UPDATE t SET v = 'b', at = 11")
		r.Once()
		harness.Holds(t, r.copy, "SELECT * FROM t", "1|b")
	})
}
