package polling

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestReadOnlyUserGetsCompareAndTheGrantsForBetter(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", numbered(1, 3, "NULL"))
		r.readOnly()
		r.configure()
		r.says(0, "check", "compare", "not by triggers", "GRANT", "TRIGGER")
		r.sync(0)
		r.source.Exec("DELETE FROM t WHERE id = 1")
		r.sync(1)
		r.Expect(0, "remove", "flow")
		if tables := harness.Tables(r.source); len(tables) != 1 {
			t.Errorf("the source has %q", tables)
		}
	}, testdb.Postgres, testdb.MySQL)
}

func TestFaultThatIsNotAboutRightsDoesNotFallToCompare(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.source.Exec("CREATE TABLE t (id integer PRIMARY KEY) ENGINE=MyISAM")
		r.configure()
		r.says(1, "check", "ENGINE=InnoDB")
	}, testdb.MySQL)
}

func TestViewIsFollowedUntilItsKeyRepeats(t *testing.T) {
	for _, capture := range []string{"", "watermark: at"} {
		t.Run(capture, func(t *testing.T) {
			onEngines(t, func(t *testing.T, r *rig) {
				r.create("bigint", "(1, 'a', 1), (2, 'b', 2)")
				r.source.Exec("CREATE VIEW names AS SELECT v, id, at FROM t WHERE id > 0")
				r.from = "names"
				r.readOnly()
				r.configure("key: v", capture)
				r.Once()
				r.insert("(3, 'c', 3), (-1, 'hidden', 4)")
				r.Once()
				r.insert("(4, 'a', 5)")
				r.says(2, "run --once", "not unique", `{"v":"a"}`)
				harness.Holds(t, r.copy, "SELECT v, id FROM names", "a|1", "b|2", "c|3")
				r.source.Exec("DELETE FROM t WHERE id = 1")
				r.Once()
				harness.Holds(t, r.copy, "SELECT v, id FROM names", "a|4", "b|2", "c|3")
			})
		})
	}
}

func TestRowWithNullInItsKeyIsParkedOnce(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", "(1, 'a', 1)")
		r.configure("key: v", "watermark: at", "sweep: 1ms")
		r.Once()
		r.insert("(2, NULL, 2), (3, NULL, 3), (4, 'd', 4)")
		r.Run("run", "--once")
		r.Run("run", "--once")
		harness.Holds(t, r.copy, "SELECT id FROM t", "1", "4")
		if failed := r.Failed(); len(failed) != 2 {
			t.Errorf("failed records: %+v", failed)
		}
	})
}

func TestCheckRefusesAWatermarkThatIsMissingOrUnordered(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.create("bigint", "(1, 'a', 1)")
		r.configure("watermark: att")
		r.says(2, "check", "tidemark.yaml:8", "att, which t does not have", "did you mean at?")
		r.configure("watermark: v")
		r.says(2, "check", "cannot be ordered")
		r.configure("watermark: at", "overlap: 5m")
		r.says(2, "check", "`overlap` is a duration")
	})
}

func TestCheckGivesTheStatementThatIndexesAWatermark(t *testing.T) {
	onEngines(t, func(t *testing.T, r *rig) {
		r.source.Exec("CREATE TABLE t (id integer PRIMARY KEY, at bigint)")
		r.configure("watermark: at")
		_, advice, found := strings.Cut(r.Expect(0, "check").Stdout, "CREATE INDEX")
		if !found {
			t.Fatal("check does not point out the missing index")
		}
		statement, _, _ := strings.Cut(advice, ";")
		r.source.Exec("CREATE INDEX" + statement)
		if report := r.Expect(0, "check").Stdout; strings.Contains(report, "CREATE INDEX") {
			t.Errorf("check still asks for an index:\n%s", report)
		}
	})
}
