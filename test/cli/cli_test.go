// Package cli_test uses the command line on SQLite files, as the scripts in testdata tell.
package cli_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/tidemark/internal/cli"
	"example.com/tidemark/internal/testdb"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"tidemark": func() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr, nil)) },
	})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	run(t, "testdata", func(*testscript.Env) error { return nil })
}

func TestExamples(t *testing.T) {
	t.Parallel()
	run(t, filepath.Join("testdata", "examples"), func(env *testscript.Env) error {
		return os.CopyFS(env.WorkDir, os.DirFS(filepath.Join("..", "..", "examples")))
	})
}

func run(t *testing.T, folder string, setUp func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir: folder,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			return setUp(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": positive(1, exits), "sql": positive(2, execSQL), "rows": positive(2, rows), "json": positive(2, jsonField),
		},
	})
}

// positive makes a command that takes at least so many arguments and cannot be negated.
func positive(fewest int, command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < fewest {
			ts.Fatalf("this command takes no ! and at least %d arguments", fewest)
		}
		command(ts, args)
	}
}

// exits CODE ARG... runs tidemark and demands that exit code.
func exits(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec("tidemark", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

// sql DATABASE SCRIPT|FILE.sql runs statements.
func execSQL(ts *testscript.TestScript, args []string) {
	db, script := open(ts, args[0]), requote(args[1])
	defer db.Close()
	if strings.HasSuffix(script, ".sql") {
		script = ts.ReadFile(script)
	}
	_, err := db.Exec(script)
	ts.Check(err)
}

// rows DATABASE QUERY ROW... demands exactly these rows, each written as its values joined by |.
func rows(ts *testscript.TestScript, args []string) {
	db := open(ts, args[0])
	defer db.Close()
	result, err := db.Query(requote(args[1]))
	ts.Check(err)
	defer result.Close()
	columns, err := result.Columns()
	ts.Check(err)
	var got []string
	for result.Next() {
		targets, texts := make([]any, len(columns)), make([]string, len(columns))
		for i := range targets {
			targets[i] = new(sql.NullString)
		}
		ts.Check(result.Scan(targets...))
		for i, target := range targets {
			if texts[i] = "NULL"; target.(*sql.NullString).Valid {
				texts[i] = target.(*sql.NullString).String
			}
		}
		got = append(got, strings.Join(texts, "|"))
	}
	if ts.Check(result.Err()); !slices.Equal(got, args[2:]) {
		ts.Fatalf("got  %q\nwant %q", got, args[2:])
	}
}

// json PATH VALUE demands that stdout is one JSON document with this value, as compact JSON with
// sorted keys, at a dotted path. The step "length" gives an array's length.
func jsonField(ts *testscript.TestScript, args []string) {
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	decoder.UseNumber()
	var value any
	if ts.Check(decoder.Decode(&value)); decoder.More() {
		ts.Fatalf("stdout goes on after its JSON document")
	}
	for step := range strings.FieldsFuncSeq(args[0], func(r rune) bool { return r == '.' }) {
		object, _ := value.(map[string]any)
		array, isArray := value.([]any)
		index, err := strconv.Atoi(step)
		switch field, isField := object[step]; {
		case isField:
			value = field
		case isArray && step == "length":
			value = len(array)
		case err == nil && index < len(array):
			value = array[index]
		default:
			ts.Fatalf("there is no %s in %v", step, value)
		}
	}
	got, err := json.Marshal(value)
	if ts.Check(err); string(got) != args[1] {
		ts.Fatalf("got  %s\nwant %s", got, args[1])
	}
}

func open(ts *testscript.TestScript, name string) *sql.DB {
	db, err := testdb.OpenSQLite(ts.MkAbs(name))
	ts.Check(err)
	return db
}

// requote lets a script write SQL's text in double quotes, since its own are single.
func requote(statement string) string { return strings.ReplaceAll(statement, `"`, `'`) }
