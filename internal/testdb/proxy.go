package testdb

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy stands between a client and a test database, to break the network on cue.
type Proxy struct {
	// URL is the database's URL through the proxy.
	URL string

	t          testing.TB
	address    string
	target     string
	roundTrips atomic.Int64
	workers    sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond   // frozen, or links
	listener net.Listener // nil while cut
	frozen   bool
	links    map[*link]bool
}

// link is one client's connection and its twin to the server.
type link struct {
	client, server net.Conn
	clientsTurn    atomic.Bool
}

// NewProxy starts a proxy that lasts until the test ends.
func NewProxy(t testing.TB, db *DB) *Proxy {
	t.Helper()
	target := address(db.server().Port)
	l, port, err := listenOnFreePort()
	if err != nil {
		t.Fatalf("testdb: proxy: %v", err)
	}
	p := &Proxy{URL: db.urlThrough(port), t: t, address: address(port), target: target, listener: l, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.workers.Go(func() { p.accept(l) })
	t.Cleanup(func() {
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Cut closes every connection and refuses new ones.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
	for l := range p.links {
		l.close()
	}
	clear(p.links)
	p.changed.Broadcast()
}

// Freeze keeps connections open, new ones too, and lets nothing through, not
// even a close.
func (p *Proxy) Freeze() { p.listen(true) }

// Restore ends a Cut or a Freeze. What a Freeze held back is then delivered.
func (p *Proxy) Restore() { p.listen(false) }

// RoundTrips counts, over all connections, the times that a client began to
// send: first, or after the server had.
func (p *Proxy) RoundTrips() int64 { return p.roundTrips.Load() }

func (p *Proxy) listen(frozen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = frozen
	p.changed.Broadcast()
	if p.listener != nil {
		return
	}
	l, err := net.Listen("tcp", p.address)
	if err != nil {
		p.t.Errorf("testdb: proxy: %v", err)
		return
	}
	p.listener = l
	p.workers.Go(func() { p.accept(l) })
}

func (p *Proxy) accept(from net.Listener) {
	for {
		client, err := from.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.mu.Lock()
		if p.listener == from {
			p.links[l] = true
			p.workers.Go(func() { p.relay(l, client, server) })
			p.workers.Go(func() { p.relay(l, server, client) })
		} else {
			l.close()
		}
		p.mu.Unlock()
	}
}

func (p *Proxy) relay(l *link, from, to net.Conn) {
	defer p.forget(l)
	fromClient := from == l.client
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		p.waitWhileFrozen(l)
		if err != nil {
			return
		}
		if was := l.clientsTurn.Swap(fromClient); fromClient && !was {
			p.roundTrips.Add(1)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) waitWhileFrozen(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.frozen && p.links[l] {
		p.changed.Wait()
	}
}

func (p *Proxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.close()
	delete(p.links, l)
	p.changed.Broadcast()
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
