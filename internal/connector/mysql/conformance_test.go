package mysql_test

import (
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/connectortest"
	"example.com/tidemark/internal/connector/mysql"
	"example.com/tidemark/internal/testdb"
)

func TestConformance(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{
		Engine: testdb.MySQL,
		Open: func(url string, timeout time.Duration) (connector.Connector, error) {
			return mysql.Open(url, timeout)
		},
	})
}
