package config

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const defaultTimeout = 30 * time.Second

// Connection is a system that Tidemark reads or writes.
type Connection struct {
	Name   string
	Place  Place
	Scheme string // "postgres", "mysql" or "sqlite".
	// URL starts with Scheme and holds the password. For SQLite it is "sqlite:" and an
	// absolute path, which is not escaped.
	URL     string
	Timeout time.Duration // How long silence from the server is borne; 30s by default.
}

// schemes gives the Scheme of each spelling.
var schemes = map[string]string{
	"postgres": "postgres", "postgresql": "postgres",
	"mysql": "mysql", "mariadb": "mysql",
	"sqlite": "sqlite",
}

var unsupportedSchemes = []string{
	"sqlserver", "oracle", "file", "http", "https", "feed+http", "feed+https",
	"salesforce+https", "amqp", "nats", "smtp", "smtps",
}

// fileParameters are the URL parameters that name a file.
var fileParameters = []string{
	"sslrootcert", "sslcert", "sslkey", "passfile", "servicefile", "ssl-ca", "ssl-cert", "ssl-key",
}

const (
	urlForms     = "write postgres://USER:PASSWORD@HOST/DATABASE, mysql://USER:PASSWORD@HOST/DATABASE or sqlite:PATH"
	escapeRemedy = "percent-encode any of @ : / ? # % and spaces in the password (@ is %40), " +
		"or in a config file write it as ${VAR}"
)

// ParseConnection reads a URL given outside a config file. Relative paths start at baseDir.
func ParseConnection(name, rawURL, baseDir string) (*Connection, error) {
	connection := &Connection{Name: name, Timeout: defaultTimeout}
	if err := connection.setURL(rawURL, baseDir); err != nil {
		return nil, err
	}
	return connection, nil
}

// setURL's errors quote nothing but the scheme: in a malformed URL any part may be the password.
func (c *Connection) setURL(raw, baseDir string) *Error {
	fail := func(cause, remedy string) *Error {
		return &Error{c.Place, fmt.Sprintf("connection %s: %s", quote(c.Name), cause), remedy}
	}
	spelling, rest, found := strings.Cut(raw, ":")
	spelling = strings.ToLower(spelling)
	c.Scheme = schemes[spelling]
	switch {
	case found && slices.Contains(unsupportedSchemes, spelling):
		return fail(fmt.Sprintf("this version does not support %s: URLs", spelling), urlForms)
	case !found || c.Scheme == "":
		if near := Nearest(spelling, []string{"postgres", "postgresql", "mysql", "mariadb", "sqlite"}); found && near != "" {
			return fail(fmt.Sprintf("unknown URL scheme %q", spelling), didYouMean(near))
		}
		return fail("the URL does not start with a known scheme", urlForms)
	case c.Scheme == "sqlite":
		path := strings.TrimPrefix(rest, "//")
		if path == "" || path == ":memory:" {
			return fail("the URL names no file", "write sqlite:PATH, as in sqlite:site.db")
		}
		if strings.Contains(path, "?") {
			return fail("a sqlite: URL takes no parameters", "remove the ? and what follows it")
		}
		c.URL = "sqlite:" + absolute(baseDir, path)
		return nil
	case !strings.HasPrefix(rest, "//"):
		return fail(fmt.Sprintf("the URL lacks // after %s:", spelling), urlForms)
	}
	parts := splitURL(c.Scheme + ":" + rest)
	if _, err := url.ParseQuery(parts.query); err != nil || !parts.wellFormed() {
		return fail("the URL is malformed", "check its host and port; "+escapeRemedy)
	}
	parts.editParameters(func(name, value string) (string, bool) {
		if path, _ := url.QueryUnescape(value); slices.Contains(fileParameters, name) && path != "" && path != "system" {
			value = escape(absolute(baseDir, path))
		}
		return value, true
	})
	c.URL = parts.String()
	return nil
}

// Redacted returns the URL without any password.
func (c Connection) Redacted() string {
	redacted, _ := c.redact()
	return redacted
}

// String returns the URL without any password.
func (c Connection) String() string { return c.Redacted() }

// Secrets returns the URL's passwords, as written and decoded, longest first.
func (c Connection) Secrets() []string {
	_, secrets := c.redact()
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
	slices.Sort(secrets)
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.Compact(secrets)
}

func (c Connection) redact() (redacted string, secrets []string) {
	if strings.HasPrefix(c.URL, "sqlite:") || !strings.Contains(c.URL, "://") {
		return c.URL, nil
	}
	parts := splitURL(c.URL)
	if user, password, found := strings.Cut(parts.userinfo, ":"); found {
		decoded, _ := url.PathUnescape(password)
		parts.userinfo, secrets = user, append(secrets, password, decoded)
	}
	parts.editParameters(func(name, value string) (string, bool) {
		if !isSecretParameter(name) {
			return value, true
		}
		decoded, _ := url.QueryUnescape(value)
		secrets = append(secrets, value, decoded)
		return "", false
	})
	return parts.String(), secrets
}

func isSecretParameter(name string) bool {
	name = strings.ToLower(name)
	return name == "pass" || slices.ContainsFunc([]string{"password", "passwd", "pwd", "secret", "token"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func absolute(baseDir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(baseDir, path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Database returns text that two connections share if their URLs name the same database, as whatever user.
func (c Connection) Database() string {
	parsed, err := url.Parse(c.URL)
	if c.Scheme == "sqlite" || err != nil {
		return c.Redacted()
	}
	query := parsed.Query()
	return fmt.Sprintf("%s %s %s", c.Scheme, strings.ToLower(parsed.Host)+parsed.Path,
		[]string{query.Get("host"), query.Get("port"), query.Get("socket"), query.Get("dbname"), query.Get("search_path"), query.Get("options")})
}
