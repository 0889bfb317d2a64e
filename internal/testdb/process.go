package testdb

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

const (
	logFile      = "server.log"
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
)

// program is a server's command line and the signals that end it.
type program struct {
	path      string
	args      []string
	cleanStop syscall.Signal // leaves the data fit to start from
	quickStop syscall.Signal // leaves nothing behind but files
}

// process is a running program.
type process struct {
	program
	cmd    *exec.Cmd
	exited chan struct{}
}

// findProgram looks on PATH and then in folders, given as globs; of one glob's
// matches the last wins, which for versioned folders is the newest.
func findProgram(name, remedy string, folders ...string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	for _, pattern := range folders {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); len(found) > 0 {
			return slices.Max(found), nil
		}
	}
	return "", fmt.Errorf("%s is not installed: run scripts/test, or %s", name, remedy)
}

func (f *folder) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = f.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "TMPDIR=" + f.dir, "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: f.owner}
	return cmd
}

// run runs a set-up program to its end.
func (f *folder) run(path string, args ...string) error {
	if output, err := f.command(path, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(path), err, output)
	}
	return nil
}

// serve starts a server and waits until ready succeeds.
func (f *folder) serve(prog program, ready func(context.Context) error) (*process, error) {
	log, err := os.OpenFile(f.path(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{program: prog, cmd: f.command(prog.path, prog.args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	dieWithParent(p.cmd.SysProcAttr, prog.quickStop)

	started := make(chan error)
	go func() {
		// The parent-death signal fires when the starting thread ends, so hold on to it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := p.await(ready); err != nil {
		p.abort()
		logged, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s: %w\n%s", filepath.Base(prog.path), err, logged[max(0, len(logged)-2000):])
	}
	return p, nil
}

func (p *process) await(ready func(context.Context) error) error {
	deadline := time.Now().Add(startTimeout)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		err := ready(ctx)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-p.exited:
			return fmt.Errorf("ended while starting (%s)", p.cmd.ProcessState)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// shutDown falls back on abort, since a client can hold up a clean stop for ever.
func (p *process) shutDown() {
	if !p.signal(p.cleanStop, 15*time.Second) {
		p.abort()
	}
}

func (p *process) abort() {
	if !p.signal(p.quickStop, stopTimeout) {
		p.signal(syscall.SIGKILL, stopTimeout)
	}
}

// signal reports whether the process ended in time.
func (p *process) signal(sig syscall.Signal, wait time.Duration) bool {
	_ = p.cmd.Process.Signal(sig)
	select {
	case <-p.exited:
		return true
	case <-time.After(wait):
		return false
	}
}
