package scan

import (
	"bytes"
	"cmp"

	"sluice/internal/plan"
)

// A separator cuts text into fields. Its occurrences do not overlap.
type Separator []byte

func NewSeparator(text string) Separator { return Separator(cmp.Or(text, "\t")) }

// fieldEnd is where the field that starts at start ends.
func (s Separator) FieldEnd(text []byte, start int) int {
	if len(s) == 1 {
		return start + indexNear(text[start:], s[0])
	}
	if length := bytes.Index(text[start:], s); length >= 0 {
		return start + length
	}
	return len(text)
}

// skip is the start of the field n after the one at start, or the end of text.
func (s Separator) skip(text []byte, start, n int) int {
	for ; n > 0 && start < len(text); n-- {
		start = min(s.FieldEnd(text, start)+len(s), len(text))
	}
	return start
}

// cut finds a range in text. As in sort, a character offset may run on into later fields.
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
