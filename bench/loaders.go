package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
)

// pgcopydbClone creates the table, copies it and then builds its key.
func pgcopydbClone(t *trial) (measurement, error) {
	return pgcopydb(t, "clone", "--skip-large-objects", "--skip-extensions", "--no-owner", "--no-acl", "--no-comments")
}

func pgcopydbData(t *trial) (measurement, error) { return pgcopydb(t, "copy", "table-data") }

// pgcopydb splits the table into about one part for each processor.
func pgcopydb(t *trial, args ...string) (measurement, error) {
	var size int
	if err := t.source.QueryRowContext(t.ctx, "SELECT pg_table_size('items')").Scan(&size); err != nil {
		return measurement{}, err
	}
	jobs := runtime.NumCPU()
	return t.timeProgram([]string{"XDG_DATA_HOME=" + t.dir}, "pgcopydb", append(args,
		"--source", t.source.url, "--target", t.destination().url, "--dir", t.path("pgcopydb"),
		"--table-jobs", strconv.Itoa(jobs), "--split-tables-larger-than", fmt.Sprintf("%dkB", size/jobs/1024*11/10))...)
}

func pgloaderData(t *trial) (measurement, error) { return pgloader(t, "data only", "") }

func pgloaderClone(t *trial) (measurement, error) {
	return pgloader(t, "create tables, create indexes", "")
}

func pgloaderMySQL(t *trial) (measurement, error) {
	return pgloader(t, "create tables, create indexes, multiple readers per thread, rows per range = 50000",
		fmt.Sprintf("ALTER SCHEMA '%s' RENAME TO 'public'", t.source.name))
}

const pgloaderScript = `LOAD DATABASE FROM %s INTO %s
WITH %s, on error stop, workers = 4, concurrency = 2, prefetch rows = 10000
SET maintenance_work_mem TO '512MB', timezone TO 'UTC'
%s;
`

func pgloader(t *trial, with, clauses string) (measurement, error) {
	script := fmt.Sprintf(pgloaderScript, t.source.url, t.destination().url, with, clauses)
	if err := os.WriteFile(t.path("items.load"), []byte(script), 0o600); err != nil {
		return measurement{}, err
	}
	return t.timeProgram(nil, "pgloader", "--dynamic-space-size", "4096", "--root-dir", t.path("pgloader"), "items.load")
}
