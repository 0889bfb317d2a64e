package cli

import (
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// printable keeps users' text from acting on a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var passwordInURL = regexp.MustCompile(`(://[^:/@\s]*):\S*@|(password=)[^&\s"]*`)

// withoutPasswords cleans a message that may quote a misplaced argument.
func withoutPasswords(text string) string {
	return passwordInURL.ReplaceAllStringFunc(text, func(match string) string {
		if parts := passwordInURL.FindStringSubmatch(match); parts[1] != "" {
			return parts[1] + "@"
		}
		return "password=…"
	})
}

// table prints rows in aligned columns.
type table struct{ writer *tabwriter.Writer }

func newTable(w io.Writer, header ...any) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.row(header...)
	return t
}

var oneLine = strings.NewReplacer("\n", " ", "\t", " ")

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(oneLine.Replace(fmt.Sprint(cell)))
	}
	fmt.Fprintln(t.writer, strings.Join(texts, "\t"))
}

func (t table) flush() { _ = t.writer.Flush() } // A closed stdout has nobody to tell.

func newLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey && attr.Value.Kind() == slog.KindTime {
			attr.Value = slog.StringValue(attr.Value.Time().Format(time.RFC3339))
		}
		return attr
	}}))
}
