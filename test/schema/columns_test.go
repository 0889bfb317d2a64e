package schema

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func TestRenameAndDefaultWithChangesQueued(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.Once()
		s.queue(`INSERT INTO items VALUES (3, 30, 'three', 1); UPDATE items SET cost = 11, stamp = 1 WHERE id = 1`)
		s.erp.Exec(`INSERT INTO items VALUES (4, 40, 'four', 2)`)
		s.erp.Exec(`ALTER TABLE items RENAME COLUMN cost TO net`)
		s.erp.Exec(`ALTER TABLE items ADD tier INTEGER NOT NULL DEFAULT 3`)
		s.erp.Exec(`UPDATE items SET net = 21, stamp = 3 WHERE id = 2`)

		s.says(s.Expect(0, "check").Stdout, "add the column tier")
		harness.Holds(s, s.dwh, "SELECT * FROM items", "1|10|one|0", "2|20|two|0")
		s.Once()
		harness.Holds(s, s.dwh, "SELECT id, net, tier FROM items", "1|11|3", "2|21|3", "3|30|3", "4|40|3")
		if s.from == testdb.MySQL { // There a rename looks like a drop and an add.
			harness.Holds(s, s.dwh, "SELECT cost FROM items WHERE id = 2", "20")
			s.says(s.notes(), "cost of dwh/items is no longer written")
		} else {
			s.same("SELECT * FROM items")
		}
	})
}

func TestAddAndDropWhileRunning(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.Start()
		s.AwaitFollowing()
		s.erp.Exec(`ALTER TABLE items ADD tier INTEGER NOT NULL DEFAULT 3`)
		s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 1, 4)`)
		s.awaitItems()

		s.erp.Exec(`ALTER TABLE items DROP COLUMN cost`)
		s.erp.Exec(`INSERT INTO items VALUES (4, 'four', 2, 5)`)
		harness.Eventually(s, func() error {
			return harness.DiffLines([]string{"1|10", "2|20", "3|30", "4|-1"}, harness.Lines(s.dwh, "SELECT id, coalesce(cost, -1) FROM items"))
		})
		harness.Await(s, "a note", func() bool { return strings.Contains(s.notes(), "cost of dwh/items is no longer written") })
	})
}

func (s *scene) loosenItems() {
	s.erp.Exec(map[testdb.Engine]string{
		testdb.Postgres: `ALTER TABLE items ALTER name TYPE VARCHAR(40), ALTER cost TYPE NUMERIC(30,2), ALTER cost DROP NOT NULL, ALTER id TYPE BIGINT`,
		testdb.MySQL:    `ALTER TABLE items MODIFY name VARCHAR(40) NOT NULL, MODIFY cost DECIMAL(30,2), MODIFY id BIGINT`,
	}[s.from])
}

func TestWidenedTypes(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		if s.from == testdb.SQLite {
			s.Skip("SQLite cannot change a column's type")
		}
		s.Once()
		s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 1)`)
		s.loosenItems()
		s.erp.Exec(`INSERT INTO items VALUES (5000000000, 12345678901234567890.25, 'a much longer name', 2), (5, NULL, 'five', 2)`)
		s.Once()
		s.same("SELECT id, name FROM items")
		s.same("SELECT id, cost FROM items WHERE id > 3")
		s.Expect(0, "verify", "b")
	})
}

func TestWhatOutgrowsAnothersTableIsParked(t *testing.T) {
	t.Parallel()
	s := newScene(t, pairing{testdb.Postgres, "log", testdb.Postgres}, "")
	s.notOurs()
	s.Start()
	s.AwaitFollowing()
	s.loosenItems()
	s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'a much longer name', 1), (4, 40, 'four', 1)`)
	harness.Await(t, "the row that fits", func() bool { return s.dwh.Value("SELECT count(*) FROM items") == "3" })
	if failed := s.Project.Failed(); len(failed) != 1 || failed[0].Error.Kind != "too_long" {
		t.Fatalf("failed records: %+v", failed)
	}
	s.dwh.Exec(`ALTER TABLE items ALTER name TYPE VARCHAR(40)`)
	s.Expect(0, "failed", "retry", "--all")
	s.same("SELECT id, name FROM items")
}

func TestAnothersTableIgnoresANewColumnUntilItHasIt(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.notOurs()
		s.Once()
		s.erp.Exec(`ALTER TABLE items ADD tier INTEGER NOT NULL DEFAULT 3`)
		s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 1, 4)`)
		s.says(s.Expect(0, "check").Stdout, "dwh/items has no column tier")
		s.Start()
		harness.Await(s, "the new row", func() bool { return len(s.dwh.Rows("SELECT id FROM items")) == 3 })
		harness.Await(s, "a note", func() bool { return strings.Contains(s.notes(), "has no column tier") })
		s.dwh.Exec(`ALTER TABLE items ADD tier INTEGER`)
		s.awaitItems()
	})
}

func TestRenameHoldsAnothersTable(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.notOurs()
		s.Once()
		s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 1)`)
		s.erp.Exec(`ALTER TABLE items RENAME COLUMN cost TO net`)
		s.erp.Exec(`UPDATE items SET net = 21, stamp = 2 WHERE id = 2; INSERT INTO others VALUES (2, 2)`)
		s.held("new column net and no longer has cost", "rename it in dwh/items too")
		s.same("SELECT * FROM others")
		s.dwh.Exec(`ALTER TABLE items RENAME COLUMN cost TO net`)
		s.Once()
		s.same("SELECT * FROM items")
	})
}

func TestLastColumnReplacedKeepsBoth(t *testing.T) {
	t.Parallel()
	s := newScene(t, local, "")
	s.Once()
	s.erp.Exec(`ALTER TABLE items DROP COLUMN stamp; ALTER TABLE items ADD tier INTEGER DEFAULT 3`)
	s.says(s.Expect(1, "verify", "b").Stderr, "dwh/items is behind its source", "add the column tier")
	s.Once()
	harness.Holds(t, s.dwh, "SELECT id, stamp, tier FROM items", "1|0|3", "2|0|3")
}

func TestAlterationsThatAreHalfDoneAreFinished(t *testing.T) {
	t.Parallel()
	s := newScene(t, local, "")
	s.Once()
	s.erp.Exec(`ALTER TABLE items RENAME COLUMN cost TO net; ALTER TABLE items ADD a INTEGER DEFAULT 1; ALTER TABLE items ADD b INTEGER DEFAULT 2`)
	s.dwh.Exec(`ALTER TABLE items RENAME COLUMN cost TO net; ALTER TABLE items ADD a INTEGER`)
	s.Once()
	s.same("SELECT * FROM items")
}

func TestNewColumnsSetting(t *testing.T) {
	t.Parallel()
	const addTier = `ALTER TABLE items ADD tier INTEGER DEFAULT 3`
	run := func(name, keys string, test func(*scene)) {
		t.Run(name, func(t *testing.T) { test(newScene(t, local, keys)) })
	}
	run("hold", "new_columns: hold", func(s *scene) {
		s.Once()
		s.erp.Exec(addTier + `; DELETE FROM items WHERE id = 1`)
		s.held("has no column tier", "add it there")
		s.dwh.Exec(`ALTER TABLE items ADD tier INTEGER`)
		s.Once()
		s.same("SELECT * FROM items")
	})
	run("unset at the first start", "", func(s *scene) {
		s.notOurs()
		s.erp.Exec(addTier)
		s.says(s.Expect(2, "check").Stderr, "dwh/items has no column tier")
	})
	run("add to another's table", "new_columns: add", func(s *scene) {
		s.notOurs()
		s.erp.Exec(addTier)
		s.Once()
		s.same("SELECT * FROM items")
	})
	run("ignore", "new_columns: ignore", func(s *scene) {
		s.Once()
		s.erp.Exec(addTier)
		s.Once()
		harness.Holds(s, s.dwh, "SELECT * FROM items", "1|10|one|0", "2|20|two|0")
		s.Expect(0, "verify", "b")
		s.configure("erp/*", "{into: dwh, new_columns: ignore, set: {twice: id * 2}}")
		s.held("has no column twice")
	})
}

func TestAppendedRowsKeepValuesThatWereQueued(t *testing.T) {
	t.Parallel()
	s := newScene(t, pairing{testdb.Postgres, "log", testdb.SQLite}, "mode: append")
	s.Once()
	s.queue(`INSERT INTO items VALUES (3, 30, 'three', 7)`)
	s.erp.Exec(`INSERT INTO items VALUES (5, 50, 'five', NULL); UPDATE items SET cost = 51 WHERE id = 5`)
	s.erp.Exec(`ALTER TABLE items RENAME cost TO net; ALTER TABLE items DROP stamp; INSERT INTO items VALUES (4, 40, 'four')`)
	s.Once()
	harness.Holds(t, s.dwh, "SELECT id, net, coalesce(stamp, -1) FROM items", "1|10|0", "2|20|0", "3|30|7", "4|40|-1", "5|50|-1", "5|51|-1")
}

func TestExpressionThatNamesAVanishedColumn(t *testing.T) {
	t.Parallel()
	s := newScene(t, local, "only: items, set: {twice: cost * 2}")
	s.Once()
	s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 1); ALTER TABLE items RENAME COLUMN cost TO costs`)
	s.held(`has no column "cost"`, `did you mean "costs"`)
	s.configure("erp/*", "{into: dwh, only: items, set: {twice: costs * 2}}")
	s.Once()
	harness.Holds(t, s.dwh, "SELECT id, costs, twice FROM items", "1|10|20", "2|20|40", "3|30|60")
}

func TestRenamedOmittedColumnIsNotLetThrough(t *testing.T) {
	t.Parallel()
	for _, keys := range [][2]string{{"erp/items\n    omit: NAME", "dwh"}, {"erp/items", "{into: dwh, omit: NAME}"}} {
		s := newScene(t, local, "")
		omit := func(name string) {
			s.configure(strings.ReplaceAll(keys[0], "NAME", name), strings.ReplaceAll(keys[1], "NAME", name))
		}
		omit("cost")
		s.Once()
		s.erp.Exec(`ALTER TABLE items RENAME COLUMN cost TO net; DELETE FROM items WHERE id = 1`)
		s.held("no longer has cost", "add net to `omit`")
		omit("net")
		s.Once()
		harness.Holds(t, s.dwh, "SELECT * FROM items", "2|two|0")
	}
}

func TestAlterationsThatTheDatabaseRefuses(t *testing.T) {
	t.Parallel()
	s := newScene(t, pairing{testdb.Postgres, "log", testdb.Postgres}, "only: items")
	user, login := s.dwh.NewUser()
	s.dwh.Exec(createItems + `GRANT ALL ON items TO ` + user)
	s.dwh.URL = login
	s.configure("erp/items", "dwh")
	s.Once()
	s.erp.Exec(`ALTER TABLE items ADD tier INTEGER DEFAULT 3`)
	s.held("cannot add the column tier integer", "do that yourself")
	s.dwh.Exec(`ALTER TABLE items ADD tier INTEGER`)
	s.Once()
	s.same("SELECT * FROM items")

	s.erp.Exec(`ALTER TABLE items ALTER name TYPE VARCHAR(40); INSERT INTO items VALUES (3, 30, 'a much longer name'), (4, 40, 'four')`)
	s.held("1 failed record")
	harness.Holds(t, s.dwh, "SELECT id FROM items", "1", "2", "4")
}
