package format

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/internal/data/format/columns"
)

// MaxColumns is the most fields that a row of CSV may have under the columns key.
const MaxColumns = 100_000

// A cell is one field of a row, without its outer quotes.
type cell struct {
	text    []byte
	quoting quoting
}

// A quoting says how the quotes inside a cell are escaped.
type quoting uint8

const (
	unquoted quoting = iota
	doubledQuotes
	backslashedQuotes
	// strayQuote marks a cell that starts with a quote but is not a well-formed quoted field. Its text is taken literally.
	strayQuote
)

// appendCells appends a row's cells, but no more than limit of them.
func (c *Syntax) appendCells(cells []cell, row []byte, limit int) []cell {
	for more := true; more && len(cells) < limit; {
		if c.spaced {
			row = bytes.TrimLeft(row, " ")
		}
		next := cell{}
		if len(row) > 0 && row[0] == '"' {
			next.quoting = strayQuote
			if end := c.afterField(row, 1, true); c.endsField(row, end) {
				next = cell{row[1 : end-1], doubledQuotes}
				if bytes.IndexByte(next.text, '\\') >= 0 && afterQuoted(row, 1, false) != end {
					next.quoting = backslashedQuotes
				}
				_, row, more = bytes.Cut(row[end:], c.Comma)
				cells = append(cells, next)
				continue
			}
		}
		next.text, row, more = bytes.Cut(row, c.Comma)
		if c.spaced {
			next.text = bytes.TrimRight(next.text, " ")
		}
		cells = append(cells, next)
	}
	return cells
}

// value returns the cell's value, which it builds in *buffer if escapes have to be removed.
func (c cell) value(buffer *[]byte) []byte {
	if c.quoting == unquoted || c.quoting == strayQuote || bytes.IndexByte(c.text, '"') < 0 {
		return c.text
	}
	value := (*buffer)[:0]
	for i := 0; i < len(c.text); i++ {
		isEscape := c.text[i] == '"' || c.quoting == backslashedQuotes && c.text[i] == '\\'
		if isEscape && i+1 < len(c.text) && (c.text[i+1] == '"' || c.text[i+1] == c.text[i]) {
			i++
		}
		value = append(value, c.text[i])
	}
	*buffer = value
	return value
}

func hasValue(c cell) bool { return !isSpace(c.text) }

// csvRows is the RowParser of CSV and TSV under the columns key.
type csvRows struct {
	syntax Syntax
	// header holds the file's column names after columns.Fold, and picked the positions of the wanted ones.
	header []string
	picked []int
	// keepsStrayQuotes is set for TSV and for a single column, which many programs write with no quoting at all.
	keepsStrayQuotes, checksUTF8 bool

	// labels holds the words that may mark a row as not being data: the column names, and totalLabels.
	labels      map[string]bool
	labelFilter labelFilter
	// hasNumericName is set if a column is named by a number, such as a year.
	hasNumericName bool

	cells  []cell
	buffer []byte
	// scanner and ends are for regular rows.
	scanner fieldScanner
	ends    []uint32
}

func newCSVRows(syntax Syntax, names []string, picked []int, checksUTF8 bool) *csvRows {
	r := &csvRows{syntax: syntax, picked: picked, checksUTF8: checksUTF8, labels: map[string]bool{}}
	r.keepsStrayQuotes = syntax.oftenUnquoted()
	for _, name := range names {
		r.header = append(r.header, columns.Fold(name))
		r.hasNumericName = r.hasNumericName || isNumeric([]byte(name))
	}
	for _, label := range slices.Concat(names, totalLabels) {
		r.labels[columns.Fold(label)] = true
		r.labelFilter.add(label)
	}
	return r
}

func (r *csvRows) AppendLine(dst, row []byte) ([]byte, error) {
	r.cells = r.syntax.appendCells(r.cells[:0], row, MaxColumns+1)
	first := slices.IndexFunc(r.cells, hasValue)
	if first < 0 {
		return dst, nil
	}
	labels := 0
	for _, c := range r.cells[first:] {
		if len(c.text) > 0 && r.isLabel(c.text) {
			labels++
		}
	}
	if labels > 1 || labels == 1 && len(r.cells) != len(r.header) {
		if isHeader, err := r.isHeaderAgain(); isHeader || err != nil {
			return dst, err
		}
	}
	if err := r.checkShape(); err != nil {
		return dst, err
	}
	line := dst
	for _, column := range r.picked {
		if column < len(r.cells) {
			line = columns.AppendEscaped(line, r.cells[column].value(&r.buffer))
		}
		line = append(line, '\t')
	}
	line[len(line)-1] = '\n'
	switch {
	case r.checksUTF8 && !utf8.Valid(line[len(dst):]):
		return dst, errNotUTF8
	case labels > 0 && isTotals(r.cells[first:]):
		return line, errTotals
	default:
		return line, nil
	}
}

// checkShape refuses a row whose values may have shifted into the wrong columns. Missing fields at the end, and extra
// fields that are empty, are accepted, because spreadsheets write both.
func (r *csvRows) checkShape() error {
	for i := 0; i < len(r.cells) && !r.keepsStrayQuotes; i++ {
		if r.cells[i].quoting == strayQuote {
			return &RowError{Problem: fmt.Sprintf("has a quote in field %d that is not closed at the end of a field", i+1), Remedy: "close the quote, and double any quote inside the value"}
		}
	}
	switch width := len(r.header); {
	case len(r.cells) == width:
		return nil
	case len(r.cells) > MaxColumns:
		return &RowError{Problem: fmt.Sprintf("has more than the limit of %d fields", MaxColumns)}
	case len(r.cells) == 1 && len(withoutEmptyEnd(r.header)) > 1:
		isDelimiter := func(char rune) bool { return strings.ContainsRune(UsualDelimiters+`"`, char) }
		if names := strings.FieldsFunc(columns.Fold(string(r.cells[0].text)), isDelimiter); len(names) > 1 && r.hasWantedNames(names) {
			return errOtherHeader
		}
		return &RowError{Problem: fmt.Sprintf("has no %q, but the header has %d fields", r.syntax.Comma, width)}
	case len(r.cells) > width && slices.ContainsFunc(r.cells[width:], hasValue):
		return &RowError{
			Problem: fmt.Sprintf("has %d fields, but the header has %d", len(r.cells), width),
			Remedy:  fmt.Sprintf("put quotes around any value that contains %q, or give every column a name", r.syntax.Comma),
		}
	default:
		return nil
	}
}

var errOtherHeader = &RowError{
	Problem:     "is a second header that differs from the first, so the rows below it would be misread",
	Remedy:      "keep the files that were joined apart, and list each in input",
	Unskippable: true,
}

// isHeaderAgain reports whether the current row repeats the header, as it does in files that were joined with cat. It
// fails if the row looks like the header of a table with other columns: either it has all the wanted names, or most of
// its values are names from the first header.
func (r *csvRows) isHeaderAgain() (bool, error) {
	header := withoutEmptyEnd(r.header)
	if len(header) == 1 || header[0] == "" && len(header) == 2 { // With one column, a row that equals a label could be data.
		return false, nil
	}
	// A row of the usual width with a number in it is data, even if it contains a column's name, as a word count may.
	// That does not hold if some column is named by a number.
	hasNumber := slices.ContainsFunc(r.cells, func(c cell) bool { return isNumeric(c.text) })
	if hasNumber && len(r.cells) == len(r.header) && !r.hasNumericName {
		return false, nil
	}
	var names []string
	known, filled := map[string]bool{}, 0
	for _, c := range r.cells {
		name := columns.Fold(string(c.value(&r.buffer)))
		names = append(names, name)
		if name != "" {
			filled++
		}
		if name != "" && r.labels[name] && (!slices.Contains(totalLabels, name) || slices.Contains(header, name)) {
			known[name] = true
		}
	}
	switch {
	case slices.Equal(withoutEmptyEnd(names), header):
		return true, nil
	case len(known) > 1 && 2*len(known) > filled, filled > 1 && r.hasWantedNames(names) && (len(known) > 1 || len(names) != len(r.header)):
		return false, errOtherHeader
	default:
		return false, nil
	}
}

func (r *csvRows) hasWantedNames(names []string) bool {
	return !slices.ContainsFunc(r.picked, func(column int) bool { return !slices.Contains(names, r.header[column]) })
}

// CheckUnterminated is called when the last row given to a parser had no line ending. It fails if that is a CSV row
// with too few fields, since the two together indicate a truncated file.
func CheckUnterminated(parser RowParser) error {
	if r, ok := parser.(*csvRows); ok && len(r.cells) < len(withoutEmptyEnd(r.header)) && slices.ContainsFunc(r.cells, hasValue) {
		return &RowError{Problem: "lacks fields and a line ending, so the file looks truncated", Remedy: "fetch the file again or, if it is whole, end it with a newline"}
	}
	return nil
}

// errTotals stops the job at a row of totals. Such a row would double every sum, and only the user can say whether it
// is data.
var errTotals = &RowError{Problem: "looks like a row of totals", Remedy: "delete it or, if it is data, move it up from the end", OnlyIfLast: true}

// JoinBlankRows returns a Grouper that keeps blank rows with the row above. The map that reads a table's last row of
// values then also sees that only blank rows follow it.
func JoinBlankRows(delimiter []byte) Grouper {
	return blankRowJoiner(" \t" + DOSEndOfFile + string(delimiter))
}

// A blankRowJoiner holds the bytes that a blank row may have.
type blankRowJoiner string

func (j blankRowJoiner) StartsRecord(row []byte) bool { return len(bytes.TrimLeft(row, string(j))) > 0 }
func (blankRowJoiner) InRecord() bool                 { return false }
func (blankRowJoiner) Needs() Context                 { return LinesWithQuotes }

// isTotals reports whether a row is a capitalised label such as "Total", followed only by numbers, of which there is
// at least one.
func isTotals(cells []cell) bool {
	label := bytes.TrimSpace(cells[0].text)
	isLabel := func(known string) bool { return strings.EqualFold(known, string(label)) }
	return label[0] <= 'Z' && slices.ContainsFunc(totalLabels, isLabel) && slices.ContainsFunc(cells[1:], hasValue) &&
		!slices.ContainsFunc(cells[1:], func(c cell) bool { return hasValue(c) && !isNumeric(c.text) })
}

// isNumeric accepts a number however a spreadsheet formats it, as in "1.234,50 €" or "(12%)".
func isNumeric(text []byte) bool {
	return bytes.ContainsAny(text, "0123456789") && !bytes.ContainsFunc(text, unicode.IsLetter)
}

func withoutEmptyEnd(names []string) []string {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}
