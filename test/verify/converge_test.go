package verify

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// TestConvergesUnderEveryCapture plays random writes, late commits, kills, drift and repairs.
// TIDEMARK_SEED picks another game.
func TestConvergesUnderEveryCapture(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("TIDEMARK_SEED"), 10, 64)
	const watermark, compare = "watermark: stamp\n    every: 30ms\n    overlap: 3\n    sweep: 700ms", "capture: compare\n    every: 50ms"
	for i, c := range []struct {
		name     string
		from, to testdb.Engine
		capture  string
	}{
		{"log", testdb.Postgres, testdb.Postgres, "capture: log"},
		{"triggers", testdb.Postgres, testdb.SQLite, "capture: triggers"},
		{"triggers", testdb.MySQL, testdb.MySQL, "capture: triggers"},
		{"triggers", testdb.SQLite, testdb.Postgres, "capture: triggers"},
		{"watermark", testdb.Postgres, testdb.MySQL, watermark},
		{"watermark", testdb.MySQL, testdb.SQLite, watermark},
		{"watermark", testdb.SQLite, testdb.SQLite, watermark},
		{"compare", testdb.Postgres, testdb.Postgres, compare},
		{"compare", testdb.MySQL, testdb.Postgres, compare},
		{"compare", testdb.SQLite, testdb.MySQL, compare},
	} {
		t.Run(fmt.Sprintf("%s from %s", c.name, c.from), func(t *testing.T) {
			t.Parallel()
			t.Logf("seed %d", seed)
			g := &game{t: t, random: rand.New(rand.NewPCG(seed, uint64(i))), erp: testdb.New(t, c.from), shop: testdb.New(t, c.to)}
			g.erp.Exec("CREATE TABLE items (id bigint PRIMARY KEY, stock integer, stamp bigint); CREATE INDEX by_stamp ON items (stamp)")
			g.project = harness.New(t, config(g.erp.URL, g.shop.URL, c.capture, "to: shop"))
			g.play(250)
		})
	}
}

const (
	gameKeys = 40
	lateKeys = 1000 // Late commits use keys from here on, so that nobody waits for their locks.
)

type game struct {
	t         *testing.T
	random    *rand.Rand
	erp, shop *testdb.DB
	project   *harness.Project
	run       *harness.Process
	stamp     int
	late      *sql.Tx
	drifted   bool
	strays    int // Gives each row that only the destination has a key of its own.
}

func (g *game) play(moves int) {
	for range gameKeys {
		g.write()
	}
	g.run = g.project.Start()
	g.project.AwaitFollowing()
	for range moves {
		switch roll := g.random.IntN(100); {
		case roll < 80:
			g.write()
		case roll < 88:
			g.commitLate()
		case roll < 94:
			g.drift()
		case roll < 97:
			g.repair()
		default:
			g.run.Kill()
			for range gameKeys { // These are captured together.
				g.write()
			}
			g.run = g.project.Start()
		}
		time.Sleep(time.Duration(g.random.IntN(8)) * time.Millisecond)
	}
	if g.late != nil {
		g.commitLate()
	}
	if g.drifted {
		g.repair()
	}
	// Nothing mends the writes since the last repair but their capture.
	for range gameKeys {
		g.write()
	}
	harness.AwaitEqual(g.t, g.erp, g.shop, "items")
	verify(g.t, g.project, 0).lists(g.t)
	g.run.Stop()
}

// write has few values, so that rows often return to a state that they had before.
func (g *game) write() {
	id, other, stock := g.random.IntN(gameKeys), g.random.IntN(gameKeys), g.random.IntN(3)
	g.stamp += g.random.IntN(2) // Ties.
	absent := func(id int) bool {
		return g.erp.Value(fmt.Sprintf("SELECT count(*) FROM items WHERE id = %d", id)) == "0"
	}
	switch roll := g.random.IntN(10); {
	case absent(id):
		g.erp.Exec(fmt.Sprintf("INSERT INTO items VALUES (%d, %d, %d)", id, stock, g.stamp))
	case roll < 2:
		g.erp.Exec(fmt.Sprintf("DELETE FROM items WHERE id = %d", id))
	case roll < 4 && absent(other):
		g.erp.Exec(fmt.Sprintf("UPDATE items SET id = %d, stamp = %d WHERE id = %d", other, g.stamp, id))
	case roll < 6:
		g.erp.Exec(fmt.Sprintf("UPDATE items SET stock = %d WHERE id = %d", stock, id))
	default:
		g.erp.Exec(fmt.Sprintf("UPDATE items SET stock = %d, stamp = %d WHERE id = %d", stock, g.stamp, id))
	}
}

// commitLate opens a transaction that writes a row, or commits the one that is open. SQLite's one writer cannot be late.
func (g *game) commitLate() {
	var err error
	switch {
	case g.erp.Engine == testdb.SQLite:
	case g.late != nil:
		err, g.late = g.late.Commit(), nil
	default:
		g.stamp++
		if g.late, err = g.erp.SQL.Begin(); err == nil {
			_, err = g.late.Exec(fmt.Sprintf("INSERT INTO items VALUES (%d, 0, %d)", lateKeys+g.stamp, g.stamp))
		}
	}
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *game) drift() {
	id := g.random.IntN(gameKeys)
	g.drifted, g.strays = true, g.strays+1
	g.shop.Exec([]string{
		fmt.Sprintf("DELETE FROM items WHERE id = %d", id),
		fmt.Sprintf("UPDATE items SET stock = -1 WHERE id = %d", id),
		fmt.Sprintf("INSERT INTO items VALUES (%d, 0, 0)", -g.strays),
	}[g.random.IntN(3)])
}

func (g *game) repair() {
	g.project.Expect(0, "verify", "items", "--repair")
	g.drifted = false
}
