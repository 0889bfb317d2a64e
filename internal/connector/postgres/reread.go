package postgres

import (
	"context"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// complete fills in what the log left out of a block's rows. If a row is no longer there to
// be read its values stay Absent, and the later change that removed it settles it.
func (s *logStream) complete(ctx context.Context, block *record.Block, transactions []uint32) error {
	ctx, cancel := context.WithTimeout(ctx, 10*s.Timeout)
	defer cancel()
	if err := s.awaitVisible(ctx, transactions); err != nil {
		return err
	}
	const smallest = 1 << 10 // Bounds the rows of one re-read, in case the next ones are much larger.
	s.rereadBytes = max(s.rereadBytes/2, smallest)
	for i, batch := range block.Batches {
		table := s.tables[slices.IndexFunc(s.tables, func(table *connector.Table) bool { return table.Schema == batch.Schema })]
		current, err := s.reread(ctx, table, batch)
		if err != nil {
			return err
		}
		if current != nil {
			block.Batches[i] = fill(table, batch, current)
		}
	}
	return nil
}

// reread returns the present state, by identity, of the batch's rows that lack a value, or nil if none does.
func (s *logStream) reread(ctx context.Context, table *connector.Table, batch *record.Batch) (map[string]record.Row, error) {
	var keys []record.Key
	for _, row := range batch.Rows() {
		if lacksValue(row) {
			keys = append(keys, row.Key())
		}
	}
	if keys == nil {
		return nil, nil
	}
	found, current := record.NewBatch(table.Schema), map[string]record.Row{}
	err := s.Lookup(ctx, table, keys, func(values []record.Value) error {
		found.AddRow(record.Upsert, 0, values)
		row := found.Row(found.Len() - 1)
		current[string(row.AppendIdentity(nil))], s.rereadBytes = row, max(s.rereadBytes, row.Size())
		return nil
	})
	return current, err
}

// fill takes each missing value from what the log said of the row earlier in the batch, which has
// it as it then was, or else from its present state. That state is never handed on to another key,
// nor taken for a key that is given up later: by now it may be another row's.
func fill(table *connector.Table, batch *record.Batch, current map[string]record.Row) *record.Batch {
	lastDelete := map[string]int{}
	for i, row := range batch.Rows() {
		if row.Op() == record.Delete {
			lastDelete[string(row.AppendIdentity(nil))] = i
		}
	}
	filled, logged := record.NewBatch(batch.Schema), map[string][]record.Value{}
	var values []record.Value
	for i, row := range batch.Rows() {
		op, identity, known := row.Op(), string(row.AppendIdentity(nil)), row.Values(nil)
		values = append(values[:0], known...)
		if lacksValue(row) {
			was := identity
			if op == record.Moved {
				was = string(batch.Row(i - 1).AppendIdentity(nil))
			}
			before := logged[was]
			now, exists := current[identity]
			exists = exists && lastDelete[identity] <= i
			for column, v := range values {
				switch {
				case v.Kind != record.Absent:
				case before != nil && op != record.Insert && !table.Traits[column].Generated && before[column].Kind != record.Absent:
					values[column], known[column] = before[column], before[column]
				case exists && now.Op() == record.Oversize:
					op = record.Oversize
				case exists:
					values[column] = now.Value(column)
				}
			}
		}
		if filled.AddRow(op, row.At(), values); op != record.Delete {
			logged[identity] = known
		}
	}
	return filled
}
