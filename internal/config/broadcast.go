package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const defaultMaxBacklog = 10 << 30

func (r *reader) broadcasts(n *node) {
	for _, e := range r.entries(n, "NAME: {from: CONNECTION/TABLE, to: CONNECTION}") {
		r.checkName(e, "broadcast")
		r.config.Broadcasts = append(r.config.Broadcasts, r.broadcast(e))
	}
}

func (r *reader) broadcast(e entry) *Broadcast {
	b := &Broadcast{Name: e.name, Place: e.place, MaxBacklog: defaultMaxBacklog}
	r.readKeys(e.value, "broadcast "+quote(e.name), e.place,
		required("from", "erp/customers", into(&b.From, each(r, r.source))),
		required("to", "[shop, site]", into(&b.To, each(r, r.destination))),
		optional("capture", into(&b.Capture, oneOf(r, []string{"log", "triggers", "watermark", "compare"}))),
		optional("key", into(&b.Key, r.names)),
		optional("omit", into(&b.Omit, r.names)),
		optional("max_backlog", into(&b.MaxBacklog, r.size)),
		optional("watermark", into(&b.Watermark, r.names)),
		optional("every", into(&b.Every, r.duration)),
		optional("overlap", into(&b.Overlap, r.overlap)),
		optional("sweep", into(&b.Sweep, r.duration)),
		unsupported("manual"), optional("verify", into(&b.Verify, r.verify)),
	)
	r.checkSource(b, e.value)
	r.checkPolling(b, e.value)
	r.nameDestinations(b)
	for _, d := range b.To {
		r.checkAgainstSource(b, d)
	}
	return b
}

// endpoint leaves Connection empty after reporting a mistake.
func (r *reader) endpoint(n *node) Endpoint {
	text := r.text(n)
	connection, name, slash := strings.Cut(text, "/")
	_, declared := r.config.Connections[connection]
	switch {
	case text == "":
	case !declared && strings.Contains(connection, ":"):
		r.fail(n.place, fmt.Sprintf("%s takes CONNECTION/NAME, not a URL", quote(n.key)),
			"declare the URL under connections and use its name")
	case !declared && slices.Contains(builtIn, connection):
		r.fail(n.place, fmt.Sprintf("this version does not support %s/ endpoints", connection), "name a database connection")
	case !declared && len(r.config.Connections) == 0:
		// That there are none has been reported.
	case !declared:
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.config.Connections)), mayHoldPassword)
		typed, _, _ := strings.Cut(n.text, "/")
		r.fail(n.place, "unknown connection "+quote(typed), suggest(connection, names,
			"declare it under connections, or use one of "+strings.Join(names, ", ")))
	case slash && name == "":
		r.invalid(n, "name a table after the /")
	default:
		return Endpoint{connection, name, n.place}
	}
	return Endpoint{Place: n.place}
}

func (r *reader) source(n *node) Endpoint {
	e := r.endpoint(n)
	if e.Connection != "" && e.Name == "" {
		r.fail(n.place, fmt.Sprintf("the source %q names no table", e), fmt.Sprintf("write %s/TABLE, or %[1]s/* for all", e))
	}
	return e
}

func (r *reader) target(n *node) Endpoint {
	e := r.endpoint(n)
	if strings.Contains(e.Name, "*") {
		r.fail(n.place, fmt.Sprintf("the destination %s holds a *", quote(n.text)),
			fmt.Sprintf("write %s alone to keep the source's table names", e.Connection))
	}
	return e
}

func (r *reader) checkSource(b *Broadcast, n *node) {
	if len(b.From) == 0 || b.From[0].Connection == "" {
		return
	}
	connection, seen := r.config.Connections[b.From[0].Connection], map[string]bool{}
	for _, e := range b.From {
		switch {
		case e.Connection == "":
		case e.Connection != connection.Name:
			r.fail(e.Place, fmt.Sprintf(`"from" names two connections, %s and %s`, connection.Name, e.Connection),
				"give each a broadcast of its own")
		case seen[e.Name]:
			r.fail(e.Place, fmt.Sprintf(`"from" lists %q twice`, e), "keep one of them")
		}
		seen[e.Name] = true
	}
	if b.Capture == "log" && connection.Scheme != "" && connection.Scheme != "postgres" {
		r.fail(n.placeOfKey("capture"), fmt.Sprintf("capture: log needs PostgreSQL, and %s is %s", connection.Name, connection.Scheme),
			"write capture: triggers, or remove the key")
	}
	for _, column := range b.Key {
		if column != "" && slices.Contains(b.Omit, column) {
			r.fail(n.placeOfKey("omit"), fmt.Sprintf("the key column %q is omitted", column), "take it out of omit")
		}
	}
}

func (r *reader) nameDestinations(b *Broadcast) {
	uses := map[string]int{}
	for _, d := range b.To {
		uses[d.Into.String()]++
	}
	named := map[string]*Destination{}
	for _, d := range b.To {
		d.Name = d.Into.String()
		if uses[d.Name] > 1 && len(d.Only) > 0 {
			d.Name += "[" + strings.Join(slices.Sorted(slices.Values(d.Only)), ",") + "]"
		}
		if first := named[d.Name]; first != nil && d.Into.Connection != "" {
			r.fail(d.Place, fmt.Sprintf("the destination %q is already on line %d", d.Name, first.Place.Line),
				"merge the two, or give each its own tables with only")
		}
		named[d.Name] = d
	}
}

func (r *reader) checkAgainstSource(b *Broadcast, d *Destination) {
	if len(b.From) == 0 || b.From[0].Connection == "" {
		return
	}
	source := r.config.Connections[b.From[0].Connection]
	if capture := b.NamedCapture(); d.Mode == ModeAppend && capture != "" && capture != "log" {
		r.fail(d.Place, "mode: append needs every change, and capture: "+capture+" sees only a row's latest state",
			"use capture: log on PostgreSQL, or another mode")
	}
	checkLoop := func(target Endpoint) {
		connection := r.config.Connections[target.Connection]
		if connection == nil || connection != source && (source.URL == "" || connection.URL != source.URL) {
			return
		}
		if target.Name == "" || slices.ContainsFunc(b.From, func(e Endpoint) bool { return covers(e.Name, target.Name) }) {
			r.fail(target.Place, fmt.Sprintf("the destination %q is a source of the same broadcast", target),
				`send the rows to another connection, or to a table that "from" does not cover`)
		}
	}
	checkLoop(d.Into)
	for _, rule := range d.OnFailure {
		if rule.Into != nil {
			checkLoop(*rule.Into)
		}
	}
}

// covers reports whether a source's name or pattern is sure to take in a table. A * is
// not taken to reach into another schema: only the database can tell.
func covers(pattern, table string) bool {
	parts := strings.Split(regexp.QuoteMeta(pattern), `\*`)
	matched, err := regexp.MatchString("^"+strings.Join(parts, `[^.]*`)+"$", table)
	return err == nil && matched
}
