package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// bucardo replicates by triggers. Its own database is on the destination's server.
type bucardo struct {
	// autokick has every commit wake the sync; without it, changes wait for a kick.
	autokick bool
}

const (
	bucardoDatabase = "bucardo"
	// bucardoNap replaces the sleeps of its loops, 0.2 to 0.5 s by default.
	bucardoNap = "0.005"
)

func (b bucardo) prepare(t *trial) error {
	if _, err := copyPipe(t); err != nil {
		return err
	}
	if err := b.install(t); err != nil {
		return err
	}
	steps := [][]string{
		{
			"set", "mcp_loop_sleep=" + bucardoNap, "ctl_sleep=" + bucardoNap, "kid_sleep=" + bucardoNap,
			"kid_nodeltarows_sleep=" + bucardoNap, "bucardo_vac=0", "log_level=terse",
			"reason_file=" + t.path("reason"), "warning_file=" + t.path("warnings"), "log_conflict_file=" + t.path("conflicts"),
		},
		append([]string{"add", "db", "source"}, bucardoLogin(t.source)...),
		append([]string{"add", "db", "copy"}, bucardoLogin(t.destination())...),
		{"add", "table", "public.items", "db=source", "relgroup=bench"},
		{"add", "sync", "bench", "relgroup=bench", "dbs=source:source,copy:target", fmt.Sprintf("autokick=%t", b.autokick)},
		{"start", "--sendmail=0", "--log-destination", t.dir},
	}
	t.later(func() error { return b.stop(t) })
	for _, step := range steps {
		if err := b.command(t.ctx, t, step...); err != nil {
			return err
		}
	}
	return b.awaitFirstRound(t)
}

// install makes Bucardo's user first, since its installer expects a server that asks for no password.
func (b bucardo) install(t *trial) error {
	s := t.destination().server
	user, password := credentials(t.destination())
	if _, err := s.admin.ExecContext(t.ctx, fmt.Sprintf("CREATE USER bucardo SUPERUSER PASSWORD '%s'", password)); err != nil {
		return err
	}
	t.later(func() error {
		dropped := s.DropDatabase(bucardoDatabase)
		_, err := s.admin.Exec("DROP USER bucardo")
		return errors.Join(dropped, err)
	})
	return b.command(t.ctx, t, "install", "--batch", "--dbuser", user, "--dbname", "postgres")
}

func (bucardo) command(ctx context.Context, t *trial, args ...string) error {
	_, password := credentials(t.destination())
	common := []string{
		"--no-bucardorc", "--dbhost", "127.0.0.1", "--dbport", fmt.Sprint(t.destination().server.Port), "--piddir", t.dir,
	}
	_, err := t.run(ctx, []string{"PGPASSWORD=" + password, "HOME=" + t.dir}, "bucardo", append(common, args...)...)
	return err
}

// awaitFirstRound kicks until a change gets through: the daemon is then up, and
// its start is no part of any timing.
func (b bucardo) awaitFirstRound(t *trial) error {
	if err := t.source.exec(t.ctx, insertItems(0, 1)); err != nil {
		return err
	}
	for range 120 {
		if err := b.kick(t); err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
		var arrived bool
		if err := t.destination().QueryRowContext(t.ctx, "SELECT EXISTS (SELECT FROM items WHERE id = 0)").Scan(&arrived); err != nil {
			return err
		}
		if arrived {
			time.Sleep(time.Second) // for the last kick to be spent
			return nil
		}
	}
	return errors.New("bucardo delivered nothing in a minute; -keep keeps its log")
}

// kick does what "bucardo kick" does, without the time that Perl takes to start.
func (bucardo) kick(t *trial) error {
	control, err := t.destination().server.open(bucardoDatabase)
	if err != nil {
		return err
	}
	defer control.Close()
	return control.exec(t.ctx, `NOTIFY bucardo, 'kick_sync_bench'`)
}

func (b bucardo) catchUp(t *trial, lastID int) (m measurement, err error) {
	if err := t.settle(); err != nil {
		return m, err
	}
	var early bool
	if err := t.destination().QueryRowContext(t.ctx, "SELECT max(id) > $1 FROM items", t.rows).Scan(&early); err != nil {
		return m, err
	}
	if early {
		return m, errors.New("bucardo delivered changes before the timing began")
	}
	if err := b.kick(t); err != nil {
		return m, err
	}
	start := time.Now()
	err = t.awaitRow(lastID)
	return measurement{elapsed: time.Since(start)}, err
}

func (bucardo) follow(*trial, context.CancelFunc) (func() (usage, error), error) {
	return func() (usage, error) { return usage{}, nil }, nil
}

// stop waits for the daemon's processes, each of which removes its file as it goes.
func (b bucardo) stop(t *trial) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	if err := b.command(ctx, t, "stop"); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if running, _ := filepath.Glob(t.path("bucardo.*.pid")); len(running) == 0 {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	pid, _ := os.ReadFile(t.path("bucardo.mcp.pid"))
	return fmt.Errorf("bucardo did not stop: %s", pid)
}

func bucardoLogin(db *database) []string {
	user, password := credentials(db)
	return []string{"dbname=" + db.name, "host=127.0.0.1", fmt.Sprintf("port=%d", db.server.Port), "user=" + user, "pass=" + password}
}
