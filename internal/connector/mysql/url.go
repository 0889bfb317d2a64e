package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"example.com/tidemark/internal/connector"
)

const urlRemedy = "write it as mysql://user:password@host:3306/database, with special characters percent-encoded"

var (
	parameterNames = []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "tls", "socket"}

	// driverModes gives the ssl-mode for each value of the Go driver's parameter tls.
	driverModes = map[string]string{"true": "verify_identity", "skip-verify": "required", "preferred": "preferred", "false": "disabled"}
)

// parseURL never quotes the URL in an error: a password that was not escaped may be in any part of it.
func parseURL(raw string) (*mysql.Config, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "mysql" && u.Scheme != "mariadb" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, connector.Setupf(urlRemedy, "the MySQL URL cannot be read")
	}
	parameters, err := parseParameters(u.RawQuery)
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	if config.DBName == "" {
		return nil, connector.Setupf(urlRemedy, "the MySQL URL names no database")
	}
	host := cmp.Or(u.Hostname(), "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "3306"))
	if socket := parameters["socket"]; socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	return config, configureTLS(config, host, parameters)
}

// parseParameters takes ssl-mode, ssl_mode and sslmode as one name, and likewise the others.
func parseParameters(query string) (map[string]string, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, connector.Setupf(urlRemedy, "the parameters of the MySQL URL cannot be read")
	}
	bare := strings.NewReplacer("-", "", "_", "").Replace
	parameters := map[string]string{}
	for given := range values {
		known := slices.IndexFunc(parameterNames, func(name string) bool { return strings.EqualFold(bare(name), bare(given)) })
		if known < 0 {
			return nil, connector.Setupf("use only "+strings.Join(parameterNames, ", "), "the MySQL URL has an unknown parameter")
		}
		parameters[parameterNames[known]] = values.Get(given)
	}
	return parameters, nil
}

func tlsMode(parameters map[string]string) (string, error) {
	mode := strings.ReplaceAll(strings.ToLower(parameters["ssl-mode"]), "-", "_")
	if value, given := parameters["tls"]; given {
		if mode != "" {
			return "", connector.Setupf("keep one of them", "the MySQL URL has both tls and ssl-mode")
		}
		if mode = driverModes[value]; mode == "" {
			return "", connector.Setupf("use true, skip-verify, preferred or false", "the MySQL URL has an unknown value for tls")
		}
	}
	if mode == "" && parameters["ssl-ca"] != "" {
		return "verify_ca", nil // As MySQL's own client does.
	}
	return cmp.Or(mode, "preferred"), nil
}

func configureTLS(config *mysql.Config, host string, parameters map[string]string) error {
	mode, err := tlsMode(parameters)
	if err != nil || mode == "disabled" {
		return err
	}
	settings := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "verify_identity"}
	switch mode {
	case "preferred":
		config.AllowFallbackToPlaintext = true
	case "verify_ca":
		settings.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, settings.RootCAs) }
	case "required", "verify_identity":
	default:
		return connector.Setupf("use disabled, preferred, required, verify_ca or verify_identity", "the MySQL URL has an unknown ssl-mode")
	}
	if file := parameters["ssl-ca"]; file != "" {
		pem, err := os.ReadFile(file)
		if settings.RootCAs = x509.NewCertPool(); err == nil && !settings.RootCAs.AppendCertsFromPEM(pem) {
			err = errors.New("it holds no certificate")
		}
		if err != nil {
			return connector.Setupf("name a PEM file of certificates", "read ssl-ca: %w", err)
		}
	}
	if parameters["ssl-cert"] != "" || parameters["ssl-key"] != "" {
		certificate, err := tls.LoadX509KeyPair(parameters["ssl-cert"], parameters["ssl-key"])
		if err != nil {
			return connector.Setupf("name the PEM files of a certificate and of its key", "read ssl-cert and ssl-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	config.TLS = settings
	return nil
}

// verifyChain checks who signed the server's certificate, but not which host it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
