package postgres

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// maxPrepared bounds the prepared statements of one connection; further ones are parsed each time.
const maxPrepared = 500

// session implements sqldb.Session.
type session struct {
	lease *pgxpool.Conn
	conn  *pgconn.PgConn
	state *connectionState
	mode  sqldb.Mode
	// pending are statements that travel with the next one, to save a round trip.
	pending []string
}

func (c *Connector) open(ctx context.Context, mode sqldb.Mode) (*session, error) {
	lease, err := c.pool.Acquire(ctx)
	if err != nil {
		return nil, classify(err)
	}
	s := &session{lease: lease, conn: lease.Conn().PgConn(), mode: mode}
	s.state, _ = s.conn.CustomData()[stateKey].(*connectionState)
	switch mode {
	case sqldb.Snapshot:
		s.pending = []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}
	case sqldb.Write:
		s.pending = []string{"BEGIN ISOLATION LEVEL READ COMMITTED", "SET CONSTRAINTS ALL DEFERRED"}
	}
	if s.state.pooled {
		s.pending = append(s.pending, setAll("SET LOCAL")...)
	}
	return s, nil
}

// takePending returns the pending statements. Outside a transaction every statement needs them.
func (s *session) takePending() []string {
	pending := s.pending
	if s.mode != sqldb.Single {
		s.pending = nil
	}
	return pending
}

// script returns sql behind the pending statements.
func (s *session) script(sql string) string {
	return strings.Join(append(slices.Clip(s.takePending()), sql), ";")
}

func (s *session) Exec(ctx context.Context, statement *sqldb.Statement) (int64, error) {
	return s.exec(ctx, statement.String())
}

func (s *session) exec(ctx context.Context, sql string) (int64, error) {
	return lastCount(s.conn.Exec(ctx, s.script(sql)))
}

func lastCount(results *pgconn.MultiResultReader) (int64, error) {
	var tag pgconn.CommandTag
	for results.NextResult() {
		tag, _ = results.ResultReader().Close() // results.Close reports the same error.
	}
	return tag.RowsAffected(), classify(results.Close())
}

// execParams runs a statement whose parameters are in binary form, and then any others. With keep, its plan is kept for the next time.
func (s *session) execParams(ctx context.Context, sql string, params [][]byte, keep bool, then ...string) (int64, error) {
	name := s.state.prepared[sql]
	if name == "" && keep && !s.state.pooled && len(s.state.prepared) < maxPrepared {
		name = "tidemark_" + strconv.Itoa(len(s.state.prepared))
		if _, err := s.conn.Prepare(ctx, name, sql, nil); err != nil {
			return 0, classify(err)
		}
		s.state.prepared[sql] = name
	}
	var batch pgconn.Batch
	for _, statement := range s.takePending() {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	allBinary := []int16{1}
	if name != "" {
		batch.ExecPrepared(name, params, allBinary, nil)
	} else {
		batch.ExecParams(sql, params, nil, allBinary, nil)
	}
	for _, statement := range then {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	return lastCount(s.conn.ExecBatch(ctx, &batch))
}

func (s *session) Query(ctx context.Context, statement *sqldb.Statement, types []record.Type, emit connector.Emit) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	results := s.conn.Exec(ctx, s.script(statement.String()))
	var values []record.Value
	for results.NextResult() {
		rows := results.ResultReader()
		for rows.NextRow() {
			values = values[:0]
			for i, text := range rows.Values() {
				kind := record.Text
				if i < len(types) && types[i].Kind != record.Any {
					kind = types[i].Kind
				}
				values = append(values, decode(text, kind))
			}
			if err := emit(values); err != nil {
				abandon() // Dropping the connection is cheaper than reading the rest.
				_ = results.Close()
				return err
			}
		}
		_, _ = rows.Close() // results.Close reports the same error.
	}
	return classify(results.Close())
}

// decode returns a value that the server sent as text, or as nil for NULL. It may overwrite text.
func decode(text []byte, kind record.Kind) record.Value {
	switch {
	case text == nil:
		return record.Value{}
	case kind == record.Bytes && len(text) >= len(`\x`):
		size, _ := hex.Decode(text, text[len(`\x`):]) // bytea_output is hex.
		return record.Value{Kind: kind, Bytes: text[:size]}
	default:
		return record.Value{Kind: kind, Bytes: text}
	}
}

func (s *session) Check(ctx context.Context) error {
	_, err := s.exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
	return err
}

func (s *session) Commit(ctx context.Context) error {
	if s.conn.TxStatus() == 'E' {
		return errAborted // COMMIT would roll back and report success.
	}
	_, err := s.exec(ctx, "COMMIT")
	return err
}

func (s *session) Close() {
	if s.lease == nil {
		return
	}
	if !s.conn.IsClosed() && s.conn.TxStatus() != 'I' {
		// If this fails the pool drops the connection, which rolls back too.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		_ = s.conn.Exec(ctx, "ROLLBACK").Close()
		cancel()
	}
	s.lease.Release()
	s.lease = nil
}
