package input

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// This file holds each table's first rows to what the job says of them: its delimiter, where its
// header is, and that the files of a source have the same columns.

const (
	usualDelimiters = ",;\t|"
	// checkedRows reaches past the titles that spreadsheets put above a table.
	checkedRows = 20
)

// isTable reports whether the current text has rows and columns that are to be checked. With a header
// the job says so of any file that is named as a table or as a job's part.
func (r *reader) isTable() bool {
	if !r.format.CheckTables || r.format.Kind == plan.CSVFormat {
		return r.format.CheckTables
	}
	name := r.textName()
	return r.format.Header != plan.NoHeader &&
		(slices.Contains(tableSuffixes, typeSuffix(name)) || strings.HasPrefix(storage.Name(name), "part-"))
}

var tableSuffixes = []string{".csv", ".tsv", ".psv", ".tab"}

// separatorLine is the line with which a file tells Excel its delimiter.
var separatorLine = regexp.MustCompile(`^"?[sS][eE][pP]=([^"\r\n])"?[,;\t]*[\r\n]`)

// skipSeparatorLine passes over such a line, if the text starts with one.
func (r *reader) skipSeparatorLine() error {
	match := separatorLine.FindSubmatch(r.window[:min(len(r.window), 1<<10)])
	if match == nil {
		return nil
	}
	if declared := string(match[1]); r.declared.Kind == plan.CSVFormat && declared != string(r.comma) {
		return r.wrongDelimiter(declared)
	}
	r.preambleLines++
	_, err := r.nextLine(true)
	return err
}

func (r *reader) wrongDelimiter(found string) error {
	return r.stop(fmt.Sprintf("set csv_delimiter = %q, in a source of its own if other files differ; or remove format if it is one column", found),
		"has %q between its fields, not %q", found, r.comma)
}

func isBlankRow(row []byte) bool { return len(bytes.Trim(row, usualDelimiters+` "`)) == 0 }

// cells gives a row's fields without their quotes and outer spaces, and without empty ones at the end.
func cells(row, delimiter string) []string {
	var all []string
	for field := range fields([]byte(row), []byte(delimiter)) {
		all = append(all, strings.Trim(string(field), `" `))
	}
	for len(all) > 0 && all[len(all)-1] == "" {
		all = all[:len(all)-1]
	}
	return all
}

func width(row, delimiter string) (n int) {
	for range fields([]byte(row), []byte(delimiter)) {
		n++
	}
	return n
}

// firstRows gives the next few records that the window holds whole, without taking them.
func (r *reader) firstRows() (rows []string) {
	ahead := r.scanner
	ahead.last = true
	for len(rows) < checkedRows {
		next, err := ahead.next()
		if err != nil || next.unended && !r.last {
			break
		}
		rows = append(rows, string(next.text))
	}
	return rows
}

// A columnNames is the header of one table.
type columnNames struct {
	file, row string
	names     []string
}

// checkTable looks at a table whose preamble has been passed, and gives its columns if it has a header.
func (r *reader) checkTable(header *record) (*columnNames, error) {
	rows := r.firstRows()
	if header != nil {
		rows = slices.Insert(rows, 0, string(header.text))
	}
	filled := slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return isBlankRow([]byte(row)) })
	if len(filled) == 0 {
		return nil, nil
	}
	isDeclared, delimiter := r.declared.Kind == plan.CSVFormat, string(r.comma)
	if !isDeclared {
		delimiter = cmp.Or(map[string]string{".csv": ",", ".psv": "|"}[typeSuffix(r.textName())], "\t")
	}
	found := cmp.Or(otherDelimiter(filled, delimiter, header != nil), delimiter)
	if isDeclared && found != delimiter {
		return nil, r.wrongDelimiter(found)
	}
	titles := titleRows(rows, found, header != nil)
	if titles == 0 && isDeclared && len(filled) > 3 && width(filled[len(filled)-1], found) == 1 { // Titles may hide another delimiter.
		if other := otherDelimiter(filled[len(filled)/2:], delimiter, false); other != "" {
			return nil, r.wrongDelimiter(other)
		}
	}
	if titles > 0 && (isDeclared || header != nil) && (titles > 1 || !r.isNarrowRow(rows, found)) {
		above := r.preambleLines
		if header != nil {
			above -= LineCount(r.format, header.text)
		}
		otherwise := map[plan.Header]string{
			plan.NoHeader:     "remove format",
			plan.SkipHeader:   fmt.Sprintf("set title_lines = %d in place of header", above+1),
			plan.RepeatHeader: "give it a name for each column",
		}[r.format.Header]
		return nil, r.stop(fmt.Sprintf("set title_lines = %d; or, if that is no title, %s", above+int64(titles), otherwise),
			"starts with %.60q, which is narrower than the table below it", rows[0])
	}
	if header == nil {
		return nil, nil
	}
	return &columnNames{file: r.textName(), row: rows[0], names: cells(strings.ToLower(rows[0]), found)}, nil
}

// isNarrowRow reports whether a first row that is narrower than the next is no title: it is a header
// to skip with data right below it or, with no header, a value like those below it.
func (r *reader) isNarrowRow(rows []string, delimiter string) bool {
	first, second := cells(rows[0], delimiter), cells(rows[1], delimiter)
	isNumber := func(cell string) bool {
		_, err := strconv.ParseFloat(cell, 64)
		return err == nil
	}
	switch r.format.Header {
	case plan.SkipHeader: // Columns may be named by numbers, but hardly the first too.
		return len(second) > 0 && (isNumber(second[0]) || strings.HasPrefix(rows[0], "#") && slices.ContainsFunc(second, isNumber))
	case plan.NoHeader:
		hasNumbers := slices.ContainsFunc(rows[1:], func(row string) bool { return slices.ContainsFunc(cells(row, delimiter), isNumber) })
		return isNumber(first[0]) || !hasNumbers && (!strings.Contains(first[0], " ") || strings.Contains(strings.Join(rows[1:], ""), first[0]))
	default:
		return false
	}
}

var commaOutsideNumber = regexp.MustCompile(`(^|\D),|,(\D|$)`)

// otherDelimiter gives a usual delimiter that makes a table of the rows, if the given one does not.
func otherDelimiter(rows []string, given string, hasHeader bool) string {
	if len(rows) < 2 && !hasHeader {
		return ""
	}
	isEven := func(delimiter string) bool {
		columns := width(rows[0], delimiter)
		return columns > 1 && !slices.ContainsFunc(rows, func(row string) bool { return width(row, delimiter) != columns })
	}
	hasOnlyDecimalCommas := given == "," && !slices.ContainsFunc(rows, commaOutsideNumber.MatchString)
	for other := range strings.SplitSeq(usualDelimiters, "") {
		switch {
		case other == given:
		case hasHeader && width(rows[0], given) == 1 && width(rows[0], other) > 1 && (len(rows) == 1 || width(rows[1], other) > 1):
			return other
		case isEven(other) && (!isEven(given) || hasOnlyDecimalCommas && other != "|") && (!hasHeader || width(rows[0], given) < width(rows[0], other)):
			return other
		}
	}
	return ""
}

// titleRows counts the rows above a table's first, which is the first to be about as wide as those
// below it. A header may lack one name, as R writes it, unless a blank row follows it.
func titleRows(rows []string, delimiter string, hasHeader bool) int {
	widths := make([]int, len(rows))
	for i, row := range rows {
		widths[i] = len(cells(row, delimiter))
	}
	widest, first := slices.Max(widths), widths[0]
	start := slices.IndexFunc(widths, func(n int) bool { return n == widest || n > 1 && n >= widest-1 && n > first })
	if start == 0 || first == 0 {
		return 0
	}
	// A few long rows are the data's own affair: the table is what most rows look like.
	below := slices.DeleteFunc(slices.Clone(rows[start:]), func(row string) bool { return isBlankRow([]byte(row)) })
	alike := 0
	for _, row := range below {
		if width(row, delimiter) == width(below[0], delimiter) {
			alike++
		}
	}
	isSetOff := slices.Contains(widths[:start], 0)
	switch {
	case !hasHeader && (first > 1 || alike < max(3, len(below))): // Rows of data may be ragged.
		return 0
	case 2*alike <= len(below), alike < min(2, len(rows)-1), !isSetOff && (start > 2*alike || start > alike && first > 1): // Too little is a table.
		return 0
	case first == 1, isSetOff, first < widest-1 && width(rows[0], delimiter) < widest:
		return start
	default:
		return 0
	}
}

// checkColumns refuses tables whose headers are dropped although they differ, since a mapper would
// then take one column for another. A file may have further columns at the end. Where each file has
// a task of its own, the mapper may know it by name, and only the same columns in another order are refused.
func (d dataSet) checkColumns(files []cutFile) error {
	isBlind := d.Format.Header == plan.RepeatHeader && TreatsHeaderAsData(d.Mapper)
	if d.Format.Header != plan.SkipHeader && !isBlind {
		return nil
	}
	seen := map[string]*columnNames{}
	for _, file := range files {
		for _, table := range file.tables {
			group := ""
			if isBlind || !d.Splitting.Pack && d.Mapper != nil {
				group = strings.Join(slices.Sorted(slices.Values(table.names)), "\x00")
			}
			earlier := cmp.Or(seen[group], table)
			if shared := min(len(earlier.names), len(table.names)); !slices.Equal(earlier.names[:shared], table.names[:shared]) {
				return stopFor(table.file, `set header = "repeat" and let the mapper find columns by name; or, if only the names differ, `+
					"drop the line unread with title_lines in place of header",
					"has the header %.100q, but %s has %.100q", table.row, printable(earlier.file), earlier.row)
			}
			if len(table.names) >= len(earlier.names) {
				seen[group] = table
			}
		}
	}
	return nil
}
