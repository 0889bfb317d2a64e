package sqlite

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// Read implements connector.Reader. Outside WAL mode a reader keeps every writer from
// committing, so there the rows are set aside first: a slow emit then holds up neither the
// application nor a destination in the same file.
func (c *Connector) Read(ctx context.Context, table *connector.Table, span connector.Range, emit connector.Emit) error {
	s, err := c.pool.session(ctx, sqldb.Single)
	if err != nil {
		return err
	}
	wal, err := s.inWAL(ctx)
	s.Close()
	if err != nil {
		return err
	}
	if wal {
		return c.DB.Read(ctx, table, span, emit)
	}
	rows := &spool{batch: record.NewBatch(table.Schema)}
	defer rows.remove()
	if err := c.DB.Read(ctx, table, span, rows.add); err != nil {
		return err
	}
	return rows.replay(emit)
}

// spoolBytes is how much of a spool stays in memory.
const spoolBytes = 4 << 20

// spool holds rows: the latest in a batch, and the rest in a temporary file, as blocks that each follow their length.
type spool struct {
	batch  *record.Batch
	file   *os.File
	codec  record.Codec
	buffer []byte
}

func (s *spool) add(values []record.Value) (err error) {
	for _, v := range values {
		s.batch.Add(v)
	}
	s.batch.EndRow(record.Loaded, 0)
	if s.batch.Size() < spoolBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "tidemark-rows-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where an open file can lose its name, a crash then leaves nothing behind.
	}
	s.buffer = s.codec.AppendBlock(s.buffer[:0], record.BlockOf(s.batch))
	s.batch = record.NewBatch(s.batch.Schema)
	if _, err = s.file.Write(binary.AppendUvarint(nil, uint64(len(s.buffer)))); err == nil {
		_, err = s.file.Write(s.buffer)
	}
	return err
}

func (s *spool) replay(emit connector.Emit) error {
	if s.file != nil {
		if err := s.replayFile(emit); err != nil {
			return err
		}
	}
	return emitBatch(s.batch, emit)
}

func (s *spool) replayFile(emit connector.Emit) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for in := bufio.NewReader(s.file); ; {
		size, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		s.buffer = slices.Grow(s.buffer[:0], int(size))[:size]
		if _, err := io.ReadFull(in, s.buffer); err != nil {
			return err
		}
		block, err := s.codec.DecodeBlock(s.buffer)
		if err != nil {
			return err
		}
		if err := emitBatch(block.Batches[0], emit); err != nil {
			return err
		}
	}
}

func emitBatch(batch *record.Batch, emit connector.Emit) error {
	var values []record.Value
	for i := range batch.Len() {
		values = batch.Row(i).Values(values[:0])
		if err := emit(values); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) remove() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
