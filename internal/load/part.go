package load

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strconv"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// A batch ends at the first of these. A refused row takes a kilobyte however small it is.
const batchBytes, batchRows = 1 << 20, 10_000

var errCannotDump = errors.New("the rows must be decoded")

// loadPart copies one range, and commits it with its checkpoint.
func (l *loader) loadPart(ctx context.Context, t *Table, part Part) (rows int64, err error) {
	rows, err = l.transact(ctx, t, part, l.dump)
	if errors.Is(err, errCannotDump) || connector.AsRefusal(err) != nil {
		rows, err = l.transact(ctx, t, part, l.stream)
	}
	return rows, err
}

type copier func(ctx context.Context, tx *deliver.Tx, t *Table, part Part) (rows int64, err error)

func (l *loader) transact(ctx context.Context, t *Table, part Part, copyRows copier) (rows int64, err error) {
	tx, err := l.d.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback()
	if part.Rows, err = copyRows(ctx, tx, t, part); err == nil {
		err = tx.Commit(ctx, t.checkpoint(part))
	}
	if err != nil {
		l.progress.Rows.Add(-part.Rows)
	}
	return part.Rows, err
}

// stream takes a range through the mapping, reading the next batch while one is written.
func (l *loader) stream(ctx context.Context, tx *deliver.Tx, t *Table, part Part) (rows int64, err error) {
	batches := make(chan *record.Batch, 1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(batches)
		return ReadBatches(ctx, l.source, t.Source, part.Range, func(batch *record.Batch) error {
			select {
			case batches <- batch:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	group.Go(func() error {
		for batch := range batches {
			origin := []byte(strconv.Itoa(part.Number) + " " + strconv.FormatInt(rows, 10))
			if err := tx.Apply(ctx, []deliver.Input{{Block: record.BlockOf(batch), Fresh: t.Fresh, Origin: origin}}, true); err != nil {
				return err
			}
			rows += int64(batch.Len())
			l.progress.Rows.Add(int64(batch.Len()))
		}
		return nil
	})
	err = group.Wait()
	return rows, err
}

// ReadBatches reads a range as batches of Loaded rows, each of up to about a megabyte.
func ReadBatches(ctx context.Context, source connector.Reader, table *connector.Table, span connector.Range, send func(*record.Batch) error) error {
	batch, now := record.NewBatch(table.Schema), record.Now()
	err := source.Read(ctx, table, span, func(values []record.Value) error {
		if batch.AddRow(record.Loaded, now, values); batch.Size() < batchBytes && batch.Len() < batchRows {
			return nil
		}
		full := batch
		batch = record.NewBatch(table.Schema)
		batch.Grow(full.Len()+full.Len()/8, min(full.DataSize()+full.DataSize()/8, batchBytes))
		return send(full)
	})
	if err != nil || batch.Len() == 0 {
		return err
	}
	return send(batch)
}

// dump pipes a range from one database to another of its engine without decoding it, where
// the mapping only copies and no row can need more than the database's own checks.
func (l *loader) dump(ctx context.Context, tx *deliver.Tx, t *Table, part Part) (rows int64, err error) {
	dumper, dumps := l.source.(connector.Dumper)
	restorer, restores := tx.Inner.(connector.Restorer)
	if !dumps || !restores || !t.Fresh || t.Spec.Where != nil || t.Spec.Mode == config.ModeUpdate || l.d.HasParked() {
		return 0, errCannotDump
	}
	view, copies := t.View(), t.Copies()
	for i, from := range copies {
		if from < 0 || !restorer.CanRestore(t.Source.Columns[from], view.Columns[i]) || view.IsKey(i) && !t.Source.Columns[from].NotNull {
			return 0, errCannotDump
		}
	}
	reader, writer := io.Pipe()
	var dumping errgroup.Group
	dumping.Go(func() error {
		buffered := bufio.NewWriterSize(writer, 255<<10)
		err := dumper.Dump(ctx, t.Source, copies, part.Range, buffered)
		if err == nil {
			err = buffered.Flush()
		}
		writer.CloseWithError(err)
		return err
	})
	rows, err = restorer.Restore(ctx, view, view.AllColumns(), reader)
	reader.Close()
	if dumpErr := dumping.Wait(); dumpErr != nil && !errors.Is(dumpErr, io.ErrClosedPipe) {
		return 0, dumpErr
	}
	l.progress.Rows.Add(rows)
	return rows, err
}
