package schema

import (
	"testing"

	"example.com/tidemark/test/harness"
)

func TestRenamedKeyIsHeldAndTheApplicationWritesAgain(t *testing.T) {
	eachPairing(t, "only: items", func(s *scene) {
		s.Start()
		s.AwaitFollowing()
		s.erp.Exec(`ALTER TABLE items RENAME COLUMN id TO code`)
		s.awaitWrite(`INSERT INTO items VALUES (3, 30, 'three', 1)`)
		s.awaitError("the key column code of items is new and id is gone")
		s.erp.Exec(`DELETE FROM items WHERE code = 1`)
		s.dwh.Exec(`ALTER TABLE items RENAME COLUMN id TO code`)
		s.awaitItems()
	})
}

func TestRenamedKeyThatTheConfigNames(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.configure("erp/items\n    key: id", "dwh")
		s.Start()
		s.AwaitFollowing()
		s.erp.Exec(`ALTER TABLE items RENAME COLUMN id TO code`)
		s.awaitWrite(`INSERT INTO items VALUES (3, 30, 'three', 1)`)
		s.awaitError("`key` names id")
		s.erp.Exec(`DELETE FROM items WHERE code = 1`)
		s.erp.Exec(`ALTER TABLE items RENAME COLUMN code TO id`)
		s.awaitItems()
	})
}

// awaitWrite repeats a statement at the source until it succeeds.
func (s *scene) awaitWrite(statement string) {
	s.Helper()
	harness.Eventually(s, func() error {
		_, err := s.erp.SQL.ExecContext(s.Context(), statement)
		return err
	})
}

func TestRenamedTableIsHeldAndItsNewNameJoins(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.Once()
		s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 1)`)
		s.erp.Exec(`ALTER TABLE items RENAME TO goods`)
		s.erp.Exec(`DELETE FROM goods WHERE id = 1`)
		s.held("erp/items was dropped or renamed", "bring it back")
		s.same("SELECT * FROM goods")

		s.erp.Exec(`ALTER TABLE goods RENAME TO items`)
		s.held("erp/goods was dropped or renamed")
		s.dwh.Exec(`DROP TABLE goods`)
		s.Once()
		s.same("SELECT * FROM items")
	})
}

func TestDroppedTableIsHeldAndResumesWhole(t *testing.T) {
	eachPairing(t, "", func(s *scene) {
		s.configure("[erp/items, erp/others]", "dwh")
		s.Start()
		s.AwaitFollowing()
		s.erp.Exec(`DROP TABLE items`)
		s.awaitError("erp has no table items")
		s.erp.Exec(`INSERT INTO others VALUES (2, 1)`)
		harness.AwaitEqual(s, s.erp, s.dwh, "others")
		harness.Holds(s, s.dwh, "SELECT id FROM items", "1", "2")
		s.erp.Exec(createItems + `INSERT INTO items VALUES (2, 22, 'two', 0), (3, 30, 'three', 0)`)
		s.awaitItems()
	})
}

func TestNewTableJoinsUnderStartNow(t *testing.T) {
	eachPairing(t, "start: now", func(s *scene) {
		s.Start()
		s.AwaitFollowing()
		s.erp.Exec(`CREATE TABLE later (id INTEGER PRIMARY KEY, stamp INTEGER); INSERT INTO later VALUES (1, 0), (2, 0)`)
		harness.AwaitEqual(s, s.erp, s.dwh, "later")
		s.erp.Exec(`INSERT INTO later VALUES (3, 1)`)
		harness.AwaitEqual(s, s.erp, s.dwh, "later")
		harness.Holds(s, s.dwh, "SELECT count(*) FROM items", "0")
	})
}
