package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/testdb"
)

// Contenders. A name's first word is what -only matches.
const (
	nameRun      = "tidemark run"
	nameCopy     = "tidemark copy"
	nameNative   = "native"
	namePgcopydb = "pgcopydb"
	namePgloader = "pgloader"
	nameBucardo  = "bucardo"
	nameDump     = "dump"
	nameQuery    = "query"
	nameFloor    = "floor"
)

type workload struct {
	id, title    string
	from, to     testdb.Engine
	destinations int
	// tableExists gives each destination an empty table with its key.
	tableExists bool
	target      target
	contenders  []contender
}

// target is the least that the peer's time divided by Tidemark's should be.
type target struct {
	peer    string
	speedup float64
}

type contender struct {
	name string
	run  func(*trial) (measurement, error)
}

func (c contender) program() string { return strings.Fields(c.name)[0] }
func (c contender) ours() bool      { return c.program() == "tidemark" }

func workloads() []workload {
	const pg = testdb.Postgres
	byLog, byTriggers := tidemark{capture: "log"}, tidemark{capture: "triggers"}
	all := []workload{{
		id: "1a", title: "Load into an empty table", from: pg, to: pg, destinations: 1, tableExists: true,
		target: target{nameNative, 1},
		contenders: []contender{
			{nameRun, byLog.load}, {nameNative, native{}.load}, {namePgcopydb, pgcopydbData},
			{namePgloader, pgloaderData}, {nameFloor, copyPipe},
		},
	}, {
		id: "1b", title: "Load into a new table", from: pg, to: pg, destinations: 1,
		target: target{nameNative, 1.3},
		contenders: []contender{
			{nameRun, byLog.load}, {nameCopy, tidemarkCopy}, {nameNative, native{}.load}, {namePgcopydb, pgcopydbClone},
			{namePgloader, pgloaderClone}, {nameFloor, copyFreezePipe},
		},
	}, {
		id: "2", title: "Load from MariaDB", from: testdb.MySQL, to: pg, destinations: 1,
		target: target{namePgloader, 2},
		contenders: []contender{
			{nameRun, byTriggers.load}, {nameCopy, tidemarkCopy}, {namePgloader, pgloaderMySQL}, {nameFloor, twoClientPipes},
		},
	}, {
		id: "4a", title: "Drain by log", from: pg, to: pg, destinations: 1, tableExists: true,
		target:     target{nameNative, 1},
		contenders: []contender{{nameRun, drain(byLog)}, {nameNative, drain(native{})}},
	}, {
		id: "4b", title: "Drain by log to three", from: pg, to: pg, destinations: 3, tableExists: true,
		target:     target{nameNative, 1.3},
		contenders: []contender{{nameRun, drain(byLog)}, {nameNative, drain(native{})}},
	}, {
		id: "4c", title: "Drain by triggers", from: pg, to: pg, destinations: 1, tableExists: true,
		target:     target{nameBucardo, 3},
		contenders: []contender{{nameRun, drain(byTriggers)}, {nameBucardo, drain(bucardo{})}},
	}, {
		id: "5a", title: "Latency by log (p50, p99)", from: pg, to: pg, destinations: 1, tableExists: true,
		target:     target{nameNative, 1.0 / 6},
		contenders: []contender{{nameRun, latency(byLog)}, {nameNative, latency(native{})}},
	}, {
		id: "5b", title: "Latency by triggers (p50, p99)", from: pg, to: pg, destinations: 1, tableExists: true,
		target:     target{nameBucardo, 2},
		contenders: []contender{{nameRun, latency(byTriggers)}, {nameBucardo, latency(bucardo{autokick: true})}},
	}, {
		id: "6", title: "Verify, with 10 differences", from: pg, to: pg, destinations: 1, tableExists: true,
		target:     target{nameDump, 1},
		contenders: []contender{{nameRun, drifted(verifyScript)}, {nameDump, drifted(dumpScript)}},
	}, {
		id: "7a", title: "Poll, with 1,000 changed", from: pg, to: pg, destinations: 1,
		target:     target{nameQuery, 1.0 / 3},
		contenders: []contender{{nameRun, tidemarkPoll}, {nameQuery, bareQuery}},
	}, {
		id: "7b", title: "Sweep", from: pg, to: pg, destinations: 1,
		target:     target{nameDump, 1.0 / 2},
		contenders: []contender{{nameRun, tidemarkSweep}, {nameDump, dumpTable}},
	}}
	for _, from := range testdb.Engines {
		ours := byTriggers
		if from == pg {
			ours = byLog
		}
		for _, to := range testdb.Engines {
			pair := fmt.Sprintf("pairs/%s-%s", from, to)
			all = append(all,
				workload{id: pair + "/load", from: from, to: to, destinations: 1, contenders: []contender{{nameRun, ours.load}}},
				workload{id: pair + "/drain", from: from, to: to, destinations: 1, contenders: []contender{{nameRun, drain(ours)}}})
		}
	}
	return all
}

// choose keeps the workloads whose ids have one of the prefixes and, unless
// programs is empty, only those programs' contenders.
func choose(prefixes, programs []string) ([]workload, error) {
	var chosen []workload
	knownPrefix, knownProgram := map[string]bool{}, map[string]bool{}
	for _, w := range workloads() {
		wanted := false
		for _, prefix := range prefixes {
			if strings.HasPrefix(w.id, prefix) {
				wanted, knownPrefix[prefix] = true, true
			}
		}
		for _, c := range w.contenders {
			knownProgram[c.program()] = true
		}
		w.contenders = slices.DeleteFunc(w.contenders, func(c contender) bool {
			return len(programs) > 0 && !slices.Contains(programs, c.program())
		})
		if wanted && len(w.contenders) > 0 {
			chosen = append(chosen, w)
		}
	}
	for _, prefix := range prefixes {
		if !knownPrefix[prefix] {
			return nil, fmt.Errorf("no workload %q; see -help", prefix)
		}
	}
	for _, program := range programs {
		if !knownProgram[program] {
			return nil, fmt.Errorf("no contender %q; see -help", program)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("none of those contenders runs those workloads")
	}
	return chosen, nil
}

func includesTidemark(chosen []workload) bool {
	return slices.ContainsFunc(chosen, func(w workload) bool { return slices.ContainsFunc(w.contenders, contender.ours) })
}
