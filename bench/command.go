package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// command is a program running in a trial's folder, with its output in a file there.
type command struct {
	*exec.Cmd
	logPath string
}

// start passes on our environment, plus env. When ctx ends the program gets SIGTERM.
func (t *trial) start(ctx context.Context, env []string, program string, args ...string) (command, error) {
	c := command{exec.CommandContext(ctx, program, args...), t.path(filepath.Base(program) + ".log")}
	log, err := os.OpenFile(c.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return c, err
	}
	defer log.Close()
	c.Dir, c.Env = t.dir, append(os.Environ(), env...)
	c.Stdout, c.Stderr = log, log
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGTERM) }
	c.WaitDelay = 10 * time.Second
	return c, c.Start()
}

func (c command) wait() (usage, error) {
	if err := c.Wait(); err != nil {
		output, _ := os.ReadFile(c.logPath)
		return usage{}, fmt.Errorf("%s: %w\n%s", filepath.Base(c.Path), err, output[max(0, len(output)-2000):])
	}
	peak := c.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return usage{cpu: c.ProcessState.UserTime() + c.ProcessState.SystemTime(), peakRSS: peak}, nil
}

func (t *trial) run(ctx context.Context, env []string, program string, args ...string) (usage, error) {
	c, err := t.start(ctx, env, program, args...)
	if err != nil {
		return usage{}, err
	}
	return c.wait()
}

// timeProgram times a program from its start to its exit.
func (t *trial) timeProgram(env []string, program string, args ...string) (measurement, error) {
	var used usage
	m, err := t.timed(func() (err error) {
		used, err = t.run(t.ctx, env, program, args...)
		return err
	})
	m.usage = used
	return m, err
}
