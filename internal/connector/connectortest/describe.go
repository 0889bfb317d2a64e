package connectortest

import (
	"errors"
	"fmt"

	"example.com/tidemark/internal/connector"
)

func testDescribe(r *rig) {
	r.db.Exec(`CREATE TABLE t (a INTEGER NOT NULL, b INTEGER NOT NULL, code VARCHAR(9) UNIQUE, tier INTEGER NOT NULL DEFAULT 3,
			twice INTEGER GENERATED ALWAYS AS (a * 2) STORED, PRIMARY KEY (b, a));
		CREATE TABLE by_unique (loose INTEGER UNIQUE, firm INTEGER NOT NULL UNIQUE);
		CREATE TABLE keyless (v INTEGER);
		CREATE TABLE counted (id ` + r.serialKey + `);
		CREATE VIEW seen AS SELECT a, code FROM t;
		INSERT INTO t (a, b) VALUES (4, 5)`)
	listed, err := r.conn.Tables(r.ctx)
	r.must(err)
	r.sameSet("Tables", listed, "t", "by_unique", "keyless", "counted")

	table := r.describe("t")
	r.equal("columns", table.Names(), []string{"a", "b", "code", "tier", "twice"})
	r.equal("key", table.Key, []int{1, 0})
	r.equal("primary, view", []bool{table.Primary, table.View}, []bool{true, false})
	r.equal("unique: the key, code, a", []bool{table.IsUnique([]int{0, 1}), table.IsUnique([]int{2}), table.IsUnique([]int{0})}, []bool{true, true, false})
	r.equal("required: a, code, tier", []bool{table.Required(0), table.Required(2), table.Required(3)}, []bool{true, false, false})
	r.equal("generated: tier, twice", []bool{table.Traits[3].Generated, table.Traits[4].Generated}, []bool{false, true})
	r.equal("engine", table.Columns[0].Type.Engine, string(r.subject.Engine))
	r.holds(table, "4|5|NULL|3|8")

	r.equal("key of by_unique", r.describe("by_unique").Key, []int{1})
	r.equal("key of keyless", r.describe("keyless").Key, []int(nil))
	counted := r.describe("counted")
	r.equal("serial, required", []bool{counted.Columns[0].Serial, counted.Required(0)}, []bool{true, false})
	view := r.describe("seen")
	r.equal("view", view.View, true)
	r.holds(view, "4|NULL")

	if _, err := r.conn.Describe(r.ctx, "missing"); !errors.Is(err, connector.ErrNoTable) {
		r.Errorf("Describe of a missing table: got %v, want ErrNoTable", err)
	}
}

func testReferences(r *rig) {
	r.db.Exec(`CREATE TABLE parent (a INTEGER NOT NULL, b INTEGER NOT NULL, PRIMARY KEY (a, b));
		CREATE TABLE child (id INTEGER PRIMARY KEY, y INTEGER, x INTEGER, boss INTEGER,
			FOREIGN KEY (x, y) REFERENCES parent (a, b) ON DELETE CASCADE,
			FOREIGN KEY (boss) REFERENCES child (id) ON DELETE SET NULL ON UPDATE CASCADE)`)
	spell := func(references ...connector.Reference) (texts []string) {
		for _, reference := range references {
			r.equal("last part of the child's path", reference.ChildPath[len(reference.ChildPath)-1], reference.Child)
			texts = append(texts, fmt.Sprint(reference.Child, reference.ChildColumns, reference.Parent, reference.ParentColumns, reference.OnDelete, reference.OnUpdate))
		}
		return texts
	}
	toParent := fmt.Sprint("child", []string{"x", "y"}, "parent", []string{"a", "b"}, connector.Cascade, connector.Restrict)
	toSelf := fmt.Sprint("child", []string{"boss"}, "child", []string{"id"}, connector.Detach, connector.Cascade)
	parent, child := r.describe("parent"), r.describe("child")
	r.sameSet("parents of parent", spell(parent.Parents...))
	r.sameSet("children of parent", spell(parent.Children...), toParent)
	r.sameSet("parents of child", spell(child.Parents...), toParent, toSelf)
	r.sameSet("children of child", spell(child.Children...), toSelf)
}

func testVersion(r *rig) {
	previous := ""
	for _, step := range []struct {
		sql     string
		changes bool
	}{
		{"CREATE TABLE other (id INTEGER)", true},
		{"CREATE TABLE t (id " + r.serialKey + ", v INTEGER)", true},
		{"INSERT INTO t (v) VALUES (1), (2); UPDATE t SET v = 3; DELETE FROM t WHERE id = 1", false},
		{"ALTER TABLE t ADD COLUMN w INTEGER", true},
		{"ALTER TABLE t RENAME COLUMN w TO x", true},
		{"DROP TABLE t", true},
	} {
		r.db.Exec(step.sql)
		version, err := r.conn.Version(r.ctx)
		r.must(err)
		r.equal("version changes with "+step.sql, version != previous, step.changes)
		previous = version
	}
}
