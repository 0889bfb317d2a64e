package broadcast

import (
	"context"
	"slices"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/load"
)

func (s *session) isStale() bool {
	return slices.ContainsFunc(s.tables, func(table *load.Table) bool { return table.Stale != "" })
}

// resync loads the stale tables again, over the rows that they have.
func (s *session) resync(ctx context.Context) error {
	marks := connector.Marks{}
	for _, table := range s.tables {
		if table.Stale == "" {
			continue
		}
		s.logger.Warn("resyncing", "table", table.Name(), "why", table.Stale)
		table.Stale, table.Since, table.Fresh, table.Extras = "", s.position.Sequence, false, true
		table.Loaded = s.spec.Mode == config.ModeAppend
		table.Mark(marks)
	}
	if err := s.d.Mark(ctx, marks); err != nil {
		return err
	}
	return errReplan
}
