package deliver

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// copySchema is the table that a failure rule's `into` fills. The record itself is JSON text,
// which any database accepts whatever was wrong with it. Waiting copies are stored in this layout.
var copySchema = func() *record.Schema {
	schema := &record.Schema{Key: []int{0}, Columns: []record.Column{
		{Name: "id", Type: record.Type{Kind: record.Text, Length: 32}, NotNull: true},
		{Name: "failed_at", Type: record.TypeOf(record.Instant)},
	}}
	for _, name := range []string{"flow", "destination", "source_table", "op", "record_key", "record", "error_kind", "error_column", "error_message"} {
		schema.Columns = append(schema.Columns, record.Column{Name: name, Type: record.TypeOf(record.Text)})
	}
	return schema
}()

// copyOf returns the stored form of a refused change's copy. Its id is the same each time the change is refused for that reason.
func (d *Destination) copyOf(c *change) []byte {
	row := c.sourceRow()
	fields := []string{d.Flow, d.Name, c.route.Source.Table, row.Op().String(), string(row.KeyJSON()), string(row.JSON()), string(c.err.Kind), c.err.Column}
	id := xxh3.HashString128(fmt.Sprintf("%q%x", fields, c.sourceKey())).Bytes()
	values := []record.Value{record.TextValue(hex.EncodeToString(id[:])), record.InstantValue(time.Now().Truncate(time.Second))}
	for _, field := range append(fields, c.err.Message) {
		values = append(values, record.TextValue(strings.ToValidUTF8(strings.ReplaceAll(field, "\x00", "\uFFFD"), "\uFFFD")))
	}
	batch := record.NewBatch(copySchema)
	for _, v := range values {
		batch.Add(v)
	}
	batch.EndRow(record.Upsert, 0)
	return record.AppendRow(nil, batch.Row(0))
}

// CopyRoute returns the route of a failure rule's copies.
func CopyRoute(into config.Endpoint) (*Route, error) {
	spec := &config.Destination{Name: into.String(), Place: into.Place, Into: into, Mode: config.ModeUpsert, Deletes: config.Deletes{Ignore: true}}
	return NewRoute(spec, &connector.Table{Schema: copySchema})
}

// SendCopies writes a flow's waiting copies to an endpoint, creating its table if need be.
// They wait in the store so that an endpoint that is down holds back no destination.
func SendCopies(ctx context.Context, s *store.Store, flow int64, database Database, into config.Endpoint) error {
	for {
		copies, err := s.Copies(ctx, flow, into.String())
		if err != nil || len(copies) == 0 {
			return err
		}
		if err := sendCopies(ctx, database, into, copies); err != nil {
			return fmt.Errorf("copy failed records to %s: %w", into, err)
		}
		if err := s.DropCopies(ctx, flow, into.String(), copies[len(copies)-1].ID); err != nil {
			return err
		}
	}
}

func sendCopies(ctx context.Context, database Database, into config.Endpoint, copies []store.Copy) error {
	route, err := CopyRoute(into)
	if err != nil {
		return err
	}
	table, err := connector.Find(ctx, database, into.Name)
	if errors.Is(err, connector.ErrNoTable) {
		if err = CreateShared(ctx, database, route.Wanted); err == nil {
			table, err = database.Describe(ctx, into.Name)
		}
	}
	if err == nil {
		err = route.Bind(table)
	}
	if err != nil {
		return err
	}
	input := Input{Block: new(record.Block)}
	for _, waiting := range copies {
		row, err := record.DecodeRow(copySchema, waiting.Row)
		if err != nil {
			return err
		}
		input.Block.Add(copySchema, row.Op(), 0, row.Values(nil))
	}
	changes, err := (&Destination{routes: map[string]*Route{"": route}}).changesOf(ctx, []Input{input})
	if err != nil {
		return err
	}
	if failed := pick(changes, refused); len(failed) > 0 {
		return &connector.SetupError{Cause: failed[0].err, Remedy: "widen that column"}
	}
	inner, err := database.Begin(ctx)
	if err != nil {
		return err
	}
	defer inner.Rollback()
	if err := (&Tx{Inner: inner}).writeAll(ctx, groups(collapse(changes), true)); err != nil {
		return err
	}
	return inner.Commit(ctx, connector.Progress{})
}
