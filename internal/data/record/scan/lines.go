package scan

import (
	"bytes"
	"math/bits"

	"sluice/spill"
)

// A KeyFinder finds lines, and the key of each: its first so many fields.
type KeyFinder struct {
	Separator Separator
	fields    int
}

func NewKeyFinder(separator string, fields int) KeyFinder {
	return KeyFinder{NewSeparator(separator), max(fields, 1)}
}

// WholeLine takes all of a line for its key, since no line holds an LF.
func WholeLine() KeyFinder { return NewKeyFinder("\n", 1) }

// keyLen measures the key of a line without its LF.
func (k KeyFinder) KeyLen(line []byte) int {
	return k.Separator.FieldEnd(line, k.Separator.skip(line, 0, k.fields-1))
}

// valueStart is where a line goes on after its key and separator.
func (k KeyFinder) ValueStart(line spill.Record) uint32 {
	return min(line.Value+uint32(len(k.Separator)), line.End-1)
}

// scan puts some of the first lines of data, which ends in LF, in index, and returns their number.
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

// scanFirstFields is scan for the usual key, by the loop that suits a sample of the lines. It may
// stop early, even before the first line.
func scanFirstFields(data []byte, separator byte, index []spill.Record) int {
	const sampleSize, shortLine = 512, 24
	sample := data[:min(len(data), sampleSize)]
	switch {
	case bytes.Count(sample, []byte{'\n'}) < sampleSize/shortLine:
		return scanLong(data, separator, index)
	case bytes.IndexByte(sample, separator) >= 0:
		return scanShort(data, separator, index)
	}
	data = data[:min(len(data), len(index)*shortLine)]
	if first := bytes.IndexByte(data, separator); first >= 0 {
		data = data[:first]
	}
	return scanBare(data, index)
}

// scanBare finds short lines that hold no separator. Lengths that vary defeat a processor's guesses,
// so it marks the line ends of a whole chunk without a branch, and then visits the marks.
func scanBare(data []byte, index []spill.Record) (n int) {
	start := uint32(0)
	for base := 0; base+chunk <= len(data) && n+chunk <= len(index); base += chunk {
		room := (*[chunk]spill.Record)(index[n:])
		ends, i := marks((*[chunk]byte)(data[base:]), '\n'), 0
		for ; ends != 0; ends, i = ends&(ends-1), i+1 {
			end := uint32(base + bits.TrailingZeros64(ends))
			room[i&(chunk-1)] = spill.Record{Key: start, Value: end, End: end + 1}
			start = end + 1
		}
		n += i
	}
	return n
}

// scanShort is scanBare for lines with separators.
func scanShort(data []byte, separator byte, index []spill.Record) (n int) {
	start, key := uint32(0), uint32(0)
	// borrow is 1 while the current line's key has not ended.
	borrow := uint64(1)
	for base := 0; base+chunk <= len(data) && n+chunk <= len(index); base += chunk {
		room, text := (*[chunk]spill.Record)(index[n:]), (*[chunk]byte)(data[base:])
		ends, i := marks(text, '\n'), 0
		// Subtracting each line's start from the stops clears the first stop of each line.
		stops := ends | marks(text, separator)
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
		if n += i; keyEnds != 0 {
			key = uint32(base + bits.TrailingZeros64(keyEnds))
		}
	}
	return n
}

// scanLong leaves long stretches to the vector instructions behind bytes.IndexByte.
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
