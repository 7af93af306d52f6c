package format

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"sluice/conf/typo"
	"sluice/internal/data/format/columns"
	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// Under the columns key, a table's header and delimiter need no guessing, because the job names what to look for: the header
// is the first line that has all the wanted names under one of the usual delimiters. With columns = ["city", "n"],
//
//	Sales, 2026      lacks the names under any delimiter, so it is a title
//	;;
//	N;Year;City      has both under ";", so it is the header and ";" is the delimiter
//
// A single name can also occur by chance, in a title or as a value. So a header must also be wider than the rows above it,
// or follow a blank row. Where that leaves doubt, the job stops and names title_lines.
const (
	// maxTitleLines is how far down the header is looked for, and maxHeaderBytes limits those lines and the header together.
	maxTitleLines  = 50
	maxHeaderBytes = 8 << 20
	// noDelimiter is the delimiter of a table of one column. It cannot occur outside quotes.
	noDelimiter = "\n"
)

// A HeaderSearch finds the header of one stream of CSV or TSV.
type HeaderSearch struct {
	Name     string
	Settings plan.Format
	// Charset is the stream's encoding, if the Scanner is reading it without conversion to UTF-8.
	Charset charset.Charset
	// JSONRows is the parser to return if the stream turns out to be JSON lines.
	JSONRows RowParser
	// IsPartial is set if the stream ends before the file does. The checks on the rows below the header are then
	// skipped, since split planning has made them.
	IsPartial bool
	// IsPublished is set if Sluice wrote the table. No row is then taken for units, totals or another header.
	IsPublished bool

	// text is the stream's first lines, which start at the offsets in lines. isAll is set if nothing follows them.
	text       []byte
	lines      []int
	isAll      bool
	delimiters []string
}

// A candidate is a line, read as a header with one delimiter.
type candidate struct {
	line, end int
	syntax    Syntax
	names     []string
	// filled counts the names that are not empty. picked has the position of each wanted column, or -1, and found counts
	// those that have one.
	filled, found int
	picked        []int
	// ambiguous is set if a wanted name occurs twice.
	ambiguous error
}

// startsJSON matches an object, a list of objects, or a bracket on a line of its own.
var startsJSON = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\[ *)?\{ *["}]|^[\[{] *([\r\n]|$)`) })

// Run reads a stream, whose title_lines have been skipped, up to its first row. It sets the Scanner's Syntax for the rows,
// and returns their parser and the number of lines that it consumed. A stream that turns out to be JSON is read as JSON lines.
func (h HeaderSearch) Run(s *Scanner) (rows RowParser, lines int64, err error) {
	if err := h.readLines(s); err != nil {
		return nil, 0, err
	}
	if start := bytes.TrimLeft(h.text, " \t\r\n"); len(start) > 0 && (start[0] == '{' || start[0] == '[') && startsJSON().Match(start[:min(len(start), 1<<10)]) {
		s.Comma = nil
		return h.JSONRows, 0, nil
	}
	header, err := h.find(s.Syntax)
	if err != nil || header == nil {
		s.Advance(len(h.text))
		return nil, 0, err
	}
	s.Syntax = header.syntax
	s.Advance(header.end)
	consumed, _ := slices.BinarySearch(h.lines, header.end)
	parser := newCSVRows(header.syntax, header.names, header.picked, h.Settings.Encoding == "")
	if h.IsPublished {
		parser.labelFilter = labelFilter{} // With no labels, no row is taken for a repeated header or a row of totals.
	}
	return parser, int64(consumed), nil
}

// readLines loads the lines in which the header is looked for into h.text and h.lines. It stops at a fixed limit of
// lines or bytes, so that the header found does not depend on how much happens to be buffered.
func (h *HeaderSearch) readLines(s *Scanner) error {
	for end := 0; len(h.lines) < 2*maxTitleLines; {
		window := s.Window[:min(len(s.Window), maxHeaderBytes)]
		isAll := s.AtEOF && len(window) == len(s.Window)
		_, next := anyTerminator(window, end, isAll)
		switch {
		case next != needMore:
			h.lines, h.text, end = append(h.lines, end), window[:next], next
		case isAll:
			if end < len(window) {
				h.lines = append(h.lines, end)
			}
			h.text, h.isAll = window, true
			return nil
		case len(window) == maxHeaderBytes:
			h.text = window[:end]
			return nil
		default:
			if err := s.Fill(); err != nil {
				return err
			}
		}
	}
	return nil
}

// line returns a line without its terminator, or nothing if there is no such line.
func (h *HeaderSearch) line(n int) []byte {
	if n < 0 || n >= len(h.lines) {
		return nil
	}
	text := h.text[h.lines[n]:]
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

func (h *HeaderSearch) isBlank(n int) bool {
	return len(bytes.Trim(h.line(n), UsualDelimiters+` "`+DOSEndOfFile+h.Settings.CSVDelimiter)) == 0
}

// find returns the header, or nil if the stream is empty.
func (h *HeaderSearch) find(syntax Syntax) (*candidate, error) {
	h.delimiters = strings.Split(UsualDelimiters, "")
	if given := h.Settings.CSVDelimiter; given != "" {
		h.delimiters = slices.Insert(h.delimiters, 0, given)
	}
	var best *candidate
	for n := range min(len(h.lines), maxTitleLines+1) {
		if declared := SeparatorLine(h.text[h.lines[n]:]); declared != "" && best == nil {
			h.delimiters = []string{declared}
			continue
		}
		if h.isBlank(n) {
			continue
		}
		c := h.readCandidate(syntax, n)
		switch {
		case len(c.names) > MaxColumns:
			return nil, Errorf(h.Name, "", "has more than the limit of %d columns", MaxColumns)
		case c.found == len(c.picked):
			return h.confirm(c, best)
		case best == nil || c.found > best.found || c.found == best.found && c.filled > best.filled && h.isBelowTitles(c):
			best = c
		}
	}
	switch {
	case best != nil:
		return nil, h.missingColumnError(best, "")
	case h.isAll:
		return nil, nil
	default:
		return nil, Errorf(h.Name, "if it is further down, set title_lines", "has no header in its first %d lines or %d MiB", maxTitleLines, maxHeaderBytes>>20)
	}
}

// readCandidate reads the record that starts on a line, with the delimiter that finds the most wanted names or, among equals,
// gives the most fields.
func (h *HeaderSearch) readCandidate(syntax Syntax, line int) (best *candidate) {
	text := h.text[h.lines[line]:]
	for _, delimiter := range h.delimiters {
		if best != nil && !bytes.Contains(text, []byte(delimiter)) {
			continue
		}
		c := &candidate{line: line, syntax: syntax}
		c.syntax.Comma, c.syntax.lenient, c.syntax.spaced = []byte(delimiter), true, delimiter != " "
		length, size := c.syntax.FindEnd(text, true)
		if size <= 0 {
			length, size = len(text), len(text)
		}
		c.end = h.lines[line] + size
		h.readNames(c, text[:length])
		if best == nil || c.found > best.found || c.found == best.found && c.filled > best.filled {
			best = c
		}
	}
	return best
}

// readNames fills in a candidate's names and matches, and decides whether its delimiters are followed by spaces.
func (h *HeaderSearch) readNames(c *candidate, row []byte) {
	var buffer []byte
	for _, field := range c.syntax.appendCells(nil, bytes.TrimPrefix(row, []byte(charset.UTF8BOM)), MaxColumns+1) {
		name := string(field.value(&buffer))
		if h.Charset.Encoding != nil {
			name, _ = h.Charset.Encoding.NewDecoder().String(name) // Decoding a single-byte charset cannot fail.
		}
		c.names = append(c.names, name)
		if hasValue(field) {
			c.filled++
		}
	}
	c.syntax.spaced = c.syntax.spaced && len(c.names) > 1 && hasSpaceAfterDelimiters(c.syntax, row)
	index := columns.NewIndex(c.names)
	for _, wanted := range h.Settings.Columns {
		at, err := index.Find(wanted)
		if at < 0 && len(c.names) > 1 && columns.Fold(strings.TrimPrefix(c.names[0], "#")) == columns.Fold(wanted) { // As in VCF and BED.
			at = 0
		}
		if at >= 0 {
			c.found++
		}
		c.picked, c.ambiguous = append(c.picked, at), cmp.Or(c.ambiguous, err)
	}
}

// hasSpaceAfterDelimiters reports whether a header is written as "a, b, c", so that such spaces in its rows are not data.
func hasSpaceAfterDelimiters(syntax Syntax, row []byte) bool {
	syntax.spaced = false
	later := slices.DeleteFunc(syntax.appendCells(nil, row, MaxColumns)[1:], func(c cell) bool { return len(c.text) == 0 })
	return len(later) > 0 && !slices.ContainsFunc(later, func(c cell) bool { return c.quoting != unquoted || c.text[0] != ' ' })
}

// isBelowTitles reports whether the lines above a candidate are titles, and not a table of their own.
func (h *HeaderSearch) isBelowTitles(c *candidate) bool {
	if h.isBlank(c.line-1) && !h.isBlank(c.line+1) {
		return true
	}
	allowed := 0
	if c.found > 1 { // A line with several of the wanted names is the header, whatever is above it.
		allowed = 1
	}
	for n := range c.line {
		filled := slices.DeleteFunc(c.syntax.appendCells(nil, h.line(n), MaxColumns), func(c cell) bool { return !hasValue(c) })
		if len(filled) >= c.filled && !bytes.HasPrefix(h.line(n), []byte("#")) && SeparatorLine(h.text[h.lines[n]:]) == "" {
			allowed--
		}
	}
	return allowed >= 0
}

// confirm checks that the first line with all the wanted names is really the header. bestAbove is the likeliest
// header among the lines above it.
func (h *HeaderSearch) confirm(c, bestAbove *candidate) (*candidate, error) {
	titles := func(c *candidate) string { return fmt.Sprintf("title_lines = %d", h.Settings.TitleLines+c.line) }
	lineNumber := func(c *candidate) int { return h.Settings.TitleLines + c.line + 1 }
	if bestAbove != nil && !h.isBelowTitles(c) {
		return nil, h.missingColumnError(bestAbove, fmt.Sprintf("if its header is line %d, set %s; or else ", lineNumber(c), titles(c)))
	}
	wider := h.widerHeader(c)
	if wider != nil && c.filled > 1 {
		return nil, Errorf(h.Name, "if the second is its header, set "+titles(wider), "has the wanted columns both in line %d and in line %d", lineNumber(c), lineNumber(wider))
	}
	c = cmp.Or(wider, c)
	if c.ambiguous != nil {
		return nil, Errorf(h.Name, "rename one of them", "%v", c.ambiguous)
	}
	if len(c.names) == 1 && len(h.delimiters) > 1 && h.Settings.CSVDelimiter == "" {
		c.syntax.Comma = []byte(noDelimiter)
		return c, h.checkSingleColumn(c)
	}
	return c, h.checkUnits(c)
}

// unit matches a currency or another symbol, anything in brackets, and the commonest abbreviations.
var unit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[\p{Sc}%‰°]+[cf]?|\(\D+\)|\[\D+\]|[kcm]?[gml]|lbs?|m?s|min|h|km/h|kwh?|pcs|usd|eur|gbp|chf|jpy)$`)
})

// checkUnits refuses a row of units, such as ",kg,EUR", below the header. Such a row has an empty first cell, and its
// other cells are units that each stand above a number.
func (h *HeaderSearch) checkUnits(c *candidate) error {
	line, _ := slices.BinarySearch(h.lines, c.end)
	units, below := c.syntax.appendCells(nil, h.line(line), MaxColumns), c.syntax.appendCells(nil, h.line(line+1), MaxColumns)
	if h.IsPartial || h.IsPublished || h.isBlank(line) || len(units) != len(below) || hasValue(units[0]) || !hasValue(below[0]) {
		return nil
	}
	for i, c := range units {
		if hasValue(c) && (!isNumeric(below[i].text) || !unit().MatchString(columns.Fold(string(c.text)))) {
			return nil
		}
	}
	return Errorf(h.Name, "delete the row or, if it is data, move it down", "has what looks like a row of units in line %d: %.100q", h.Settings.TitleLines+line+1, h.line(line))
}

// widerHeader finds the real header below a title that happens to be a column's name, as "Sales" is above "City,Sales".
func (h *HeaderSearch) widerHeader(title *candidate) *candidate {
	const maxDistance = 10
	if title.names[0] == "" || len(title.names) > 1 && title.filled == len(title.names) {
		return nil
	}
	for n := title.line + 1; n < min(len(h.lines), title.line+maxDistance); n++ {
		c := h.readCandidate(title.syntax, n)
		if c.filled > title.filled {
			if c.found < len(c.picked) {
				return nil
			}
			return c
		}
	}
	return nil
}

// checkSingleColumn refuses a header of one name above rows that all have the same number of fields, as that may be a title.
func (h *HeaderSearch) checkSingleColumn(c *candidate) error {
	var rows []string
	for n := c.line + 1; n < len(h.lines); n++ {
		if !h.isBlank(n) {
			rows = append(rows, string(h.line(n)))
		}
	}
	found := OtherDelimiter(rows, noDelimiter, false)
	if h.IsPartial || found == "" || found == "," && !slices.ContainsFunc(rows, commaOutsideNumber.MatchString) {
		return nil
	}
	unused := map[bool]string{false: ";", true: "|"}[found == ";"]
	return Errorf(h.Name, fmt.Sprintf("if that is a title, correct columns; if the file is one column, set csv_delimiter = %q", unused),
		"starts with the single name %q, but the rows below have fields with %q between them, as in %.100q", c.names[0], found, rows[0])
}

func (h *HeaderSearch) missingColumnError(header *candidate, remedy string) error {
	missing := h.Settings.Columns[slices.Index(header.picked, -1)]
	names := withoutEmptyEnd(header.names)
	if !utf8.ValidString(strings.Join(names, "")) {
		remedy += `set encoding, which is "windows-1252" for most files from Excel; or else `
	}
	if len(names) == 1 {
		remedy += "set csv_delimiter if it is not a comma, semicolon, tab or bar; or else "
	}
	remedy += "correct columns, or leave the file out with exclude"
	if similar := typo.Nearest(missing, names[:min(len(names), 1000)]); similar != "" {
		remedy = fmt.Sprintf("did you mean %.80q? If not, %s", similar, remedy)
	}
	return Errorf(h.Name, remedy, "has no column %q; its columns are %s", missing, columns.List(names))
}

var separatorLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^"?[sS][eE][pP]=([^"\r\n])"?[,;\t]*[\r\n]`) })

// SeparatorLine returns the delimiter that text declares to Excel by starting with a line such as "sep=;", or else "".
func SeparatorLine(text []byte) string {
	if !bytes.Contains(text[:min(len(text), len(`"sep=`))], []byte("=")) {
		return ""
	}
	if match := separatorLine().FindSubmatch(text[:min(len(text), 1<<10)]); match != nil {
		return string(match[1])
	}
	return ""
}
