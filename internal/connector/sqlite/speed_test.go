package sqlite_test

import (
	"fmt"
	"testing"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

const benchRows = 100_000

// BenchmarkRows reports the rate of each operation on a table of eight columns.
func BenchmarkRows(b *testing.B) {
	f := newFixture(b, `CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, name TEXT, note TEXT,
		amount NUMERIC(12,2), day DATE, at TIMESTAMPTZ, active BOOLEAN)`)
	table := f.describe("t")
	rows := make([]string, benchRows)
	for i := range rows {
		rows[i] = fmt.Sprintf("%[1]d|%[1]d|name %[1]d|a somewhat longer note %[1]d|%[1]d.25|2024-01-31|2024-01-31 10:00:00.5+00|t", i)
	}
	all := writeOf(table, connector.Insert, rows...)
	write := func(action connector.Action) func() error {
		w := all
		w.Action = action
		return func() error { return f.commit(w, connector.Progress{}) }
	}
	empty, fill := func() error { return f.Exec(f.ctx, "DELETE FROM t") }, write(connector.InsertMissing)
	measure := func(name string, prepare, work func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				f.must(prepare())
				b.StartTimer()
				f.must(work())
			}
			b.ReportMetric(float64(b.N*benchRows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("insert", empty, write(connector.Insert))
	measure("upsert new", empty, write(connector.Upsert))
	measure("upsert existing", fill, write(connector.Upsert))
	measure("delete", fill, write(connector.Delete))
	measure("read", fill, func() error {
		return f.Read(f.ctx, table, connector.Range{}, func([]record.Value) error { return nil })
	})
	measure("sift refused", fill, func() error {
		tx, err := f.Begin(f.ctx)
		f.must(err)
		defer tx.Rollback()
		_, err = tx.(connector.Sifter).Sift(f.ctx, all)
		return err
	})
}
