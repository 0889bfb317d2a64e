package broadcast

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/changelog"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/store"
)

// State is what a source or a destination is doing.
type State string

// The states.
const (
	NeverRun   State = "new"
	Starting   State = "starting"
	Capturing  State = "capturing"
	Loading    State = "loading"
	Resyncing  State = "resyncing"
	CatchingUp State = "catching_up"
	Following  State = "following" // It is loaded and has caught up, so it shows only whole transactions.
	Waiting    State = "waiting"   // For the source.
	Retrying   State = "retrying"  // After an outage.
	Held       State = "held"      // Until a person mends something.
	Paused     State = "paused"
	Stopped    State = "stopped"
)

// Status is a broadcast as `status` shows it.
type Status struct {
	Name         string              `json:"name"`
	State        State               `json:"state"`
	Source       string              `json:"source"`
	Capture      string              `json:"capture"`
	Error        string              `json:"error"`
	Destinations []DestinationStatus `json:"destinations"`
}

// DestinationStatus is one destination as `status` shows it.
type DestinationStatus struct {
	Name       string  `json:"name"`
	State      State   `json:"state"`
	Loaded     bool    `json:"loaded"`      // Every table's first load is done.
	LoadedRows int64   `json:"loaded_rows"` // Read by the latest load.
	TotalRows  int64   `json:"total_rows"`  // What that load expected; an estimate.
	Delivered  int64   `json:"delivered"`   // Changes.
	Position   int64   `json:"position"`    // The last block of the log that it has had.
	Pending    int64   `json:"pending"`     // Changes in the log after that.
	LagSeconds float64 `json:"lag_seconds"` // How long the oldest of those has waited.
	Failed     int64   `json:"failed"`      // Records that are parked.
	// Differences is how many missing or different rows the last verify found and left.
	Differences int64  `json:"differences"`
	Error       string `json:"error"`
	// Notes are things that the operator should know, and that stop nothing.
	Notes []string `json:"notes"`
}

// Healthy reports whether nothing needs attention.
func (s *Status) Healthy() bool {
	return s.Error == "" && !slices.ContainsFunc(s.Destinations, func(d DestinationStatus) bool { return d.Error != "" || d.Failed > 0 || d.Differences > 0 })
}

// Stop shows the broadcast as not running. Its last errors stay.
func (s *Status) Stop() {
	s.State = Stopped
	for i := range s.Destinations {
		s.Destinations[i].State = Stopped
	}
}

func (s *Status) destination(name string) DestinationStatus {
	if i := slices.IndexFunc(s.Destinations, func(d DestinationStatus) bool { return d.Name == name }); i >= 0 {
		return s.Destinations[i]
	}
	return DestinationStatus{Name: name, State: NeverRun, Notes: []string{}}
}

// failing returns the state that an error puts a part in.
func failing(err error) State {
	switch {
	case errors.Is(err, capture.ErrDown):
		return Waiting
	case capture.NeedsMending(err):
		return Held
	default:
		return Retrying
	}
}

func errorText(problems ...error) string {
	if err := errors.Join(problems...); err != nil {
		return err.Error()
	}
	return ""
}

// Status returns the status without what only the store knows; see ReadStatus.
func (b *Broadcast) Status() Status {
	b.mu.Lock()
	status := Status{Name: b.spec.Name, State: Capturing, Source: b.spec.From[0].Connection, Capture: string(b.method)}
	problems := append([]error{b.health.failure(), b.copyHealth.failure()}, b.problems...)
	b.mu.Unlock()
	if status.Error = errorText(problems...); problems[0] != nil {
		status.State = failing(problems[0])
	} else if status.Capture == "" {
		status.State = Starting
	}
	for _, f := range b.followers {
		status.Destinations = append(status.Destinations, f.report())
	}
	return status
}

// ReadStatus returns a broadcast's status as it was last reported, with its backlog and failed
// records as they are now. The store may be nil.
func ReadStatus(ctx context.Context, s *store.Store, spec *config.Broadcast, running bool) (Status, error) {
	var flow store.Flow
	var err error
	if s != nil {
		if flow, err = s.FindFlow(ctx, spec.Name); err != nil {
			return Status{}, err
		}
	}
	last := Status{Name: spec.Name, State: NeverRun, Source: spec.From[0].Connection}
	if flow.Status != "" {
		if err := json.Unmarshal([]byte(flow.Status), &last); err != nil {
			return last, fmt.Errorf("read the status of %s: %w", spec.Name, err)
		}
		if !running {
			last.Stop()
		}
	}
	status := last
	status.Destinations = nil
	for _, to := range spec.To {
		status.Destinations = append(status.Destinations, last.destination(to.Name))
	}
	if flow.ID != 0 {
		err = status.measure(ctx, s, flow.ID)
	}
	return status, err
}

func (s *Status) measure(ctx context.Context, state *store.Store, flow int64) error {
	log, err := changelog.Open(ctx, state, flow)
	if err != nil {
		return err
	}
	paused, err := state.Paused(ctx, flow)
	if err != nil {
		return err
	}
	for i, d := range s.Destinations {
		if slices.Contains(paused, d.Name) {
			s.Destinations[i].State = Paused
		}
	}
	stored, err := state.Destinations(ctx, flow)
	for _, known := range stored {
		i := slices.IndexFunc(s.Destinations, func(d DestinationStatus) bool { return d.Name == known.Name })
		if i < 0 {
			continue
		}
		d := &s.Destinations[i]
		backlog, err := log.Backlog(ctx, known.Sequence)
		if err != nil {
			return err
		}
		if d.Pending = backlog.Changes; d.Pending > 0 {
			d.LagSeconds = time.Since(backlog.Since).Round(time.Millisecond).Seconds()
		}
		if d.Failed, err = state.CountFailed(ctx, store.FailedFilter{Destination: known.ID}); err != nil {
			return err
		}
	}
	return err
}
