package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

var _ connector.Sifter = (*tx)(nil)

// Sift implements connector.Sifter. A statement that fails undoes only itself, so rows need no savepoints.
func (t *tx) Sift(ctx context.Context, write connector.Write) ([]record.Refusal, error) {
	byWrite := func(i int) error { return t.Write(ctx, write.Slice(i, i+1)) }
	var exists []bool
	if write.Action == connector.Upsert || write.Action == connector.InsertMissing {
		var err error
		if exists, err = t.existing(ctx, write); connector.AsRefusal(err) != nil {
			return siftEach(0, len(write.Rows), byWrite) // The server cannot even look for one of the keys.
		} else if err != nil {
			return nil, err
		}
	}
	switch {
	case t.server.mariaDB:
		return t.siftOnServer(ctx, write, exists)
	case exists == nil:
		return siftEach(0, len(write.Rows), byWrite)
	}
	return siftEach(0, len(write.Rows), func(i int) error {
		switch {
		case !exists[i]:
			return t.insert(ctx, write, write.Rows[i:i+1], "")
		case write.Action == connector.Upsert:
			return t.updateEach(ctx, write, write.Rows[i:i+1])
		default:
			return nil
		}
	})
}

// siftEach applies the rows from one index up to another, with a round trip for each.
func siftEach(from, to int, apply func(i int) error) (refused []record.Refusal, err error) {
	for i := from; i < to; i++ {
		err := apply(i)
		if refusal := connector.AsRefusal(err); refusal != nil {
			refused = append(refused, record.Refusal{Index: i, Err: refusal})
		} else if err != nil {
			return nil, err
		}
	}
	return refused, nil
}

// siftBlock is MariaDB's anonymous block, whose handler answers each error with a row, and carries
// on after a record error. Its variables would hide columns of the same names. Error 1265 has the state of a
// warning; 1105, 1196 and 4094 are remarks that may follow an error.
var siftBlock = packing{
	head: `BEGIN NOT ATOMIC
DECLARE _tidemark_row, _tidemark_last, _tidemark_number INT;
DECLARE _tidemark_state, _tidemark_message TEXT CHARACTER SET utf8mb4;
DECLARE CONTINUE HANDLER FOR SQLEXCEPTION, 1265 BEGIN
	GET DIAGNOSTICS _tidemark_last = NUMBER;
	REPEAT
		GET DIAGNOSTICS CONDITION _tidemark_last
			_tidemark_number = MYSQL_ERRNO, _tidemark_state = RETURNED_SQLSTATE, _tidemark_message = MESSAGE_TEXT;
		SET _tidemark_last = _tidemark_last - 1;
	UNTIL _tidemark_number NOT IN (1105, 1196, 4094) OR _tidemark_last = 0 END REPEAT;
	SELECT _tidemark_row, _tidemark_number, _tidemark_state, _tidemark_message;
	IF NOT (` + blamesRow() + `) THEN RESIGNAL; END IF;
END;`,
	tail: "END",
}

// blamesRow is refusalOf's test, in SQL.
func blamesRow() string {
	var numbers []string
	for _, number := range slices.Concat(slices.Collect(maps.Values(refusals))...) {
		numbers = append(numbers, fmt.Sprint(number))
	}
	return fmt.Sprintf("_tidemark_number IN (%s) OR LEFT(_tidemark_state, 2) IN ('%s')",
		strings.Join(numbers, ","), strings.Join(slices.Sorted(maps.Keys(refusalStates)), "','"))
}

func (t *tx) siftOnServer(ctx context.Context, write connector.Write, exists []bool) (refused []record.Refusal, err error) {
	note := func(values []record.Value) error {
		refusal := refusalOf(uint16(values[1].Int64()), values[2].String(), values[3].String())
		if len(values) > 4 {
			refusal = sqldb.StillReferred(write.Guard[values[4].Int64()])
		}
		refused = append(refused, record.Refusal{Index: int(values[0].Int64()), Err: refusal})
		return nil
	}
	block, insertHead := t.DB.SQL(), t.insertHead(write)
	for next := 0; next < len(write.Rows); {
		first := next
		next = t.pack(block, siftBlock, first, len(write.Rows), func(s *sqldb.Statement, i int) {
			s.Add("SET _tidemark_row = ").Int(int64(i)).Add(";")
			addStep(s, write, i, insertHead, exists != nil && exists[i])
		})
		if len(block.SQL) > t.server.longestStatement() {
			alone, err := siftEach(first, next, func(i int) error { return t.Write(ctx, write.Slice(i, i+1)) })
			if err != nil {
				return nil, err
			}
			refused = append(refused, alone...)
		} else if err := t.Session.Query(ctx, block, nil, note); err != nil {
			last := len(refused) - 1
			if connector.AsRefusal(err) == nil || last < 0 || refused[last].Err != nil {
				return nil, err
			}
			// A remark that the handler does not know hid a record error from it.
			refused[last].Err, next = connector.AsRefusal(err), refused[last].Index+1
		}
	}
	return refused, nil
}

// addStep appends the statement that applies one row, if it needs one.
func addStep(s *sqldb.Statement, write connector.Write, i int, insertHead string, exists bool) {
	row := write.Rows[i]
	switch {
	case write.Action == connector.Delete:
		addGuardedDelete(s, write, []record.Key{row.Key()})
	case write.Action == connector.Move:
		s.Update(write.Table, write.Columns, row, write.From[i].Key())
	case write.Action == connector.Update, write.Action == connector.Upsert && exists:
		s.Update(write.Table, write.Columns, row, row.Key())
	case exists:
		return
	default:
		addValues(s.Add(insertHead), write, row)
	}
	s.Add(";")
}

// addGuardedDelete answers as the handler does, with the guard's index as a fifth value.
func addGuardedDelete(s *sqldb.Statement, write connector.Write, key []record.Key) {
	for i, reference := range write.Guard {
		s.Add("IF EXISTS (").Referred(write.Table, reference, key).Add(") THEN SELECT _tidemark_row, 1451, '23000', '', ").Int(int64(i)).Add("; ELSE ")
	}
	s.Add("DELETE FROM ").Name(write.Table.Path...).Add(" WHERE ").KeyIs(write.Table, key)
	s.Add(strings.Repeat("; END IF", len(write.Guard)))
}
