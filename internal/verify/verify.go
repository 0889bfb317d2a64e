// Package verify compares a destination's table with what its source and mapping say it should
// hold, and repairs the rows that differ.
//
// A scan, which runs beside the flow, finds suspects. Each is then read again in the
// destination's turn, and counts only if no change to it is on its way.
package verify

import (
	"context"
	"encoding/json"
	"sync"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/deliver"
	"example.com/tidemark/internal/record"
)

// Options says what to do about differences.
type Options struct {
	// Repair writes the missing and different rows, and deletes the extra ones of a table that we own.
	Repair bool `json:"repair,omitempty"`
	// Prune deletes the extra rows of any table.
	Prune bool `json:"prune,omitempty"`
	// Limit is how many differences are listed; all are counted.
	Limit int `json:"limit,omitempty"`
}

// Job is one table to verify.
type Job struct {
	Options
	Route               *deliver.Route
	Source, Destination connector.Reader
	// Flow is nil where nothing is delivering to the table; then nothing can be repaired.
	Flow Flow
}

// Flow is the running flow that writes the table.
type Flow interface {
	// InTurn runs work between two of the destination's transactions, once every commit that it has had is visible at the source.
	InTurn(ctx context.Context, work func(context.Context, Turn) error) error
	// Watched returns a reader whose rows, where the capture had not seen them so, are then on their way too.
	Watched(source connector.Reader) connector.Reader
}

// Turn is the destination while nothing else writes to it.
type Turn interface {
	// Coming visits the blocks that the destination has not had, up to those that explain what has been read
	// through Watched. With sinceStart it begins at those that it had not had when the job began.
	Coming(ctx context.Context, sinceStart bool, visit func(*record.Block) error) error
	// Deliver commits rows, and returns how many it parked.
	Deliver(ctx context.Context, inputs []deliver.Input) (parked int64, err error)
}

// Kind is a way in which a row can be wrong.
type Kind string

// The kinds.
const (
	Missing   Kind = "missing"
	Different Kind = "different"
	Extra     Kind = "extra"
)

// Difference is one row that is wrong.
type Difference struct {
	Kind Kind `json:"kind"`
	// Key is the destination's, or the source's where the row can have none there.
	Key     json.RawMessage    `json:"key"`
	Columns []ColumnDifference `json:"columns,omitempty"`
	// Refusal is why the destination would not take the row, where that can be foreseen.
	Refusal *record.Error `json:"refusal,omitempty"`
}

// ColumnDifference is a value as it should be and as it is.
type ColumnDifference struct {
	Name        string          `json:"name"`
	Source      json.RawMessage `json:"source"`
	Destination json.RawMessage `json:"destination"`
}

// Report is the outcome for one table.
type Report struct {
	Destination string `json:"destination"`
	Table       string `json:"table"` // The source's.
	Rows        int64  `json:"rows"`  // Those that belong at the destination.
	Missing     int64  `json:"missing"`
	Different   int64  `json:"different"`
	Extra       int64  `json:"extra"`
	// Merged is how many rows of the source share their key there with another. No repair mends that.
	Merged int64 `json:"merged"`
	// Repaired is how many of those were written or deleted, and Parked how many were refused instead.
	Repaired    int64        `json:"repaired"`
	Parked      int64        `json:"parked"`
	Differences []Difference `json:"differences"`
	Note        string       `json:"note"` // What was not compared, and why.
	// Kept is how many extra rows were left in place.
	Kept int64 `json:"kept"`
}

// Wrong returns the number of rows that are still wrong.
func (r *Report) Wrong() int64 { return r.Missing + r.Different + r.Extra + r.Merged - r.Repaired }

// verifier is a Job under way.
type verifier struct {
	Job
	*layout

	mu       sync.Mutex
	report   Report
	suspects []suspect
}

// Run verifies one table.
func Run(ctx context.Context, job Job) (Report, error) {
	v := &verifier{Job: job, report: Report{Destination: job.Route.Spec.Name, Table: job.Route.Source.Table, Differences: []Difference{}}}
	if job.Route.Spec.Mode == config.ModeAppend {
		v.report.Note = "appended rows have no key to be compared by"
		return v.report, nil
	}
	v.layout = newLayout(job.Route)
	v.seeksExtras, v.report.Note = v.extrasRule()
	err := v.scan(ctx)
	if err == nil {
		err = v.confirm(ctx, v.suspects)
	}
	return v.report, err
}

// extrasRule reports whether a row that the source lacks is wrong here, and says why not where that may surprise.
func (v *verifier) extrasRule() (seek bool, note string) {
	switch spec := v.Route.Spec; {
	case spec.Deletes.Ignore:
		return false, ""
	case v.Route.Mapping.VolatileFilter():
		return false, "extra rows are not looked for, since the filter depends on the time or the change"
	case spec.Shared || v.Route.Shared && !v.hasOwnKeys():
		return false, "extra rows are not looked for, since other flows write this table"
	default:
		return true, ""
	}
}
