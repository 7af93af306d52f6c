package format

import (
	"bytes"
	"math/bits"
	"slices"
	"unicode/utf8"

	"sluice/internal/data/format/columns"
	"sluice/internal/data/input/charset"
	"sluice/internal/data/simd"
	"sluice/internal/plan"
)

// This file is the fast path for regular rows of CSV: those that end in LF or CRLF, and have quotes only around whole
// fields or doubled within them. It stops before any other row, which FindEnd and AppendLine then read.

// maxBlockChunks keeps a block's text and masks in the CPU's first cache. The first block is shorter, so that little is
// wasted where most rows are irregular.
const firstBlockChunks, maxBlockChunks = 4, 64

// A fieldScanner finds the ends of fields, as one bit for each byte, without branching on the text. A running XOR of the
// quotes' bits says which bytes are inside quotes:
//
//	text        a,"b,c",d
//	quotes      ..1...1..
//	inQuotes    ..1111...
//	fieldEnds   .1.....1.
type fieldScanner struct {
	text  []byte
	comma byte
	// The current block starts at offset base of text, and has the given number of masks.
	base, chunks int
	// fieldEnds marks the commas and LFs that are outside quotes, and rowEnds only the LFs.
	fieldEnds, rowEnds [maxBlockChunks]uint64
	quotes, crs        [maxBlockChunks]uint64
	// These carry the state at the last byte of a chunk into the next. inQuotes is all ones or zero.
	inQuotes, afterField, afterQuote, afterCR uint64
}

// hasRegularRows reports whether a fieldScanner can read the Syntax.
func (c *Syntax) hasRegularRows() bool {
	return len(c.Comma) == 1 && string(c.Comma) != noDelimiter && !c.spaced && c.rule != literalEnd
}

// reset starts on text, which starts with a row.
func (s *fieldScanner) reset(text []byte, comma byte) {
	s.text, s.comma, s.base, s.chunks = text[:min(len(text), plan.MaxRecordBytes)], comma, 0, 0
	s.inQuotes, s.afterField, s.afterQuote, s.afterCR = 0, 1, 0, 0
}

// next scans the next block. It reports false at the end of the text, or after a byte that makes its row irregular.
func (s *fieldScanner) next() bool {
	s.base += s.chunks * simd.Chunk
	if s.base >= len(s.text) {
		return false
	}
	block := s.text[s.base:min(len(s.text), s.base+min(max(4*s.chunks, firstBlockChunks), maxBlockChunks)*simd.Chunk)]
	s.chunks = len(simd.Match(s.fieldEnds[:], block, s.comma))
	simd.Match(s.rowEnds[:], block, '\n')
	simd.Match(s.quotes[:], block, '"')
	simd.Match(s.crs[:], block, '\r')
	inQuotes, afterField, afterQuote, afterCR := s.inQuotes, s.afterField, s.afterQuote, s.afterCR
	for i, quotes := range s.quotes[:s.chunks] {
		inside := runningXOR(quotes) ^ inQuotes
		rowEnds, crs := s.rowEnds[i]&^inside, s.crs[i]&^inside
		fieldEnds, opening, closing := s.fieldEnds[i]&^inside|rowEnds, quotes&inside, quotes&^inside
		afterField, afterQuote, afterCR = afterField|fieldEnds<<1, afterQuote|closing<<1, afterCR|crs<<1
		irregular := opening&^(afterField|afterQuote) | afterQuote&^(fieldEnds|crs|opening) | afterCR&^rowEnds
		before := irregular&-irregular - 1
		s.fieldEnds[i], s.rowEnds[i] = fieldEnds&before, rowEnds&before
		if irregular != 0 {
			s.chunks, s.text = i+1, nil
			break
		}
		inQuotes, afterField, afterQuote, afterCR = uint64(int64(inside)>>63), fieldEnds>>63, closing>>63, crs>>63
	}
	s.inQuotes, s.afterField, s.afterQuote, s.afterCR = inQuotes, afterField, afterQuote, afterCR
	return true
}

// runningXOR sets each bit to the XOR of itself and all lower bits.
func runningXOR(mask uint64) uint64 {
	mask ^= mask << 1
	mask ^= mask << 2
	mask ^= mask << 4
	mask ^= mask << 8
	mask ^= mask << 16
	return mask ^ mask<<32
}

// appendFieldEnds appends the offsets of the block's field ends. It writes them four at a time, and so some spare ones,
// because a loop over the exact number would be mispredicted.
func (s *fieldScanner) appendFieldEnds(ends []uint32) []uint32 {
	n := len(ends)
	ends = slices.Grow(ends, s.chunks*simd.Chunk+4)
	ends = ends[:cap(ends)]
	for i, mask := range s.fieldEnds[:s.chunks] {
		base, at := uint32(s.base+i*simd.Chunk), n
		n += bits.OnesCount64(mask)
		for ; mask != 0; at += 4 {
			room := (*[4]uint32)(ends[at:])
			room[0], mask = base+uint32(bits.TrailingZeros64(mask)), mask&(mask-1)
			room[1], mask = base+uint32(bits.TrailingZeros64(mask)), mask&(mask-1)
			room[2], mask = base+uint32(bits.TrailingZeros64(mask)), mask&(mask-1)
			room[3], mask = base+uint32(bits.TrailingZeros64(mask)), mask&(mask-1)
		}
	}
	return ends[:n]
}

// RegularRows returns the size of the regular rows of CSV that text starts with.
func (c *Syntax) RegularRows(text []byte) (size int) {
	if !c.hasRegularRows() {
		return 0
	}
	var s fieldScanner
	for s.reset(text, c.Comma[0]); s.next(); {
		for i := s.chunks - 1; i >= 0; i-- {
			if s.rowEnds[i] != 0 {
				size = s.base + i*simd.Chunk + bits.Len64(s.rowEnds[i])
				break
			}
		}
	}
	return size
}

// A BulkParser appends the lines for as many of the rows that text starts with as it can without judging any. It returns
// their size and number.
type BulkParser func(dst, text []byte) (lines []byte, taken, rows int)

// BulkParserOf returns a parser's fast path, or nil.
func BulkParserOf(parser RowParser) BulkParser {
	if r, ok := parser.(*csvRows); ok && r.syntax.hasRegularRows() {
		return r.appendRegular
	}
	return nil
}

func (r *csvRows) appendRegular(dst, text []byte) (_ []byte, taken, rows int) {
	width := len(r.header)
	r.ends = r.ends[:0]
	for r.scanner.reset(text, r.syntax.Comma[0]); r.scanner.next(); {
		r.ends = r.scanner.appendFieldEnds(r.ends)
		ends := r.ends
		for ; len(ends) >= width; ends = ends[width:] {
			if !r.isOrdinary(text, taken, ends[:width]) {
				return dst, taken, rows
			}
			line, isValid := r.appendPicked(dst, text, taken, ends[:width])
			if !isValid {
				return dst, taken, rows
			}
			dst, taken, rows = line, int(ends[width-1])+1, rows+1
		}
		r.ends = r.ends[:copy(r.ends, ends)]
	}
	return dst, taken, rows
}

// isOrdinary reports whether the fields from start up to each of ends make one whole row, which has a value and no label.
func (r *csvRows) isOrdinary(text []byte, start int, ends []uint32) bool {
	if text[ends[len(ends)-1]] != '\n' || text[start] == charset.UTF8BOM[0] && bytes.HasPrefix(text[start:], []byte(charset.UTF8BOM)) {
		return false
	}
	rowEnds, filled := 0, false
	for _, end := range ends {
		if text[end] == '\n' {
			rowEnds++
		}
		if from, to := fieldBounds(text, start, int(end)); from < to {
			filled = filled || text[from] > ' '
			if r.labelFilter.mayMatch(text[from], text[to-1], to-from) && r.isLabel(text[from:to]) {
				return false
			}
		}
		start = int(end) + 1
	}
	return rowEnds == 1 && filled
}

// fieldBounds removes a field's quotes, and the CR that may follow the last field.
func fieldBounds(text []byte, start, end int) (from, to int) {
	if start < end && text[end-1] == '\r' {
		end--
	}
	if text[start] == '"' {
		return start + 1, end - 1
	}
	return start, end
}

// appendPicked appends the line for an ordinary row. It reports false if that is not valid UTF-8.
func (r *csvRows) appendPicked(dst, text []byte, rowStart int, ends []uint32) (_ []byte, isValid bool) {
	for _, column := range r.picked {
		start := rowStart
		if column > 0 {
			start = int(ends[column-1]) + 1
		}
		from, to := fieldBounds(text, start, int(ends[column]))
		line, isPlain := columns.AppendIfPlain(dst, text[from:to])
		if !isPlain {
			line = columns.AppendEscaped(dst, cell{text[from:to], doubledQuotes}.value(&r.buffer))
			if r.checksUTF8 && !utf8.Valid(line[len(dst):]) {
				return dst, false
			}
		}
		dst = append(line, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, true
}
