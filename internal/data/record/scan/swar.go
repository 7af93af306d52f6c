package scan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// This file examines text eight bytes at a time in a little-endian uint64 (SWAR: SIMD within a register).

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// FirstBelow returns a word whose lowest set bit is the high bit of the first byte of word that is less than limit, or
// zero if there is none. Higher bits mean nothing. The limit is at most 128.
func FirstBelow(word uint64, limit byte) uint64 {
	return (word - uint64(limit)*lowBits) &^ word & highBits
}

// allDigits reports whether every byte of word is an ASCII digit.
func allDigits(word uint64) bool {
	return ((word-'0'*lowBits)|(word+(0x7f-'9')*lowBits))&highBits == 0
}

// indexNear returns the index of the first b in text, or len(text). It beats bytes.IndexByte in the first 16 bytes.
func indexNear(text []byte, b byte) int {
	if len(text) >= 16 {
		pattern := uint64(b) * lowBits
		low := bits.TrailingZeros64(FirstBelow(binary.LittleEndian.Uint64(text)^pattern, 1))
		high := bits.TrailingZeros64(FirstBelow(binary.LittleEndian.Uint64(text[8:])^pattern, 1))
		if i := (low + high*(low>>6)) >> 3; i < 16 {
			return i
		}
	}
	return int(min(uint(bytes.IndexByte(text, b)), uint(len(text))))
}
