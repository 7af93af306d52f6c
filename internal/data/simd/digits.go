package simd

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

// Zeros is a word of eight '0's. XOR with it turns digits into their values, and back.
const Zeros = '0' * lowBits

// NonDigits has the high bit set in each byte of values that is above 9.
func NonDigits(values uint64) uint64 {
	return ((values&^highBits + (0x7f-9)*lowBits) | values) & highBits
}

// ParseDigits returns the number that has the eight digit values of a little-endian word. It combines them into pairs,
// then fours, then one.
func ParseDigits(values uint64) uint64 {
	pairs := values * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	fours := pairs * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return fours * (10000<<32 + 1) >> 32
}

// spreadDigits is the inverse of ParseDigits. Within each part of the word, it divides by multiplying with a reciprocal.
func spreadDigits(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	pairs := hundreds | (fours-100*hundreds)<<16
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return tens | (pairs-10*tens)<<8
}

// AppendInt is strconv.AppendInt in base 10, without branches on the length of a short number. It may overwrite the spare
// capacity of dst.
func AppendInt(dst []byte, n int64) []byte {
	const limit = 100_000_000
	if n <= -limit || n >= limit || cap(dst)-len(dst) < 1+8 {
		return strconv.AppendInt(dst, n, 10)
	}
	room, sign := (*[1 + 8]byte)(dst[len(dst):cap(dst)]), uint64(n)>>63
	values := spreadDigits(uint64(max(n, -n)))
	leadingZeros := uint(bits.TrailingZeros64(values|1<<56)) / 8
	room[0] = '-'
	binary.LittleEndian.PutUint64(room[sign:], (values^Zeros)>>(8*leadingZeros&63))
	return dst[:len(dst)+int(sign)+8-int(leadingZeros)]
}
