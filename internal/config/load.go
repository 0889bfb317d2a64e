package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Load reads and checks a configuration file. Its error joins an *Error for each mistake.
func Load(path string) (*Config, error) {
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{Place{File: path}, "there is no such file", "create it, or name another with -c FILE"}
	}
	if err != nil {
		if inner := errors.Unwrap(err); inner != nil {
			err = inner
		}
		return nil, &Error{Place{File: path}, fmt.Sprintf("cannot read the file: %v", err), "name a readable file with -c FILE"}
	}
	return parse(path, data, os.LookupEnv)
}

// readFile stops one byte past the limit.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return data, err
}

func parse(path string, data []byte, lookupEnv func(string) (string, bool)) (*Config, error) {
	config := &Config{Path: absolute("", path), Connections: map[string]*Connection{}}
	r := &reader{file: path, folder: filepath.Dir(config.Path), lookupEnv: lookupEnv, config: config}
	config.State = filepath.Join(r.folder, ".tidemark")
	if body := r.parseYAML(data); body != nil {
		if root, usable := r.buildTree(body); usable {
			r.readRoot(root)
		}
	}
	if r.failed() {
		return nil, r.err()
	}
	return config, nil
}

func (r *reader) readRoot(root *node) {
	r.readKeys(root, "the file", root.place,
		optional("state", into(&r.config.State, r.state)),
		required("connections", "{erp: 'postgres://USER@HOST/DATABASE'}", r.connections),
		required("broadcasts", "{customers: {from: erp/customers, to: shop}}", r.broadcasts),
		unsupported("log"), unsupported("listen"), unsupported("tls"), unsupported("tokens"),
		unsupported("syncs"), unsupported("feeds"), unsupported("jobs"),
		unsupported("queues"), unsupported("exchanges"), unsupported("alerts"),
	)
}

func (r *reader) state(n *node) string {
	folder := r.text(n)
	if strings.Contains(folder, "://") {
		r.fail(n.place, "this version does not support a URL as state", "name a folder, as in state: .tidemark")
	}
	return absolute(r.folder, folder)
}

// builtIn names the connections that need no declaration.
var builtIn = []string{"queue", "exchange", "hook", "feed"}

func (r *reader) connections(n *node) {
	for _, e := range r.entries(n, "NAME: URL") {
		r.checkName(e, "connection")
		if slices.Contains(builtIn, e.name) {
			r.fail(e.place, fmt.Sprintf("the connection name %q is reserved", e.name),
				"choose a name other than "+strings.Join(builtIn, ", "))
		}
		r.config.Connections[e.name] = r.connection(e)
	}
}

func (r *reader) connection(e entry) *Connection {
	c := &Connection{Name: e.name, Place: e.place, Timeout: defaultTimeout}
	readURL := func(n *node) {
		if raw := r.textWith(n, intoURL); raw != "" {
			if mistake := c.setURL(strings.TrimSpace(raw), r.folder); mistake != nil {
				mistake.Place = n.place
				r.mistakes = append(r.mistakes, mistake)
			}
		}
	}
	if e.value.shape != object {
		readURL(e.value)
		return c
	}
	r.readKeys(e.value, "connection "+quote(e.name), e.place,
		required("url", "postgres://USER@HOST/DATABASE", readURL),
		optional("timeout", into(&c.Timeout, r.duration)),
		unsupported("headers"), unsupported("secret"), unsupported("oauth"), unsupported("rate"),
		unsupported("resources"), unsupported("token"), unsupported("client_id"), unsupported("client_secret"),
		unsupported("username"), unsupported("private_key"), unsupported("from"),
	)
	return c
}
