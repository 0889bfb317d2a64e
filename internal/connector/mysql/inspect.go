package mysql

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/connector"
)

// Inspect implements sqldb.TriggerEngine.
func (e triggerEngine) Inspect(ctx context.Context, capture connector.Capture) (connector.Installation, error) {
	account, err := e.account(ctx)
	if err != nil {
		return connector.Installation{}, err
	}
	server, err := e.server(ctx)
	if err != nil {
		return connector.Installation{}, err
	}
	plan, err := e.plan(ctx, capture)
	if err != nil {
		return connector.Installation{}, err
	}
	changes := e.changes(capture.ID)
	installation := connector.Installation{
		Objects: []string{"table " + changes.table},
		Notes: append([]string{
			"the triggers run as " + account.name + ": dropping that user, or its privileges, makes writes to their tables fail",
			"renaming or dropping a key column makes writes to its table fail until Tidemark has replaced the triggers",
		}, plan.notes...),
	}
	faults := []error{account.requireWritable(), account.requireTrust(), account.requireChanges(changes, capture.ID)}
	var hosts []place
	for _, trigger := range plan.all() {
		installation.Objects = append(installation.Objects, fmt.Sprintf("trigger %s on %s", trigger.name, e.nameOf(trigger.on)))
		if !slices.Contains(hosts, trigger.on) {
			hosts = append(hosts, trigger.on)
		}
	}
	for _, host := range hosts {
		found, err := e.list(ctx, host)
		if err != nil {
			return connector.Installation{}, err
		}
		lack := account.require(host, "SELECT", "TRIGGER")
		if plan.cascades && !server.mariaDB {
			faults = append(faults, account.requireRowLocks(host))
		}
		switch {
		case found != nil:
			faults = append(faults, account.requireTransactions(found))
		case lack == nil:
			lack = connector.Setupf("create it, or drop the foreign keys that refer to it", "the table %s is missing", e.nameOf(host))
		}
		faults = append(faults, lack)
		if found != nil && found.partitioned {
			installation.Notes = append(installation.Notes, "dropping, truncating or exchanging a partition of "+e.nameOf(host)+" fires no trigger")
		}
	}
	return installation, e.verdict(faults)
}

func (a *account) requireTrust() error {
	if !a.distrustsTriggers || a.may(wholeServer, "SUPER") {
		return nil
	}
	return connector.Barredf(binlogTrustRemedy, "while the binary log is on, only a user with SUPER may create triggers")
}

// requireChanges checks the table of changes. Until that has its name, only a grant on its database can cover it.
func (a *account) requireChanges(changes place, id string) error {
	privileges := []string{"SELECT", "INSERT", "DELETE", "CREATE", "DROP"}
	if id != connector.UnknownID {
		return a.require(changes, privileges...)
	}
	if err := a.require(place{changes.database, "*"}, privileges...); err != nil {
		return fmt.Errorf("for the table of changes (`tidemark run` names it, for a narrower grant), %w", err)
	}
	return nil
}

// requireRowLocks checks what MySQL asks of SELECT … FOR UPDATE.
func (a *account) requireRowLocks(p place) error {
	if a.may(p, "UPDATE") || a.may(p, "DELETE") {
		return nil
	}
	return a.require(place{p.database, "*"}, "LOCK TABLES")
}
