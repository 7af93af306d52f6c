package format

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// totalLabels start the row of sums that a spreadsheet puts below its table.
var totalLabels = []string{"total", "total:", "totals", "totals:", "grand total"}

// A labelFilter rules out most fields as labels by their first byte, last byte and length, so that few need a map lookup.
// Each entry has a bit for the length of each label that starts, or ends, with that byte. Two more bits let through
// fields that may have white space around a label.
type labelFilter struct{ firsts, lasts [256]uint64 }

const (
	spaceBefore, spaceAfter = 1 << 62, 1 << 63
	longLabel               = 61
)

func (f *labelFilter) add(label string) {
	for _, spelling := range []string{label, strings.ToLower(label), strings.ToUpper(label)} {
		spelling = strings.TrimSpace(spelling)
		if spelling != "" {
			length := uint64(1) << min(len(spelling), longLabel)
			f.firsts[spelling[0]] |= length | spaceAfter
			f.lasts[spelling[len(spelling)-1]] |= length | spaceBefore
		}
	}
	f.firsts[' '] = spaceBefore | spaceAfter
	for _, space := range []byte(" \t\n\v\f\r\x85\xa0\x80") { // The last three end Unicode's usual spaces.
		f.lasts[space] |= spaceAfter
	}
}

func (f *labelFilter) mayMatch(first, last byte, length int) bool {
	return f.firsts[first]&f.lasts[last]&(1<<(min(length, longLabel)&63)|spaceBefore|spaceAfter) != 0
}

// isLabel reports whether a field, which is not empty, is a column's name or one of totalLabels.
func (r *csvRows) isLabel(text []byte) bool {
	if !r.labelFilter.mayMatch(text[0], text[len(text)-1], len(text)) {
		return false
	}
	text = bytes.TrimSpace(text)
	if len(text) == 0 || !r.labelFilter.mayMatch(text[0], text[len(text)-1], len(text)) {
		return false
	}
	r.buffer = r.buffer[:0]
	for rest := text; len(rest) > 0; {
		char, size := utf8.DecodeRune(rest)
		r.buffer, rest = utf8.AppendRune(r.buffer, unicode.ToLower(char)), rest[size:]
	}
	return r.labels[string(r.buffer)]
}
