package sqlite_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqlite"
	"example.com/tidemark/internal/record"
)

func (f *fixture) journalMode() string {
	f.Helper()
	mode, err := f.Column(f.ctx, f.SQL("PRAGMA journal_mode"))
	f.must(err)
	return mode[0]
}

func (f *fixture) count(table string) string {
	f.Helper()
	count, err := f.Column(f.ctx, f.SQL("SELECT count(*) FROM ", table))
	f.must(err)
	return count[0]
}

// newFile returns a file in rollback mode that only the connector has open.
func newFile(t *testing.T, script string) (f *fixture, path string) {
	path = filepath.Join(t.TempDir(), "site.db")
	f = openPath(t, path, 2*time.Second)
	f.must(os.WriteFile(path, nil, 0o600))
	f.must(f.Exec(f.ctx, script))
	return f, path
}

func TestOpenWantsAnAbsolutePath(t *testing.T) {
	for _, url := range []string{"sqlite:", "sqlite:site.db", "sqlite::memory:", "/site.db"} {
		if _, err := sqlite.Open(url, time.Second); err == nil || connector.Classify(err) != connector.Setup {
			t.Errorf("%s: got %v, want a setup error", url, err)
		}
	}
}

func TestMissingFileIsCreatedOnlyByWriting(t *testing.T) {
	const name = "a b?mode=ro#é%41&.db"
	for how, create := range map[string]func(*fixture) error{
		"Create": func(f *fixture) error { return f.Create(f.ctx, idSchema("t"), false) },
		"Claim":  func(f *fixture) error { _, _, err := f.Claim(f.ctx, "a"); return err },
	} {
		folder := t.TempDir()
		f := openPath(t, filepath.Join(folder, name), time.Second)
		_, err := f.Tables(f.ctx)
		f.wantError(err, connector.Setup, name)
		_, err = f.Describe(f.ctx, "t")
		f.equal("Describe wraps ErrNoTable", errors.Is(err, connector.ErrNoTable), true)
		f.wantError(f.Permit(f.ctx, "t", connector.NeedSelect), connector.Setup, name)
		f.must(f.Permit(f.ctx, "t", connector.NeedCreate|connector.NeedInsert))
		_, err = f.Begin(f.ctx)
		f.wantError(err, connector.Setup, name)
		before, versionErr := f.Version(f.ctx)
		_, designErr := f.Design(f.ctx, idSchema("t"))
		_, installedErr := f.Installed(f.ctx)
		f.must(errors.Join(versionErr, designErr, installedErr, f.Release(f.ctx, "a"), f.Capturer(connector.Triggers).Remove(f.ctx, "a")))
		files, err := os.ReadDir(folder)
		f.must(err)
		f.equal("files before "+how, len(files), 0)

		f.must(create(f))
		_, err = os.Stat(filepath.Join(folder, name))
		f.must(err)
		f.equal("journal mode", f.journalMode(), "wal")
		after, err := f.Version(f.ctx)
		f.must(err)
		f.equal("the version changes", after != before, true)
	}
}

func TestUnusableFiles(t *testing.T) {
	folder := t.TempDir()
	nowhere := openPath(t, filepath.Join(folder, "missing", "a.db"), time.Second)
	nowhere.wantError(nowhere.Permit(nowhere.ctx, "t", connector.NeedCreate), connector.Setup, "create that folder")
	nowhere.wantError(nowhere.Create(nowhere.ctx, idSchema("t"), false), connector.Setup, "folder exists")

	f, path := newFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	good, err := os.ReadFile(path)
	f.must(err)
	for words, content := range map[string][]byte{
		"not a database": bytes.Repeat([]byte("plain text\n"), 100),
		"malformed":      append(good[:100:100], bytes.Repeat([]byte{0xff}, len(good)-100)...),
	} {
		path := filepath.Join(folder, words)
		f.must(os.WriteFile(path, content, 0o600))
		bad := openPath(t, path, time.Second)
		_, err := bad.Tables(f.ctx)
		f.wantError(err, connector.Setup, words)
		f.wantError(bad.Create(f.ctx, idSchema("u"), false), connector.Setup, words)
		after, err := os.ReadFile(path)
		f.must(err)
		f.equal("the file is untouched", bytes.Equal(after, content), true)
	}
	_, err = openPath(t, folder, time.Second).Tables(f.ctx)
	f.wantError(err, connector.Setup, "is a folder")
}

func TestReadOnlyFile(t *testing.T) {
	f, path := newFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	f.Close()
	content, err := os.ReadFile(path)
	f.must(err)
	if os.Geteuid() == 0 {
		content[18] = 3 // Root may write any file, but SQLite will not write one of a later format.
	}
	f.must(os.WriteFile(path, content, 0o600))
	f.must(os.Chmod(path, 0o400))
	f = openPath(t, path, time.Second)
	f.must(f.Permit(f.ctx, "t", connector.NeedSelect))
	f.wantError(f.Permit(f.ctx, "t", connector.NeedInsert), connector.Setup, "read-only")
	f.wantError(f.write(f.describe("t"), connector.Insert, "1"), connector.Setup, "right to write")
}

func TestLockIsAnOutage(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	impatient := openPath(t, f.db.URL[len("sqlite:"):], 50*time.Millisecond)
	application, err := f.db.SQL.Begin()
	f.must(err)
	f.wantError(impatient.write(f.describe("t"), connector.Insert, "1"), connector.Outage, "locked")
	f.must(application.Rollback())
	f.must(impatient.write(f.describe("t"), connector.Insert, "1"))
}

func TestReplacedFileIsNoticed(t *testing.T) {
	f, path := newFile(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	table := f.describe("t")
	epoch, _, err := f.Claim(f.ctx, "a")
	f.must(err)
	progress := connector.Progress{ID: "a", Epoch: epoch}
	f.must(f.Exec(f.ctx, "VACUUM INTO '"+path+".backup'"))
	f.must(f.commit(writeOf(table, connector.Insert, "1"), progress))

	f.must(os.Rename(path+".backup", path))
	_, err = f.Tables(f.ctx)
	f.wantError(err, connector.Outage, "replaced")
	f.equal("rows in the new file", f.count("t"), "0")
	f.wantError(f.commit(writeOf(table, connector.Insert, "2"), progress), connector.Outage, "replaced")
	progress.Epoch, _, err = f.Claim(f.ctx, "a")
	f.must(err)
	f.must(f.commit(writeOf(table, connector.Insert, "2"), progress))

	tx, err := f.Begin(f.ctx)
	f.must(err)
	f.must(tx.Write(f.ctx, writeOf(table, connector.Insert, "3")))
	f.must(os.Remove(path))
	f.wantError(tx.Commit(f.ctx, progress), connector.Setup, "does not exist")
	f.must(f.Create(f.ctx, idSchema("t"), false))
	f.equal("rows in the third file", f.count("t"), "0")
}

func TestWALOfAReplacedFileIsNotApplied(t *testing.T) {
	path := filepath.Join(t.TempDir(), "site.db")
	f := openPath(t, path, time.Second)
	f.must(f.Create(f.ctx, idSchema("t"), false))
	f.must(f.Exec(f.ctx, "VACUUM INTO '"+path+".backup'", "INSERT INTO t VALUES (1)"))
	f.must(os.Rename(path+".backup", path))
	_, err := f.Tables(f.ctx)
	f.wantError(err, connector.Outage, "replaced")
	_, err = f.Tables(f.ctx)
	f.wantError(err, connector.Setup, "-wal")
	f.must(errors.Join(os.Remove(path+"-wal"), os.Remove(path+"-shm")))
	f.equal("rows", f.count("t"), "0")

	f.must(os.Remove(path))
	f.must(f.Create(f.ctx, idSchema("t"), false))
	f.must(f.Exec(f.ctx, "INSERT INTO t VALUES (1)"))
	f.must(os.Remove(path))
	f.must(f.Create(f.ctx, idSchema("t"), false))
	f.equal("rows after a file in WAL mode was deleted", f.count("t"), "0")
}

// Each row is written while its Read is still going on, and the table is larger than a spool's memory.
func TestLoadWithinOneFile(t *testing.T) {
	for _, mode := range []string{"delete", "wal"} {
		f, _ := newFile(t, "PRAGMA journal_mode = "+mode+`; CREATE TABLE t (id INTEGER PRIMARY KEY, v BLOB);
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 24) INSERT INTO t SELECT i, randomblob(500000) FROM n`)
		source := f.describe("t")
		schema := *source.Schema
		schema.Table = "copy"
		f.must(f.Create(f.ctx, &schema, false))
		target, middle := f.describe("copy"), record.Key{record.IntValue(20)}
		var group errgroup.Group
		for _, span := range []connector.Range{{Through: middle}, {After: middle}} {
			group.Go(func() error {
				return f.Read(f.ctx, source, span, func(values []record.Value) error {
					batch := record.NewBatch(target.Schema)
					batch.AddRow(record.Loaded, 0, values)
					return f.commit(connector.Write{Table: target, Columns: target.AllColumns(), Rows: batch.Rows()}, connector.Progress{})
				})
			})
		}
		f.must(group.Wait())
		f.equal("equal rows", f.count("t JOIN copy USING (id, v)"), "24")
		f.equal("journal mode", f.journalMode(), mode)
	}
}

func TestSeveralDestinationsShareAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "site.db")
	var group errgroup.Group
	for destination := range 6 {
		f, name := openPath(t, path, 10*time.Second), fmt.Sprint("t", destination)
		group.Go(func() error {
			epoch, _, claimErr := f.Claim(f.ctx, name)
			createErr := f.Create(f.ctx, idSchema(name), false)
			table, err := f.Describe(f.ctx, name)
			err = errors.Join(claimErr, createErr, err)
			for id := 0; id < 20 && err == nil; id++ {
				err = f.commit(writeOf(table, connector.Insert, strconv.Itoa(id)), connector.Progress{ID: name, Epoch: epoch})
			}
			return err
		})
	}
	f := openPath(t, path, time.Second)
	f.must(group.Wait())
	for destination := range 6 {
		f.equal("rows", f.count(fmt.Sprint("t", destination)), "20")
	}
}
