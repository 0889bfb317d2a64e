package deliver

import (
	"context"
	"sync"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// filterBits sizes the filter so that, with a million records parked, about one change in ten asks the store in vain.
const filterBits = 1 << 24

// parkedKeys is a Bloom filter of the keys of a destination's failed records. It spares most
// changes a look in the store, in memory that does not grow with the records.
type parkedKeys struct {
	mu      sync.RWMutex
	bits    []uint64 // Nil while nothing is parked.
	blocked bool     // Some record may go through by itself.
}

// load starts again from what the store holds.
func (p *parkedKeys) load(ctx context.Context, s *store.Store, destination int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bits, p.blocked = nil, false
	return s.EachFailedKey(ctx, destination, p.set)
}

func (p *parkedKeys) add(failed []store.Failed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range failed {
		p.set(f.FailedKey, f.Err.Kind)
	}
}

func (p *parkedKeys) set(key store.FailedKey, kind record.ErrorKind) {
	if p.bits == nil {
		p.bits = make([]uint64, filterBits/64)
	}
	p.blocked = p.blocked || kind.Blocked()
	for _, identity := range [][]byte{key.Source, key.Target} {
		for _, bit := range bitsOf(key.Table, identity) {
			p.bits[bit/64] |= 1 << (bit % 64)
		}
	}
}

func bitsOf(table string, identity []byte) [2]uint64 {
	hash := xxh3.HashSeed(identity, xxh3.HashString(table))
	return [2]uint64{hash % filterBits, (hash >> 32) % filterBits}
}

func (p *parkedKeys) any() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.bits != nil
}

func (p *parkedKeys) mayHold(key store.FailedKey) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	holds := func(identity []byte) bool {
		bits := bitsOf(key.Table, identity)
		return p.bits[bits[0]/64]&(1<<(bits[0]%64)) != 0 && p.bits[bits[1]/64]&(1<<(bits[1]%64)) != 0
	}
	return p.bits != nil && (holds(key.Source) || key.Target != nil && holds(key.Target))
}

// HasParked reports whether the destination may have failed records.
func (d *Destination) HasParked() bool { return d.parked.any() }

// HasBlocked reports whether some failed records may go through by themselves.
func (d *Destination) HasBlocked() bool {
	d.parked.mu.RLock()
	defer d.parked.mu.RUnlock()
	return d.parked.blocked
}
