package mysql

import (
	"testing"
	"time"

	"example.com/tidemark/internal/testdb"
)

func TestActivityGetsAListThatIsUpToDate(t *testing.T) {
	db := testdb.New(t, testdb.MySQL)
	db.Exec("CREATE TABLE t (id integer PRIMARY KEY)")
	tx, err := db.SQL.Begin()
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	if _, err := tx.Exec("INSERT INTO t VALUES (1)"); err != nil {
		t.Fatal(err)
	}
	c, err := Open(db.URL, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for range 2 {
		if activity, err := c.Activity(t.Context()); err != nil || activity.Stale || len(activity.Open) == 0 {
			t.Fatalf("got %+v, %v", activity, err)
		}
	}
}
