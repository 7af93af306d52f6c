// Package sortkey implements sort orders. [Parse] reads one that is written as options of sort(1), and an [Encoder]
// turns each record into a key whose plain byte order is that order, so the shuffle needs no comparators.
//
// The encoded key is the concatenation of the encoded sort fields. Invariant: no field's encoding is a prefix of
// another's. So a later field only breaks ties, and inverting a field's bytes reverses its order. Under "-k1,1
// -k2,2nr":
//
//	line      field 1   field 2   field 2 inverted
//	"a\t12"   61 01     83 18     7c e7              sorts first
//	"a\t9"    61 01     82 b4     7d 4b
//	"ab\t9"   61 62 01  82 b4     7d 4b
//
// Text ends in the byte 01. A number starts with a byte that grows with its count of whole digits.
package sortkey

import (
	"encoding/binary"
	"slices"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
)

// An Encoder encodes records for one plan.Order.
type Encoder struct {
	Keys      []plan.SortKey
	Separator scan.Separator
	WithinKey bool
}

// An encoded text field ends in endOfText. Within the text, any byte equal to one of these three constants is preceded
// by escape.
const (
	missingRange = iota // Replaces the encoding of a field that starts past the end of the key.
	endOfText
	escape
)

// NewEncoder returns an Encoder for order.
func NewEncoder(order plan.Order) Encoder {
	return Encoder{Keys: order.Keys, Separator: scan.NewSeparator(order.Separator), WithinKey: order.WithinKey}
}

// Append appends the sort key of a line that has no LF. key is the line's shuffle key.
func (e *Encoder) Append(dst, key, line []byte) []byte {
	if e.WithinKey {
		line = key
	}
	field, at := 1, 0 // Most orders use whole fields from left to right, so remember where the next one starts.
	for i := range e.Keys {
		k, mark := &e.Keys[i], len(dst)
		var start, end int
		if k.StartField == field && k.EndField == field && k.StartChar|k.EndChar == 0 {
			start, end = at, e.Separator.FieldEnd(line, at)
			field, at = field+1, min(end+len(e.Separator), len(line))
		} else {
			start, end = e.Separator.Range(line, k.Range)
		}
		switch {
		case e.WithinKey && start == len(line):
			dst = append(dst, missingRange)
		case k.Numeric:
			dst = appendDecimal(dst, line[start:end])
		case k.General:
			dst = appendGeneral(dst, line[start:end])
		default:
			dst = appendEscaped(dst, line[start:end])
			if k.Fold {
				foldToUpper(dst[mark:])
			}
		}
		if k.Reverse {
			invert(dst[mark:])
		}
	}
	if e.WithinKey || len(e.Keys) == 0 {
		dst = appendEscaped(dst, key)
	}
	return dst
}

func appendEscaped(dst, text []byte) []byte {
	if !needsEscape(text) {
		return append(append(dst, text...), endOfText)
	}
	for _, b := range text {
		if b <= escape {
			dst = append(dst, escape)
		}
		dst = append(dst, b)
	}
	return append(dst, endOfText)
}

func needsEscape(text []byte) bool {
	if len(text) < 8 {
		return slices.ContainsFunc(text, func(b byte) bool { return b <= escape })
	}
	found := scan.FirstBelow(binary.LittleEndian.Uint64(text[len(text)-8:]), escape+1)
	for ; len(text) > 8; text = text[8:] {
		found |= scan.FirstBelow(binary.LittleEndian.Uint64(text), escape+1)
	}
	return found != 0
}

func foldToUpper(text []byte) {
	for i, b := range text {
		if 'a' <= b && b <= 'z' {
			text[i] = b - 'a' + 'A'
		}
	}
}

func invert(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		binary.LittleEndian.PutUint64(data, ^binary.LittleEndian.Uint64(data))
	}
	for i, b := range data {
		data[i] = ^b
	}
}
