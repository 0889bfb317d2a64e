package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/testdb"
)

func wantRefusal(t *testing.T, err error, kind record.ErrorKind) {
	t.Helper()
	if refusal := connector.AsRefusal(err); refusal == nil || refusal.Kind != kind {
		t.Errorf("want a refusal of kind %s, got %v", kind, err)
	}
}

func TestUpsertTouchesNoOtherRow(t *testing.T) {
	for _, code := range []string{"varchar(9)", "text"} { // MariaDB checks a unique TEXT before the primary key.
		t.Run(code, func(t *testing.T) {
			f := setUp(t, `CREATE TABLE u (id varchar(9) PRIMARY KEY, code `+code+` UNIQUE, n int);
				INSERT INTO u VALUES ('x', 'k', 0), ('y', 'l', 0), ('z', 'm', 0)`)
			u := f.describe("u")
			for _, rows := range [][]string{{"w|k|1"}, {"X|new|1"}, {"x |new|1"}, {"y|k|1", "z|m|1"}} {
				wantRefusal(t, f.write(writeOf(u, connector.Upsert, rows...)), record.Unique)
			}
			must(t, f.write(writeOf(u, connector.Delete, "X")))
			must(t, f.write(writeOf(u, connector.Update, "Y|new|1")))
			equal(t, f.read("u"), []string{"x|k|0", "y|l|0", "z|m|0"})
			must(t, f.write(writeOf(u, connector.Upsert, "w|k|2", "x|free|2", "y|l|2")))
			equal(t, f.read("u"), []string{"w|k|2", "x|free|2", "y|l|2", "z|m|0"})
		})
	}
}

func TestCompositeKeyInAnotherCharacterSet(t *testing.T) {
	f := setUp(t, `CREATE TABLE c (a int, b varchar(9) CHARACTER SET latin1, n int, PRIMARY KEY (a, b));
		INSERT INTO c VALUES (1, 'é', 0), (2, 'é', 0), (3, 'é', 0), (4, 'é', 0)`)
	c := f.describe("c")
	must(t, f.write(writeOf(c, connector.Upsert, "1|é|1", "2|é|1")))
	must(t, f.write(writeOf(c, connector.Delete, "3|é", "4|É")))
	equal(t, f.sift(writeOf(c, connector.Upsert, "5|漢|2", "1|é|2")), map[int]string{0: "invalid_value"})
	equal(t, f.read("c"), []string{"1|é|2", "2|é|1", "4|é|0"})
}

func TestServerAddsNothingToAWrite(t *testing.T) {
	f := setUp(t, `CREATE TABLE s (id int AUTO_INCREMENT PRIMARY KEY, n int,
		at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP)`)
	const at = "|2001-02-03 04:05:06+00"
	for n, action := range []connector.Action{connector.Insert, connector.Upsert, connector.Update} {
		rows := []string{fmt.Sprint("0|", n, at), fmt.Sprint("7|", n, at)}
		must(t, f.write(writeOf(f.describe("s"), action, rows...)))
		equal(t, f.read("s"), rows)
	}
}

func TestUpsertLeavesOutARequiredColumn(t *testing.T) {
	f := setUp(t, `CREATE TABLE r (id int PRIMARY KEY, n int, needed int NOT NULL); INSERT INTO r VALUES (1, 0, 5), (2, 0, 6)`)
	write := writeOf(f.describe("r"), connector.Upsert, "1|1", "2|2")
	write.Columns = []int{0, 1}
	must(t, f.write(write))
	equal(t, f.read("r"), []string{"1|1|5", "2|2|6"})
}

const refusing = `CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3);
	CREATE TABLE t (id int PRIMARY KEY, name varchar(3) NOT NULL UNIQUE, pid int, n tinyint CHECK (n <> 13), e enum('a'),
		FOREIGN KEY (pid) REFERENCES p (id) ON DELETE CASCADE);
	CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW BEGIN
		IF NEW.n = 66 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no', MYSQL_ERRNO = 5001; END IF;
		IF NEW.n = 67 THEN SIGNAL SQLSTATE 'U0001'; END IF;
		IF NEW.n = 99 THEN DELETE FROM missing; END IF;
	END`

func TestSiftNamesEachRefusal(t *testing.T) {
	f := setUp(t, refusing)
	got := f.sift(writeOf(f.describe("t"), connector.Upsert,
		"0|a|1|0|a", "1|NULL|1|0|a", "2|a|1|0|a", "3|long|1|0|a", "4|b|9|0|a", "5|c|1|13|a",
		"6|d|1|300|a", "7|e|1|66|a", "8|f|1|67|a", "9|g|1|0|z", "10|h|1|0|a"))
	equal(t, got, map[int]string{
		1: "not_null name", 2: "unique", 3: "too_long name", 4: "foreign_key pid", 5: "check",
		6: "invalid_value n", 7: "rejected", 8: "rejected", 9: "invalid_value e",
	})
	equal(t, f.read("t"), []string{"0|a|1|0|a", "10|h|1|0|a"})

	p := f.describe("p")
	guarded := writeOf(p, connector.Delete, "2", "1", "3")
	guarded.Guard = p.Children
	equal(t, f.sift(guarded), map[int]string{1: "foreign_key"})
	equal(t, f.read("p"), []string{"1"})

	_, err := f.begin().(connector.Sifter).Sift(f.ctx, writeOf(f.describe("t"), connector.Insert, "20|NULL|1|0|a", "21|x|1|99|a"))
	wantSetup(t, err, "missing")
}

func TestFewRoundTrips(t *testing.T) {
	f := setUp(t, refusing)
	proxy := testdb.NewProxy(t, f.DB)
	f.c = open(t, proxy.URL)
	table := f.describe("t")

	before := proxy.RoundTrips()
	must(t, f.write(writeOf(table, connector.Upsert, "0|a|1|0|a")))
	equal(t, proxy.RoundTrips()-before, 3)

	rows := make([]string, 5000)
	for i := range rows {
		rows[i] = fmt.Sprint(i+1, "|NULL|1|0|a")
	}
	before = proxy.RoundTrips()
	equal(t, len(f.sift(writeOf(table, connector.Upsert, rows...))), len(rows))
	if trips := proxy.RoundTrips() - before; trips > 20 {
		t.Errorf("sifting took %d round trips", trips)
	}
}

func TestWritesKeepWithinMaxAllowedPacket(t *testing.T) {
	const packet = 128 << 10
	f := setUpServer(t, map[string]string{"max_allowed_packet": fmt.Sprint(packet)}, `CREATE TABLE b (id int PRIMARY KEY, body longblob)`)
	b := f.describe("b")
	var rows []string
	for id := range 6 {
		rows = append(rows, fmt.Sprint(id, "|", strings.Repeat("\xff\x00\xe2", (packet-600)/3)))
	}
	for _, action := range []connector.Action{connector.Insert, connector.Upsert, connector.Update} {
		must(t, f.write(writeOf(b, action, rows...)))
	}
	huge := "7|" + strings.Repeat("x", packet)
	err := f.write(writeOf(b, connector.Insert, huge))
	wantRefusal(t, err, record.TooLong)
	equal(t, strings.Contains(err.Error(), "max_allowed_packet"), true)
	equal(t, f.sift(writeOf(b, connector.Upsert, rows[0], huge, "8|\xff'\xe2\\")), map[int]string{1: "too_long"})
	equal(t, f.read("b"), append(rows, "8|\xff'\xe2\\"))
}

func TestLockTimeoutIsAnOutage(t *testing.T) {
	f := setUpServer(t, map[string]string{"innodb_lock_wait_timeout": "1"}, `CREATE TABLE t (id int PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1)`)
	write := writeOf(f.describe("t"), connector.Insert, "1")
	_, siftErr := f.begin().(connector.Sifter).Sift(f.ctx, write)
	for _, err := range []error{f.write(write), siftErr} {
		if err == nil || connector.Classify(err) != connector.Outage {
			t.Errorf("want an outage, got %v", err)
		}
	}
}
