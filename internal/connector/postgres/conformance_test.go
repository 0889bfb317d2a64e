package postgres_test

import (
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/connectortest"
	"example.com/tidemark/internal/connector/postgres"
	"example.com/tidemark/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestConformance(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{
		Engine: testdb.Postgres,
		Open: func(url string, timeout time.Duration) (connector.Connector, error) {
			return postgres.Open(url, timeout)
		},
	})
}
