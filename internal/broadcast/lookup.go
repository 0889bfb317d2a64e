package broadcast

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/mapping"
)

// catalog finds the tables that expressions look up.
func (env Env) catalog(ctx context.Context) mapping.Catalog {
	return func(from config.Endpoint, match []string) (mapping.Table, error) {
		connection := env.Config.Connections[from.Connection]
		if connection == nil {
			return nil, &config.Error{
				Place: from.Place, Cause: fmt.Sprintf("lookup(): unknown connection %q", from.Connection),
				Remedy: "use one of " + strings.Join(slices.Sorted(maps.Keys(env.Config.Connections)), ", "),
			}
		}
		database, err := env.Lookups(from.Connection)
		if err != nil {
			return nil, err
		}
		return deliver.FindLookupTable(ctx, database, connection.Timeout, from, match)
	}
}
