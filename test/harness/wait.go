package harness

import (
	"errors"
	"testing"
	"time"
)

// Patience is how long anything may take before a test fails.
func Patience() time.Duration {
	if Race() {
		return 5 * time.Minute
	}
	return 90 * time.Second
}

// Eventually calls check until it returns nil, and fails the test with its last error if that takes too long.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience())
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience(), err)
		}
		time.Sleep(pause)
	}
}

// Await waits for a condition.
func Await(t testing.TB, what string, met func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if !met() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}
