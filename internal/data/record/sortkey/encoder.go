package sortkey

import (
	"encoding/binary"
	"slices"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
)

// An order encodes a record as bytes that compare as the record should.
//
// Each range is encoded in turn. No encoding is the prefix of another, so a later range only breaks
// ties, and inverting the bytes reverses the order.
type Encoder struct {
	Keys      []plan.SortKey
	Separator scan.Separator
	WithinKey bool
}

// Text is encoded as itself and then endOfText. Each of these three bytes within it is put behind
// escape.
const (
	missingRange = iota // In place of any encoding, for a range that starts past the key's end.
	endOfText
	escape
)

func NewEncoder(o plan.Order) Encoder {
	return Encoder{Keys: o.Keys, Separator: scan.NewSeparator(o.Separator), WithinKey: o.WithinKey}
}

func (o *Encoder) Append(dst, key, line []byte) []byte {
	if o.WithinKey {
		line = key
	}
	field, at := 1, 0 // Most orders take whole fields from left to right: the next one starts here.
	for i := range o.Keys {
		k, mark := &o.Keys[i], len(dst)
		var start, end int
		if k.StartField == field && k.EndField == field && k.StartChar|k.EndChar == 0 {
			start, end = at, o.Separator.FieldEnd(line, at)
			field, at = field+1, min(end+len(o.Separator), len(line))
		} else {
			start, end = o.Separator.Range(line, k.Range)
		}
		switch {
		case o.WithinKey && start == len(line):
			dst = append(dst, missingRange)
		case k.Numeric:
			dst = appendDecimal(dst, line[start:end])
		case k.General:
			dst = appendGeneral(dst, line[start:end])
		default:
			if dst = appendEscaped(dst, line[start:end]); k.Fold {
				foldToUpper(dst[mark:])
			}
		}
		if k.Reverse {
			invert(dst[mark:])
		}
	}
	if o.WithinKey || len(o.Keys) == 0 {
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
