package broadcast

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
)

// Scope narrows a verb to some tables or destinations. An empty list means all.
type Scope struct {
	Tables []string `json:"tables,omitempty"` // The source's.
	To     []string `json:"to,omitempty"`     // Connections, or destinations by name.
}

func (s Scope) hasTable(table string) bool {
	return len(s.Tables) == 0 || slices.ContainsFunc(s.Tables, func(name string) bool { return capture.Matches(name, table) })
}

func (s Scope) hasDestination(to *config.Destination) bool {
	return len(s.To) == 0 || slices.Contains(s.To, to.Name) || slices.Contains(s.To, to.Into.Connection)
}

// Destinations returns those of a flow that are in scope, or a *config.Error for a name that fits none.
func (s Scope) Destinations(spec *config.Broadcast) (chosen []*config.Destination, err error) {
	var names []string
	for _, to := range spec.To {
		if names = append(names, to.Name); s.hasDestination(to) {
			chosen = append(chosen, to)
		}
	}
	for _, name := range s.To {
		if !slices.ContainsFunc(spec.To, Scope{To: []string{name}}.hasDestination) {
			return nil, &config.Error{Cause: fmt.Sprintf("%s has no destination %q", spec.Name, name), Remedy: "it has " + strings.Join(names, ", ")}
		}
	}
	return chosen, nil
}

func (s Scope) checkTables(flow string, tables []*connector.Table) error {
	var names []string
	for _, table := range tables {
		names = append(names, table.Table)
	}
	for _, name := range s.Tables {
		if !slices.ContainsFunc(names, Scope{Tables: []string{name}}.hasTable) {
			return &config.Error{Cause: fmt.Sprintf("%s has no table %q", flow, name), Remedy: "it has " + strings.Join(names, ", ")}
		}
	}
	return nil
}
