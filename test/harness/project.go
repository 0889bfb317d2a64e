package harness

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Project is a temporary folder with a tidemark.yaml, in which verbs run. Its methods fail the
// test on any error, so call them from its goroutine.
type Project struct {
	Dir string
	Env []string // Added to the binary's environment, as NAME=value.

	t testing.TB
}

// Result is how a verb ended.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 after a signal that it did not handle.
}

// New writes a config into a folder that lasts until the test ends.
func New(t testing.TB, config string) *Project {
	t.Helper()
	p := &Project{Dir: t.TempDir(), t: t}
	p.Configure(config)
	return p
}

// Connections returns the `connections` section of a config, for URLs by name.
func Connections(urls map[string]string) string {
	section := "connections:\n"
	for _, name := range slices.Sorted(maps.Keys(urls)) {
		section += fmt.Sprintf("  %s: %q\n", name, urls[name])
	}
	return section
}

// Configure replaces the config.
func (p *Project) Configure(config string) {
	p.t.Helper()
	if err := os.WriteFile(p.Path("tidemark.yaml"), []byte(config), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// Path returns the path of a file in the project's folder.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Run runs a verb to its end, whatever its exit code.
func (p *Project) Run(args ...string) Result {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience())
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := p.command(ctx, args)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		p.t.Fatalf("tidemark %s did not finish: %v\n%s", strings.Join(args, " "), err, tail(stderr.String()))
	}
	if crashed(stderr.String()) {
		p.t.Fatalf("tidemark %s crashed:\n%s", strings.Join(args, " "), tail(stderr.String()))
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

// Expect runs a verb that must end with an exit code.
func (p *Project) Expect(code int, args ...string) Result {
	p.t.Helper()
	result := p.Run(args...)
	if result.Code != code {
		p.t.Fatalf("tidemark %s: exit code %d, want %d\n%s%s", strings.Join(args, " "), result.Code, code, tail(result.Stdout), tail(result.Stderr))
	}
	return result
}

// Once runs `run --once`, which must succeed.
func (p *Project) Once() Result {
	p.t.Helper()
	return p.Expect(0, "run", "--once")
}

func (p *Project) command(ctx context.Context, args []string) *exec.Cmd {
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir = p.Dir
	command.Env = slices.Concat(os.Environ(), []string{"GORACE=atexit_sleep_ms=0"}, p.Env)
	return command
}

func crashed(log string) bool {
	return strings.Contains(log, "WARNING: DATA RACE") || strings.Contains(log, "\ngoroutine ")
}

// tail keeps a failure's message readable.
func tail(text string) string {
	const kept = 8000
	if len(text) > kept {
		return "…" + text[len(text)-kept:]
	}
	return text
}
