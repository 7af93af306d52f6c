package spill

import (
	"encoding/binary"
	"math/bits"
)

// leadingWord returns the first eight bytes of b, zero-padded, as a big-endian number. It reads past len(b) and masks
// the excess if capacity allows, which avoids a mispredicted loop.
func leadingWord(b []byte) uint64 {
	if cap(b) < 8 {
		var padded [8]byte
		copy(padded[:], b)
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(b[:8]) &^ (^uint64(0) >> (8 * uint(len(b))))
}

// commonPrefix returns how many leading bytes a and b share.
func commonPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	// Compare eight bytes at a time, past the ends if capacity allows, so that the byte loop seldom runs.
	for room := min(cap(a), cap(b)); i < n && i+8 <= room; i += 8 {
		if diff := binary.LittleEndian.Uint64(a[i:i+8]) ^ binary.LittleEndian.Uint64(b[i:i+8]); diff != 0 {
			return min(i+bits.TrailingZeros64(diff)/8, n)
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return min(i, n)
}

// uvarint decodes the number at b[at:], and returns it and the offset after it. Unlike binary.Uvarint it does not
// validate b, which has passed its checksum.
func uvarint(b []byte, at int) (n, next int) {
	for shift := uint(0); ; shift += 7 {
		c := b[at]
		at++
		n |= int(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return n, at
		}
	}
}

// putUvarint encodes n at b[at:], and returns the offset after it.
func putUvarint(b []byte, at, n int) int {
	for ; n >= 0x80; n >>= 7 {
		b[at] = byte(n) | 0x80
		at++
	}
	b[at] = byte(n)
	return at + 1
}

// copyOver is copy, but may overwrite the bytes that follow in dst. Most keys and values are short, and a copy of fixed
// size spares them a call and its mispredicted branches.
func copyOver(dst, src []byte) {
	if len(src) > 16 || len(dst) < 16 || cap(src) < 16 {
		copy(dst, src)
		return
	}
	*(*[16]byte)(dst) = [16]byte(src[:16])
}
