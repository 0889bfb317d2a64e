package sqlite_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

func TestVirtualTablesAreNotListed(t *testing.T) {
	f := newFixture(t, `CREATE VIRTUAL TABLE docs USING fts5(body); CREATE VIRTUAL TABLE areas USING rtree(id, x0, x1);
		CREATE TABLE docs_extra (id INTEGER PRIMARY KEY AUTOINCREMENT); ANALYZE`)
	names, err := f.Tables(f.ctx)
	f.must(err)
	f.equal("tables", names, []string{"docs_extra"})
	f.equal("a virtual table counts as a view", f.describe("docs").View, true)
}

func TestColumnsAndKeys(t *testing.T) {
	for definition, want := range map[string]string{
		"(a INTEGER PRIMARY KEY)":                            "key [0] unique [[0]] | INTEGER not-null serial",
		"(a INT PRIMARY KEY)":                                "key [0] unique [[0]] | INT",
		"(a INTEGER PRIMARY KEY DESC)":                       "key [0] unique [[0]] | INTEGER",
		"(a INTEGER PRIMARY KEY) WITHOUT ROWID":              "key [0] unique [[0]] | INTEGER not-null",
		"(a TEXT, b, PRIMARY KEY (b, a)) WITHOUT ROWID":      "key [1 0] unique [[1 0]] | TEXT not-null |  not-null",
		"(a ANY PRIMARY KEY, b INT AS (1)) STRICT":           "key [0] unique [[0]] |  not-null | INT generated",
		"(a ANY, b 'odd, type')":                             "key [] unique [] | ANY | `odd, type`",
		"(a TEXT COLLATE nocase PRIMARY KEY)":                "key [0] unique [[0]] | TEXT COLLATE NOCASE inexact",
		"(a TEXT, PRIMARY KEY (a COLLATE RTRIM))":            "key [0] unique [[0]] | TEXT COLLATE RTRIM inexact",
		"(a COLLATE NOCASE, PRIMARY KEY (a COLLATE BINARY))": "key [0] unique [[0]] |  inexact",
		"(\"a,(\" TEXT DEFAULT ',' /* COLLATE NOCASE, */ CHECK (1 COLLATE NOCASE), -- )\n b COLLATE [RTRIM])": "key [] unique [] | TEXT | COLLATE RTRIM inexact",
		"(a, b); CREATE UNIQUE INDEX i ON t (a) WHERE b; CREATE UNIQUE INDEX j ON t (a + b)":                  "key [] unique [] |  | ",
	} {
		f := newFixture(t, "CREATE TABLE t "+definition)
		table := f.describe("T")
		got := fmt.Sprint("key ", table.Key, " unique ", table.Unique)
		for i, column := range table.Columns {
			got += " | " + column.Type.Native
			for flag, set := range []bool{column.NotNull, column.Serial, table.Traits[i].Generated, table.Traits[i].Inexact} {
				if set {
					got += []string{" not-null", " serial", " generated", " inexact"}[flag]
				}
			}
		}
		f.equal(definition, got, want)

		design, err := f.Design(f.ctx, table.Schema)
		f.must(err)
		for i, column := range table.Columns {
			f.equal("designed type in "+definition, design.Columns[i].Type, column.Type)
		}
	}
}

func TestLooselySpelledForeignKeys(t *testing.T) {
	f := newFixture(t, `CREATE TABLE Parent (A INT, B INT, Code TEXT UNIQUE, PRIMARY KEY (B, A));
		CREATE TABLE child (X, Y, z references PARENT (CODE), lost REFERENCES nowhere, FOREIGN KEY (x, y) REFERENCES parent)`)
	var got []string
	for _, reference := range f.describe("parent").Children {
		got = append(got, fmt.Sprint(reference.Child, reference.ChildColumns, reference.Parent, reference.ParentColumns))
	}
	f.equal("references", got, []string{"child[z]Parent[Code]", "child[X Y]Parent[B A]"})
	f.equal("parents", f.describe("child").Parents, f.describe("parent").Children)
}

func TestSizeEstimates(t *testing.T) {
	const fill = "; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO t SELECT %s, zeroblob(100) FROM n"
	for _, script := range []string{
		fmt.Sprintf("CREATE TABLE t (id INTEGER PRIMARY KEY, v)"+fill, "i + 50"),
		fmt.Sprintf("CREATE TABLE t (id INTEGER PRIMARY KEY, v)"+fill, "i * 1000000"),
		fmt.Sprintf("CREATE TABLE t (id INTEGER PRIMARY KEY, v) WITHOUT ROWID"+fill, "i"),
	} {
		table := newFixture(t, script).describe("t")
		if table.Rows != 3000 || table.RowBytes < 100 || table.RowBytes > 110 {
			t.Errorf("%s: %d rows of %d bytes", script, table.Rows, table.RowBytes)
		}
	}
}

func TestKeysUseTheirIndex(t *testing.T) {
	for _, definition := range []string{
		"(a INTEGER, b TEXT, PRIMARY KEY (a, b))", "(a DATETIME, b NUMERIC, PRIMARY KEY (b, a)) WITHOUT ROWID",
		"(a TEXT COLLATE NOCASE, b, PRIMARY KEY (a, b))", "(a TEXT, b, PRIMARY KEY (a COLLATE NOCASE, b))", "(a TEXT, b, PRIMARY KEY (a COLLATE NOCASE))",
	} {
		f := newFixture(t, "CREATE TABLE t "+definition)
		table := f.describe("t")
		rows := writeOf(table, connector.Delete, "1|2", "3|4").Rows
		const explain = "EXPLAIN QUERY PLAN SELECT * FROM t WHERE "
		keys := []record.Key{rows[0].Key(), rows[1].Key()}
		for _, query := range []*sqldb.Statement{
			f.SQL(explain).KeyIs(table, keys), f.SQL(explain).InRange(table, connector.Range{After: keys[0], Through: keys[1]}),
		} {
			plan, err := f.Strings(f.ctx, query)
			f.must(err)
			if steps := fmt.Sprint(plan); strings.Contains(steps, "SCAN t") || strings.Count(steps, "?") < len(table.Key) {
				t.Errorf("%s: %s: %s", definition, query, steps)
			}
		}
	}
}

func TestDesignRefusesNamesThatSQLiteDoes(t *testing.T) {
	f := newFixture(t, "SELECT 1")
	schema := idSchema("t")
	schema.Columns = append(schema.Columns, record.Column{Name: "ID", Type: record.TypeOf(record.Text)})
	_, err := f.Design(f.ctx, schema)
	f.wantError(err, connector.Setup, "duplicate column name")
	_, err = f.Design(f.ctx, idSchema("sqlite_mine"))
	f.wantError(err, connector.Setup, "another name")
}

func TestKeyWhoseIndexHasAnotherCollation(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (a TEXT, b INT, PRIMARY KEY (a COLLATE NOCASE, b))")
	table := f.describe("t")
	var rows []string
	for i := range 600 {
		rows = append(rows, fmt.Sprintf("%c|%d", "aBcD"[i%4], i))
	}
	f.must(f.write(table, connector.Upsert, rows...))
	f.wantError(f.write(table, connector.Upsert, "A|0"), connector.Record, "unique")
	through, err := f.Split(f.ctx, table, nil, 300)
	f.must(err)
	read := 0
	f.must(f.Read(f.ctx, table, connector.Range{Through: through}, func([]record.Value) error { read++; return nil }))
	f.equal("the first range", fmt.Sprint(through, read), "[B 597] 300")
	f.must(f.write(table, connector.Delete, append(rows[1:], "A|0")...))
	f.equal("rows", f.db.Rows("SELECT * FROM t"), [][]string{{"a", "0"}})
}
