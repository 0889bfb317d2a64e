package sqldb

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"example.com/tidemark/internal/connector"
)

// LedgerTable holds each destination's marks. The row of connector.PositionMark also holds its epoch.
const LedgerTable = connector.OwnPrefix + "position"

// ledgerCreation serialises CREATE TABLE IF NOT EXISTS, which can fail when it races with itself.
var ledgerCreation sync.Mutex

// Claim implements connector.Ledger.
func (db *DB) Claim(ctx context.Context, id string) (epoch int64, marks connector.Marks, err error) {
	claim := func(session Session) error {
		epoch, marks, err = db.claim(ctx, session, id)
		return err
	}
	if err = db.Transact(ctx, claim); err != nil && connector.Classify(err) == connector.Setup {
		if err = db.createLedger(ctx); err == nil {
			err = db.Transact(ctx, claim)
		}
	}
	if err != nil && db.Dialect.Denied(err) {
		err = fmt.Errorf("%w: %w", connector.ErrNoLedger, err)
	}
	return epoch, marks, err
}

func (db *DB) createLedger(ctx context.Context) error {
	ledgerCreation.Lock()
	defer ledgerCreation.Unlock()
	ctx, cancel := context.WithTimeout(ctx, db.Timeout)
	defer cancel()
	return db.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+LedgerTable+" "+db.Dialect.LedgerColumns)
}

// claim waits on the position's row for any commit that an earlier claimant has in flight.
func (db *DB) claim(ctx context.Context, session Session, id string) (epoch int64, marks connector.Marks, err error) {
	matched, err := session.Exec(ctx, db.SQL("UPDATE ", LedgerTable, " SET epoch = epoch + 1").whereMark(id, connector.PositionMark))
	if err == nil && matched == 0 {
		_, err = session.Exec(ctx, db.insertMark(id, connector.PositionMark, 1, ""))
	}
	if err != nil {
		return 0, nil, err
	}
	return db.readMarks(ctx, session, id)
}

// Peek implements connector.Ledger.
func (db *DB) Peek(ctx context.Context, id string) (connector.Marks, error) {
	session, err := db.Session(ctx, Single)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	_, marks, err := db.readMarks(ctx, session, id)
	if err != nil && connector.Classify(err) == connector.Setup && !db.Dialect.Denied(err) {
		err = nil // The table is missing.
	}
	return marks, err
}

func (db *DB) readMarks(ctx context.Context, session Session, id string) (epoch int64, marks connector.Marks, err error) {
	rows, err := Strings(ctx, session, db.SQL("SELECT mark, value, epoch FROM ", LedgerTable, " WHERE id = ").Text(id))
	marks = connector.Marks{}
	for _, row := range rows {
		if row[1] != "" {
			marks[row[0]] = row[1]
		}
		if row[0] == connector.PositionMark {
			epoch, err = strconv.ParseInt(row[2], 10, 64)
		}
	}
	return epoch, marks, err
}

// record locks the position's row, checks its epoch and sets the marks.
func (db *DB) record(ctx context.Context, session Session, progress connector.Progress) error {
	s := db.SQL("UPDATE ", LedgerTable, " SET value = ")
	if position, moved := progress.Marks[connector.PositionMark]; moved {
		s.Text(position)
	} else {
		s.Add("value")
	}
	matched, err := session.Exec(ctx, s.whereMark(progress.ID, connector.PositionMark).Add(" AND epoch = ").Int(progress.Epoch))
	if err != nil {
		return err
	}
	if matched == 0 {
		return connector.ErrFenced
	}
	for mark, value := range progress.Marks {
		if mark == connector.PositionMark {
			continue
		}
		_, err := session.Exec(ctx, db.SQL("DELETE FROM ", LedgerTable).whereMark(progress.ID, mark))
		if err == nil && value != "" {
			_, err = session.Exec(ctx, db.insertMark(progress.ID, mark, progress.Epoch, value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Statement) whereMark(id, mark string) *Statement {
	return s.Add(" WHERE id = ").Text(id).Add(" AND mark = ").Text(mark)
}

func (db *DB) insertMark(id, mark string, epoch int64, value string) *Statement {
	s := db.SQL("INSERT INTO ", LedgerTable, " (id, mark, epoch, value) VALUES (")
	return s.Text(id).Add(", ").Text(mark).Add(", ").Int(epoch).Add(", ").Text(value).Add(")")
}

// Release implements connector.Ledger.
func (db *DB) Release(ctx context.Context, id string) error {
	// Reaching the server first means that a Setup error below is about the table: it is
	// missing, or not this user's to change, and so holds nothing of theirs.
	if _, err := db.Strings(ctx, db.SQL("SELECT 1")); err != nil {
		return err
	}
	var others [][]string
	err := db.Transact(ctx, func(session Session) (err error) {
		if _, err = session.Exec(ctx, db.SQL("DELETE FROM ", LedgerTable, " WHERE id = ").Text(id)); err == nil {
			others, err = Strings(ctx, session, db.SQL("SELECT 1 FROM ", LedgerTable, " LIMIT 1"))
		}
		return err
	})
	if err == nil && len(others) == 0 {
		err = db.Exec(ctx, "DROP TABLE "+LedgerTable)
	}
	if err != nil && connector.Classify(err) != connector.Setup {
		return err
	}
	return nil
}
