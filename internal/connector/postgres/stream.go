package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/connector"
)

const (
	// A commit that the server sends this long after it happened is part of a backlog.
	backlogAge = 20 * time.Millisecond
	// In a backlog, changes are gathered for this long before they are appended, and the socket
	// is left alone for a moment between reads: the server sends each change on its own, which
	// costs it far less when nobody is woken for it.
	backlogGather = 100 * time.Millisecond
	backlogPause  = 4 * time.Millisecond
	// idleAppendEvery is how often the position moves past WAL that holds nothing of ours.
	idleAppendEvery = 5 * time.Second
	surveyEvery     = 5 * time.Second
)

// logStream implements connector.Stream on the replication protocol.
type logStream struct {
	logCapturer
	capture connector.Capture
	sink    connector.Sink
	stamps  map[string]string
	*decoder

	conn       *pgconn.PgConn
	socket     *bufio.Reader
	behind     bool // The last commit was part of a backlog.
	appendedAt time.Time

	syncing atomic.Int32 // Calls of Sync that are waiting.

	mu       sync.Mutex
	appended pglogrepl.LSN
	recent   []uint32      // The ids of the latest transactions appended.
	moved    chan struct{} // Closed and replaced when appended moves.
}

func (c logCapturer) newStream(ctx context.Context, capture connector.Capture, position logPosition, sink connector.Sink) (*logStream, error) {
	version, err := c.Version(ctx)
	if err != nil {
		return nil, err
	}
	s := &logStream{
		logCapturer: c, capture: capture, sink: sink, stamps: position.Stamps,
		appended: position.LSN, appendedAt: time.Now(), moved: make(chan struct{}),
	}
	s.decoder = newDecoder(capture.Tables, position, func(ctx context.Context) error {
		now, err := c.Version(ctx)
		if err == nil && now != version {
			return connector.ErrChanged
		}
		return err
	})
	return s, nil
}

// Run implements connector.Stream.
func (s *logStream) Run(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.receive(ctx) })
	group.Go(func() error { return every(ctx, min(time.Second, s.Timeout/4), s.confirm) })
	group.Go(func() error { return every(ctx, surveyEvery, func() error { return s.checkPublication(ctx) }) })
	stop := context.AfterFunc(ctx, func() { _ = s.conn.Conn().SetReadDeadline(time.Now()) })
	defer stop()
	err := group.Wait()

	farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.confirm() // The next stream confirms it otherwise.
	_ = s.conn.Close(farewell)
	return err
}

func every(ctx context.Context, interval time.Duration, step func() error) error {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
			if err := step(); err != nil {
				return err
			}
		}
	}
}

func (s *logStream) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	config := s.pool.Config().ConnConfig.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		s.socket = bufio.NewReaderSize(r, 256<<10)
		return pgproto3.NewFrontend(s.socket, w)
	}
	if s.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return fmt.Errorf("connect for replication: %w", classify(err))
	}
	// A busy server speaks at half its timeout, which keeps it within ours.
	timeout := fmt.Sprintf("SET wal_sender_timeout = %d", max(s.Timeout, 2*time.Second).Milliseconds())
	if err = s.conn.Exec(ctx, strings.Join(append(setAll("SET"), timeout), ";")).Close(); err == nil {
		name := slotName(s.capture.ID)
		err = pglogrepl.StartReplication(ctx, s.conn, name, s.position.LSN, pglogrepl.StartReplicationOptions{
			Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + name + "'"},
		})
	}
	if err != nil {
		_ = s.conn.Close(ctx)
		return fmt.Errorf("start replication: %w", classify(err))
	}
	return nil
}

// confirm tells the server what is on our disk and asks for a sign of life. It has a goroutine of
// its own, so the server hears from us however long an append or a re-read takes.
func (s *logStream) confirm() error {
	s.mu.Lock()
	lsn := s.appended
	s.mu.Unlock()
	_ = s.conn.Conn().SetWriteDeadline(time.Now().Add(s.Timeout))
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), s.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: lsn, ReplyRequested: true})
}

func (s *logStream) checkPublication(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*s.Timeout)
	defer cancel()
	stamps, err := s.survey(ctx, s.capture)
	if err == nil && !maps.Equal(stamps, s.stamps) {
		return connector.ErrChanged
	}
	return err
}

// receive reads messages, and appends a block when one is full or when nothing more is at hand.
func (s *logStream) receive(ctx context.Context) error {
	for {
		if s.conn.Frontend().ReadBufferLen()+s.socket.Buffered() == 0 {
			if err := s.beforeWaiting(ctx); err != nil {
				return err
			}
		}
		message, err := s.conn.ReceiveMessage(context.Background())
		switch {
		case err == nil:
			err = s.handle(ctx, message)
		case ctx.Err() != nil:
			err = ctx.Err()
		case !errors.Is(err, os.ErrDeadlineExceeded):
			err = classify(err)
		case s.behind:
			s.behind = false
			err = s.beforeWaiting(ctx)
		default:
			err = fmt.Errorf("the source has not answered for %s", s.Timeout)
		}
		if err != nil {
			return err
		}
	}
}

func (s *logStream) beforeWaiting(ctx context.Context) error {
	waited := time.Since(s.appendedAt)
	due := s.block.Len() > 0 || s.syncing.Load() > 0 || waited > idleAppendEvery
	if due && !s.inTransaction && (!s.behind || waited > backlogGather) {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	if s.behind {
		time.Sleep(backlogPause)
	}
	return s.extendDeadline(ctx)
}

// extendDeadline gives the server time to speak again. Silence ends a backlog, and otherwise the stream.
func (s *logStream) extendDeadline(ctx context.Context) error {
	patience := s.Timeout
	if s.behind {
		patience = backlogAge
	}
	_ = s.conn.Conn().SetReadDeadline(time.Now().Add(patience))
	return ctx.Err() // After the deadline is set, so that a cancellation cannot slip between the two.
}

func (s *logStream) handle(ctx context.Context, message pgproto3.BackendMessage) error {
	const xLogHeader = 25 // The letter, two places in the WAL, and the time of sending.
	switch message := message.(type) {
	case *pgproto3.ErrorResponse:
		return classify(pgconn.ErrorResponseToPgError(message))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return errors.New("the server ended replication")
	case *pgproto3.CopyData:
		data := message.Data
		if len(data) > xLogHeader && data[0] == pglogrepl.XLogDataByteID {
			return s.handleChange(ctx, int64(binary.BigEndian.Uint64(data[17:])), data[xLogHeader:])
		}
		if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
			keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
			if err != nil {
				return err
			}
			s.passed(keepalive.ServerWALEnd)
			if keepalive.ReplyRequested {
				s.appendedAt = time.Time{} // A server that is shutting down waits until all is confirmed.
			}
		}
	}
	return nil
}

func (s *logStream) handleChange(ctx context.Context, sentAt int64, data []byte) error {
	if err := s.decode(ctx, data); err != nil {
		return err
	}
	limit := connector.BlockBytes
	switch {
	case data[0] == 'B':
		s.behind = time.Duration(sentAt+postgresEpoch-s.commitTime)*time.Microsecond > backlogAge
		return s.extendDeadline(ctx)
	case s.inTransaction:
		limit *= 2
	}
	if s.weight() < limit {
		return nil
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.extendDeadline(ctx)
}

// flush appends what has been decoded, or just the position if that alone has moved.
func (s *logStream) flush(ctx context.Context) error {
	if s.block.Len() == 0 && s.position.LSN == s.appended {
		return nil
	}
	block, transactions, incomplete := s.take()
	if incomplete {
		if err := s.complete(ctx, block, transactions); err != nil {
			return err
		}
	}
	if err := s.sink.Append(ctx, block); err != nil {
		return err
	}
	s.appendedAt = time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appended, s.recent = s.position.LSN, append(s.recent[max(0, len(s.recent)-recentTransactions):], transactions...)
	close(s.moved)
	s.moved = make(chan struct{})
	return nil
}
