package scope_test

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

func parseURL(t *testing.T, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// wantNoPassword fails if a login's password is in any of the outputs, the status or the project's files other than its config.
func wantNoPassword(t *testing.T, p *harness.Project, login string, outputs ...string) {
	t.Helper()
	user := parseURL(t, login).User
	password, _ := user.Password()
	_, escaped, _ := strings.Cut(user.String(), ":")
	outputs = append(outputs, p.Run("status", "--json").Stdout)
	err := filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "tidemark.yaml" {
			return err
		}
		content, err := os.ReadFile(path)
		outputs = append(outputs, path+": "+string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, output := range outputs {
		if strings.Contains(output, password) || strings.Contains(output, escaped) {
			t.Errorf("the password is in %.500q", output)
		}
	}
}

var remedy = regexp.MustCompile(`(?m)^tidemark: (erp|shop): .*run: (.*;)$`)

// followCheck runs the statements that `check` gives until it passes, and returns how often it did not.
func followCheck(t *testing.T, p *harness.Project, erp, shop *testdb.DB) (rounds int) {
	t.Helper()
	for ; ; rounds++ {
		result := p.Run("check")
		wantUntouched(t, erp, shop)
		if result.Code == 0 {
			return rounds
		}
		statements := remedy.FindAllStringSubmatch(result.Stderr, -1)
		if t.Logf("check, with exit code %d:\n%s", result.Code, result.Stderr); len(statements) != strings.Count(result.Stderr, "\n") || rounds == 3 {
			t.Fatal("the remedies do not lead to a config that passes")
		}
		for _, statement := range statements {
			map[string]*testdb.DB{"erp": erp, "shop": shop}[statement[1]].Exec(statement[2])
		}
	}
}

func TestCheckGivesTheGrantsThatAnOrdinaryUserNeeds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		engine  testdb.Engine
		capture string
		exists  bool // The destination has the table.
	}{
		{"postgres by log", testdb.Postgres, "log", false},
		{"postgres by triggers", testdb.Postgres, "triggers", true},
		{"mysql into a new table", testdb.MySQL, "triggers", false},
		{"mysql into an existing table", testdb.MySQL, "triggers", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const table = "CREATE TABLE items (id SERIAL PRIMARY KEY, qty INTEGER)"
			erp, shop := withTables(t, c.engine, table+"; INSERT INTO items (qty) VALUES (10), (20)"), testdb.New(t, c.engine)
			if c.exists {
				shop.Exec(table)
			}
			_, reader := erp.NewUser()
			_, writer := shop.NewUser()
			p := project(t, reader, writer, itemsToShop+", capture: "+c.capture)
			if followCheck(t, p, erp, shop) == 0 {
				t.Fatal("check passed for users without privileges")
			}
			first := p.Once()
			erp.Exec("INSERT INTO items (qty) VALUES (30); UPDATE items SET qty = 11 WHERE id = 1; DELETE FROM items WHERE id = 2")
			second := p.Once()
			harness.Equal(t, erp, shop, "items")
			if c.exists {
				wantText(t, p.Expect(0, "status").Stdout, "may not keep a position table")
				wantUntouched(t, shop)
			}
			p.Expect(0, "check")
			wantNoPassword(t, p, reader, first.Stderr, second.Stderr)
			wantNoPassword(t, p, writer, first.Stderr, second.Stderr)
			p.Expect(0, "remove", "flow")
			wantUntouched(t, erp, shop)
		})
	}
}

func TestRunNamesTheNarrowGrantOnMySQL(t *testing.T) {
	t.Parallel()
	erp, shop := withTables(t, testdb.MySQL, itemsTable+"; INSERT INTO items VALUES (1, 10)"), testdb.New(t, testdb.SQLite)
	user, reader := erp.NewUser()
	erp.Exec("GRANT SELECT, TRIGGER ON items TO " + user)
	p := project(t, reader, shop.URL, itemsToShop+", capture: triggers")
	statement := remedy.FindStringSubmatch(p.Expect(1, "run").Stderr)
	if statement == nil || !strings.Contains(statement[2], "_changes` TO ") {
		t.Fatalf("want a grant on the table of changes, got %q", statement)
	}
	erp.Exec(statement[2])
	p.Expect(0, "check")
	p.Once()
	harness.Equal(t, erp, shop, "items")
}

func TestWrongPasswordIsNamedBeforeAnythingIsInstalled(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, engine, itemsTable), testdb.New(t, engine)
		_, login := shop.NewUser()
		wrong := parseURL(t, login)
		wrong.User = url.UserPassword(wrong.User.Username(), "n0t/the p@ssword")
		for name, p := range map[string]*harness.Project{
			"shop": project(t, erp.URL, wrong.String(), itemsToShop),
			"erp":  project(t, wrong.String(), erp.URL, itemsToShop),
		} {
			for _, verb := range [][]string{{"check", "--json"}, {"run"}, {"run", "--once", "--json"}} {
				result := p.Expect(1, verb...)
				wantText(t, result.Stderr, "tidemark: "+name+": ", "password", wrong.User.Username())
				wantNoPassword(t, p, wrong.String(), result.Stdout, result.Stderr)
			}
		}
		p := harness.New(t, "")
		p.Env = privateCache(p)
		result := p.Expect(1, "copy", erp.URL, wrong.String())
		wantText(t, result.Stderr, "destination: ", "password")
		wantNoPassword(t, p, wrong.String(), result.Stdout, result.Stderr)
		wantUntouched(t, erp, shop)
	})
}

func TestBadTablesAreNamedBeforeAnythingIsInstalled(t *testing.T) {
	each(t, servers, func(t *testing.T, engine testdb.Engine) {
		erp, shop := withTables(t, engine, itemsTable+"; CREATE TABLE events (what TEXT)"), testdb.New(t, engine)
		p := project(t, erp.URL, shop.URL, "from: [erp/items, erp/events, erp/itemz], to: shop")
		wantText(t, p.Expect(2, "run").Stderr, "tidemark.yaml:5: erp/events has no key", "tidemark.yaml:5: erp has no table itemz; did you mean items?")
		wantUntouched(t, erp, shop)
		if tables := harness.Tables(shop); len(tables) > 0 {
			t.Errorf("the destination got the tables %v", tables)
		}
	})
}
