// Package scan finds lines, fields and digits in text, as fast as it can and without allocating. It only returns
// offsets and subslices, and leaves buffering and streams to package record.
package scan

import (
	"bytes"
	"math/bits"

	"sluice/internal/data/simd"
	"sluice/spill"
)

// Short lines are found in bit masks of one chunk each, which are made for a block at a time.
const chunk, blockChunks = simd.Chunk, 32

// A KeyFinder finds lines and their keys. A line's key is a fixed number of leading fields.
type KeyFinder struct {
	Separator Separator
	fields    int
}

// NewKeyFinder returns a KeyFinder. The defaults, for "" and 0, are a tab and one field.
func NewKeyFinder(separator string, fields int) KeyFinder {
	return KeyFinder{NewSeparator(separator), max(fields, 1)}
}

// WholeLine returns a KeyFinder for which the whole line is the key.
func WholeLine() KeyFinder { return NewKeyFinder("\n", 1) }

// KeyLen returns the length of the key of a line that has no LF.
func (k KeyFinder) KeyLen(line []byte) int {
	return k.Separator.FieldEnd(line, k.Separator.skip(line, 0, k.fields-1))
}

// ValueStart returns the offset that follows a line's key and separator.
func (k KeyFinder) ValueStart(line spill.Record) uint32 {
	return min(line.Value+uint32(len(k.Separator)), line.End-1)
}

// Index stores the positions of one or more leading lines of data in index, and returns their number. data must end in
// LF.
func (k KeyFinder) Index(data []byte, index []spill.Record) int {
	if len(k.Separator) == 1 && k.fields == 1 {
		if n := scanFirstFields(data, k.Separator[0], index); n > 0 {
			return n
		}
	}
	n, at := 0, 0
	for ; n < len(index) && at < len(data); n++ {
		line := data[at : at+bytes.IndexByte(data[at:], '\n')]
		index[n] = spill.Record{Key: uint32(at), Value: uint32(at + k.KeyLen(line)), End: uint32(at + len(line) + 1)}
		at += len(line) + 1
	}
	return n
}

// scanFirstFields is Index for a one-field key and a one-byte separator. It samples the lines to pick the fastest loop,
// and may stop early, even before the first line.
func scanFirstFields(data []byte, separator byte, index []spill.Record) int {
	const sampleSize, shortLine = 512, 64
	sample := data[:min(len(data), sampleSize)]
	lines := bytes.Count(sample, []byte{'\n'})
	switch {
	case lines < sampleSize/shortLine:
		return scanLong(data, separator, index)
	case bytes.IndexByte(sample, separator) >= 0:
		return scanShort(data, separator, index)
	}
	data = data[:min(len(data), len(index)*sampleSize/lines)] // About as much as will fill the index.
	if first := bytes.IndexByte(data, separator); first >= 0 {
		data = data[:first]
	}
	return scanKeyOnly(data, index)
}

// scanKeyOnly indexes short lines that hold no separator. Varying line lengths defeat branch prediction, so it builds a
// mask of the line ends in each chunk without branching, and then iterates over the set bits.
func scanKeyOnly(data []byte, index []spill.Record) (n int) {
	var lineEnds [blockChunks]uint64
	start := uint32(0)
	for base := 0; base < len(data) && n+chunk <= len(index); base += chunk {
		inBlock := uint(base) / chunk % blockChunks
		if inBlock == 0 {
			simd.Match(lineEnds[:], blockAt(data, base), '\n')
		}
		room := (*[chunk]spill.Record)(index[n:])
		ends, i := lineEnds[inBlock], 0
		for ; ends != 0; ends, i = ends&(ends-1), i+1 {
			end := uint32(base + bits.TrailingZeros64(ends))
			room[i&(chunk-1)] = spill.Record{Key: start, Value: end, End: end + 1}
			start = end + 1
		}
		n += i
	}
	return n
}

func blockAt(data []byte, base int) []byte { return data[base:min(len(data), base+blockChunks*chunk)] }

// scanShort is scanKeyOnly for lines with separators.
func scanShort(data []byte, separator byte, index []spill.Record) (n int) {
	start, key := uint32(0), uint32(0)
	// Key ends are found by subtracting bit masks, a chunk at a time (see below). borrow carries the subtraction into
	// the next chunk: it is 1 while the current line's key has not ended.
	borrow := uint64(1)
	var lineEnds, separators [blockChunks]uint64
	for base := 0; base < len(data) && n+chunk <= len(index); base += chunk {
		inBlock := uint(base) / chunk % blockChunks
		if inBlock == 0 {
			simd.Match(lineEnds[:], blockAt(data, base), '\n')
			simd.Match(separators[:], blockAt(data, base), separator)
		}
		room := (*[chunk]spill.Record)(index[n:])
		ends, i := lineEnds[inBlock], 0
		// Subtracting a 1 at each line's start clears the next set bit of stops: the line's first separator or LF,
		// which ends its key.
		stops := ends | separators[inBlock]
		rest, open := bits.Sub64(stops, ends<<1, borrow)
		keyEnds := stops &^ rest
		if borrow == 0 && ends != 0 {
			end := uint32(base + bits.TrailingZeros64(ends))
			room[0] = spill.Record{Key: start, Value: key, End: end + 1}
			start, i = end+1, 1
		}
		borrow = open | ends>>(chunk-1)
		for ends &= ends - uint64(i); ends != 0; ends, keyEnds, i = ends&(ends-1), keyEnds&(keyEnds-1), i+1 {
			end := uint32(base + bits.TrailingZeros64(ends) + 1)
			room[i&(chunk-1)] = spill.Record{Key: start, Value: uint32(base + bits.TrailingZeros64(keyEnds)), End: end}
			start = end
		}
		n += i
		if keyEnds != 0 {
			key = uint32(base + bits.TrailingZeros64(keyEnds))
		}
	}
	return n
}

// scanLong indexes long lines with bytes.IndexByte, which uses vector instructions.
func scanLong(data []byte, separator byte, index []spill.Record) (n int) {
	for at := 0; n < len(index) && at < len(data); n++ {
		rest := data[at:]
		end := bytes.IndexByte(rest, '\n')
		key := indexNear(rest[:end], separator)
		index[n] = spill.Record{Key: uint32(at), Value: uint32(at + key), End: uint32(at + end + 1)}
		at += end + 1
	}
	return n
}
