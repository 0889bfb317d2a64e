package e2e

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/internal/testdb"
	"example.com/tidemark/test/harness"
)

// withTable prepares a rig with a destination of every engine, and a table at the source.
func withTable(from source, create string) func(*testing.T) *rig {
	return func(t *testing.T) *rig {
		r := newRig(t, from, testdb.Engines...)
		r.erp.Exec(create)
		return r
	}
}

func TestZeroDatesAreKeptOrParkedAndNeverInvented(t *testing.T) {
	t.Parallel()
	bothPaths(t, withTable(mysqlTriggers, "CREATE TABLE t (id INT PRIMARY KEY, day DATE NOT NULL)"),
		"SET STATEMENT sql_mode = '' FOR INSERT INTO t VALUES (1, '0000-00-00'), (2, '2024-00-09'), (3, '2024-01-09')",
		func(t *testing.T, r *rig) {
			r.syncParking()
			r.expectParked("postgres t 1 invalid_value", "postgres t 2 invalid_value", "sqlite t 1 invalid_value", "sqlite t 2 invalid_value")
			harness.Equal(t, r.erp, r.targets["mysql"], "t")
			harness.Holds(t, r.targets["postgres"], "SELECT * FROM t", "3|2024-01-09")
			harness.Holds(t, r.targets["sqlite"], "SELECT * FROM t", "3|2024-01-09")
		})
}

func TestTinyIntegersAreNotCollapsedToBooleans(t *testing.T) {
	t.Parallel()
	bothPaths(t, withTable(mysqlTriggers, "CREATE TABLE t (id INT PRIMARY KEY, state TINYINT(1))"),
		"INSERT INTO t VALUES (1, 0), (2, 1), (3, 5), (4, -1), (5, NULL)",
		func(t *testing.T, r *rig) {
			r.Once()
			r.targetsHold("SELECT state FROM t", "0", "1", "5", "-1", "NULL")
		})
}

func TestValuesOfTheWrongTypeInSQLiteAreNeverRoundedOrZeroed(t *testing.T) {
	t.Parallel()
	bothPaths(t, withTable(sqliteTriggers, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)"),
		"INSERT INTO t VALUES (1, 7), (2, 2.5), (3, 'n/a'), (4, 5000000000)",
		func(t *testing.T, r *rig) {
			r.syncParking()
			r.expectParked("postgres t 2 invalid_value", "postgres t 3 invalid_value", "mysql t 2 invalid_value", "mysql t 3 invalid_value")
			harness.Equal(t, r.erp, r.targets["sqlite"], "t")
			harness.Holds(t, r.targets["postgres"], "SELECT * FROM t", "1|7", "4|5000000000")
			harness.Holds(t, r.targets["mysql"], "SELECT * FROM t", "1|7", "4|5000000000")
		})
}

func TestEveryDigitOfADecimalSurvives(t *testing.T) {
	t.Parallel()
	const long = "12345678901234567890.123456789012345678"
	bothPaths(t, withTable(postgresLog, "CREATE TABLE t (id int PRIMARY KEY, n numeric)"),
		"INSERT INTO t SELECT seq, seq FROM generate_series(1, 1000) seq; INSERT INTO t VALUES (1001, 0.00471), (1002, "+long+")",
		func(t *testing.T, r *rig) {
			r.Once()
			for _, db := range r.targets {
				for id, want := range map[int]string{1000: "1000", 1001: "0.00471", 1002: long} {
					if got := db.Value(fmt.Sprint("SELECT n FROM t WHERE id = ", id)); !sameNumber(want, got) {
						t.Errorf("%s has %s, want %s", db.Engine, got, want)
					}
				}
			}
		})
}

func TestInfinityAndNaNAreExactOrParked(t *testing.T) {
	t.Parallel()
	bothPaths(t, withTable(postgresLog, "CREATE TABLE t (id int PRIMARY KEY, ts timestamp, f float8, n numeric)"),
		"INSERT INTO t VALUES (1, '-infinity', 'NaN', 'NaN'), (2, '2024-01-01', 1, 1)",
		func(t *testing.T, r *rig) {
			r.syncParking()
			r.expectParked("mysql t 1 invalid_value", "sqlite t 1 invalid_value")
			harness.Equal(t, r.erp, r.targets["postgres"], "t")
			harness.Holds(t, r.targets["mysql"], "SELECT id FROM t", "2")
			harness.Holds(t, r.targets["sqlite"], "SELECT id FROM t", "2")
		})
}

func TestNULCharacterParksOnlyItsRow(t *testing.T) {
	forEach(t, []source{mysqlTriggers, sqliteTriggers}, func(t *testing.T, from source) {
		nul := map[testdb.Engine]string{testdb.MySQL: "x'610062'", testdb.SQLite: "'a' || char(0) || 'b'"}[from.engine]
		escape := map[testdb.Engine]string{testdb.MySQL: `'["\\u0000"]'`, testdb.SQLite: `'["\u0000"]'`}[from.engine]
		prepare := func(t *testing.T) *rig {
			r := withTable(from, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, doc JSON)")(t)
			r.targets["postgres"].Exec("CREATE TABLE t (id bigint PRIMARY KEY, v text, doc jsonb)")
			return r
		}
		bothPaths(t, prepare, "INSERT INTO t VALUES (1, "+nul+", NULL), (2, 'ok', '[]'), (3, 'ok', "+escape+")", func(t *testing.T, r *rig) {
			r.syncParking()
			r.expectParked("postgres t 1 invalid_value", "postgres t 3 invalid_value")
			harness.Holds(t, r.targets["postgres"], "SELECT * FROM t", "2|ok|[]")
			harness.Equal(t, r.erp, r.targets["mysql"], "t")
			harness.Equal(t, r.erp, r.targets["sqlite"], "t")
		})
	})
}

// narrowing is an existing column that holds one value of its source's, and would round or cut the others.
type narrowing struct {
	name                    string
	from                    map[testdb.Engine]string
	postgres, mysql, sqlite string // The narrow type, or "" where the engine has none.
	fits                    string
	altered                 []string
}

func spelled(postgres, mysql, sqlite string) map[testdb.Engine]string {
	return map[testdb.Engine]string{testdb.Postgres: postgres, testdb.MySQL: mysql, testdb.SQLite: sqlite}
}

var (
	wideDecimal = spelled("numeric", "DECIMAL(50,20)", "DECIMAL_TEXT")
	wideInteger = spelled("bigint", "BIGINT", "INTEGER")
	wideFloat   = spelled("float8", "DOUBLE", "REAL")
	wideText    = spelled("text", "TEXT", "TEXT")
	wideMoment  = spelled("timestamp", "DATETIME(6)", "DATETIME")

	narrowings = []narrowing{
		{"scale", wideDecimal, "numeric(6,2)", "DECIMAL(6,2)", "", "1.25", []string{"1.255", "0.00471", "10000"}},
		{"digits", wideDecimal, "float8", "DOUBLE", "NUMERIC", "1.25", []string{"12345678901234567890.123456789012345678"}},
		{"fraction", wideDecimal, "integer", "INT", "INTEGER", "7", []string{"7.5"}},
		{"small", wideInteger, "smallint", "SMALLINT", "", "32767", []string{"32768", "-32769"}},
		{"mantissa", wideInteger, "float8", "DOUBLE", "REAL", "1024", []string{"9007199254740993"}},
		{"flag", wideInteger, "boolean", "BIT(1)", "", "1", []string{"5"}},
		{"single", wideFloat, "real", "FLOAT", "", "0.5", []string{"0.30000000000000004", "1e300"}},
		{"fixed", wideFloat, "numeric(6,2)", "DOUBLE(6,2)", "", "0.5", []string{"0.125"}},
		{"short", wideText, "varchar(3)", "VARCHAR(3)", "", "abc", []string{"abcd", "abc  "}},
		{"padded", wideText, "char(3)", "CHAR(3)", "", "abc", []string{"abcd", "abc "}},
		{"charset", wideText, "", "VARCHAR(9) CHARACTER SET latin1", "", "café", []string{"日本", "🌊"}},
		{"choice", wideText, "", "ENUM('a', 'b')", "", "a", []string{"A", "c", "2"}},
		{"zeros", wideText, "integer", "INT", "INTEGER", "7", []string{"007", "7 apples"}},
		{"seconds", wideMoment, "timestamp(0)", "DATETIME", "", "2024-01-31 10:00:00", []string{"2024-01-31 10:00:00.5"}},
		{"day", wideMoment, "date", "DATE", "DATE", "2024-01-31 00:00:00", []string{"2024-01-31 10:00:00"}},
		{"clock", spelled("time", "TIME(6)", "TIME"), "time(0)", "TIME", "", "10:00:00", []string{"10:00:00.5"}},
	}
)

func TestValuesThatANarrowerColumnWouldAlterAreParked(t *testing.T) {
	forEach(t, []source{postgresLog, mysqlTriggers, sqliteTriggers}, func(t *testing.T, from source) {
		const create = "CREATE TABLE t_%s (id INTEGER PRIMARY KEY, v %s)"
		var fill strings.Builder
		for _, n := range narrowings {
			for i, value := range append([]string{n.fits}, n.altered...) {
				fmt.Fprintf(&fill, "INSERT INTO t_%s VALUES (%d, '%s');", n.name, i, value)
			}
		}
		prepare := func(t *testing.T) *rig {
			r := newRig(t, from, testdb.Engines...)
			for _, n := range narrowings {
				r.erp.Exec(fmt.Sprintf(create, n.name, n.from[from.engine]))
				for engine, narrow := range spelled(n.postgres, n.mysql, n.sqlite) {
					if narrow != "" {
						r.targets[string(engine)].Exec(fmt.Sprintf(create, n.name, narrow))
					}
				}
			}
			return r
		}
		bothPaths(t, prepare, fill.String(), func(t *testing.T, r *rig) {
			r.syncParking()
			parked := parkedValues(t, r)
			for _, n := range narrowings {
				for engine, narrow := range spelled(n.postgres, n.mysql, n.sqlite) {
					if narrow == "" {
						continue
					}
					if rows := harness.Lines(r.targets[string(engine)], "SELECT * FROM t_"+n.name); len(rows) != 1 || !strings.HasPrefix(rows[0], "0|") {
						t.Errorf("%s into %s %s: got %q, want only %s", n.from[from.engine], engine, narrow, rows, n.fits)
					}
					for i, value := range n.altered {
						if _, ok := parked[place{string(engine), "t_" + n.name, i + 1}]; !ok {
							t.Errorf("%q into %s %s is not parked", value, engine, narrow)
						}
					}
				}
			}
		})
	})
}
