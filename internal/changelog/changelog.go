// Package changelog is a flow's durable log: blocks of changes, numbered from 1, that are
// appended once and read by each destination at its own pace.
package changelog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// ErrNoBlock says that the log does not hold a block: it was trimmed, or never appended.
var ErrNoBlock = errors.New("the log does not hold that block")

// Position names a block. Its hash tells it from the block with that sequence in a log that was restored or made anew.
type Position struct {
	Sequence int64 `json:"sequence"`
	Hash     int64 `json:"hash"`
}

// Entry is a block in its place.
type Entry struct {
	Position
	Block *record.Block
}

// header is a stored block without its data.
type header struct {
	Position
	whole                    int64
	totalChanges, totalBytes int64
}

// Log is one flow's log. One goroutine appends; any may read.
type Log struct {
	store *store.Store
	flow  int64
	codec record.Codec

	mu     sync.Mutex
	head   header
	grown  chan struct{} // Closed and replaced on each append.
	recent recentBlocks
}

// Open returns a flow's log.
func Open(ctx context.Context, s *store.Store, flow int64) (*Log, error) {
	l := &Log{store: s, flow: flow, grown: make(chan struct{})}
	var err error
	if l.head, err = l.header(ctx, "ORDER BY sequence DESC LIMIT 1"); errors.Is(err, ErrNoBlock) {
		err = nil
	}
	return l, err
}

func (l *Log) header(ctx context.Context, rest string, args ...any) (h header, err error) {
	err = l.store.Get(ctx, "SELECT sequence, hash, whole, total_changes, total_bytes FROM blocks WHERE flow = $1 "+rest, append([]any{l.flow}, args...)...).
		Scan(&h.Sequence, &h.Hash, &h.whole, &h.totalChanges, &h.totalBytes)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNoBlock
	}
	return h, err
}

// Whole returns the sequence of the last block that ends between source transactions, and a
// channel that is closed at the next append.
func (l *Log) Whole() (int64, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head.whole, l.grown
}

// Head returns the position of the last block, which is zero for an empty log.
func (l *Log) Head() Position { return l.last().Position }

func (l *Log) last() header {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// Append implements connector.Sink. It names the sequence that it expects, so it fails if
// anyone else has appended. A stored block is record's form of it, compressed with S2.
func (l *Log) Append(ctx context.Context, block *record.Block) error {
	return l.AppendWith(ctx, block, func(*store.Tx) error { return nil })
}

// AppendWith is Append in one transaction with another write to the store.
func (l *Log) AppendWith(ctx context.Context, block *record.Block, also func(*store.Tx) error) error {
	room := buffers.Get().(*appendBuffers)
	defer buffers.Put(room)
	room.plain = l.codec.AppendBlock(slices.Grow(room.plain[:0], block.Size()), block)
	//nolint:staticcheck // S2 is part of the stored format.
	room.packed = s2.Encode(room.packed[:cap(room.packed)], room.plain)
	data := room.packed
	next := l.last()
	next.Sequence++
	next.Hash = hash(next.Sequence, data)
	next.totalChanges, next.totalBytes = next.totalChanges+int64(block.Len()), next.totalBytes+int64(len(data))
	if !block.Open {
		next.whole = next.Sequence
	}
	err := l.store.Write(ctx, func(tx *store.Tx) error {
		added, err := tx.Exec(`INSERT INTO blocks SELECT $1, $2, $3, $4, $5, $6, $7, $8
			WHERE $2 = (SELECT coalesce(max(sequence), 0) + 1 FROM blocks WHERE flow = $1)`,
			l.flow, next.Sequence, next.Hash, next.whole, time.Now().UnixMicro(), next.totalChanges, next.totalBytes, data)
		if err != nil {
			return err
		}
		if added == 0 {
			return errors.New("another process has appended to it")
		}
		return also(tx)
	})
	if err != nil {
		return fmt.Errorf("append block %d to the log: %w", next.Sequence, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.head = next
	l.recent.add(Entry{next.Position, block})
	close(l.grown)
	l.grown = make(chan struct{})
	return nil
}

// appendBuffers hold a block on its way to the store.
type appendBuffers struct{ plain, packed []byte }

var buffers = sync.Pool{New: func() any { return new(appendBuffers) }}

func hash(sequence int64, data []byte) int64 { return int64(xxh3.HashSeed(data, uint64(sequence))) }

// Read returns a block, which is shared and must not be changed.
func (l *Log) Read(ctx context.Context, sequence int64) (Entry, error) {
	l.mu.Lock()
	entry, cached := l.recent.get(sequence)
	l.mu.Unlock()
	if cached {
		return entry, nil
	}
	entry.Sequence = sequence
	var data []byte
	err := l.store.Get(ctx, "SELECT hash, data FROM blocks WHERE flow = $1 AND sequence = $2", l.flow, sequence).Scan(&entry.Hash, &data)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		err = ErrNoBlock
	case err != nil:
	case hash(sequence, data) != entry.Hash:
		err = record.ErrDamaged
	default:
		if data, err = s2.Decode(nil, data); err == nil {
			entry.Block, err = l.codec.DecodeBlock(data)
		}
	}
	if err != nil {
		return Entry{}, fmt.Errorf("read block %d of the log: %w", sequence, err)
	}
	return entry, nil
}

// Locate returns the position of a block, or ErrNoBlock.
func (l *Log) Locate(ctx context.Context, sequence int64) (Position, error) {
	h, err := l.header(ctx, "AND sequence = $2", sequence)
	return h.Position, err
}

// Trim deletes the blocks before one, and beyond that the oldest until the rest fit in
// maxBytes. The last block always stays: it holds the source's position.
func (l *Log) Trim(ctx context.Context, before, maxBytes int64) error {
	head := l.last()
	first, err := l.header(ctx, "AND total_bytes >= $2 ORDER BY sequence LIMIT 1", head.totalBytes-maxBytes)
	if errors.Is(err, ErrNoBlock) {
		return nil
	}
	if err != nil {
		return err
	}
	before = min(max(before, first.Sequence), head.Sequence)
	l.mu.Lock()
	l.recent.forgetBefore(before + 1)
	l.mu.Unlock()
	// Appends take their turn between the steps.
	for deleted := int64(1); deleted > 0; {
		const step = 64 << 20
		oldest, err := l.header(ctx, "ORDER BY sequence LIMIT 1")
		if err != nil || oldest.Sequence >= before {
			return err
		}
		deleted, err = l.store.Exec(ctx, "DELETE FROM blocks WHERE flow = $1 AND sequence < $2 AND total_bytes <= $3", l.flow, before, oldest.totalBytes+step)
		if err != nil {
			return err
		}
	}
	return nil
}

// Backlog is what follows a position.
type Backlog struct {
	Changes, Bytes int64
	Since          time.Time // When the first of the changes was appended.
}

// Backlog measures the blocks after one.
func (l *Log) Backlog(ctx context.Context, after int64) (Backlog, error) {
	head := l.last()
	from, err := l.header(ctx, "AND sequence >= $2 ORDER BY sequence LIMIT 1", after)
	if errors.Is(err, ErrNoBlock) || err == nil && from.totalChanges >= head.totalChanges {
		return Backlog{}, nil
	}
	var since int64
	if err == nil {
		err = l.store.Get(ctx, "SELECT appended_at FROM blocks WHERE flow = $1 AND sequence > $2 AND total_changes > $3 ORDER BY sequence LIMIT 1",
			l.flow, from.Sequence, from.totalChanges).Scan(&since)
	}
	return Backlog{head.totalChanges - from.totalChanges, head.totalBytes - from.totalBytes, time.UnixMicro(since)}, err
}
