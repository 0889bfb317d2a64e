package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked says that another process is running flows from a state folder.
var ErrLocked = errors.New("another tidemark is already running with this state folder")

func lockFile(folder string) *flock.Flock { return flock.New(filepath.Join(folder, "lock")) }

// Lock gives this process the sole right to run a folder's flows, until it calls unlock or dies.
func Lock(ctx context.Context, folder string) (unlock func(), err error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("create the state folder: %w", err)
	}
	// A short wait gets past another process that is only asking Locked.
	wait, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	lock := lockFile(folder)
	if _, err := lock.TryLockContext(wait, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w (%s); stop it, or give this config a `state` of its own", ErrLocked, folder)
	} else if err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// Locked reports whether some process holds a folder's lock.
func Locked(folder string) bool {
	lock := lockFile(folder)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
