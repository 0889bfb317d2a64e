package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// memoryLimit is what Tidemark may take on any workload, at any size.
const memoryLimit = 200e6

// outcome is a workload's runs, by contender.
type outcome struct {
	workload
	runs   map[string][]measurement
	failed map[string]bool
}

func (m measurement) String() string {
	if m.p99 > 0 {
		return fmt.Sprintf("%.2f, %.2f ms", m.elapsed.Seconds()*1000, m.p99.Seconds()*1000)
	}
	if m.moved > 0 {
		return fmt.Sprintf("%.2f s, %.1f MB moved", m.elapsed.Seconds(), float64(m.moved)/1e6)
	}
	if m.elapsed < 100*time.Millisecond {
		return fmt.Sprintf("%.1f ms", m.elapsed.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", m.elapsed.Seconds())
}

// summary gives a contender's median times and its highest memory. It has none
// if any of its runs failed.
func (o outcome) summary(name string) (m measurement, ok bool) {
	runs := o.runs[name]
	if len(runs) == 0 || o.failed[name] {
		return m, false
	}
	var elapsed, p99, cpu []time.Duration
	for _, run := range runs {
		elapsed, p99, cpu = append(elapsed, run.elapsed), append(p99, run.p99), append(cpu, run.cpu)
		m.peakRSS, m.moved = max(m.peakRSS, run.peakRSS), max(m.moved, run.moved)
	}
	m.elapsed, m.p99, m.cpu = median(elapsed), median(p99), median(cpu)
	return m, true
}

func median(values []time.Duration) time.Duration {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (o outcome) cell(name string) string {
	if m, ok := o.summary(name); ok {
		return m.String()
	}
	if o.failed[name] {
		return "failed"
	}
	return ""
}

func report(o options, outcomes []outcome) string {
	lines := []string{
		fmt.Sprintf("%d rows, %d changes, %d latency samples; medians of %d on %d cores (%s/%s).\n",
			o.rows, changeCount(o.rows), o.samples, o.runs, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH),
		"| Workload | Tidemark | Peers | Floor | Ratio | First target | Met | CPU | Peak RSS |",
		"|---|---|---|---|---|---|---|---|---|",
	}
	for _, result := range outcomes {
		before := len(lines)
		for _, c := range result.contenders {
			if c.ours() {
				lines = append(lines, result.line(c.name))
			}
		}
		if len(lines) == before {
			lines = append(lines, result.line(""))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// line sets one of Tidemark's contenders, or none, beside the others.
func (o outcome) line(name string) string {
	title := strings.TrimSpace(o.id + " " + o.title)
	if name == nameCopy {
		title += ", by `copy`"
	}
	var peers []string
	for _, c := range o.contenders {
		if !c.ours() && c.name != nameFloor {
			peers = append(peers, c.name+" "+o.cell(c.name))
		}
	}
	var ratio, met, cpu, memory string
	if ours, ok := o.summary(name); ok {
		cpu, memory = fmt.Sprintf("%.2f s", ours.cpu.Seconds()), fmt.Sprintf("%.0f MB", float64(ours.peakRSS)/1e6)
		if peer, ok := o.summary(o.target.peer); ok {
			speedup := peer.elapsed.Seconds() / ours.elapsed.Seconds()
			ratio, met = fmt.Sprintf("%.2fx", speedup), "no"
			if speedup >= o.target.speedup {
				met = "yes"
			}
		}
		if ours.peakRSS >= memoryLimit {
			met = "no: memory"
		}
	}
	cells := []string{title, o.cell(name), strings.Join(peers, "; "), o.cell(nameFloor), ratio, o.target.String(), met, cpu, memory}
	for i, cell := range cells {
		cells[i] = cmp.Or(cell, "-")
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (t target) String() string {
	switch {
	case t.peer == "":
		return ""
	case t.speedup < 1:
		return fmt.Sprintf("%.2fx %s (within %.0f times)", t.speedup, t.peer, 1/t.speedup)
	}
	return fmt.Sprintf("%gx %s", t.speedup, t.peer)
}
