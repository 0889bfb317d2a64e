package harness

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Status is the output of `status --json`. These types are spelled out, not imported, so that a renamed field fails a test.
type Status struct {
	Running bool   `json:"running"`
	Flows   []Flow `json:"flows"`
}

// Flow is one flow of a Status.
type Flow struct {
	Name         string        `json:"name"`
	State        string        `json:"state"`
	Source       string        `json:"source"`
	Capture      string        `json:"capture"`
	Error        string        `json:"error"`
	Destinations []Destination `json:"destinations"`
}

// Destination is one destination of a Flow.
type Destination struct {
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Loaded     bool     `json:"loaded"`
	LoadedRows int64    `json:"loaded_rows"`
	TotalRows  int64    `json:"total_rows"`
	Delivered  int64    `json:"delivered"`
	Position   int64    `json:"position"`
	Pending    int64    `json:"pending"`
	LagSeconds float64  `json:"lag_seconds"`
	Failed     int64    `json:"failed"`
	Error      string   `json:"error"`
	Notes      []string `json:"notes"`
}

// Failed is one item of `failed list --json`.
type Failed struct {
	ID          int64                      `json:"id"`
	Flow        string                     `json:"flow"`
	Destination string                     `json:"destination"`
	Table       string                     `json:"table"`
	Op          string                     `json:"op"`
	Key         map[string]json.RawMessage `json:"key"`
	Row         map[string]json.RawMessage `json:"row"`
	Error       Refusal                    `json:"error"`
}

// Refusal is why a record failed.
type Refusal struct {
	Kind    string `json:"kind"`
	Column  string `json:"column"`
	Message string `json:"message"`
}

// Status runs `status --json`.
func (p *Project) Status() (status Status) {
	p.t.Helper()
	p.Decode(&status, "status", "--json")
	return status
}

// Failed runs `failed list --json`.
func (p *Project) Failed() (failed []Failed) {
	p.t.Helper()
	p.Decode(&failed, "failed", "list", "--json")
	return failed
}

// Decode runs a verb that prints JSON, whatever its exit code.
func (p *Project) Decode(into any, args ...string) {
	p.t.Helper()
	result := p.Run(args...)
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		p.t.Fatalf("tidemark %s: %v\n%s%s", strings.Join(args, " "), err, tail(result.Stdout), tail(result.Stderr))
	}
}

// Destination returns the first destination of that name in any flow, or a zero one.
func (s Status) Destination(name string) Destination {
	for _, flow := range s.Flows {
		for _, destination := range flow.Destinations {
			if destination.Name == name {
				return destination
			}
		}
	}
	return Destination{}
}

// AwaitStatus waits until the status meets a condition, and returns it.
func (p *Project) AwaitStatus(what string, met func(Status) bool) (status Status) {
	p.t.Helper()
	Eventually(p.t, func() error {
		if status = p.Status(); !met(status) {
			return fmt.Errorf("waiting for %s: %+v", what, status)
		}
		return nil
	})
	return status
}

// AwaitFollowing waits until every destination is loaded and has caught up once.
func (p *Project) AwaitFollowing() Status {
	p.t.Helper()
	return p.AwaitStatus("every destination to be following", func(status Status) bool {
		for _, flow := range status.Flows {
			for _, destination := range flow.Destinations {
				if destination.State != "following" {
					return false
				}
			}
		}
		return true
	})
}
