package harness

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is the binary running in the background.
type Process struct {
	t       testing.TB
	command *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start starts `run` with any further arguments. When the test ends it is killed, and its log is shown if the test failed.
func (p *Project) Start(args ...string) *Process {
	p.t.Helper()
	log, err := os.CreateTemp(p.t.TempDir(), "log")
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	command := p.command(context.Background(), append([]string{"run"}, args...))
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		p.t.Fatal(err)
	}
	process := &Process{t: p.t, command: command, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // ProcessState has the outcome.
		close(process.exited)
	}()
	p.t.Cleanup(func() {
		process.Kill()
		if crashed(process.Log()) {
			p.t.Error("tidemark run crashed")
		}
		if p.t.Failed() {
			p.t.Logf("log of tidemark run:\n%s", tail(process.Log()))
		}
	})
	return process
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Log returns what the process has printed so far.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(log)
}

// AwaitLog waits until the process has printed a text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Await(p.t, "the log to say "+text, func() bool { return strings.Contains(p.Log(), text) })
}

// Wait waits for the process to end, and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience()):
		p.t.Fatal("tidemark run did not exit")
	}
	return p.command.ProcessState.ExitCode()
}

// Stop sends SIGTERM, after which the process must exit with 0.
func (p *Process) Stop() {
	p.t.Helper()
	_ = p.command.Process.Signal(syscall.SIGTERM) // If it has already ended, its exit code says how.
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("tidemark run: exit code %d after SIGTERM, want 0", code)
	}
}

// Kill sends SIGKILL and waits for the process to go.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It may have ended already.
	<-p.exited
}
