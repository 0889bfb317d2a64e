// Package config reads tidemark.yaml and checks all of it that needs no database.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"example.com/tidemark/internal/record"
)

// Config is a whole configuration file.
type Config struct {
	Path        string // The file, as an absolute path.
	State       string // The state folder, as an absolute path; .tidemark beside the file by default.
	Connections map[string]*Connection
	Broadcasts  []*Broadcast // In the file's order.
}

// Endpoint is CONNECTION/NAME.
type Endpoint struct {
	Connection string
	Name       string // Empty for a bare connection. In a source it may hold *.
	Place      Place
}

func (e Endpoint) String() string {
	if e.Name == "" {
		return e.Connection
	}
	return e.Connection + "/" + e.Name
}

// Broadcast sends the changes of some tables to any number of destinations.
type Broadcast struct {
	Name       string
	Place      Place
	From       []Endpoint // All of one connection, each with a Name.
	Capture    string     // "log", "triggers", "watermark", "compare" or empty; see NamedCapture.
	Key        []string   // Identifying columns, where the source declares none.
	Omit       []string   // Columns that never leave the source.
	MaxBacklog int64      // Bytes of log kept for a destination that is down; 10 GiB by default.
	Verify     Verify
	To         []*Destination
	Polling
}

// Destination is one item of a broadcast's `to`.
type Destination struct {
	// Name is unique in the broadcast and stays the same when items are reordered:
	// Into, followed by "[a,b]" of Only where two items have the same Into.
	Name      string
	Place     Place
	Into      Endpoint
	Only      []string    // Which of the broadcast's tables; empty means all.
	Where     *Expression // Nil means every row.
	Map, Set  []Assignment
	Omit, Key []string
	Mode      Mode
	Start     Start
	Deletes   Deletes
	Shared    bool // Other flows may write the same table.
	OnFailure []Rule

	NewColumns NewColumns // Empty where it depends on who owns the table.
}

// NewColumns says what becomes of a source's column that the destination's table lacks.
type NewColumns string

// The answers to a new column.
const (
	NewColumnsAdd    NewColumns = "add"
	NewColumnsIgnore NewColumns = "ignore"
	NewColumnsHold   NewColumns = "hold"
)

// Mode says how a destination's rows are written.
type Mode string

// The modes.
const (
	ModeUpsert Mode = "upsert" // The default.
	ModeInsert Mode = "insert"
	ModeUpdate Mode = "update"
	ModeAppend Mode = "append" // Every change is its own record.
)

// Start says whether a new destination gets the rows that exist already.
type Start string

// The ways to start.
const (
	StartLoad Start = "load" // The default.
	StartNow  Start = "now"
)

// Deletes says what a delete at the source does to a destination. The zero value deletes the row.
type Deletes struct {
	Ignore bool
	Soft   string // The column that marks the row as deleted.
}

// Assignment gives a column its value. Exactly one of Expression and Constant is set.
type Assignment struct {
	Column     string
	Place      Place
	Expression *Expression
	Constant   *record.Value // Null, Bool, Int, Decimal or Text.
}

// Rule says what to do with a refused record.
type Rule struct {
	Place Place
	When  *Expression  // Nil means every refused record.
	Set   []Assignment // Changes to make before the record is sent again.
	Into  *Endpoint    // Where a copy goes.
}

// Fingerprint is a hash of what decides the rows that are written. Layout, comments and
// the order of assignments do not change it. It is stored, so its input must stay stable.
func (d *Destination) Fingerprint() string {
	var parts []string
	add := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	assignments := func(key string, list []Assignment) {
		for _, a := range list {
			if a.Constant != nil {
				add("%s %q value %d %q", key, a.Column, a.Constant.Kind, a.Constant.Bytes)
			} else {
				add("%s %q %q", key, a.Column, a.Expression.tokens())
			}
		}
	}
	// Defaults add nothing, so that a new key leaves the fingerprints of existing files alone.
	if d.Where != nil {
		add("where %q", d.Where.tokens())
	}
	assignments("map", d.Map)
	assignments("set", d.Set)
	for _, column := range d.Omit {
		add("omit %q", column)
	}
	if len(d.Key) > 0 {
		add("key %q", d.Key)
	}
	if d.Mode != "" && d.Mode != ModeUpsert {
		add("mode %s", d.Mode)
	}
	if d.Deletes != (Deletes{}) {
		add("deletes %t %q", d.Deletes.Ignore, d.Deletes.Soft)
	}
	slices.Sort(parts)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
