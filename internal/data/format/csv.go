package format

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"strings"

	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// findCSVEnd is FindEnd for CSV. A quote opens a quoted field only at the start of a field, so the quote in `3,5" disk` is
// data.
func (c *Syntax) findCSVEnd(data []byte, last bool) (length, size int) {
	length, size = c.terminator(data, 0, last)
	for at := 0; ; {
		unquoted := data[at:]
		if size != needMore {
			unquoted = data[at:length]
		}
		quote := bytes.IndexByte(unquoted, '"')
		if quote < 0 {
			return length, size
		}
		at += quote + 1
		if !c.startsField(data[:at-1]) {
			continue
		}
		end := c.afterField(data, at, last)
		switch {
		case end == openQuote && (!c.lenient || !last):
			return 0, openQuote
		case c.lenient && !c.endsField(data, end):
			continue
		}
		at = end
		if size != needMore && at > length {
			length, size = c.terminator(data, at, last)
		}
	}
}

// startsField reports whether a field starts right after the given first bytes of a row.
func (c *Syntax) startsField(before []byte) bool {
	if c.spaced {
		before = bytes.TrimRight(before, " ")
	}
	return len(before) == 0 || bytes.HasSuffix(before, c.Comma) || c.normalize && string(before) == charset.UTF8BOM
}

// endsField reports whether a field can end at a position that afterField returned.
func (c *Syntax) endsField(data []byte, end int) bool {
	if end == openQuote {
		return false
	}
	rest := data[end:]
	if c.spaced {
		rest = bytes.TrimLeft(rest, " ")
	}
	return len(rest) == 0 || rest[0] == '\n' || rest[0] == '\r' || bytes.HasPrefix(rest, c.Comma)
}

// ExpectUnfinished makes a quote that is still open at the end of the text mean that the last row is incomplete. It
// has no effect for TSV or a single column, where a lone quote is often data.
func (c *Syntax) ExpectUnfinished() { c.lenient = c.lenient && c.oftenUnquoted() }

func (c *Syntax) oftenUnquoted() bool {
	return string(c.Comma) == "\t" || string(c.Comma) == noDelimiter
}

// EndsInQuotes reports whether the start of a CSV row stops inside a quoted field.
func (c *Syntax) EndsInQuotes(start []byte) bool {
	_, size := c.findCSVEnd(start, true)
	return size == openQuote
}

// afterField returns the position after the closing quote of the field whose text starts at the given position. It
// assumes that inner quotes are doubled, and tries backslash escapes only if that leaves the field malformed.
func (c *Syntax) afterField(data []byte, at int, last bool) int {
	doubled := afterQuoted(data, at, false)
	if c.endsField(data, doubled) || doubled == openQuote && !last {
		return doubled
	}
	if doubled != openQuote && !bytes.Contains(data[at:doubled], []byte(`\"`)) {
		return doubled
	}
	if escaped := afterQuoted(data, at, true); c.endsField(data, escaped) || escaped == openQuote && !last {
		return escaped
	}
	return doubled
}

// afterQuoted returns the position after the next unescaped quote from the given position on, or openQuote if there is
// none.
func afterQuoted(data []byte, at int, backslashEscapes bool) int {
	for {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 {
			return openQuote
		}
		before := data[at : at+quote]
		at += quote + 1
		if backslashEscapes && (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 1 {
			continue
		}
		if at == len(data) || data[at] != '"' {
			return at
		}
		at++
	}
}

// Fields yields a CSV row's fields as they are written, including their quotes.
func Fields(row, delimiter []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		c := Syntax{Comma: delimiter}
		for rest := row; ; {
			from := 0
			if len(rest) > 0 && rest[0] == '"' {
				from = max(c.afterField(rest, 1, true), 0)
			}
			length := bytes.Index(rest[from:], delimiter)
			if length < 0 {
				yield(rest)
				return
			}
			if !yield(rest[:from+length]) {
				return
			}
			rest = rest[from+length+len(delimiter):]
		}
	}
}

// AppendUnquoted appends a row without its needless quotes, so that "Rome" and Rome are equal for tools that do not parse
// CSV.
func AppendUnquoted(tidy, row, delimiter []byte) []byte {
	if string(row) == `""` || bytes.Contains(row, []byte(`\"`)) { // After \" the field boundaries depend on the dialect.
		return append(tidy, row...)
	}
	for field := range Fields(row, delimiter) {
		value, _ := TrimNeedlessQuotes(field, delimiter)
		tidy = append(append(tidy, value...), delimiter...)
	}
	return tidy[:len(tidy)-len(delimiter)]
}

// TrimNeedlessQuotes removes a field's quotes if it does not need them.
func TrimNeedlessQuotes(field, delimiter []byte) (value []byte, hadThem bool) {
	if len(field) >= 2 && field[0] == '"' && field[len(field)-1] == '"' && !needsQuotes(field[1:len(field)-1], delimiter) {
		return field[1 : len(field)-1], true
	}
	return field, false
}

func needsQuotes(value, delimiter []byte) bool {
	for _, b := range value {
		if b == '"' || b == '\n' || b == '\r' || b == delimiter[0] {
			return true
		}
	}
	return string(value) == `\N` // Unquoted, \N means NULL to a database.
}

// A csvGrouper keeps a row with quoted newlines together. An inner quote is either doubled or, as MySQL and Spark write it,
// escaped with a backslash. The grouper tracks both dialects, and ends a row only where they agree, until a line is
// malformed in just one of them and so rules that one out.
type csvGrouper struct {
	delimiters       string
	doubled, escaped quoteState
	// joinsEmptyRows groups empty rows with the row above, so that one task sees all the empty rows that end a file.
	joinsEmptyRows bool
}

func newCSVGrouper(settings plan.Format) Grouper {
	if settings.Kind != plan.CSVFormat {
		return &csvGrouper{delimiters: UsualDelimiters}
	}
	return &csvGrouper{delimiters: cmp.Or(settings.CSVDelimiter, ","), joinsEmptyRows: settings.CheckTables}
}

func newTSVGrouper(plan.Format) Grouper { return &csvGrouper{delimiters: "\t"} }

type quoteState struct{ inQuotes, ruledOut bool }

func (q *csvGrouper) InRecord() bool { return q.doubled.inQuotes || q.escaped.inQuotes }

func (*csvGrouper) Needs() Context { return LinesWithQuotes }

func (q *csvGrouper) StartsRecord(line []byte) bool {
	starts := !q.InRecord() && (!q.joinsEmptyRows || len(bytes.TrimLeft(line, q.delimiters+" \t\r")) > 0)
	switch {
	case q.escaped.ruledOut:
		q.scanLine(&q.doubled, line, false)
	case q.doubled.ruledOut:
		q.scanLine(&q.escaped, line, true)
	case q.doubled == q.escaped && bytes.IndexByte(line, '\\') < 0:
		q.scanLine(&q.doubled, line, false)
		q.escaped = q.doubled
	default:
		fitsDoubled, fitsEscaped := q.scanLine(&q.doubled, line, false), q.scanLine(&q.escaped, line, true)
		if fitsDoubled && !fitsEscaped {
			q.escaped = quoteState{ruledOut: true}
		} else if fitsEscaped && !fitsDoubled {
			q.doubled = quoteState{ruledOut: true}
		}
	}
	return starts
}

// scanLine advances one dialect's state over a line, and reports whether the line is well formed in that dialect.
func (q *csvGrouper) scanLine(reading *quoteState, line []byte, backslashEscapes bool) (fits bool) {
	isDelimiter := func(at int) bool {
		return at < 0 || at >= len(line) || strings.IndexByte(q.delimiters, line[at]) >= 0
	}
	fits = true
	for at := 0; ; {
		if reading.inQuotes {
			at = afterQuoted(line, at, backslashEscapes)
			if at == openQuote {
				return fits
			}
			reading.inQuotes, fits = false, fits && isDelimiter(at)
		}
		skip := bytes.IndexByte(line[at:], '"')
		if skip < 0 {
			return fits
		}
		at += skip + 1
		// Some writers put a space after the delimiter.
		reading.inQuotes = isDelimiter(at-2) || line[at-2] == ' ' && isDelimiter(at-3)
		fits = fits && reading.inQuotes
	}
}

// A QuoteFinder is a writer that sets Found, and fails, at the first quote that opens a field. It ignores NULs, so it works
// on UTF-16 too.
type QuoteFinder struct {
	Found bool
	// previous is the last byte other than a NUL or a leading byte-order mark, or zero.
	previous byte
}

func (q *QuoteFinder) Write(p []byte) (int, error) {
	for _, c := range p {
		if c == '"' && strings.IndexByte("\x00\r\n,;|\t ", q.previous) >= 0 {
			q.Found = true
			return 0, errors.New("it has a quoted field")
		}
		if c != 0 && (q.previous != 0 || c < 0x80) {
			q.previous = c
		}
	}
	return len(p), nil
}
