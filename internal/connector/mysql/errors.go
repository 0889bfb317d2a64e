package mysql

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// refusals lists the server's error numbers that blame a row.
var refusals = map[record.ErrorKind][]uint16{
	record.NotNull:    {1048, 1263, 1364, 1423},
	record.Unique:     {1022, 1062, 1169, 1586, 1761, 1762, 1859},
	record.ForeignKey: {1216, 1217, 1451, 1452, 3008},
	record.Check:      {1369, 3819, 4025},
	record.TooLong:    {1118, 1406},
	record.InvalidValue: {
		1264, 1265, 1267, 1270, 1271, 1292, 1300, 1365, 1366, 1367, 1411, 1416, 1441, 1525, 1526, 1690, 1918, 1977,
		3037, 3140, 3157, 3643, 3854, 3988,
	},
	record.Rejected: {1643, 1644},
}

// refusalStates gives the kind for classes of SQLSTATE, whatever the number: a trigger's SIGNAL may set any.
var refusalStates = map[string]record.ErrorKind{"22": record.InvalidValue, "23": record.Rejected, "45": record.Rejected}

var (
	deniedNumbers   = []uint16{1044, 1142, 1143, 1227, 1370}
	readOnlyNumbers = []uint16{1036, 1290, 1792, 1836}
)

const (
	readOnlyRemedy     = "connect to the server that takes writes, or turn read_only off"
	binlogFormatRemedy = "set the server's binlog_format to ROW or MIXED"
	binlogTrustRemedy  = "run SET GLOBAL log_bin_trust_function_creators = 1, and keep that in the server's configuration"
)

// remedies lists the server's error numbers that last until a person acts.
var remedies = []struct {
	numbers []uint16
	remedy  string
}{
	{deniedNumbers, "grant the user that privilege; `tidemark check` gives the statement"},
	{readOnlyNumbers, readOnlyRemedy},
	{[]uint16{1045, 1698}, "check the user and the password in the URL, and that the user may connect from this host"},
	{[]uint16{1130}, "create the user for this host"},
	{[]uint16{1820, 1862, 3118, 4151}, "unlock the account or renew its password with ALTER USER"},
	{[]uint16{1049, 1102}, "create the database, or correct its name in the URL"},
	{[]uint16{1051, 1146, 1932}, "create the table, or correct its name"},
	{[]uint16{1054}, "add the column, or leave it out with `omit`"},
	{[]uint16{1050}, "grant the user its privileges on the table that exists, or choose another name"},
	{[]uint16{1005, 1059, 1060, 1070, 1071, 1103, 1117, 1166, 1170, 3750}, "create the table yourself, or change its columns in the mapping"},
	{[]uint16{1288, 1348, 1356, 1471}, "name a table instead of the view"},
	{[]uint16{1906, 3105}, "leave the generated column out with `omit`"},
	{[]uint16{1419}, binlogTrustRemedy},
	{[]uint16{1442, 1449}, "mend or drop the table's trigger"},
	{[]uint16{1665}, binlogFormatRemedy},
	{[]uint16{3159}, "add ssl-mode=required to the URL"},
}

// columnInMessage finds 'name', `db`.`table`.`name` or a constraint's (`name`).
var columnInMessage = regexp.MustCompile("(?s)(?:^Column|^Field|for column) (?:'(.*)'|(?:`.*`\\.)?`(.*)`)(?: at row| cannot| doesn't)|FOREIGN KEY \\(`([^`]*)`\\)")

// classify marks the errors that are not outages.
func classify(err error) error {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	if failure.Number == 1412 { // A TRUNCATE or an ALTER rebuilt the table.
		return fmt.Errorf("%w: %w", sqldb.ErrSnapshotLost, err)
	}
	if refusal := refusalOf(failure.Number, string(failure.SQLState[:]), failure.Message); refusal != nil {
		return refusal
	}
	for _, known := range remedies {
		if slices.Contains(known.numbers, failure.Number) {
			return &connector.SetupError{Cause: err, Remedy: known.remedy}
		}
	}
	return err
}

// refusalOf returns nil for an error that does not blame a row.
func refusalOf(number uint16, state, message string) *record.Error {
	kind := refusalStates[state[:2]]
	for candidate, numbers := range refusals {
		if slices.Contains(numbers, number) && state[:2] != "45" {
			kind = candidate
		}
	}
	if kind == "" {
		return nil
	}
	refusal := &record.Error{Kind: kind, Message: strings.ToValidUTF8(message, "?")}
	if match := columnInMessage.FindStringSubmatch(message); match != nil && number != 1451 { // That one names the child's column.
		refusal.Column = match[1] + match[2] + match[3]
	}
	return refusal
}

// classifyConnect is classify for an attempt to connect.
func classifyConnect(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		return connector.Setupf("name the certificate that signed the server's with ssl-ca, and use a host name that the server's has", "TLS: %w", err)
	case errors.Is(err, mysql.ErrNoTLS):
		return connector.Setupf("give the server a certificate, or use ssl-mode=preferred", "%w", err)
	case network != nil && network.Op == "remote error":
		return connector.Setupf("check ssl-cert and ssl-key, and that the server offers TLS 1.2 or later", "TLS: %w", err)
	case errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrCleartextPassword), errors.Is(err, mysql.ErrOldPassword):
		return connector.Setupf("use an account that logs in by mysql_native_password, caching_sha2_password or ed25519",
			"the account's way of logging in is not supported")
	case connector.Classify(err) == connector.Outage:
		return classify(err)
	default:
		return err
	}
}

func hasNumber(err error, numbers ...uint16) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, failure.Number)
}

func denied(err error) bool { return hasNumber(err, deniedNumbers...) }

func readOnly(err error) bool { return hasNumber(err, readOnlyNumbers...) }
