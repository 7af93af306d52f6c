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
	// chunk is the number of bytes that one 64-bit mask covers.
	chunk = 64
)

// matchMask returns a mask with bit i set where text[i] is b.
func matchMask(text *[chunk]byte, b byte) uint64 {
	pattern := uint64(b) * lowBits
	return ^(nonZero(binary.LittleEndian.Uint64(text[0:])^pattern) |
		nonZero(binary.LittleEndian.Uint64(text[8:])^pattern)<<8 |
		nonZero(binary.LittleEndian.Uint64(text[16:])^pattern)<<16 |
		nonZero(binary.LittleEndian.Uint64(text[24:])^pattern)<<24 |
		nonZero(binary.LittleEndian.Uint64(text[32:])^pattern)<<32 |
		nonZero(binary.LittleEndian.Uint64(text[40:])^pattern)<<40 |
		nonZero(binary.LittleEndian.Uint64(text[48:])^pattern)<<48 |
		nonZero(binary.LittleEndian.Uint64(text[56:])^pattern)<<56)
}

// nonZero has bit i set where byte i of word is not zero.
func nonZero(word uint64) uint64 {
	const sevenBits, gatherHighBits = ^uint64(highBits), 0x0002040810204081
	return ((word&sevenBits + sevenBits) | word) & highBits * gatherHighBits >> 56
}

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
