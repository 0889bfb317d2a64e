package cli

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/engine"
	"example.com/tidemark/internal/store"
)

const demoConfig = `connections:
  erp: sqlite:erp.db
  shop: sqlite:shop.db
  site: sqlite:site.db
broadcasts:
  customers:
    from: erp/customers
    to:
      - shop
      - into: site/partners
        where: country == "NL"
        map:
          id: id
          title: upper(name)
`

// demoSetUp creates the databases, by file name.
var demoSetUp = map[string]string{
	"erp": `CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT, credit INTEGER);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
		INSERT INTO customers SELECT i, 'Customer ' || i, CASE i % 4 WHEN 1 THEN 'NL' WHEN 2 THEN 'CA' ELSE 'JP' END, i % 900 FROM n`,
	"shop": `CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, country TEXT, credit INTEGER)`,
	"site": ``,
}

// demoChecks pairs a query of each destination with the query of the source that it must equal.
var demoChecks = []struct{ file, query, source string }{
	{"shop", "SELECT id, name, country, credit FROM customers", "SELECT id, name, country, credit FROM customers WHERE name IS NOT NULL"},
	{"site", "SELECT id, title FROM partners", "SELECT id, upper(name) FROM customers WHERE country = 'NL'"},
}

var demoSteps = []struct {
	story, sql string
	failed     int64 // The records that are parked afterwards.
}{
	{story: "The first load fills shop, and creates site's table for the Dutch customers."},
	{story: "A new customer goes to both.", sql: "INSERT INTO customers VALUES (20001, 'Customer 20001', 'NL', 500)"},
	{story: "A customer who moves abroad no longer matches site's filter, and leaves it.", sql: "UPDATE customers SET country = 'CA' WHERE id = 1"},
	{story: "A fix by script is a change like any other.", sql: "DELETE FROM customers WHERE credit = 0"},
	{story: "shop demands a name. This record is parked with its error, and the rest flows on.", sql: "INSERT INTO customers VALUES (20002, NULL, 'JP', 1)", failed: 1},
	{story: "Mending the row at the source supersedes the parked record.", sql: "UPDATE customers SET name = 'Customer 20002' WHERE id = 20002"},
}

func (a *app) demo() *cobra.Command {
	var once bool
	command := &cobra.Command{
		Use: "demo", Short: "Take a live tour on SQLite files in a temporary folder", Example: "  tidemark demo", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := os.MkdirTemp("", "tidemark-demo-")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(folder) }() // It is only a temporary folder.
			t := &tour{app: a, folder: folder, databases: map[string]*sql.DB{}}
			if err := t.play(command.Context(), once); err != nil && (once || command.Context().Err() == nil) {
				return err
			}
			return nil
		},
	}
	command.Flags().BoolVar(&once, "once", false, "play the tour, verify the copies and exit")
	return command
}

// tour is a running demo. It plays the application, with connections of its own.
type tour struct {
	*app
	folder    string
	databases map[string]*sql.DB
	engine    *engine.Engine
}

func (t *tour) play(ctx context.Context, once bool) (err error) {
	path := filepath.Join(t.folder, "tidemark.yaml")
	for name, script := range demoSetUp {
		if t.databases[name], err = sql.Open("sqlite", filepath.Join(t.folder, name+".db")+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"); err != nil {
			return err
		}
		defer t.databases[name].Close()
		if _, err := t.databases[name].ExecContext(ctx, script); err != nil {
			return err
		}
	}
	if err := os.WriteFile(path, []byte(demoConfig), 0o600); err != nil {
		return err
	}
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	t.say("This is all of %s:\n\n    %s", path, strings.ReplaceAll(strings.TrimSpace(demoConfig), "\n", "\n    "))
	t.engine = engine.New(cfg, slog.New(slog.DiscardHandler))
	defer t.engine.Close()
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() {
		err := t.engine.Run(t.hard, nil, false, ctx.Done())
		cancel()
		ended <- err
	}()
	defer func() {
		cancel()
		err = errors.Join(<-ended, err)
	}()
	if err := t.steps(ctx, once); err != nil || once {
		return err
	}
	t.say("\nIt is still running. In another terminal, try:\n\n    cd %s", t.folder)
	t.say("    sqlite3 erp.db \"UPDATE customers SET name = 'Mine' WHERE id = 5\"\n    sqlite3 site.db 'SELECT * FROM partners WHERE id = 5'")
	t.say("\nCtrl-C ends the demo and removes the folder.")
	<-ctx.Done()
	return nil
}

func (t *tour) steps(ctx context.Context, once bool) error {
	for i, step := range demoSteps {
		if !once {
			time.Sleep(700 * time.Millisecond) // Time to read.
		}
		t.say("\n%d. %s", i+1, step.story)
		if step.sql != "" {
			t.say("   erp> %s", step.sql)
			if _, err := t.databases["erp"].ExecContext(ctx, step.sql); err != nil {
				return err
			}
		}
		if err := t.awaitEqual(ctx, step.failed); err != nil {
			return err
		}
		for failed, err := range t.engine.Failed(ctx, store.FailedFilter{}) {
			if err != nil {
				return err
			}
			t.say("   parked for %s: %s %s", failed.Destination, failed.Key, failed.Error)
		}
	}
	t.say("\nVerified: both destinations hold exactly what they should.")
	return nil
}

// awaitEqual waits until every row of the destinations is as the source has it, and so many records are parked.
func (t *tour) awaitEqual(ctx context.Context, failed int64) error {
	for deadline := time.Now().Add(time.Minute); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		var counts []string
		for _, check := range demoChecks {
			want, wantErr := t.rows(ctx, "erp", check.source)
			got, err := t.rows(ctx, check.file, check.query)
			if wantErr == nil && err == nil && slices.Equal(got, want) {
				counts = append(counts, fmt.Sprintf("%s has %d rows", check.file, len(got)))
			}
		}
		parked, err := t.engine.CountFailed(ctx, store.FailedFilter{})
		if err == nil && parked == failed && len(counts) == len(demoChecks) {
			t.say("   %s", strings.Join(counts, ", "))
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(errors.New("the destinations did not come to match the source"), err)
		}
	}
	return ctx.Err()
}

// rows returns a query's rows as text, in the order of their first column.
func (t *tour) rows(ctx context.Context, file, query string) (all []string, err error) {
	rows, err := t.databases[file].QueryContext(ctx, query+" ORDER BY 1")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for err == nil && rows.Next() {
		err = rows.Scan(values...)
		all = append(all, fmt.Sprint(values...))
	}
	return all, errors.Join(err, rows.Err())
}
