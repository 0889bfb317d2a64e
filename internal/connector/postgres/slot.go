package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pglogrepl"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// logCapturer implements connector.Capturer with a publication and a logical replication slot, both named by slotName.
type logCapturer struct{ *Connector }

func slotName(id string) string { return connector.OwnPrefix + id }

// logPosition is the Position of a block.
type logPosition struct {
	// LSN is a place in the WAL before which every commit has been appended. The slot is never confirmed past it.
	LSN pglogrepl.LSN `json:"lsn"`
	// Sent is how many changes have been appended of the transaction that commits at Commit, where a block ends inside one.
	Sent   int64         `json:"sent,omitempty"`
	Commit pglogrepl.LSN `json:"commit,omitempty"`
	// Stamps has the tables that have been published without a break.
	Stamps map[string]string `json:"stamps"`
}

func (p *logPosition) block() *record.Block {
	text, _ := json.Marshal(p) // Plain fields always marshal.
	return &record.Block{Position: text, Open: p.Sent > 0}
}

// survey stamps each published table with the ids of its entry in the publication and of the transactions that wrote them.
func (c logCapturer) survey(ctx context.Context, capture connector.Capture) (map[string]string, error) {
	return c.stamps(ctx, capture.Tables, func(table *connector.Table) string {
		return `SELECT to_hex(hashtext(concat(r.oid, ':', r.xmin, ':', p.xmin))) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
			WHERE p.pubname = ` + literal(slotName(capture.ID)) + ` AND r.prrelid = ` + c.regclass(table) + `
			AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate`
	})
}

func (c logCapturer) Open(ctx context.Context, capture connector.Capture, stored []byte, sink connector.Sink) (connector.Stream, error) {
	var position logPosition
	if stored != nil {
		if err := json.Unmarshal(stored, &position); err != nil {
			return nil, fmt.Errorf("read the capture's position: %w", err)
		}
	}
	reason, err := c.slotFault(ctx, capture.ID, position.LSN)
	if err != nil {
		return nil, err
	}
	if reason != "" {
		// The position is forgotten first, so that a crash cannot pair it with the new slot.
		if position = (logPosition{}); stored != nil {
			err = sink.Append(ctx, position.block())
		}
		if err == nil {
			position.LSN, err = c.recreate(ctx, capture)
		}
	} else {
		reason, err = "it was not in the publication all the while", c.publish(ctx, capture)
	}
	if err != nil {
		return nil, err
	}
	stamps, err := c.survey(ctx, capture)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(stamps, position.Stamps) {
		gap := &record.Gap{Reason: reason}
		for _, table := range capture.Tables {
			if stamps[table.Table] != position.Stamps[table.Table] {
				gap.Tables = append(gap.Tables, table.Table)
			}
		}
		position.Stamps = stamps
		block := position.block()
		block.Gap = gap
		if err := sink.Append(ctx, block); err != nil {
			return nil, err
		}
	}
	return c.newStream(ctx, capture, position, sink)
}

// slotFault says why the slot cannot carry on from a place in the WAL, or returns "".
func (c logCapturer) slotFault(ctx context.Context, id string, from pglogrepl.LSN) (string, error) {
	if from == 0 {
		return "its capture is new", nil
	}
	name, lsn := literal(slotName(id)), literal(from.String())+"::pg_lsn"
	reason, err := c.Column(ctx, c.SQL(`SELECT CASE
		WHEN s.slot_name IS NULL THEN 'the replication slot was dropped'
		WHEN s.wal_status = 'lost' THEN 'the server removed WAL that the replication slot needed'
		WHEN s.confirmed_flush_lsn > `, lsn, ` THEN 'the replication slot is ahead of the log: it was recreated, or the state folder was restored'
		WHEN pg_current_wal_lsn() < `, lsn, ` THEN 'the source was restored from a backup'
		WHEN NOT EXISTS (SELECT FROM pg_publication WHERE pubname = `, name, ` AND pubinsert AND pubupdate AND pubdelete AND pubtruncate)
			THEN 'the publication was dropped or altered'
		END FROM (SELECT) one LEFT JOIN pg_replication_slots s ON s.slot_name = `, name, ` AND s.database = current_database()`))
	if err != nil {
		return "", err
	}
	return reason[0], nil
}

// recreate makes the publication and then the slot, which waits for the transactions now open.
func (c logCapturer) recreate(ctx context.Context, capture connector.Capture) (pglogrepl.LSN, error) {
	if err := c.Remove(ctx, capture.ID); err != nil {
		return 0, err
	}
	name, tables := slotName(capture.ID), c.SQL()
	tables.Each(len(capture.Tables), ", ", func(i int) { tables.Name(capture.Tables[i].Path...) })
	if err := c.Exec(ctx, briefLocks+"CREATE PUBLICATION "+name+" FOR TABLE "+tables.String()+" WITH (publish_via_partition_root = true)"); err != nil {
		return 0, fmt.Errorf("create the publication: %w", err)
	}
	lsn, err := c.Column(ctx, c.SQL("SELECT lsn FROM pg_create_logical_replication_slot(", literal(name), ", 'pgoutput')"))
	if err != nil {
		return 0, fmt.Errorf("create the replication slot: %w", err)
	}
	return pglogrepl.ParseLSN(lsn[0])
}

// publish makes the publication hold exactly the capture's tables.
func (c logCapturer) publish(ctx context.Context, capture connector.Capture) error {
	name, wanted := slotName(capture.ID), c.SQL()
	wanted.Each(len(capture.Tables), ", ", func(i int) { wanted.Add(c.regclass(capture.Tables[i])) })
	published := "SELECT prrelid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE p.pubname = " + literal(name)
	all := "SELECT unnest(ARRAY[" + wanted.String() + "]::oid[])"
	edits, err := c.Strings(ctx, c.SQL("SELECT 'ADD', oid::regclass FROM (", all, " EXCEPT ", published, ") t(oid) UNION ALL ",
		"SELECT 'DROP', oid::regclass FROM (", published, " EXCEPT ", all, ") t(oid)"))
	if err != nil {
		return err
	}
	for _, edit := range edits {
		// The lock waits out transactions that have written to the table: their changes would not be published.
		script := briefLocks + "ALTER PUBLICATION " + name + " " + edit[0] + " TABLE " + edit[1]
		if edit[0] == "ADD" {
			script += "; LOCK TABLE " + edit[1] + " IN SHARE MODE"
		}
		if err := c.Exec(ctx, script); err != nil {
			return fmt.Errorf("alter the publication: %w", err)
		}
	}
	return nil
}

func (c logCapturer) Remove(ctx context.Context, id string) error {
	name := slotName(id)
	slot := " FROM pg_replication_slots WHERE slot_name = " + literal(name)
	var err error
	// A reader that has just gone holds the slot for a moment longer.
	for _, pause := range []time.Duration{0, 20, 50, 100, 300, 1000} {
		time.Sleep(pause * time.Millisecond)
		if err = c.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name)"+slot); !hasState(err, objectInUse) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("drop the replication slot: %w", err)
	}
	return c.Exec(ctx, briefLocks+"DROP PUBLICATION IF EXISTS "+name)
}

const objectInUse = "55006"
