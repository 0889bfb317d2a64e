package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/connector/sqldb"
	"example.com/tidemark/internal/record"
)

// siftProgram tries each row on the server, and leaves the refusals in a setting of the
// transaction. Its blanks are the rows, the statements for one row, and the SQLSTATEs that blame it.
const siftProgram = `#variable_conflict use_column
DECLARE
	tidemark_row record;
	tidemark_refused json[] := '{}';
	tidemark_column text;
	tidemark_detail text;
BEGIN
	FOR tidemark_row IN SELECT * FROM %s LOOP
		BEGIN
			%s;
			SET CONSTRAINTS ALL IMMEDIATE;
			SET CONSTRAINTS ALL DEFERRED;
		EXCEPTION WHEN %s THEN
			GET STACKED DIAGNOSTICS tidemark_column = COLUMN_NAME, tidemark_detail = PG_EXCEPTION_DETAIL;
			tidemark_refused := tidemark_refused || json_build_object(
				'row', tidemark_row.n, 'state', SQLSTATE, 'column', tidemark_column, 'message', SQLERRM, 'detail', tidemark_detail);
		END;
	END LOOP;
	PERFORM set_config('tidemark.refused', array_to_json(tidemark_refused)::text, true);
END`

// Sift implements connector.Sifter in two round trips.
func (t *tx) Sift(ctx context.Context, write connector.Write) ([]record.Refusal, error) {
	columns := sentColumns(write)
	// A DO block takes no parameters, so the arrays reach it as settings.
	send, rows, one := t.DB.SQL("SELECT "), t.DB.SQL("unnest("), t.DB.SQL("(SELECT ")
	var params [][]byte
	var names []string
	for i, column := range columns {
		name, array := "c"+strconv.Itoa(column), carrier(write.Table, column)+"[]"
		if i > 0 {
			send.Add(", ")
			rows.Add(", ")
			one.Add(", ")
		}
		send.Add("set_config('tidemark.", name, "', $", strconv.Itoa(i+1), "::", array, "::text, true) IS NULL")
		rows.Add("current_setting('tidemark.", name, "')::", array)
		one.Add("tidemark_row.", name, " AS ", name)
		params, names = append(params, arrayParam(write, column)), append(names, name)
	}
	rows.Add(") WITH ORDINALITY r(", strings.Join(names, ", "), ", n)")
	statements := t.statements(write, one.Add(") u").String())
	if len(statements) == 0 {
		return nil, nil
	}
	for i, statement := range statements {
		if strings.HasSuffix(statement, "::int END") {
			statements[i] += " INTO tidemark_column"
		}
	}
	if _, err := t.session.execParams(ctx, send.String(), params, false); err != nil {
		return nil, err
	}
	program := fmt.Sprintf(siftProgram, rows, strings.Join(statements, ";\n"), refusalStates())
	result, err := sqldb.Strings(ctx, t.session, t.DB.SQL("DO ", literal(program), "; SELECT current_setting('tidemark.refused')"))
	if err != nil {
		return nil, err
	}
	return parseRefusals(result[0][0])
}

// refusalStates lists refusalKinds as PL/pgSQL conditions. A state that ends in 000 stands for its class.
func refusalStates() string {
	var conditions []string
	for _, state := range slices.Sorted(maps.Keys(refusalKinds)) {
		conditions = append(conditions, "SQLSTATE '"+(state + "000")[:5]+"'")
	}
	return strings.Join(conditions, " OR ")
}

func parseRefusals(text string) ([]record.Refusal, error) {
	var found []struct {
		Row                            int
		State, Column, Message, Detail string
	}
	if err := json.Unmarshal([]byte(text), &found); err != nil {
		return nil, err
	}
	refusals := make([]record.Refusal, len(found))
	for i, f := range found {
		kind, known := byState(refusalKinds, f.State)
		if !known {
			kind = record.Rejected
		}
		refusals[i] = record.Refusal{Index: f.Row - 1, Err: refusal(kind, f.Column, f.Message, f.Detail)}
	}
	return refusals, nil
}
