package config

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestParseConnection(t *testing.T) {
	for _, c := range []struct {
		raw, url, redacted string
		secrets            []string
	}{
		{"postgresql://u:p%40w@h:1/d", "postgres://u:p%40w@h:1/d", "postgres://u@h:1/d", []string{"p%40w", "p@w"}},
		{"MariaDB://u:p@w@h/d", "mysql://u:p@w@h/d", "mysql://u@h/d", []string{"p@w"}},
		{"postgres://h/d?password=a+b&x=1&sslpassword=k", "", "postgres://h/d?x=1", []string{"a b", "a+b", "k"}},
		{"postgres://u@a:1,[::1]:2/d", "", "", nil},
		{"postgres:///d?host=/run/postgresql&user=a@b", "", "", nil},
		{"postgres://h/d?sslrootcert=ca.pem", "postgres://h/d?sslrootcert=%2Fbase%2Fca.pem", "", nil},
		{"postgres://h/d?sslrootcert=system", "", "", nil},
		{"sqlite:a b%.db", "sqlite:/base/a b%.db", "", nil},
		{"sqlite://../a.db", "sqlite:/a.db", "", nil},
		{"sqlite:///var/a.db", "sqlite:/var/a.db", "", nil},
	} {
		if c.url == "" {
			c.url = c.raw
		}
		if c.redacted == "" {
			c.redacted = c.url
		}
		got, err := ParseConnection("source", c.raw, "/base")
		if err != nil {
			t.Fatalf("%s: %v", c.raw, err)
		}
		if got.URL != c.url || fmt.Sprint(got) != c.redacted || !slices.Equal(got.Secrets(), c.secrets) {
			t.Errorf("%s: got %s, %s, %q", c.raw, got.URL, got, got.Secrets())
		}
	}
	_, err := ParseConnection("source", "site.db", "/base")
	if want := `connection "source": the URL does not start with a known scheme; ` + urlForms; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAnyValueKeepsItsPlaceInAURL(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a@:/?#%&=+ ${}'"]*`)).Draw(t, "value")
		env := map[string]string{"V": value, "HOST": "[::1]:5432", "BASE": "postgres://app"}
		text := withConnection("${BASE}:${V}@${HOST}/d${V}?application_name=${V}")
		config, err := parse("t.yaml", []byte(text), func(name string) (string, bool) { return env[name], true })
		if err != nil {
			t.Fatal(err)
		}
		connection := config.Connections["erp"]
		got, err := url.Parse(connection.URL)
		if err != nil {
			t.Fatal(err)
		}
		password, _ := got.User.Password()
		if password != value || got.Host != env["HOST"] || got.Path != "/d"+value || got.Query().Get("application_name") != value {
			t.Fatalf("got %s", connection.URL)
		}
		if value != "" && !slices.Contains(connection.Secrets(), value) {
			t.Fatalf("the secrets are %q", connection.Secrets())
		}
	})
}
