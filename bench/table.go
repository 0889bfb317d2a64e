package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"example.com/tidemark/internal/testdb"
)

const (
	postgresColumns = "id bigint NOT NULL, quantity int, name text, note text, amount numeric(12,2), day date, stamp timestamptz, active boolean"
	addKey          = "ALTER TABLE items ADD PRIMARY KEY (id)"
)

var createItems = map[testdb.Engine]string{
	testdb.Postgres: "CREATE TABLE items (" + postgresColumns + ", PRIMARY KEY (id))",
	testdb.MySQL: `CREATE TABLE items (id bigint PRIMARY KEY, quantity int, name varchar(100), note varchar(200),
		amount decimal(12,2), day date, stamp timestamp(6) NULL, active boolean)`,
	testdb.SQLite: `CREATE TABLE items (id integer PRIMARY KEY, quantity int, name text, note text,
		amount decimal(12,2), day date, stamp timestamp, active boolean)`,
}

// fillItems takes the number of rows. One note in twenty is NULL.
var fillItems = map[testdb.Engine]string{
	testdb.Postgres: `INSERT INTO items SELECT n, n %% 1000, 'customer ' || n, CASE WHEN n %% 20 > 0 THEN md5(n::text) END,
		n * 37 %% 10000000 / 100.0, date '2020-01-01' + (n %% 2000)::int,
		timestamptz '2024-01-01 00:00:00+00' + n * interval '1.001 s', n %% 3 = 0
		FROM generate_series(1::bigint, %d) n`,
	testdb.MySQL: `INSERT INTO items SELECT seq, seq %% 1000, concat('customer ', seq), CASE WHEN seq %% 20 > 0 THEN md5(seq) END,
		seq * 37 %% 10000000 / 100, date '2020-01-01' + INTERVAL seq %% 2000 DAY,
		timestamp '2024-01-01 00:00:00' + INTERVAL seq * 1001000 MICROSECOND, seq %% 3 = 0
		FROM seq_1_to_%d`,
	testdb.SQLite: `WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < %d)
		INSERT INTO items SELECT n, n %% 1000, 'customer ' || n, CASE WHEN n %% 20 > 0 THEN lower(hex(randomblob(16))) END,
		n * 37 %% 10000000 / 100.0, date(1577836800 + n %% 2000 * 86400, 'unixepoch'),
		datetime(1704067200 + n * 1.001, 'unixepoch', 'subsec'), n %% 3 = 0
		FROM series`,
}

// fill creates the table, with ids from 1 to rows.
func fill(ctx context.Context, db *database, rows int) error {
	return db.exec(ctx, createItems[db.engine], fmt.Sprintf(fillItems[db.engine], rows))
}

// What one transaction of a drain does.
const (
	updatesPerCommit = 60
	insertsPerCommit = 30
	deletesPerCommit = 10
	changesPerCommit = updatesPerCommit + insertsPerCommit + deletesPerCommit
)

func changeCount(rows int) int { return rows * 3 / 10 / changesPerCommit * changesPerCommit }

// makeChanges commits the same backlog every time, and returns an id that its
// last transaction inserted.
func makeChanges(ctx context.Context, db *database, rows int) (lastID int, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	deleted := make([]uint64, rows/64+1)
	// pick lists n distinct living rows, so that each one is a change.
	pick := func(n int, remove bool) string {
		ids := make([]string, 0, n)
		seen := make(map[int]bool, n)
		for len(ids) < n {
			id := 1 + random.IntN(rows)
			if seen[id] || deleted[id/64]&(1<<(id%64)) != 0 {
				continue
			}
			seen[id] = true
			ids = append(ids, strconv.Itoa(id))
			if remove {
				deleted[id/64] |= 1 << (id % 64)
			}
		}
		return strings.Join(ids, ",")
	}
	lastID = rows
	for range changeCount(rows) / changesPerCommit {
		updated := pick(updatesPerCommit, false)
		script := fmt.Sprintf(`BEGIN;
			UPDATE items SET quantity = quantity + 1, active = NOT active, stamp = '2025-06-01 12:00:00.25' WHERE id IN (%s);
			DELETE FROM items WHERE id IN (%s); %s; COMMIT`,
			updated, pick(deletesPerCommit, true), insertItems(lastID+1, insertsPerCommit))
		if err := db.exec(ctx, script); err != nil {
			return 0, err
		}
		lastID += insertsPerCommit
	}
	return lastID, nil
}

// insertItems is a statement for any engine that adds n rows.
func insertItems(firstID, n int) string {
	values := make([]string, n)
	for i := range values {
		id := firstID + i
		values[i] = fmt.Sprintf("(%d, %d, 'customer %[1]d', '%032[1]x', %[2]d.25, '2025-06-01', '2025-06-01 12:00:00.5', true)", id, id%1000)
	}
	return "INSERT INTO items VALUES " + strings.Join(values, ",")
}
