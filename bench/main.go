// Bench times Tidemark beside its peers on throwaway servers, checks every row
// that arrives, and prints a Markdown table. See README.md for the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type options struct {
	workloads, only     []string
	rows, runs, samples int
	timeout             time.Duration
	binary              string
	keep                bool
}

func main() {
	log.SetFlags(0)
	o, err := parseFlags()
	var chosen []workload
	if err == nil {
		chosen, err = choose(o.workloads, o.only)
	}
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}
	if err := run(o, chosen); err != nil {
		log.Fatal("bench: ", err)
	}
}

func parseFlags() (options, error) {
	var o options
	workloads := flag.String("workloads", "1,2,4,5,6,7", "workloads, or their prefixes: 1a,1b,2,4a,4b,4c,5a,5b,6,7a,7b,pairs,pairs/mysql-sqlite/drain")
	only := flag.String("only", "", "contenders, of tidemark,native,pgcopydb,pgloader,bucardo,dump,query,floor (default all)")
	flag.IntVar(&o.rows, "rows", 1_000_000, "rows in the table; a drain makes 3 changes for every 10")
	flag.IntVar(&o.runs, "runs", 3, "runs to take the median of")
	flag.IntVar(&o.samples, "samples", 500, "commits timed in a latency run")
	flag.DurationVar(&o.timeout, "timeout", 30*time.Minute, "limit on one run, set-up included")
	flag.StringVar(&o.binary, "bin", "", "a prebuilt tidemark (default: build ./cmd/tidemark)")
	flag.BoolVar(&o.keep, "keep", false, "keep each run's configuration and logs")
	flag.Parse()
	isComma := func(r rune) bool { return r == ',' }
	o.workloads, o.only = strings.FieldsFunc(*workloads, isComma), strings.FieldsFunc(*only, isComma)
	if flag.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if o.rows < 1000 || o.runs < 1 || o.samples < 1 {
		return o, errors.New("-rows must be at least 1000, and -runs and -samples at least 1")
	}
	return o, nil
}

func run(o options, chosen []workload) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(o)
	if err != nil {
		return err
	}
	defer l.close()
	if includesTidemark(chosen) {
		if err := l.findTidemark(ctx); err != nil {
			return err
		}
	}

	var outcomes []outcome
	failed := false
	for _, w := range chosen {
		if ctx.Err() != nil {
			break
		}
		result := l.race(ctx, w)
		outcomes = append(outcomes, result)
		failed = failed || len(result.failed) > 0
	}
	fmt.Print(report(o, outcomes))
	if failed {
		return errors.New("some runs failed")
	}
	return ctx.Err()
}

// race lets the contenders take turns, so that drift in the machine's speed
// falls on all alike. One that fails gets no more turns.
func (l *lab) race(ctx context.Context, w workload) outcome {
	result := outcome{workload: w, runs: map[string][]measurement{}, failed: map[string]bool{}}
	for round := 1; round <= l.runs; round++ {
		for _, c := range w.contenders {
			if result.failed[c.name] || ctx.Err() != nil {
				continue
			}
			label := fmt.Sprintf("%s %s %d", w.id, c.name, round)
			m, err := l.try(ctx, label, w, c)
			if err != nil {
				log.Printf("%s: FAILED: %v", label, err)
				result.failed[c.name] = true
				continue
			}
			log.Printf("%s: %s, rows equal", label, m)
			result.runs[c.name] = append(result.runs[c.name], m)
		}
	}
	return result
}
