// Package simd examines text many bytes at a time, with vector instructions or within a 64-bit word. It knows nothing of
// records or formats.
//
// Match and MatchStringStops find every occurrence of some bytes. They use SSE2, which every amd64 processor has. Other
// platforms, and the purego build tag, get the same results from plain Go. AppendInt and ParseDigits convert numbers eight
// digits at a time.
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

// MatchStringStops is like Match for the bytes at which the scan of a JSON string must stop: a quote, a backslash or a
// control character. It covers only whole chunks, one for each mask.
func MatchStringStops(masks []uint64, text []byte) { stopChunks(masks, text[:len(masks)*Chunk]) }

// stopsPlain is MatchStringStops without vector instructions.
func stopsPlain(masks []uint64, text []byte) {
	for i := range masks {
		var others uint64
		for at := 0; at < Chunk; at += 8 {
			word := binary.LittleEndian.Uint64(text[i*Chunk+at:])
			others |= nonZero(word^'"'*lowBits) & nonZero(word^'\\'*lowBits) & nonZero(word&^(0x1f*lowBits)) << at
		}
		masks[i] = ^others
	}
}

// IsShortASCII reports whether text is certainly ASCII, without a loop. It may miss that, since it examines 32 bytes of
// text's capacity, whatever the length.
func IsShortASCII(text []byte) bool {
	if len(text) > 32 || cap(text) < 32 {
		return false
	}
	words, order := text[:32], binary.LittleEndian
	return (order.Uint64(words)|order.Uint64(words[8:])|order.Uint64(words[16:])|order.Uint64(words[24:]))&highBits == 0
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
