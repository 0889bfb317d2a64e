package sqlite_test

import (
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/connectortest"
	"example.com/tidemark/internal/connector/sqlite"
	"example.com/tidemark/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestConformance(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{
		Engine: testdb.SQLite,
		Open:   func(url string, timeout time.Duration) (connector.Connector, error) { return sqlite.Open(url, timeout) },
	})
}
