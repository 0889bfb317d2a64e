package sqlite_test

import (
	"flag"
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/connectortest"
	"example.com/tidemark/internal/connector/sqlite"
	"example.com/tidemark/internal/testdb"
)

// TestMain makes the properties repeatable. -rapid.seed explores further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	testdb.Main(m)
}

func TestConformance(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{
		Engine: testdb.SQLite,
		Open:   func(url string, timeout time.Duration) (connector.Connector, error) { return sqlite.Open(url, timeout) },
	})
}
