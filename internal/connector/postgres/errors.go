package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

var errAborted = errors.New("the transaction was aborted by an earlier error")

// refusalKinds gives the kind of each SQLSTATE, or class of them, that blames a record.
var refusalKinds = map[string]record.ErrorKind{
	"22": record.InvalidValue, "22001": record.TooLong, "54000": record.TooLong,
	"23": record.Check, "23502": record.NotNull, "23503": record.ForeignKey, "23001": record.ForeignKey,
	"23505": record.Unique, "23P01": record.Unique,
	"P0": record.Rejected, "44": record.Check, "428C9": record.Rejected,
}

// remedies gives the remedy for each SQLSTATE, or class of them, that a person must mend.
var remedies = map[string]string{
	"28":    "correct the user and password in the connection's URL, or allow them in pg_hba.conf",
	"3D":    "create the database, or correct its name in the connection's URL",
	"3F":    "create the schema, or set the user's search_path",
	"42501": "`tidemark check` shows the statement that grants it",
	"42P01": "create the table, or correct its name",
	"42703": "add the column, or correct the config",
	"42":    "`tidemark check` shows what does not match",
	"25006": "connect to the primary server",
	"0A":    "`tidemark check` shows what does not match",
	"55000": "mend that on the server",
}

func byState[T any](table map[string]T, state string) (T, bool) {
	if found, ok := table[state]; ok || len(state) < 2 {
		return found, ok
	}
	found, ok := table[state[:2]]
	return found, ok
}

// classify marks an error as connector.Classify expects.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || strings.Contains(err.Error(), "server refused TLS") {
		return &connector.SetupError{Cause: err, Remedy: "correct sslmode or sslrootcert in the connection's URL"}
	}
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	if kind, ok := byState(refusalKinds, server.Code); ok {
		return refusal(kind, server.ColumnName, server.Message, server.Detail)
	}
	if remedy, ok := byState(remedies, server.Code); ok {
		return &connector.SetupError{Cause: serverError{server}, Remedy: remedy}
	}
	return serverError{server}
}

// serverError shortens a server's error to its message.
type serverError struct{ *pgconn.PgError }

func (e serverError) Error() string { return e.Message }

func (e serverError) Unwrap() error { return e.PgError }

var keyInDetail = regexp.MustCompile(`^Key \("?([^,()"]+)"?\)=`)

func refusal(kind record.ErrorKind, column, message, detail string) *record.Error {
	if kind.Blocked() && detail != "" {
		if match := keyInDetail.FindStringSubmatch(detail); match != nil {
			column = match[1]
		}
		message += ": " + detail
	}
	return &record.Error{Kind: kind, Column: column, Message: message}
}

func hasState(err error, state string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == state
}

func denied(err error) bool { return hasState(err, "42501") || hasState(err, "3F000") }

// badURL reports why a URL was refused, without the URL, which holds the password.
func badURL(err error) error {
	text := err.Error()
	if quoted := strings.LastIndex(text, "`: "); quoted >= 0 {
		text = text[quoted+len("`: "):]
	}
	return &connector.SetupError{Cause: fmt.Errorf("the URL is not usable: %s", text), Remedy: "correct the connection's URL"}
}
