package e2e

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

var seed = flag.Uint64("seed", 1, "seeds the crash tests' moments and transfers")

const (
	rangeRows      = 125_000 // The most that a range of the first load holds.
	busyAccounts   = 100
	openingBalance = 1000
)

// repeat calls step again and again, until the function that it returns is called. An error fails the test.
func repeat(t *testing.T, pause time.Duration, step func() error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(pause) {
			if err := step(); err != nil {
				t.Error(err)
				return
			}
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// bank moves money among accounts that are spread over all ranges, and in and out of holds.
// Every transaction keeps the total, and raises the clock.
type bank struct {
	db       *sql.DB
	accounts int
	random   *rand.Rand
	clock    atomic.Int64
	holds    []int64
}

func openBank(db *testdb.DB, accounts int) *bank {
	db.Exec(fmt.Sprintf(`CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL);
		CREATE TABLE holds (id INTEGER PRIMARY KEY, amount INTEGER NOT NULL);
		CREATE TABLE clock (id INTEGER PRIMARY KEY, tick INTEGER NOT NULL); INSERT INTO clock VALUES (1, 0);
		INSERT INTO accounts SELECT seq, %d FROM %s`, openingBalance, series(db.Engine, accounts)))
	return &bank{db: db.SQL, accounts: accounts, random: rand.New(rand.NewPCG(*seed, 1))}
}

func (b *bank) busyAccount(n int) int { return (n + 1) * (b.accounts / busyAccounts) }

func (b *bank) transfer() error {
	const held = 7
	tick := b.clock.Load() + 1
	credit := func(amount int) string {
		return fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, b.busyAccount(b.random.IntN(busyAccounts)))
	}
	amount, idle := 1+b.random.IntN(50), b.busyAccount(b.random.IntN(busyAccounts))-1
	statements := []string{credit(-amount), fmt.Sprint("UPDATE clock SET tick = ", tick), credit(amount)}
	switch choice := b.random.IntN(5); {
	case choice == 0:
		statements = append(statements, fmt.Sprint("DELETE FROM accounts WHERE id = ", idle))
	case choice == 1:
		statements = append(statements, fmt.Sprint("DELETE FROM accounts WHERE id = ", idle), fmt.Sprintf("INSERT INTO accounts VALUES (%d, %d)", idle, tick))
	case choice == 2 && len(b.holds) > 0:
		statements, b.holds = append(statements, fmt.Sprint("DELETE FROM holds WHERE id = ", b.holds[0]), credit(held)), b.holds[1:]
	default:
		statements, b.holds = append(statements, credit(-held), fmt.Sprintf("INSERT INTO holds VALUES (%d, %d)", tick, held)), append(b.holds, tick)
	}
	tx, err := b.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.Exec(strings.Join(statements, ";")); err != nil {
		return err
	}
	b.clock.Store(tick)
	return tx.Commit()
}

// auditor watches one destination for half a transfer, and for a step back in time.
type auditor struct {
	db    *testdb.DB
	query string
	tick  atomic.Int64
}

func (b *bank) auditor(db *testdb.DB) *auditor {
	ids := make([]string, busyAccounts)
	for n := range ids {
		ids[n] = strconv.Itoa(b.busyAccount(n))
	}
	return &auditor{db: db, query: "SELECT (SELECT sum(balance) FROM accounts WHERE id IN (" + strings.Join(ids, ", ") +
		")) + (SELECT coalesce(sum(amount), 0) FROM holds), tick FROM clock"}
}

func (a *auditor) audit() error {
	var total, tick int64
	if err := a.db.SQL.QueryRow(a.query).Scan(&total, &tick); err != nil {
		return fmt.Errorf("audit %s: %w", a.db.Engine, err)
	}
	if before := a.tick.Swap(tick); total != busyAccounts*openingBalance || tick < before {
		return fmt.Errorf("%s shows a total of %d at tick %d, after tick %d", a.db.Engine, total, tick, before)
	}
	return nil
}

// killDuringLoad kills runs at random moments, ever later, until done holds. Some kill must find a load half done.
func killDuringLoad(t *testing.T, r *rig, random *rand.Rand, table string, rows int, done func() bool) {
	t.Helper()
	interrupted, deadline := false, time.Now().Add(2*harness.Patience())
	for longest, finished := 100*time.Millisecond, false; !finished; longest = longest * 7 / 4 {
		run, end := r.Start(), time.Now().Add(longest/2+time.Duration(random.Int64N(int64(longest/2))))
		for ; !finished && time.Now().Before(end); finished = done() {
			time.Sleep(min(time.Until(end), 500*time.Millisecond))
		}
		run.Kill()
		if strings.Contains(run.Log(), "Deadlock") {
			t.Fatal("the load ran into what an earlier one had left unfinished")
		}
		for _, db := range r.targets {
			if !interrupted && slices.Contains(harness.Tables(db), table) {
				loaded, _ := strconv.Atoi(db.Value("SELECT count(*) FROM " + table))
				interrupted = loaded < rows-2*busyAccounts
			}
		}
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("the load did not finish: %+v", r.Status())
		}
	}
	if !interrupted {
		t.Fatal("no kill came during the first load")
	}
}

// killDuringCapture kills some runs while they start, and the others once they deliver.
func killDuringCapture(t *testing.T, r *rig, random *rand.Rand, progress func() int64) {
	t.Helper()
	for kill := 0; kill < 9 && !t.Failed(); kill++ {
		before, run := progress(), r.Start()
		if kill%3 != 0 {
			harness.Await(t, "a change to arrive", func() bool { return progress() > before || t.Failed() })
		}
		time.Sleep(time.Duration(random.Int64N(int64(250 * time.Millisecond))))
		run.Kill()
	}
}

func TestKillsLoseNothingAndNeverShowHalfATransfer(t *testing.T) {
	forEach(t, allSources, func(t *testing.T, from source) {
		t.Logf("-seed %d", *seed)
		r, random := newRig(t, from, testdb.Engines...), rand.New(rand.NewPCG(*seed, 2))
		accounts := rangeRows + 5000
		if from == postgresLog {
			accounts += rangeRows
		}
		b := openBank(r.erp, accounts)
		stopTransfers := repeat(t, 5*time.Millisecond, b.transfer)

		auditors := map[string]*auditor{}
		killDuringLoad(t, r, random, "accounts", accounts, func() bool {
			for _, d := range r.Status().Flows[0].Destinations {
				if d.State == "following" && auditors[d.Name] == nil {
					auditors[d.Name] = b.auditor(r.targets[d.Name])
					repeat(t, 10*time.Millisecond, auditors[d.Name].audit)
				}
			}
			return len(auditors) == len(r.targets)
		})
		killDuringCapture(t, r, random, func() int64 {
			return min(auditors["postgres"].tick.Load(), auditors["mysql"].tick.Load(), auditors["sqlite"].tick.Load())
		})
		stopTransfers()
		r.sync("accounts", "holds", "clock")
	})
}

func TestAppendIsExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	const loaded = rangeRows + 5000
	r, random := newRig(t, postgresLog, testdb.Engines...), rand.New(rand.NewPCG(*seed, 3))
	r.targetKeys = "mode: append"
	r.configure()
	r.erp.Exec("CREATE TABLE events (id int PRIMARY KEY, n int); INSERT INTO events SELECT seq, 0 FROM " + series(testdb.Postgres, loaded))
	want := harness.Lines(r.erp, "SELECT * FROM events")
	killDuringLoad(t, r, random, "events", loaded, func() bool {
		return !slices.ContainsFunc(r.Status().Flows[0].Destinations, func(d harness.Destination) bool { return !d.Loaded })
	})

	id := 0
	stopWrites := repeat(t, 3*time.Millisecond, func() error {
		id--
		want = append(want, fmt.Sprint(id, "|1"), fmt.Sprint(id, "|2"), fmt.Sprint(id, "|2"))
		_, err := r.erp.SQL.Exec(fmt.Sprintf("INSERT INTO events VALUES (%[1]d, 1); UPDATE events SET n = 2 WHERE id = %[1]d", id))
		_, again := r.erp.SQL.Exec(fmt.Sprint("UPDATE events SET n = 2 WHERE id = ", id))
		return errors.Join(err, again)
	})
	killDuringCapture(t, r, random, func() int64 {
		rows, _ := strconv.ParseInt(r.targets["postgres"].Value("SELECT count(*) FROM events"), 10, 64)
		return rows
	})
	stopWrites()
	r.Once()
	r.targetsHold("SELECT id, n FROM events", want...)
}

func TestInterruptedLoadResumes(t *testing.T) {
	t.Parallel()
	const rows, table = rangeRows + 5000, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);"
	for _, engine := range testdb.Engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			r, db := newRig(t, postgresTriggers), isolatedDB(t, engine)
			r.add("copy", db)
			r.erp.Exec(table + "INSERT INTO t SELECT seq, 1 FROM " + series(testdb.Postgres, rows))
			db.Exec(table)
			release := holdUpInsert(t, db, rows)
			run := r.Start()
			harness.Await(t, "the first range", func() bool { return db.Rows("SELECT id FROM t WHERE id = 1") != nil })
			run.Kill()
			release()
			harness.Holds(t, db, fmt.Sprint("SELECT id FROM t WHERE id = ", rows))

			// A load that started again would overwrite this.
			db.Exec("UPDATE t SET n = 0 WHERE id = 1")
			r.Once()
			harness.Holds(t, db, "SELECT count(*), sum(n) FROM t", fmt.Sprint(rows, "|", rows-1))
		})
	}
}

// holdUpInsert makes an insert of one id into the table t wait until release.
func holdUpInsert(t *testing.T, db *testdb.DB, id int) (release func()) {
	if db.Engine == testdb.SQLite {
		db.Exec(fmt.Sprintf(`CREATE VIEW endless AS WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n FROM s) SELECT n FROM s;
			CREATE TRIGGER hold BEFORE INSERT ON t WHEN new.id = %d BEGIN SELECT count(*) FROM endless; END`, id))
		return func() { db.Exec("DROP TRIGGER hold") }
	}
	tx, err := db.SQL.Begin()
	if err == nil {
		_, err = tx.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", id))
	}
	if err != nil {
		t.Fatal(err)
	}
	release = func() { _ = tx.Rollback() }
	t.Cleanup(release)
	return release
}
