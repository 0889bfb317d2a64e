package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

const (
	longestName     = 64
	widestDecimal   = 65
	longestFraction = 30
	longestChar     = 255
	mostColumns     = 1017
	mostKeyColumns  = 16
)

// Design implements connector.Writer.
func (c *Connector) Design(ctx context.Context, schema *record.Schema) (*connector.Table, error) {
	if err := checkNames(schema); err != nil {
		return nil, err
	}
	server, err := c.server(ctx)
	if err != nil {
		return nil, err
	}
	collations, err := c.knownCollations(ctx, schema)
	if err != nil {
		return nil, err
	}
	d := &designer{server: server, collations: collations, schema: schema}
	for _, column := range schema.Columns {
		d.natives = append(d.natives, d.choose(column.Type))
	}
	d.fitKey()
	d.fitRow()

	table := &connector.Table{
		Schema: &record.Schema{Table: schema.Table, Key: schema.Key},
		Path:   []string{c.database, schema.Table}, Primary: len(schema.Key) > 0,
	}
	if table.Primary {
		table.Unique = [][]int{schema.Key}
	}
	for i, column := range schema.Columns {
		var traits connector.Traits
		column.Type, traits = describeType(d.natives[i])
		column.NotNull = column.NotNull || schema.IsKey(i)
		// AUTO_INCREMENT must lead an index.
		column.Serial = column.Serial && table.Primary && schema.Key[0] == i && integerBits[parseNative(d.natives[i]).name] > 0
		traits.HasDefault = column.Serial || !column.NotNull
		table.Columns, table.Traits = append(table.Columns, column), append(table.Traits, traits)
	}
	return table, nil
}

// Create implements connector.Writer. InnoDB stores rows in their key's order, so the key is never left for later.
func (c *Connector) Create(ctx context.Context, schema *record.Schema, _ bool) error {
	table, err := c.Design(ctx, schema)
	if err != nil {
		return err
	}
	err = c.alter(ctx, c.SQL().CreateTable(table, true).Add(" ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4").String())
	if refusal := connector.AsRefusal(err); refusal != nil {
		return connector.Setupf("create the table yourself, or leave columns out with `omit`", "create %s: %s", schema.Table, refusal.Message)
	}
	return err
}

// Finish implements connector.Writer. The key is there, and AUTO_INCREMENT keeps ahead of the rows by itself.
func (c *Connector) Finish(context.Context, *connector.Table) error { return nil }

func checkNames(schema *record.Schema) error {
	if fault := nameFault(schema.Table); fault != "" {
		return connector.Setupf("give the destination's table another name", "MySQL refuses the table name %q: %s", schema.Table, fault)
	}
	if len(schema.Columns) > mostColumns || len(schema.Key) > mostKeyColumns {
		return connector.Setupf("leave columns out with `omit`, or name a narrower `key`",
			"%s passes MySQL's limit of %d columns, or of %d in a key", schema.Table, mostColumns, mostKeyColumns)
	}
	names := schema.Names()
	for i, name := range names {
		fault := nameFault(name)
		if slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			fault = "another differs from it only by case"
		}
		if fault != "" {
			return connector.Setupf("rename it with `map`", "MySQL refuses the column name %q of %s: %s", name, schema.Table, fault)
		}
	}
	return nil
}

// nameFault says why the server would refuse a name, or returns "".
func nameFault(name string) string {
	switch {
	case name == "" || utf8.RuneCountInString(name) > longestName:
		return fmt.Sprintf("a name has 1 to %d characters", longestName)
	case strings.TrimRight(name, " \t\n\v\f\r") != name:
		return "it ends with a space"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xFFFF }):
		return "it has a NUL or a character past U+FFFF"
	default:
		return ""
	}
}

// knownCollations says which of a schema's collations this server has: MySQL's and MariaDB's differ.
func (c *Connector) knownCollations(ctx context.Context, schema *record.Schema) (map[string]bool, error) {
	known := map[string]bool{"": true}
	for _, column := range schema.Columns {
		n := parseNative(column.Type.Native)
		if _, asked := known[n.collation]; asked || column.Type.Engine != Engine {
			continue
		}
		_, err := c.catalog(ctx, c.SQL("SELECT CONVERT('' USING ").Name(n.charset).Add(") COLLATE ").Name(n.collation))
		if err != nil && !hasNumber(err, 1115, 1253, 1273) {
			return nil, err
		}
		known[n.collation] = err == nil
	}
	return known, nil
}

// designer chooses a new table's native types.
type designer struct {
	server     server
	collations map[string]bool
	schema     *record.Schema
	natives    []string
}

// exactText completes a type of text in which values are equal only if their bytes are.
func (d *designer) exactText(text string) string {
	if d.server.mariaDB {
		return collated(text, "utf8mb4", "utf8mb4_nopad_bin")
	}
	return collated(text, "utf8mb4", "utf8mb4_0900_bin")
}

// has reports whether a type of one MySQL or MariaDB means the same on this server.
func (d *designer) has(t record.Type) bool {
	n := parseNative(t.Native)
	switch n.name {
	case "uuid", "inet4", "inet6":
		return d.server.mariaDB
	case "json":
		return d.server.mariaDB == (t.Native == textJSON)
	case "geomcollection":
		return !d.server.mariaDB
	case "decimal":
		return d.server.mariaDB || n.second <= longestFraction
	case "enum", "set":
		return d.collations[n.collation] && !choicesOf(t.Native).unsure
	default:
		return d.collations[n.collation]
	}
}

func (d *designer) choose(t record.Type) string {
	if t.Engine == Engine && t.Native != "" && d.has(t) {
		return t.Native
	}
	switch t.Kind {
	case record.Bool:
		return "tinyint(1)"
	case record.Int:
		return integerFor(t)
	case record.Decimal:
		scale := max(t.Scale, 0)
		switch precision := max(t.Precision-t.Scale, 0) + scale; {
		case t.Precision == 0:
			return fmt.Sprintf("decimal(%d,%d)", widestDecimal, longestFraction)
		case precision <= widestDecimal && scale <= longestFraction:
			return fmt.Sprintf("decimal(%d,%d)", precision, scale)
		}
	case record.Float:
		if t.Bits == 32 {
			return "float"
		}
		return "double"
	case record.Text:
		if t.Padded && t.Length > 0 && t.Length <= longestChar {
			return collated(fmt.Sprintf("char(%d)", t.Length), "utf8mb4", "utf8mb4_bin")
		} else if t.Length > 0 {
			return d.exactText(fmt.Sprintf("varchar(%d)", t.Length))
		}
	case record.Bytes:
		if t.Length > 0 {
			return fmt.Sprintf("varbinary(%d)", t.Length)
		}
		return "longblob"
	case record.Date:
		return "date"
	case record.Time:
		return "time(6)"
	case record.Timestamp, record.Instant:
		return "datetime(6)"
	case record.UUID:
		return d.exactText("char(36)")
	}
	return d.exactText("longtext")
}

func integerFor(t record.Type) string {
	name := "bigint"
	for candidate, bits := range integerBits {
		if t.Bits > 0 && t.Bits <= bits && bits < integerBits[name] {
			name = candidate
		}
	}
	if t.Unsigned {
		name += " unsigned"
	}
	return name
}
