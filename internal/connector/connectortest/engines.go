package connectortest

import "example.com/tidemark/internal/testdb"

// flavor is what the suite must know of an engine: what it lacks, and how it spells things.
// An empty text declares that the engine has no such thing.
type flavor struct {
	server      bool   // It has logins, TLS, a network and several writers at once.
	deferrable  bool   // A foreign key that is declared DEFERRABLE can wait for the commit.
	longText    string // A type.
	bytesKey    string // A type of bytes that can be a key.
	timestamp   string // A type without a zone, to the microsecond.
	serialKey   string // The definition of a key that numbers itself.
	caselessKey string // A type in which 'x' equals 'X', and what must run before it is used.
	caselessSet string
	address     string // A type of text that refuses what is not an IP address.
	truncate    string // Empties the table t.
	reject      string // Makes a trigger refuse new rows of t whose v is 'rejected'.
	dropTrigger string // A query for statements that each drop one of the triggers on t.
	ownObjects  string // A query for the names of all that Tidemark has put in the database.
	verifiedTLS string // URL parameters that insist on a certificate for the host.
	rootTLS     string // The URL parameter that names the certificate's authority.
}

var flavors = map[testdb.Engine]flavor{
	testdb.Postgres: {
		server: true, deferrable: true,
		longText: "text", bytesKey: "bytea", timestamp: "timestamp", address: "inet",
		serialKey:   "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
		caselessKey: "citext", caselessSet: "CREATE EXTENSION citext;",
		truncate: "TRUNCATE t",
		reject: `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not today''; END';
			CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.v = 'rejected') EXECUTE FUNCTION refuse()`,
		dropTrigger: "SELECT format('DROP TRIGGER %I ON t', tgname) FROM pg_trigger WHERE tgrelid = 't'::regclass AND NOT tgisinternal ORDER BY 1 DESC",
		ownObjects: `SELECT name FROM (SELECT relname FROM pg_class UNION SELECT proname FROM pg_proc UNION SELECT tgname FROM pg_trigger
			UNION SELECT pubname FROM pg_publication UNION SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
			) t(name) WHERE name LIKE '%tidemark%' ORDER BY 1`,
		verifiedTLS: "sslmode=verify-full", rootTLS: "sslrootcert",
	},
	testdb.MySQL: {
		server:   true,
		longText: "LONGTEXT", bytesKey: "VARBINARY(20)", timestamp: "DATETIME(6)", address: "INET6",
		serialKey:   "BIGINT AUTO_INCREMENT PRIMARY KEY",
		caselessKey: "VARCHAR(20) COLLATE utf8mb4_general_ci",
		truncate:    "TRUNCATE t",
		reject: `CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW
			IF NEW.v = 'rejected' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not today'; END IF`,
		dropTrigger: `SELECT concat('DROP TRIGGER ', trigger_name) FROM information_schema.triggers
			WHERE trigger_schema = database() AND event_object_table = 't' ORDER BY 1`,
		ownObjects: `SELECT name FROM (SELECT table_name AS name FROM information_schema.tables WHERE table_schema = database()
			UNION SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = database()
			UNION SELECT routine_name FROM information_schema.routines WHERE routine_schema = database()) t WHERE name LIKE '%tidemark%' ORDER BY 1`,
		verifiedTLS: "ssl-mode=VERIFY_IDENTITY", rootTLS: "ssl-ca",
	},
	testdb.SQLite: {
		deferrable: true,
		longText:   "TEXT", bytesKey: "BLOB", timestamp: "DATETIME",
		serialKey:   "INTEGER PRIMARY KEY AUTOINCREMENT",
		caselessKey: "TEXT COLLATE NOCASE",
		truncate:    "DELETE FROM t",
		reject:      "CREATE TRIGGER refuse BEFORE INSERT ON t WHEN NEW.v = 'rejected' BEGIN SELECT RAISE(ABORT, 'not today'); END",
		dropTrigger: "SELECT 'DROP TRIGGER ' || name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 't' ORDER BY 1",
		ownObjects:  "SELECT name FROM sqlite_master WHERE name LIKE '%tidemark%' ORDER BY 1",
	},
}
