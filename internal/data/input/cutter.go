package input

import (
	"bytes"
	"cmp"
	"strings"

	"sluice/internal/plan"
)

// A lineEnd is a rule for what ends a record.
type lineEnd int

const (
	literalEnd lineEnd = iota // The cutter's delimiter.
	lfOrCRLF
	anyEnd // LF, CRLF or a lone CR.
)

// A cutter finds the end of the record that some bytes start with. It keeps no state.
type cutter struct {
	rule      lineEnd
	delimiter []byte
	// comma is set for CSV, and spanBegin for spans, whose delimiter is part of the record.
	comma, spanBegin []byte
	// tidies drops a byte-order mark from the start of any record, and further CRs from before a CRLF.
	tidies bool
}

func newCutter(format plan.Format, crEnded bool) cutter {
	c := cutter{delimiter: []byte(cmp.Or(format.Delimiter, "\n")), tidies: format.ByContent() && format.Pairing == plan.Unpaired}
	switch {
	case format.Kind == plan.SpansFormat:
		return cutter{spanBegin: []byte(format.SpanBegin), delimiter: []byte(format.SpanEnd)}
	case format.Delimiter != "":
	case format.CREndsLine, crEnded:
		c.rule = anyEnd
	default:
		c.rule = lfOrCRLF
	}
	if format.Kind == plan.CSVFormat {
		c.comma = []byte(cmp.Or(format.CSVDelimiter, ","))
	}
	return c
}

// startsAnywhere reports whether a record's end can be recognised without reading from the start
// of the file. It cannot where quotes or spans nest it, or where it overlaps itself, as "\n\n" does.
func (c *cutter) startsAnywhere() bool {
	delimiter := string(c.delimiter)
	for i := 1; i < len(delimiter); i++ {
		if strings.HasPrefix(delimiter, delimiter[i:]) {
			return false
		}
	}
	return c.comma == nil && c.spanBegin == nil
}

// endsInLF reports whether every LF outside quotes ends a record.
func (c *cutter) endsInLF() bool { return c.spanBegin == nil && string(c.delimiter) == "\n" }

// isPlain reports whether whole LF-ended lines are already exactly one record each.
func (c *cutter) isPlain(lines []byte) bool {
	return (c.rule == literalEnd || bytes.IndexByte(lines, '\r') < 0) &&
		(c.comma == nil || bytes.IndexByte(lines, '"') < 0) &&
		(!c.tidies || !bytes.Contains(lines, []byte(utf8Mark)))
}

// Results of a cut in place of a size.
const (
	needMore  = 0
	openQuote = -1 // More is needed, since the data ends inside quotes.
)

// cut gives the length of the first record without its terminator, and its size with it.
// If last is set, no bytes follow data. An unterminated tail is the caller's to handle.
func (c *cutter) cut(data []byte, last bool) (length, size int) {
	switch {
	case c.comma != nil:
		return c.cutCSV(data, last)
	case c.spanBegin != nil:
		if at, found := findMark(data[len(c.spanBegin):], c.delimiter); found {
			size = len(c.spanBegin) + at + len(c.delimiter)
		}
		return size, size
	default:
		return c.terminator(data, 0, last)
	}
}

// findMark finds where a span's mark starts, or else where a search of more data must resume. The
// byte that breaks a partial match does not start a new one, so "<<a>" holds no "<a>".
func findMark(data, mark []byte) (at int, found bool) {
	for {
		skip := bytes.IndexByte(data[at:], mark[0])
		if skip < 0 {
			return len(data), false
		}
		at += skip
		matched := 1
		for matched < len(mark) && at+matched < len(data) && data[at+matched] == mark[matched] {
			matched++
		}
		if matched == len(mark) || at+matched == len(data) {
			return at, matched == len(mark)
		}
		at += matched + 1
	}
}

// terminator finds the first terminator at or after from. Without one, both results are needMore.
func (c *cutter) terminator(data []byte, from int, last bool) (start, end int) {
	if c.rule == anyEnd {
		return anyTerminator(data, from, last)
	}
	at := bytes.Index(data[from:], c.delimiter)
	if at < 0 {
		return needMore, needMore
	}
	start, end = from+at, from+at+len(c.delimiter)
	if c.rule == lfOrCRLF && at > 0 && data[start-1] == '\r' {
		start--
	}
	return start, end
}

// anyTerminator looks a stride at a time, so that a file with no LF is not searched to its end for
// each line.
func anyTerminator(data []byte, from int, last bool) (start, end int) {
	const stride = 512
	for ; from < len(data); from += stride {
		part := data[from:min(from+stride, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		cr := bytes.IndexByte(part, '\r')
		switch start = from + cr; {
		case cr < 0 && lf < 0:
		case cr < 0:
			return from + lf, from + lf + 1
		case start+1 < len(data) && data[start+1] == '\n':
			return start, start + 2
		case start+1 < len(data) || last:
			return start, start + 1
		}
	}
	return needMore, needMore
}

// cutCSV passes over quoted fields. A quote opens one only at the start of a field, so the quote
// in `3,5" disk` is data; inside one, a doubled quote is data.
func (c *cutter) cutCSV(data []byte, last bool) (length, size int) {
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
		if before := data[:at-1]; at > 1 && !bytes.HasSuffix(before, c.comma) && (!c.tidies || string(before) != utf8Mark) {
			continue
		}
		at = c.afterField(data, at, last)
		if at == openQuote {
			return 0, openQuote
		}
		if size != needMore && at > length {
			length, size = c.terminator(data, at, last)
		}
	}
}

// afterField gives the position after the quote that closes the field whose text starts at at. A quote
// within it is doubled; only if that leaves the field malformed may one follow a backslash instead.
func (c *cutter) afterField(data []byte, at int, last bool) int {
	endsField := func(end int) bool {
		return end != openQuote && (end == len(data) || data[end] == '\n' || data[end] == '\r' || bytes.HasPrefix(data[end:], c.comma))
	}
	doubled := afterQuoted(data, at, false)
	if endsField(doubled) || doubled == openQuote && !last {
		return doubled
	}
	if doubled != openQuote && !bytes.Contains(data[at:doubled], []byte(`\"`)) {
		return doubled
	}
	if escaped := afterQuoted(data, at, true); endsField(escaped) || escaped == openQuote && !last {
		return escaped
	}
	return doubled
}

// afterQuoted gives the position after the first quote from at on that is not escaped.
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
