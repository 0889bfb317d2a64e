package verify

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/tidemark/internal/connector/connectortest"
	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func eachPair(t *testing.T, test func(t *testing.T, from, to testdb.Engine)) {
	t.Parallel()
	for _, from := range testdb.Engines {
		for _, to := range testdb.Engines {
			t.Run(fmt.Sprintf("%s to %s", from, to), func(t *testing.T) {
				t.Parallel()
				test(t, from, to)
			})
		}
	}
}

func TestListsAndRepairsDrift(t *testing.T) {
	eachPair(t, func(t *testing.T, from, to testdb.Engine) {
		erp, shop := pair(t, from, to, 20_000)
		p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
		p.Once()
		if r := verify(t, p, 0); !r.OK || r.Tables[0].Rows != 20_000 {
			t.Fatalf("equal tables gave %+v", r)
		}
		shop.Exec(`DELETE FROM items WHERE id IN (1, 16385); UPDATE items SET stock = NULL WHERE id = 77;
			UPDATE items SET name = 'ITEM 20000' WHERE id = 20000; INSERT INTO items VALUES (-4, 'x', 0), (30000, 'y', 0)`)
		drift := []string{
			`missing {"id":1}`, `missing {"id":16385}`, `different {"id":77} stock:27>null`,
			`different {"id":20000} name:"item 20000">"ITEM 20000"`, `extra {"id":-4}`, `extra {"id":30000}`,
		}
		verify(t, p, 1).lists(t, drift...)
		repaired := verify(t, p, 0, "--repair")
		if repaired.lists(t, drift...); repaired.Tables[0].Repaired != 6 {
			t.Fatalf("repaired %+v", repaired)
		}
		harness.Equal(t, erp, shop, "items")
	})
}

func TestEveryTypeVerifiesAsEqualAfterItsLoad(t *testing.T) {
	eachPair(t, func(t *testing.T, from, to testdb.Engine) {
		erp, shop := testdb.New(t, from), testdb.New(t, to)
		for _, sample := range connectortest.Samples(from) {
			sample.Create(erp)
			sample.Fill(erp)
		}
		p := harness.New(t, strings.Replace(config(erp.URL, shop.URL, "to: shop"), "erp/items", "erp/*", 1))
		p.Run("run", "--once")
		var parked []string
		for _, failed := range p.Failed() {
			parked = append(parked, fmt.Sprintf(`missing {"id":%s}`, failed.Key["id"]))
		}
		r := verify(t, p, min(len(parked), 1))
		if r.lists(t, parked...); len(r.Tables) != len(connectortest.Samples(from)) {
			t.Fatalf("%d tables were verified", len(r.Tables))
		}
	})
}

func TestChecksumsSeeWhatEqualityDoesNot(t *testing.T) {
	t.Parallel()
	for engine, drift := range map[testdb.Engine][]string{
		testdb.Postgres: {"n = 1.00", "a = 'x,', b = 'y'", "f = '-0'", "c = ''", "big = 4294967296"},
		testdb.MySQL:    {"a = 'X'", "a = 'x,', b = 'y'", "f = 1.0000001", "c = ''", "a = 'x '"},
	} {
		erp, shop := testdb.New(t, engine), testdb.New(t, engine)
		erp.Exec(`CREATE TABLE items (id integer PRIMARY KEY, n numeric, a varchar(9), b varchar(9), c varchar(9), f float4, big bigint)`)
		for id := range drift {
			erp.Exec(fmt.Sprintf("INSERT INTO items VALUES (%d, 1.0, 'x', ',y', NULL, %d, 1)", id, map[testdb.Engine]int{testdb.MySQL: 1}[engine]))
		}
		p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
		p.Once()
		for id, change := range drift {
			shop.Exec(fmt.Sprintf("UPDATE items SET %s WHERE id = %d", change, id))
			if r := verify(t, p, 0, "--repair"); r.Tables[0].Different != 1 {
				t.Errorf("%s: %s gave %+v", engine, change, r)
			}
		}
	}
}

func TestChecksumsSeeValuesThatChangedRows(t *testing.T) {
	t.Parallel()
	for _, engine := range []testdb.Engine{testdb.Postgres, testdb.MySQL} {
		erp, shop := pair(t, engine, engine, 2)
		p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
		p.Once()
		shop.Exec("UPDATE items SET stock = 3 - stock")
		verify(t, p, 1).lists(t, `different {"id":1} stock:1>2`, `different {"id":2} stock:2>1`)
	}
}

func TestComparesThroughFilterAndMapping(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.MySQL, testdb.Postgres, 300)
	p := harness.New(t, config(erp.URL, shop.URL, "to:", "  - into: shop/goods", "    where: stock > 0", "    key: code", "    deletes: {soft: gone}",
		`    map: {code: '"G" + string(id)', title: upper(name), seen: now()}`))
	p.Once()
	erp.Exec("DELETE FROM items WHERE id = 9")
	p.Once()
	verify(t, p, 0).lists(t)
	shop.Exec(`UPDATE goods SET title = 'item 2' WHERE code = 'G2'; DELETE FROM goods WHERE code = 'G3';
		UPDATE goods SET gone = true WHERE code = 'G4'; INSERT INTO goods (code, title) VALUES ('G50', 'ITEM 50')`)
	verify(t, p, 0, "--repair").lists(t, `different {"code":"G2"} title:"ITEM 2">"item 2"`, `missing {"code":"G3"}`,
		`different {"code":"G4"} gone:false>true`, `extra {"code":"G50"}`)
	harness.Holds(t, shop, "SELECT code FROM goods WHERE gone", "G9", "G50")
	verify(t, p, 0).lists(t)
}

func TestPrunesOnlyWhatItOwnsUnlessTold(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 10)
	shop.Exec(itemsTable + "; INSERT INTO items VALUES (99, 'theirs', 1); CREATE TABLE writes (id);")
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
	p.Once()
	shop.Exec(`UPDATE items SET stock = -1 WHERE id = 3; CREATE TRIGGER noted AFTER UPDATE ON items BEGIN INSERT INTO writes VALUES (new.id); END`)
	if r := verify(t, p, 1, "--repair"); r.Tables[0].Repaired != 1 || r.Tables[0].Extra != 1 {
		t.Fatalf("repair gave %+v", r)
	}
	harness.Holds(t, shop, "SELECT id FROM writes", "3")
	harness.Holds(t, shop, "SELECT name FROM items WHERE id = 99", "theirs")
	if notes := p.Status().Destination("shop").Notes; len(notes) != 1 || !strings.Contains(notes[0], "--prune") {
		t.Fatalf("status has the notes %q", notes)
	}
	verify(t, p, 0, "--prune").lists(t, `extra {"id":99}`)
	harness.Equal(t, erp, shop, "items")
	if notes := p.Status().Destination("shop").Notes; len(notes) != 0 {
		t.Fatalf("status still has the notes %q", notes)
	}
}

func TestLeavesTheRowsOfOtherFlowsAlone(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.Postgres, 5)
	to := func(site string) string {
		return "to: [{into: shop, key: [site, id], set: {site: {value: " + site + "}}}]"
	}
	p := harness.New(t, config(erp.URL, shop.URL, to("north"))+"  south:\n    from: erp/items\n    "+to("south")+"\n")
	p.Once()
	shop.Exec("INSERT INTO items (site, id) VALUES ('north', 7), ('south', 8)")
	verify(t, p, 0, "--prune").lists(t, `extra {"site":"north","id":7}`)
	harness.Holds(t, shop, "SELECT site, count(*) FROM items GROUP BY site", "north|5", "south|6")
}

func TestRepairKeepsForeignKeys(t *testing.T) {
	t.Parallel()
	erp, shop := testdb.New(t, testdb.SQLite), testdb.New(t, testdb.Postgres)
	const schema = "CREATE TABLE items (id bigint PRIMARY KEY); CREATE TABLE lots (id bigint PRIMARY KEY, item bigint NOT NULL REFERENCES items);"
	erp.Exec(schema + "INSERT INTO items VALUES (1); INSERT INTO lots VALUES (1, 1)")
	shop.Exec(schema)
	p := harness.New(t, strings.Replace(config(erp.URL, shop.URL, "to: shop"), "erp/items", "erp/*", 1))
	p.Once()
	shop.Exec("TRUNCATE items, lots; INSERT INTO items VALUES (2); INSERT INTO lots VALUES (2, 2)")
	verify(t, p, 0, "--repair")
	harness.Equal(t, erp, shop, "items", "lots")
}

func TestReportsNoChangeThatIsOnItsWay(t *testing.T) {
	t.Parallel()
	for name, to := range map[string]string{"same key": "to: shop", "computed key": `to: [{into: shop, key: code, map: {code: id + 1, stock: stock}}]`} {
		for _, from := range testdb.Engines {
			t.Run(fmt.Sprintf("%s from %s", name, from), func(t *testing.T) {
				t.Parallel()
				erp, shop := pair(t, from, testdb.Postgres, 3000)
				p := harness.New(t, config(erp.URL, shop.URL, to))
				run := p.Start()
				p.AwaitFollowing()
				stop := make(chan struct{})
				var writer sync.WaitGroup
				writer.Go(func() {
					for i := 0; ; i++ {
						select {
						case <-stop:
							return
						default:
						}
						id := 1 + i*37%200
						for _, statement := range []string{"DELETE FROM items WHERE id = %d", "INSERT INTO items VALUES (%d, 'again', 0)", "UPDATE items SET stock = stock + 1 WHERE id %% 200 = %d"} {
							if _, err := erp.SQL.Exec(fmt.Sprintf(statement, id)); err != nil {
								t.Error(err)
							}
						}
					}
				})
				defer writer.Wait()
				defer close(stop)
				for range 4 {
					verify(t, p, 0, "--repair").lists(t)
				}
				run.Stop()
			})
		}
	}
}

func TestVerifiesOnATimer(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 10)
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop", "verify: {every: 300ms}"))
	run := p.Start()
	p.AwaitFollowing()
	shop.Exec("DELETE FROM items WHERE id = 2")
	harness.Await(t, "status to show the difference", func() bool {
		status := p.Run("status")
		return status.Code == 1 && strings.Contains(status.Stdout, "found 1 wrong row")
	})
	harness.Holds(t, shop, "SELECT count(*) FROM items", "9")
	run.Stop()

	p.Configure(config(erp.URL, shop.URL, "to: shop", "verify: {every: 300ms, repair: true}"))
	p.Start()
	harness.AwaitEqual(t, erp, shop, "items")
	harness.Await(t, "status to be well", func() bool { return p.Run("status").Code == 0 })
}

func TestChangesNothingUnlessAsked(t *testing.T) {
	t.Parallel()
	erp, shop := pair(t, testdb.SQLite, testdb.SQLite, 3)
	shop.Exec(itemsTable)
	p := harness.New(t, config(erp.URL, shop.URL, "to: shop"))
	if r := verify(t, p, 1, "--limit", "1"); r.Tables[0].Missing != 3 || len(r.Tables[0].Differences) != 1 {
		t.Fatalf("gave %+v", r)
	}
	if tables := slices.Concat(harness.Tables(erp), harness.Tables(shop)); len(tables) != 2 {
		t.Fatalf("the databases have %q", tables)
	}
	for flags, want := range map[string]string{"--repair": "has not run yet", "--table=itmes": `no table "itmes"`, "--to=site": `no destination "site"`} {
		if out := p.Expect(2, "verify", "items", flags); !strings.Contains(out.Stderr, want) {
			t.Errorf("%s gave %q", flags, out.Stderr)
		}
	}
}
