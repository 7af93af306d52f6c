package format

import (
	"bytes"
	"cmp"
	"strings"

	"sluice/internal/data/input/charset"
	"sluice/internal/plan"
)

// A lineEnd is a rule for what ends a record.
type lineEnd int

const (
	literalEnd lineEnd = iota // The Syntax's Delimiter.
	lfOrCRLF
	anyEnd // LF, CRLF or a lone CR.
)

// A Syntax says what ends a record: a line ending, a literal delimiter, a line ending outside CSV quotes, or an end
// marker. A record between a begin and an end marker is called a span, and is what Hadoop's StreamXmlRecordReader
// reads. A Syntax has no state.
type Syntax struct {
	rule      lineEnd
	Delimiter []byte
	// Comma is the field delimiter, set only for CSV. SpanBegin is the begin marker, set only for spans. A span's end
	// marker is the Delimiter, and is part of the record.
	Comma, SpanBegin []byte
	// normalize drops a byte-order mark from the start of any record, and extra CRs before a CRLF.
	normalize bool
	// lenient treats a quote as data unless it starts a well-formed quoted field, so that a stray one affects only its
	// own line. spaced allows spaces around quoted fields.
	lenient, spaced bool
}

// NewSyntax returns the Syntax for the settings. Set crEnded for a file whose lines end in CR.
func NewSyntax(settings plan.Format, crEnded bool) Syntax {
	c := Syntax{Delimiter: []byte(cmp.Or(settings.Delimiter, "\n")), normalize: settings.ByContent() && settings.Pairing == plan.Unpaired}
	switch {
	case settings.Kind == plan.SpansFormat:
		return Syntax{SpanBegin: []byte(settings.SpanBegin), Delimiter: []byte(settings.SpanEnd)}
	case settings.Delimiter != "":
	case settings.CREndsLine, crEnded:
		c.rule = anyEnd
	default:
		c.rule = lfOrCRLF
	}
	if settings.Kind == plan.CSVFormat {
		c.Comma = []byte(cmp.Or(settings.CSVDelimiter, ","))
	}
	return c
}

// CanResync reports whether a record's end can be found from the middle of a file. It cannot if quotes or spans may enclose
// a delimiter, or if the delimiter overlaps itself, as "\n\n" does.
func (c *Syntax) CanResync() bool {
	delimiter := string(c.Delimiter)
	for i := 1; i < len(delimiter); i++ {
		if strings.HasPrefix(delimiter, delimiter[i:]) {
			return false
		}
	}
	return c.Comma == nil && c.SpanBegin == nil
}

// endsInLF reports whether every LF outside quotes ends a record.
func (c *Syntax) endsInLF() bool { return c.SpanBegin == nil && string(c.Delimiter) == "\n" }

// IsPlain reports whether some LF-terminated lines are exactly one record each, and need no normalizing.
func (c *Syntax) IsPlain(lines []byte) bool {
	return (c.rule == literalEnd || bytes.IndexByte(lines, '\r') < 0) &&
		(c.Comma == nil || bytes.IndexByte(lines, '"') < 0) &&
		(!c.normalize || !bytes.Contains(lines, []byte(charset.UTF8BOM)))
}

// Special sizes that FindEnd returns.
const (
	needMore  = 0
	openQuote = -1 // The data ends inside quotes.
)

// FindEnd returns the length of the first record in data, and its size including the terminator. Set last if no bytes follow
// data. If the record is not terminated, size is zero or negative.
func (c *Syntax) FindEnd(data []byte, last bool) (length, size int) {
	switch {
	case c.Comma != nil:
		return c.findCSVEnd(data, last)
	case c.SpanBegin != nil:
		if at, found := findMarker(data[len(c.SpanBegin):], c.Delimiter); found {
			size = len(c.SpanBegin) + at + len(c.Delimiter)
		}
		return size, size
	default:
		return c.terminator(data, 0, last)
	}
}

// findMarker returns where a span's marker starts, or else where to resume the search once there is more data. As in Hadoop,
// the byte that breaks a partial match does not start a new one, so "<<a>" does not contain "<a>".
func findMarker(data, mark []byte) (at int, found bool) {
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

// terminator finds the first terminator at or after the given position. If there is none, both results are needMore.
func (c *Syntax) terminator(data []byte, from int, last bool) (start, end int) {
	if c.rule == anyEnd {
		return anyTerminator(data, from, last)
	}
	at := bytes.Index(data[from:], c.Delimiter)
	if at < 0 {
		return needMore, needMore
	}
	start, end = from+at, from+at+len(c.Delimiter)
	if c.rule == lfOrCRLF && at > 0 && data[start-1] == '\r' {
		start--
	}
	return start, end
}

// anyTerminator finds the first LF, CRLF or CR. It searches in short strides, so that a file with no LF is not searched to
// its end for every line.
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
