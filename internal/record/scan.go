package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"sluice/spill"
)

// A keyFinder finds lines, and the key of each: its first so many fields.
type keyFinder struct {
	separator separator
	fields    int
}

func newKeyFinder(separator string, fields int) keyFinder {
	return keyFinder{newSeparator(separator), max(fields, 1)}
}

// wholeLine takes all of a line for its key, since no line holds an LF.
func wholeLine() keyFinder { return newKeyFinder("\n", 1) }

// valueStart is where a line goes on after its key and separator.
func (k keyFinder) valueStart(line spill.Record) uint32 {
	return min(line.Value+uint32(len(k.separator)), line.End-1)
}

// scan fills index with the first lines of data, which ends in LF, and returns their number.
func (k keyFinder) scan(data []byte, index []spill.Record) int {
	n, at := 0, 0
	if len(k.separator) == 1 && k.fields == 1 {
		n, at = scanFirstFields(data, k.separator[0], index)
	}
	for ; n < len(index) && at < len(data); n++ {
		line := data[at : at+bytes.IndexByte(data[at:], '\n')]
		key := k.separator.fieldEnd(line, k.separator.skip(line, 0, k.fields-1))
		index[n] = spill.Record{Key: uint32(at), Value: uint32(at + key), End: uint32(at + len(line) + 1)}
		at += len(line) + 1
	}
	return n
}

// Constants for looking at the eight bytes of a word at once.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
	newlines = '\n' * lowBits
)

// firstZero sets the high bit of the lowest zero byte of word, and of no byte below that.
func firstZero(word uint64) uint64 { return (word - lowBits) &^ word & highBits }

// scanFirstFields is scan for the usual key. It may leave the last lines, from the offset at.
func scanFirstFields(data []byte, separator byte, index []spill.Record) (n, at int) {
	separators := uint64(separator) * lowBits
	for i := 0; n < len(index) && i+8 <= len(data); {
		word := binary.LittleEndian.Uint64(data[i : i+8])
		found := firstZero(word^newlines) | firstZero(word^separators)
		if found == 0 {
			i += 8
			continue
		}
		key := i + bits.TrailingZeros64(found)>>3
		i = key + 1
		if data[key] != '\n' {
			i += bytes.IndexByte(data[i:], '\n') + 1
		}
		index[n] = spill.Record{Key: uint32(at), Value: uint32(key), End: uint32(i)}
		n, at = n+1, i
	}
	return n, at
}
