package connectortest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// memoryLog is a Sink that keeps blocks as the real log would hand them back.
type memoryLog struct {
	mu       sync.Mutex
	codec    record.Codec
	unread   []*record.Block
	position []byte
	// refuse, unless nil, can fail an append.
	refuse func(*record.Block) error
}

func (l *memoryLog) Append(_ context.Context, block *record.Block) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuse != nil {
		if err := l.refuse(block); err != nil {
			return err
		}
	}
	stored, err := l.codec.DecodeBlock(l.codec.AppendBlock(nil, block))
	if err == nil {
		l.unread, l.position = append(l.unread, stored), stored.Position
	}
	return err
}

func (l *memoryLog) take() (blocks []*record.Block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	blocks, l.unread = l.unread, nil
	return blocks
}

// follower runs a capture and keeps a replica of its tables from the blocks.
type follower struct {
	*rig
	capturer connector.Capturer
	id       string
	names    []string
	log      *memoryLog

	tables  map[string]*connector.Table
	stream  connector.Stream
	running context.Context // Ends with Run, whose error is its cause.
	stop    func()          // Ends Run and waits for it.

	replica map[string]map[string]record.Row // By table and identity.
	gaps    []string                         // The tables that gaps have named since takeGaps.
	// afterBlock, unless nil, sees each block once the replica has it.
	afterBlock func(*record.Block)
}

// captureID differs between databases, because a server has one list of replication slots.
func (r *rig) captureID() string { return r.db.Name[len(r.db.Name)-12:] }

func (r *rig) capturer(method connector.Method) connector.Capturer {
	return role[connector.Capturable](r).Capturer(method)
}

func (r *rig) capture(id string, names ...string) connector.Capture {
	r.Helper()
	capture := connector.Capture{ID: id}
	for _, name := range names {
		capture.Tables = append(capture.Tables, r.describe(name))
	}
	return capture
}

// follow starts a new capture, which must begin with a gap for every table.
func (r *rig) follow(method connector.Method, names ...string) *follower {
	r.Helper()
	return r.followAs(r.captureID(), method, names...)
}

func (r *rig) followAs(id string, method connector.Method, names ...string) *follower {
	r.Helper()
	f := &follower{
		rig: r, capturer: r.capturer(method), id: id, names: names,
		log: new(memoryLog), replica: map[string]map[string]record.Row{},
	}
	_, err := f.capturer.Inspect(r.ctx, r.capture(id, names...))
	r.must(err)
	f.start()
	r.Cleanup(func() { f.stop() })
	f.sync()
	r.sameSet("tables in a new capture's gap", f.takeGaps(), names...)
	return f
}

// start opens the capture at the log's position and runs it.
func (f *follower) start() {
	f.Helper()
	capture := f.capture(f.id, f.names...)
	f.tables = map[string]*connector.Table{}
	for _, table := range capture.Tables {
		f.tables[table.Table] = table
	}
	stream, err := f.capturer.Open(f.ctx, capture, f.log.position, f.log)
	f.must(err)
	ctx, cancel := context.WithCancel(f.ctx)
	running, ended := context.WithCancelCause(context.Background())
	go func() { ended(stream.Run(ctx)) }()
	f.stream, f.running = stream, running
	f.stop = func() {
		cancel()
		<-running.Done()
	}
}

// ended waits for Run to end by itself, and returns its error.
func (f *follower) ended() error {
	<-f.running.Done()
	if f.ctx.Err() != nil {
		f.Fatal("the stream ran on")
	}
	return context.Cause(f.running)
}

// sync returns the changes that were committed since the last call. Like any caller, it opens
// the capture again when the stream says that the tables have changed.
func (f *follower) sync() []record.Row {
	f.Helper()
	for {
		ctx, cancel := context.WithCancel(f.ctx)
		context.AfterFunc(f.running, cancel)
		err := f.stream.Sync(ctx)
		cancel()
		if err == nil {
			return f.play()
		}
		if f.running.Err() == nil {
			f.Fatalf("sync: %v", err)
		}
		if err := f.ended(); !errors.Is(err, connector.ErrChanged) {
			f.Fatalf("the stream ended: %v", err)
		}
		f.start()
	}
}

// play brings the replica up to date with the log. It answers a gap by reading the table.
func (f *follower) play() (changes []record.Row) {
	f.Helper()
	for _, block := range f.log.take() {
		if block.Gap != nil {
			f.reload(block.Gap)
		}
		for _, row := range block.Changes() {
			f.playChange(row)
			changes = append(changes, row)
		}
		if f.afterBlock != nil {
			f.afterBlock(block)
		}
	}
	return changes
}

func (f *follower) reload(gap *record.Gap) {
	f.Helper()
	if len(gap.Tables) > 0 && gap.Reason == "" {
		f.Errorf("the gap for %v gives no reason", gap.Tables)
	}
	for _, name := range gap.Tables {
		f.gaps, f.replica[name] = append(f.gaps, name), map[string]record.Row{}
		for _, row := range f.read(f.tables[name]) {
			f.playChange(row)
		}
	}
}

func (f *follower) playChange(row record.Row) {
	f.Helper()
	rows := f.replica[row.Schema().Table]
	switch op := row.Op(); {
	case op.Clears():
		clear(rows)
	case op == record.Delete:
		delete(rows, string(row.AppendIdentity(nil)))
	case op.Writes():
		// A row that is not whole stays so here, and differs from the source unless a later change settles it.
		rows[string(row.AppendIdentity(nil))] = row
	}
}

func (f *follower) takeGaps() (tables []string) {
	tables, f.gaps = f.gaps, nil
	return tables
}

func (f *follower) replicated(name string) []record.Row {
	return slices.Collect(maps.Values(f.replica[name]))
}

// converges checks that the changes alone, with no gap, make the replica equal to the source.
func (f *follower) converges() {
	f.Helper()
	f.sync()
	f.sameSet("tables with a gap", f.takeGaps())
	f.equalsSource()
}

func (f *follower) equalsSource() {
	f.Helper()
	for _, name := range f.names {
		f.sameSet("replica of "+name, exact(f.replicated(name)), exact(f.read(f.tables[name]))...)
	}
}

// sees runs SQL and checks its changes, each spelled as "upsert", "moved" or "delete" and then its row or key.
func (f *follower) sees(sql string, want ...string) {
	f.Helper()
	f.db.Exec(sql)
	var got []string
	for _, row := range f.sync() {
		text := row.Op().String() + " " + plain([]record.Row{row})[0]
		switch row.Op() {
		case record.Moved:
			text = "moved " + plain([]record.Row{row})[0]
		case record.Delete:
			text = "delete " + row.Key()[0].String()
		case record.Skip:
			continue
		}
		got = append(got, text)
	}
	f.equal("changes of "+sql, got, want)
}
