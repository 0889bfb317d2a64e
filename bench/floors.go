package main

import "fmt"

// A floor moves the rows with the databases' own clients and does nothing else.
// Its script finds the URLs in $SOURCE and $DESTINATION.

const (
	dumpBinary    = `psql -Xq "$SOURCE" -c 'COPY items TO STDOUT (FORMAT binary)'`
	toDestination = `psql -Xq -v ON_ERROR_STOP=1 "$DESTINATION"`
	pipeScript    = dumpBinary + " | " + toDestination + ` -c 'COPY items FROM STDIN (FORMAT binary)'`
	createKeyless = ` -c 'CREATE TABLE items (` + postgresColumns + `)'`
)

func (t *trial) timeScript(script string, env ...string) (measurement, error) {
	env = append(env, "SOURCE="+t.source.url, "DESTINATION="+t.destination().url)
	return t.timeProgram(env, "bash", "-euo", "pipefail", "-c", script)
}

func copyPipe(t *trial) (measurement, error) { return t.timeScript(pipeScript) }

func copyFreezePipe(t *trial) (measurement, error) {
	return t.timeScript(dumpBinary + " | " + toDestination + " --single-transaction" + createKeyless +
		` -c 'COPY items FROM STDIN (FORMAT binary, FREEZE)' -c '` + addKey + `'`)
}

func twoClientPipes(t *trial) (measurement, error) {
	user, password := credentials(t.source)
	pipe := func(comparison string) string {
		return fmt.Sprintf(`mariadb --no-defaults -h 127.0.0.1 -P %d -u %s --quick -BN %s -e 'SELECT * FROM items WHERE id %s %d' |
			%s -c "COPY items FROM STDIN (NULL 'NULL')"`,
			t.source.server.Port, user, t.source.name, comparison, t.rows/2, toDestination)
	}
	return t.timeScript(fmt.Sprintf("%[1]s%[2]s; (%[3]s) & %[4]s; wait $!; %[1]s -c '%[5]s'",
		toDestination, createKeyless, pipe("<="), pipe(">"), addKey), "MYSQL_PWD="+password)
}
