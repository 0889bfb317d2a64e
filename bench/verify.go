package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

const differences = 10

// drifted times a program that must find the rows in which a loaded copy has been made to differ.
// Its script exits with 0 if it finds exactly those.
func drifted(script string) func(*trial) (measurement, error) {
	return func(t *trial) (measurement, error) {
		if err := (tidemark{capture: "log"}).prepare(t); err != nil {
			return measurement{}, err
		}
		drift := func(by int) error {
			return t.destination().exec(t.ctx, fmt.Sprintf("UPDATE items SET quantity = quantity + %d WHERE id %% %d = 7", by, t.rows/differences))
		}
		if err := drift(1); err != nil {
			return measurement{}, err
		}
		before := loopbackBytes()
		m, err := t.timeScript(script, "TIDEMARK="+t.binary, "WANT="+strconv.Itoa(differences))
		if m.moved = loopbackBytes() - before; err != nil {
			return m, err
		}
		return m, drift(-1)
	}
}

const (
	verifyScript = `[ "$( ("$TIDEMARK" verify ` + flowName + ` || true) | grep -c '^  different')" = "$WANT" ]`
	dumpInOrder  = `-c 'COPY (SELECT * FROM items ORDER BY id) TO STDOUT'`
	// comm streams, where diff would hold both dumps. It needs no collation while the keys match.
	dumpScript = `[ "$(LC_ALL=C comm --nocheck-order -23 <(psql -Xq "$SOURCE" ` + dumpInOrder + `) <(psql -Xq "$DESTINATION" ` + dumpInOrder + `) | wc -l)" = "$WANT" ]`
)

// loopbackBytes returns how much has crossed the loopback interface, or 0 where the system does not say.
func loopbackBytes() int64 {
	text, _ := os.ReadFile("/sys/class/net/lo/statistics/rx_bytes")
	count, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return count
}
