package testdb

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// folder is a server's temporary directory, with the account that runs in it.
type folder struct {
	dir   string
	owner *syscall.Credential // nil unless we are root

	janitor  *exec.Cmd
	lifeline io.Closer
	removal  sync.Once
}

// janitorScript removes the folder once its input closes, which happens however
// this process ends. The pause lets the server die first.
const janitorScript = `read -r _; [ -d "$0" ] || exit 0; sleep 2; rm -rf "$0"`

// newFolder makes a folder for a server that, under root, runs as account.
func newFolder(label, account string) (*folder, error) {
	owner, err := unprivileged(account)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "tidemark-"+label+"-")
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, owner: owner, janitor: exec.Command("sh", "-c", janitorScript, dir)}
	f.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err = f.own(dir); err == nil {
		f.lifeline, err = f.janitor.StdinPipe()
	}
	if err == nil {
		err = f.janitor.Start()
	}
	if err != nil {
		_ = os.Remove(dir)
		return nil, err
	}
	return f, nil
}

// unprivileged picks who runs a server, since none of them will run as root.
func unprivileged(account string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup(account)
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return nil, fmt.Errorf("find a user to run the server as: %w", err)
		}
	}
	uid, err := strconv.ParseInt(u.Uid, 10, 64)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.ParseInt(u.Gid, 10, 64)
	if err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) own(path string) error {
	if f.owner == nil {
		return nil
	}
	return os.Chown(path, int(f.owner.Uid), int(f.owner.Gid))
}

// write creates a file that only the server's account can read.
func (f *folder) write(name, content string) error {
	if err := os.WriteFile(f.path(name), []byte(content), 0o600); err != nil {
		return err
	}
	return f.own(f.path(name))
}

func (f *folder) remove() {
	f.removal.Do(func() {
		_ = os.RemoveAll(f.dir)
		_ = f.lifeline.Close()
		_ = f.janitor.Wait()
	})
}
