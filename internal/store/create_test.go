package store_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/store"
)

func TestNewStoreCanBeOpenedBySeveralAtOnce(t *testing.T) {
	for range 60 {
		folder := t.TempDir()
		var openers errgroup.Group
		for range 3 {
			openers.Go(func() error {
				s, err := store.Open(t.Context(), folder, true)
				if err == nil {
					s.Close()
				}
				return err
			})
		}
		if err := openers.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}
