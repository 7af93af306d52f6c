package scan

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"sluice/internal/plan"
)

// A Separator divides text into fields. Its occurrences do not overlap.
type Separator []byte

// NewSeparator returns text as a Separator, or a tab if text is empty.
func NewSeparator(text string) Separator { return Separator(cmp.Or(text, "\t")) }

// FieldEnd returns the end of the field that begins at start.
func (s Separator) FieldEnd(text []byte, start int) int {
	if len(s) == 1 {
		return start + indexNear(text[start:], s[0])
	}
	if length := bytes.Index(text[start:], s); length >= 0 {
		return start + length
	}
	return len(text)
}

// skip returns the start of the nth field after the one at start, or len(text).
func (s Separator) skip(text []byte, start, n int) int {
	for ; n > 0 && start < len(text); n-- {
		start = min(s.FieldEnd(text, start)+len(s), len(text))
	}
	return start
}

// Range locates a sort(1) key range in text. As in sort, a character offset may extend into later fields.
func (s Separator) Range(text []byte, r plan.Range) (start, end int) {
	field := s.skip(text, 0, r.StartField-1)
	start = field + min(max(r.StartChar-1, 0), len(text)-field)
	switch {
	case r.EndField == 0:
		return start, len(text)
	case r.EndField < r.StartField:
		field = s.skip(text, 0, r.EndField-1)
	default:
		field = s.skip(text, field, r.EndField-r.StartField)
	}
	if r.EndChar == 0 {
		return start, max(start, s.FieldEnd(text, field))
	}
	return start, max(start, field+min(r.EndChar, len(text)-field))
}

// CutDecimal splits off the leading digits of text, and those after a decimal point. Any result may be empty.
func CutDecimal(text []byte) (whole, fraction, rest []byte) {
	whole, rest = CutDigits(text)
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = CutDigits(rest[1:])
	}
	return whole, fraction, rest
}

// CutDigits splits off the leading digits of text.
func CutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n+8 <= len(text) && allDigits(binary.LittleEndian.Uint64(text[n:])) {
		n += 8
	}
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// CutSign splits off a leading + or -.
func CutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}
