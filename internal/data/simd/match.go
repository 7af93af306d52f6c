// Package simd examines text many bytes at a time, with vector instructions or within a 64-bit word. It knows nothing of
// records or formats.
//
// Match finds every occurrence of a byte. It uses SSE2, which every amd64 processor has. Other platforms, and the purego
// build tag, get the same results from plain Go. AppendInt and ParseDigits convert numbers eight digits at a time.
package simd

import "encoding/binary"

// Chunk is the number of bytes that one mask covers.
const Chunk = 64

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// Match sets bit i%64 of masks[i/64] where text[i] is b, and clears the other bits. It returns the masks that cover text,
// which must have room in masks.
func Match(masks []uint64, text []byte, b byte) []uint64 {
	whole, rest := len(text)/Chunk, len(text)%Chunk
	masks = masks[:whole+min(rest, 1)]
	matchChunks(masks[:whole], text, b)
	if rest > 0 {
		var last [Chunk]byte
		copy(last[:], text[whole*Chunk:])
		matchChunks(masks[whole:], last[:], b)
		masks[whole] &= 1<<rest - 1
	}
	return masks
}

// matchPlain is Match for whole chunks, without vector instructions.
func matchPlain(masks []uint64, text []byte, b byte) {
	pattern := uint64(b) * lowBits
	for i := range masks {
		chunk := (*[Chunk]byte)(text[i*Chunk:])
		masks[i] = ^(nonZero(binary.LittleEndian.Uint64(chunk[0:])^pattern) |
			nonZero(binary.LittleEndian.Uint64(chunk[8:])^pattern)<<8 |
			nonZero(binary.LittleEndian.Uint64(chunk[16:])^pattern)<<16 |
			nonZero(binary.LittleEndian.Uint64(chunk[24:])^pattern)<<24 |
			nonZero(binary.LittleEndian.Uint64(chunk[32:])^pattern)<<32 |
			nonZero(binary.LittleEndian.Uint64(chunk[40:])^pattern)<<40 |
			nonZero(binary.LittleEndian.Uint64(chunk[48:])^pattern)<<48 |
			nonZero(binary.LittleEndian.Uint64(chunk[56:])^pattern)<<56)
	}
}

// nonZero has bit i set where byte i of word is not zero.
func nonZero(word uint64) uint64 {
	const sevenBits, gatherHighBits = ^uint64(highBits), 0x0002040810204081
	return ((word&sevenBits + sevenBits) | word) & highBits * gatherHighBits >> 56
}
