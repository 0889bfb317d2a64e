// Package harness drives the real tidemark binary from tests. A package that uses it needs
// Main as its TestMain, or must call Build itself.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"example.com/tidemark/internal/testdb"
)

var binary string

// Main is a whole TestMain: it builds the binary, runs the tests, stops the shared servers and exits.
func Main(m *testing.M) {
	remove, err := Build()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	testdb.StopShared()
	remove()
	os.Exit(code)
}

// Build compiles the binary into a temporary folder, with the race detector if the tests have it.
func Build() (remove func(), err error) {
	dir, err := os.MkdirTemp("", "tidemark-binary-")
	if err != nil {
		return nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	binary = filepath.Join(dir, "tidemark")
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", Race()), "-o", binary, "example.com/tidemark/cmd/tidemark")
	if output, err := build.CombinedOutput(); err != nil {
		remove()
		return nil, fmt.Errorf("build tidemark: %w\n%s", err, output)
	}
	return remove, nil
}

// Binary returns the path of what Build made.
func Binary() string { return binary }

// Race reports whether the tests, and so the binary, have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
