package schema

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

type previewed struct {
	Tables []struct {
		Into    string `json:"into"`
		Read    int    `json:"read"`
		More    bool   `json:"more"`
		Records []struct {
			Row   map[string]json.RawMessage `json:"row"`
			Error *harness.Refusal           `json:"error"`
		} `json:"records"`
	} `json:"tables"`
}

func TestPreviewShowsRecordsAndRefusalsAndWritesNothing(t *testing.T) {
	eachPairing(t, "only: items, where: id != 2, set: {name: name + '!!', share: int(60 / (id - 3))}", func(s *scene) {
		s.erp.Exec(`INSERT INTO items VALUES (3, 30, 'three', 0), (4, 40, 'four', 0)`)
		s.says(s.Expect(0, "preview", "b", "--limit", "1").Stdout, `{"id":1,"cost":10,"name":"one!!","stamp":0,"share":-30}`)
		s.says(s.Expect(1, "preview", "b").Stdout, "3 records from 4 rows", "refused: expression in share: division by zero")
		if _, err := os.Stat(s.Path(".tidemark")); !os.IsNotExist(err) {
			s.Errorf("the state folder: %v", err)
		}
		if source, destination := harness.Tables(s.erp), harness.Tables(s.dwh); !slices.Equal(source, []string{"items", "others"}) || len(destination) > 0 {
			s.Errorf("the source has %q and the destination %q", source, destination)
		}
	})
}

func TestPreviewFitsValuesAndBoundsItsReading(t *testing.T) {
	t.Parallel()
	s := newScene(t, pairing{testdb.SQLite, "triggers", testdb.Postgres}, "only: items, where: id == 100 || id > 20000")
	s.notOurs()
	s.erp.Exec(`WITH RECURSIVE s(n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM s WHERE n < 30000) INSERT INTO items SELECT n, n, 'too long', 0 FROM s`)
	var result previewed
	s.Decode(&result, "preview", "b", "--json")
	if len(result.Tables) != 1 || len(result.Tables[0].Records) != 1 {
		t.Fatalf("%+v", result)
	}
	table := result.Tables[0]
	if r := table.Records[0]; table.Into != "dwh/items" || table.Read != 10_000 || !table.More || string(r.Row["id"]) != "100" || r.Error == nil || r.Error.Kind != "too_long" {
		t.Errorf("%+v", table)
	}
	s.says(s.Expect(2, "preview", "b", "--limit", "0").Stderr, "from 1 to 10000")
	s.says(s.Expect(2, "preview", "c").Stderr, `no flow "c"`)
}
