package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
)

const writeNeeds = connector.NeedInsert | connector.NeedUpdate | connector.NeedDelete

// privilegesFor lists what each need takes. A WHERE takes SELECT.
var privilegesFor = []struct {
	needs     connector.Need
	privilege string
}{
	{connector.NeedSelect | connector.NeedUpdate | connector.NeedDelete, "SELECT"},
	{connector.NeedInsert, "INSERT"},
	{connector.NeedUpdate, "UPDATE"},
	{connector.NeedDelete, "DELETE"},
	{connector.NeedCreate, "CREATE"},
}

// Permit implements connector.Connector.
func (c *Connector) Permit(ctx context.Context, table string, needs connector.Need) error {
	account, err := c.account(ctx)
	if err != nil {
		return err
	}
	found, err := c.locate(ctx, table)
	if err != nil {
		return err
	}
	p := place{c.database, table}
	if found != nil {
		p = found.place
	}
	var privileges []string
	for _, wanted := range privilegesFor {
		if needs&wanted.needs != 0 {
			privileges = append(privileges, wanted.privilege)
		}
	}
	faults := []error{account.require(p, privileges...)}
	if needs&(writeNeeds|connector.NeedCreate) != 0 {
		faults = append(faults, account.requireWritable())
	}
	if needs&writeNeeds != 0 && found != nil {
		faults = append(faults, account.requireTransactions(found))
	}
	return c.verdict(faults)
}

// verdict joins faults. The next attempt gets new connections, which see what was granted meanwhile.
func (c *Connector) verdict(faults []error) error {
	var distinct []error
	for _, fault := range faults {
		if fault != nil && !slices.ContainsFunc(distinct, func(other error) bool { return other.Error() == fault.Error() }) {
			distinct = append(distinct, fault)
		}
	}
	err := errors.Join(distinct...)
	if err != nil {
		c.dialer.retire()
	}
	return err
}

// account is what the user may do, and the server's settings that bear on that.
type account struct {
	name   string // As GRANT takes it.
	grants []grant

	readOnly, logsStatements, distrustsTriggers bool
	transactional                               []string // Storage engines.
}

// grant is a line of SHOW GRANTS, which includes those of active roles. A "*" stands for any name.
type grant struct {
	revoked    bool
	privileges []string
	on         place
}

const namePattern = "(\\*|`(?:[^`]|``)*`)"

var (
	grantLine  = regexp.MustCompile(`(?s)^(GRANT|REVOKE) (.+?) ON ` + namePattern + `\.` + namePattern + ` (?:TO|FROM) `)
	columnList = regexp.MustCompile(" \\((?:`[^`]*`|[^)`])*\\)")
)

func (c *Connector) account(ctx context.Context) (*account, error) {
	rows, err := c.catalog(ctx, c.SQL("SELECT CURRENT_USER(), CONCAT(@@read_only) NOT IN ('0', 'OFF'), @@log_bin AND @@binlog_format = 'STATEMENT',",
		" @@log_bin AND NOT @@log_bin_trust_function_creators,",
		" (SELECT group_concat(ENGINE) FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES'); SHOW GRANTS"))
	if err != nil {
		return nil, err
	}
	settings := rows[0]
	at := strings.LastIndexByte(settings[0], '@')
	a := &account{
		name:     fmt.Sprintf("%s@%s", appendQuoted(nil, []byte(settings[0][:at])), appendQuoted(nil, []byte(settings[0][at+1:]))),
		readOnly: settings[1] == "1", logsStatements: settings[2] == "1", distrustsTriggers: settings[3] == "1",
		transactional: strings.Split(settings[4], ","),
	}
	for _, row := range rows[1:] {
		if match := grantLine.FindStringSubmatch(row[0]); match != nil {
			privileges := strings.Split(columnList.ReplaceAllString(match[2], ""), ", ")
			a.grants = append(a.grants, grant{match[1] == "REVOKE", privileges, place{unquote(match[3]), unquote(match[4])}})
		}
	}
	return a, nil
}

func unquote(name string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, "`"), "`"), "``", "`")
}

var (
	wholeServer = place{"*", "*"}
	likeParts   = regexp.MustCompile(`(?s)\\?.`)
)

func (g grant) covers(p place) bool {
	if g.on == wholeServer || p == wholeServer || g.on.table != "*" {
		return g.on == wholeServer || g.on == p
	}
	pattern := likeParts.ReplaceAllStringFunc(g.on.database, func(part string) string {
		switch part {
		case "%":
			return ".*"
		case "_":
			return "."
		default:
			return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
		}
	})
	matches, _ := regexp.MatchString("^"+pattern+"$", p.database)
	return matches
}

// may reports whether the user has a privilege. MySQL's REVOKE lines take a database out of a global grant.
func (a *account) may(p place, privilege string) bool {
	global, revoked := false, false
	for _, g := range a.grants {
		switch {
		case !g.covers(p), !slices.Contains(g.privileges, privilege) && !slices.Contains(g.privileges, "ALL PRIVILEGES"):
		case g.revoked:
			revoked = true
		case g.on == wholeServer:
			global = true
		default:
			return true
		}
	}
	return global && !revoked
}

func (a *account) require(p place, privileges ...string) error {
	missing := slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool { return a.may(p, privilege) })
	if len(missing) == 0 {
		return nil
	}
	list, on := strings.Join(missing, ", "), p.String()
	if p.table == "*" {
		on = quote(p.database) + ".*"
	}
	granted := list
	if slices.Contains(privileges, "CREATE") && !slices.Contains(missing, "CREATE") {
		granted += ", CREATE" // Without it, a GRANT on a table that does not exist yet is refused.
	}
	return connector.Barredf(fmt.Sprintf("run: GRANT %s ON %s TO %s;", granted, on, a.name), "the user lacks %s on %s", list, on)
}

func (a *account) requireWritable() error {
	switch {
	case a.readOnly && !a.may(wholeServer, "READ_ONLY ADMIN") && !a.may(wholeServer, "SUPER"):
		return connector.Barredf(readOnlyRemedy, "the server is read-only")
	case a.logsStatements:
		return connector.Setupf(binlogFormatRemedy, "with binlog_format = STATEMENT the server refuses writes at READ COMMITTED")
	default:
		return nil
	}
}

func (a *account) requireTransactions(table *listing) error {
	if table.view || slices.Contains(a.transactional, table.engine) {
		return nil
	}
	return connector.Setupf(fmt.Sprintf("run: ALTER TABLE %s ENGINE=InnoDB;", table.place),
		"%s uses %s, which has no transactions", table.table, table.engine)
}
