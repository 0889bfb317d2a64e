package scope_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// privateCache is an environment in which a copy keeps its checkpoints in the project's folder.
func privateCache(p *harness.Project) []string {
	return []string{"HOME=" + p.Dir, "XDG_CACHE_HOME=" + p.Path("cache")}
}

func TestCopyNeedsOnlySelectAndLeavesNothing(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp := withTables(t, engine, itemsTable+`; INSERT INTO items VALUES (1, 1), (2, -2);
			CREATE TABLE events (what VARCHAR(9)); INSERT INTO events VALUES ('ping'), ('ping'), (NULL)`)
		shop := withTables(t, engine, strictItems)
		user, reader := erp.NewUser()
		erp.Exec("GRANT SELECT ON items TO " + user + "; GRANT SELECT ON events TO " + user)
		p := harness.New(t, "")
		p.Env = privateCache(p)
		result := p.Expect(1, "copy", reader, shop.URL)
		wantText(t, result.Stdout, "Copied 4 rows of 2 tables", `{"id":2}`, "check in qty")
		harness.Equal(t, erp, shop, "events")
		harness.Holds(t, shop, "SELECT id FROM items", "1")
		wantUntouched(t, erp, shop)
		wantNoPassword(t, p, reader, result.Stdout, result.Stderr)
	})
}

func TestInterruptedCopyCarriesOn(t *testing.T) {
	t.Parallel()
	const rows, lastRow = 130_000, "130000" // More than one range.
	erp := withTables(t, testdb.Postgres, itemsTable+"; CREATE TABLE events (what text); INSERT INTO events VALUES ('ping'), ('ping')")
	addItems(erp, 1, rows, "id")
	shop := withTables(t, testdb.Postgres, itemsTable+`;
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END$$;
		CREATE TRIGGER stall BEFORE INSERT ON items FOR EACH ROW WHEN (NEW.id = `+lastRow+`) EXECUTE FUNCTION stall()`)
	holder, err := shop.SQL.Begin()
	if err == nil {
		defer holder.Rollback()
		_, err = holder.Exec("SELECT pg_advisory_xact_lock(1)")
	}
	if err != nil {
		t.Fatal(err)
	}

	p := harness.New(t, "")
	p.Env = privateCache(p)
	log, err := os.Create(p.Path("log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	logged := func() string {
		text, _ := os.ReadFile(log.Name()) // What cannot be read is not found in it.
		return string(text)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience())
	defer cancel()
	first := exec.CommandContext(ctx, harness.Binary(), "copy", erp.URL, shop.URL)
	first.Env, first.Stderr = append(os.Environ(), p.Env...), log
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	harness.Await(t, "a line of progress and a committed range", func() bool {
		return strings.Contains(logged(), "rows, ") && shop.Value("SELECT count(*) FROM items") != "0"
	})
	if err := first.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := first.Wait(); first.ProcessState.ExitCode() != 1 {
		t.Fatalf("the interrupted copy ended with %v, want exit code 1", err)
	}
	wantText(t, logged(), "interrupted", "the same command carries on")
	if strings.ContainsAny(logged(), "\x1b\r") {
		t.Errorf("progress in a file is not plain lines: %q", logged())
	}

	// A range that was committed is not read again.
	erp.Exec("UPDATE items SET qty = -1 WHERE id = 1")
	if err := holder.Rollback(); err != nil {
		t.Fatal(err)
	}
	wantText(t, p.Expect(0, "copy", erp.URL, shop.URL).Stdout, "Copied 130002 rows of 2 tables")
	harness.Holds(t, shop, "SELECT count(*) FROM items WHERE qty = id", lastRow)
	harness.Equal(t, erp, shop, "events")
	wantUntouched(t, erp, shop)
	if left, _ := filepath.Glob(p.Path("cache/tidemark/*")); len(left) > 0 {
		t.Errorf("the copy left %v", left)
	}
}
