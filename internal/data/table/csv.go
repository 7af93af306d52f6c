package table

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"sync"
	"unicode"
	"unicode/utf8"

	"sluice/internal/plan"
)

const bufferBytes = 64 << 10

// A csvWriter writes RFC 4180 CSV with LF line ends. It does not use encoding/csv, which would need a string for each cell.
type csvWriter struct {
	out   *bufio.Writer
	table *plan.Table
}

// NewCSV returns a RowWriter for CSV that starts with a header.
func NewCSV(dst io.Writer, table *plan.Table) RowWriter {
	w := &csvWriter{bufio.NewWriterSize(dst, bufferBytes), table}
	var header []byte
	for _, column := range table.Columns {
		header = append(w.appendCell(header, []byte(column.Name), true), ',')
	}
	_ = w.endRow(header) // Close returns any write error again.
	return w
}

func (w *csvWriter) WriteRow(row []Value) error {
	line := w.out.AvailableBuffer()
	for i := range row {
		switch columnType := w.table.Columns[i].Type; {
		case row[i].Null:
		case columnType == plan.StringColumn || columnType == plan.JSONColumn:
			line = w.appendCell(line, row[i].Text, columnType == plan.StringColumn)
		default:
			line = append(line, row[i].Text...)
		}
		line = append(line, ',')
	}
	return w.endRow(line)
}

// endRow writes cells that are each followed by a comma.
func (w *csvWriter) endRow(line []byte) error {
	line = line[:len(line)-1]
	if len(line) == 0 {
		line = append(line, `""`...) // Readers skip an empty line.
	}
	_, err := w.out.Write(append(line, '\n'))
	return err
}

func (w *csvWriter) Close() error { return w.out.Flush() }

// special marks the bytes that need quotes. Semicolons, tabs and bars are among them, so that a reader that guesses the
// delimiter, or a spreadsheet in another locale, does not split the cell.
var special = [256]bool{',': true, '"': true, '\n': true, '\r': true, ';': true, '\t': true, '|': true}

func needsQuotes(text []byte) bool {
	for _, b := range text {
		if special[b] {
			return true
		}
	}
	// Some readers trim spaces, skip comments, or drop a byte-order mark.
	return len(text) > 0 && (text[0] == ' ' || text[len(text)-1] == ' ' || text[0] == '#' || bytes.HasPrefix(text, []byte("\uFEFF")))
}

func (w *csvWriter) appendCell(line, text []byte, mayBeFormula bool) []byte {
	quoted := needsQuotes(text)
	if quoted {
		line = append(line, '"')
	}
	if mayBeFormula && !w.table.CSVExact && isFormula(text) {
		line = append(line, '\'')
	}
	if !quoted {
		return append(line, text...)
	}
	for {
		before, after, found := bytes.Cut(text, []byte(`"`))
		line, text = append(append(line, before...), '"'), after
		if !found {
			return line
		}
		line = append(line, '"')
	}
}

// harmless matches text that starts with a sign or @ but is not a formula: only signs, a number as people write one
// (-1,234.50, +5%, -$3, -1e-3), or an @name that is not followed by a function call or a DDE link.
var harmless = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[+-]+|[+-]\p{Sc}?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?%?|@[\pL\pM\pN_.@-]*(?:[\s,:][^(|]*)?)\s*$`)
})

// isFormula reports whether a spreadsheet would evaluate a cell. Some trim white space first, and some treat
// full-width signs as the ASCII ones.
func isFormula(text []byte) bool {
	if len(text) == 0 || text[0] >= 'A' && text[0] < utf8.RuneSelf {
		return false
	}
	text = bytes.TrimLeftFunc(text, func(r rune) bool { return r <= ' ' || r == '\uFEFF' || unicode.IsSpace(r) })
	switch first, _ := utf8.DecodeRune(text); first {
	case '=', '＝', '＋', '－', '＠':
		return true
	case '+', '-', '@':
		return !harmless().Match(text)
	}
	return false
}
