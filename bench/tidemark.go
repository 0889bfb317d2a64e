package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	configFile = "tidemark.yaml"
	flowName   = "bench"
)

// tidemark drives the binary as a user does.
type tidemark struct {
	capture string // The value of `capture`, and any further keys of the source.
}

func tidemarkCopy(t *trial) (measurement, error) {
	return t.timeProgram(nil, t.binary, "copy", t.source.url, t.destination().url, "--table", "items")
}

func (tm tidemark) configure(t *trial) error {
	config := fmt.Sprintf("connections:\n  source: %q\n", t.source.url)
	var names []string
	for i, db := range t.destinations {
		names = append(names, fmt.Sprintf("copy%d", i+1))
		config += fmt.Sprintf("  %s: %q\n", names[i], db.url)
	}
	config += fmt.Sprintf("broadcasts:\n  %s:\n    from: source/items\n    capture: %s\n    to: [%s]\n",
		flowName, tm.capture, strings.Join(names, ", "))
	t.later(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, err := t.run(ctx, nil, t.binary, "remove", flowName, "-c", configFile)
		return err
	})
	return os.WriteFile(t.path(configFile), []byte(config), 0o600)
}

func (tm tidemark) load(t *trial) (measurement, error) {
	if err := tm.configure(t); err != nil {
		return measurement{}, err
	}
	return t.timeProgram(nil, t.binary, "run", "--once", "-c", configFile)
}

func (tm tidemark) prepare(t *trial) error {
	_, err := tm.load(t)
	return err
}

func (tidemark) catchUp(t *trial, _ int) (measurement, error) {
	return t.timeProgram(nil, t.binary, "run", "--once", "-c", configFile)
}

func (tidemark) follow(t *trial, abort context.CancelFunc) (func() (usage, error), error) {
	c, err := t.start(t.ctx, nil, t.binary, "run", "-c", configFile)
	if err != nil {
		return nil, err
	}
	var used usage
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer abort()
		used, err = c.wait()
	}()
	return func() (usage, error) {
		_ = c.Process.Signal(syscall.SIGTERM) // it may have ended already
		<-ended
		return used, err
	}, nil
}
