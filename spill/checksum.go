package spill

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// joinChecksums returns the CRC-32C of two pieces of data from each one's own, without reading them again.
//
// A CRC is a polynomial over GF(2). Appending n bytes multiplies it by x^(8n), and adds the CRC of those bytes.
func joinChecksums(first, second uint32, secondBytes int) uint32 {
	for bit := 0; secondBytes > 0; bit, secondBytes = bit+1, secondBytes>>1 {
		if secondBytes&1 != 0 {
			first = multiply(first, byteShifts[bit])
		}
	}
	return first ^ second
}

// byteShifts[i] is x^(8n), for n = 2^i bytes.
var byteShifts = func() (powers [32]uint32) {
	powers[0] = 1 << (31 - 8)
	for i := 1; i < len(powers); i++ {
		powers[i] = multiply(powers[i-1], powers[i-1])
	}
	return powers
}()

// multiply multiplies two polynomials modulo CRC-32C's. The highest bit of each is its constant term.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^crc32.Castagnoli&-(b&1) {
		product ^= b & -(a >> 31)
	}
	return product
}
