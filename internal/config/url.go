package config

import (
	"net/url"
	"strings"
)

// urlParts is scheme://userinfo@hosts/path?query, each part as written. It stands in for
// net/url, which neither keeps the spelling nor reads all of PostgreSQL's lists of hosts.
type urlParts struct {
	scheme, userinfo, hosts, path, query string
}

func splitURL(raw string) urlParts {
	var u urlParts
	u.scheme, raw, _ = strings.Cut(raw, "://")
	raw, u.query, _ = strings.Cut(raw, "?")
	if slash := strings.IndexByte(raw, '/'); slash >= 0 {
		raw, u.path = raw[:slash], raw[slash:]
	}
	if at := strings.LastIndexByte(raw, '@'); at >= 0 {
		u.userinfo, raw = raw[:at], raw[at+1:]
	}
	u.hosts = raw
	return u
}

func (u *urlParts) String() string {
	text := u.scheme + "://"
	if u.userinfo != "" {
		text += u.userinfo + "@"
	}
	text += u.hosts + u.path
	if u.query != "" {
		text += "?" + u.query
	}
	return text
}

// wellFormed also refuses a # anywhere and an @ in the path or in a parameter's name. They
// come from a password that was not escaped, which would then be printed as something else.
func (u *urlParts) wellFormed() bool {
	for host := range strings.SplitSeq(u.hosts, ",") {
		single := *u
		single.hosts = host
		if _, err := url.Parse(single.String()); err != nil {
			return false
		}
	}
	for parameter := range strings.SplitSeq(u.query, "&") {
		if name, _, _ := strings.Cut(parameter, "="); strings.Contains(name, "@") {
			return false
		}
	}
	return !strings.Contains(u.String(), "#") && !strings.Contains(u.path, "@")
}

// editParameters replaces each parameter's value, still escaped, or drops the parameter.
func (u *urlParts) editParameters(edit func(name, value string) (edited string, keep bool)) {
	var kept []string
	for parameter := range strings.SplitSeq(u.query, "&") {
		rawName, value, hasValue := strings.Cut(parameter, "=")
		name, _ := url.QueryUnescape(rawName)
		if edited, keep := edit(name, value); keep && hasValue {
			kept = append(kept, rawName+"="+edited)
		} else if keep {
			kept = append(kept, parameter)
		}
	}
	u.query = strings.Join(kept, "&")
}

// escape makes text safe in any part of a URL but the host.
func escape(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}
