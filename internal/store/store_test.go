package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"example.com/tidemark/internal/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, folder string) *Store {
	t.Helper()
	s, err := Open(t.Context(), folder, true)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func flowNames(t *testing.T, s *Store) (names []string) {
	t.Helper()
	flows, err := s.Flows(t.Context())
	must(t, err)
	for _, flow := range flows {
		names = append(names, flow.Name)
	}
	slices.Sort(names)
	return names
}

func TestMissingStoreIsNotCreatedUnasked(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "state")
	if _, err := Open(t.Context(), folder, false); !errors.Is(err, ErrEmpty) {
		t.Errorf("got %v, want ErrEmpty", err)
	}
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder was created: %v", err)
	}
}

func TestInstallationLastsAsLongAsTheStore(t *testing.T) {
	folder := t.TempDir()
	first, again, other := create(t, folder).Installation, create(t, folder).Installation, create(t, t.TempDir()).Installation
	if first == "" || again != first || other == first {
		t.Errorf("a store has %q and then %q, and another %q", first, again, other)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	folder := t.TempDir()
	s := create(t, folder)
	_, err := s.Exec(t.Context(), "UPDATE identity SET format = format + 1")
	must(t, err)
	s.Close()
	before, err := os.ReadFile(filepath.Join(folder, "state.db"))
	must(t, err)
	for _, mayCreate := range []bool{false, true} {
		_, err := Open(t.Context(), folder, mayCreate)
		if newer, ok := errors.AsType[*record.NewerFormatError](err); !ok || newer.Found != newer.Known+1 {
			t.Errorf("got %v, want a NewerFormatError", err)
		}
	}
	after, err := os.ReadFile(filepath.Join(folder, "state.db"))
	if must(t, err); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func TestFilesArePrivate(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "state")
	unlock, err := Lock(t.Context(), folder)
	must(t, err)
	defer unlock()
	_, err = create(t, folder).EnsureFlow(t.Context(), "flow", "erp")
	must(t, err)
	for _, name := range []string{".", "lock", "state.db", "state.db-wal", "state.db-shm"} {
		info, err := os.Stat(filepath.Join(folder, name))
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}

func TestLockHasOneHolder(t *testing.T) {
	folder := t.TempDir()
	unlock, err := Lock(t.Context(), folder)
	must(t, err)
	if _, err := Lock(t.Context(), folder); !errors.Is(err, ErrLocked) || !Locked(folder) {
		t.Errorf("a second Lock gave %v, and Locked %t", err, Locked(folder))
	}
	if unlock(); Locked(folder) {
		t.Error("it is locked after unlock")
	}
}

// writeTogether makes writes share one commit, in this order, and returns their errors.
func writeTogether(t *testing.T, s *Store, works ...func(*Tx) error) []error {
	queued := func() int {
		s.queueMu.Lock()
		defer s.queueMu.Unlock()
		return len(s.queue)
	}
	results := make([]error, len(works))
	var writers sync.WaitGroup
	s.writeMu.Lock()
	for i, work := range works {
		writers.Go(func() { results[i] = s.Write(t.Context(), work) })
		for queued() <= i {
			runtime.Gosched()
		}
	}
	s.writeMu.Unlock()
	writers.Wait()
	return results
}

func addFlows(names ...string) func(*Tx) error {
	return func(tx *Tx) error {
		for _, name := range names {
			if _, err := tx.Exec("INSERT INTO flows (name, connection) VALUES ($1, 'erp')", name); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestGroupCommitIsolatesAFailingWrite(t *testing.T) {
	s := create(t, t.TempDir())
	results := writeTogether(t, s, addFlows("a"), addFlows("undone", "a"), addFlows("b"))
	if results[0] != nil || results[1] == nil || results[2] != nil {
		t.Errorf("got %v, want only the second to fail", results)
	}
	if err := s.Write(t.Context(), addFlows("undone", "b")); err == nil {
		t.Error("a write on its own did not fail")
	}
	if names := flowNames(t, s); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("the store has %v", names)
	}
}

func TestLostTransactionFailsItsWholeGroup(t *testing.T) {
	s := create(t, t.TempDir())
	rollBack := func(tx *Tx) error {
		_, err := tx.Exec("INSERT OR ROLLBACK INTO flows (name, connection) VALUES ('a', 'erp')")
		return err
	}
	if results := writeTogether(t, s, addFlows("a"), rollBack, addFlows("b")); slices.Contains(results, nil) {
		t.Errorf("got %v, want all to fail", results)
	}
	must(t, s.Write(t.Context(), addFlows("c")))
	if names := flowNames(t, s); !slices.Equal(names, []string{"c"}) {
		t.Errorf("the store has %v", names)
	}
}
