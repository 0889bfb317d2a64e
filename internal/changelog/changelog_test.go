package changelog_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

var schema = &record.Schema{Table: "items", Columns: []record.Column{{Name: "body", Type: record.TypeOf(record.Bytes)}}}

type fixture struct {
	*testing.T
	folder string
	store  *store.Store
	flow   int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, folder: t.TempDir()}
	var err error
	f.store, err = store.Open(t.Context(), f.folder, true)
	f.must(err)
	t.Cleanup(f.store.Close)
	flow, err := f.store.EnsureFlow(t.Context(), "flow", "erp")
	f.must(err)
	f.flow = flow.ID
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// open returns the log as a new process would see it, with a block appended for each text.
func (f *fixture) open(texts ...string) *changelog.Log {
	f.Helper()
	log, err := changelog.Open(f.Context(), f.store, f.flow)
	f.must(err)
	for _, text := range texts {
		f.must(log.Append(f.Context(), blockOf(text)))
	}
	return log
}

func blockOf(text string) *record.Block {
	block := &record.Block{Position: []byte(text[:1])}
	block.Add(schema, record.Upsert, 0, []record.Value{{Kind: record.Bytes, Bytes: []byte(text)}})
	return block
}

// holds fails unless exactly these blocks can be read.
func (f *fixture) holds(log *changelog.Log, want ...int64) {
	f.Helper()
	var got []int64
	for sequence := range log.Head().Sequence + 2 {
		if _, err := log.Read(f.Context(), sequence); !errors.Is(err, changelog.ErrNoBlock) {
			f.must(err)
			got = append(got, sequence)
		}
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the log holds %v, want %v", got, want)
	}
}

func incompressible(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return string(data)
}

func TestBlocksOutliveTheProcess(t *testing.T) {
	f := newFixture(t)
	first := f.open("one", "two")
	open := blockOf("unfinished")
	open.Open = true
	f.must(first.Append(t.Context(), open))
	log := f.open()
	if whole, _ := log.Whole(); whole != 2 || log.Head() != first.Head() {
		t.Errorf("it is whole through %d with the head %v; want 2 and %v", whole, log.Head(), first.Head())
	}
	entry, err := log.Read(t.Context(), 2)
	if f.must(err); entry.Block.Batches[0].Row(0).Value(0).String() != "two" || !bytes.Equal(entry.Block.Position, []byte("t")) {
		t.Errorf("block 2 is %+v", entry.Block)
	}
	backlog, err := log.Backlog(t.Context(), 1)
	if f.must(err); backlog.Changes != 2 {
		t.Errorf("the backlog after block 1 is %+v", backlog)
	}
}

func TestStaleAppenderFails(t *testing.T) {
	f := newFixture(t)
	stale := f.open("one")
	current := f.open("two")
	if err := stale.Append(t.Context(), blockOf("stale")); err == nil {
		t.Error("it took the place of another's block")
	}
	f.must(current.Append(t.Context(), blockOf("three")))
	f.must(current.Trim(t.Context(), 3, math.MaxInt64))
	if err := stale.Append(t.Context(), blockOf("stale")); err == nil {
		t.Error("it took the place of a block that was trimmed")
	}
	f.holds(f.open(), 3)
}

func TestDamagedBlockIsReported(t *testing.T) {
	f := newFixture(t)
	f.open("one", "two", "three")
	_, err := f.store.Exec(t.Context(), "UPDATE blocks SET data = (SELECT data FROM blocks WHERE sequence = 1) WHERE sequence = 2")
	f.must(err)
	if _, err := f.open().Read(t.Context(), 2); !errors.Is(err, record.ErrDamaged) || !strings.Contains(err.Error(), "block 2") {
		t.Errorf("got %v, want ErrDamaged for block 2", err)
	}
	_, err = f.open().Read(t.Context(), 3)
	f.must(err)
}

func TestTrimKeepsWhatIsNeededAndTheLastBlock(t *testing.T) {
	f := newFixture(t)
	log := f.open("a", "b", "c", "d")
	f.must(log.Trim(t.Context(), 3, math.MaxInt64))
	f.holds(log, 3, 4)
	f.must(log.Trim(t.Context(), math.MaxInt64, math.MaxInt64))
	f.holds(log, 4)
	f.holds(f.open("e"), 4, 5)
}

func TestTrimBoundsTheBacklogAndReturnsItsSpace(t *testing.T) {
	f := newFixture(t)
	log := f.open(slices.Repeat([]string{incompressible(1 << 20)}, 12)...)
	f.must(log.Trim(t.Context(), 1, 5<<19))
	// Block 10 stays as the position from which the rest is within the bound.
	f.holds(log, 10, 11, 12)
	f.must(f.store.Shrink(t.Context()))
	info, err := os.Stat(filepath.Join(f.folder, "state.db"))
	if f.must(err); info.Size() > 5<<20 {
		t.Errorf("the file has %d bytes for 3 MiB of blocks", info.Size())
	}
}
