package sortkey

import (
	"encoding/binary"
	"math/bits"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/simd"
)

// The first byte of an encoded number. A negative number is encoded as its magnitude with every bit inverted.
const (
	zeroNumber  = 0x80
	shortNumber = 0x81 // Plus the count of digits before the point.
	longNumber  = 0xfe // That count follows, in four bytes.
)

// appendDecimal encodes the number that text starts with, as sort -n reads it. Text with no number counts as zero.
func appendDecimal(dst, text []byte) []byte {
	if pairs, isInteger := packInteger(text); isInteger {
		size := (bits.Len64(pairs^zeroPairs) + 7) / 8
		dst = binary.LittleEndian.AppendUint64(append(dst, shortNumber+byte(len(text))), pairs-1<<(8*uint(size-1)&63))
		return dst[:len(dst)-8+size]
	}
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t' || text[0] == '\n') {
		text = text[1:]
	}
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction, _ := scan.CutDecimal(text)
	whole, fraction = trimLeadingZeros(whole), trimTrailingZeros(fraction)
	if len(whole)+len(fraction) == 0 {
		return append(dst, zeroNumber)
	}
	mark := len(dst)
	if len(whole) < longNumber-shortNumber {
		dst = append(dst, shortNumber+byte(len(whole)))
	} else {
		dst = binary.BigEndian.AppendUint32(append(dst, longNumber), uint32(len(whole)))
	}
	dst = appendDigits(dst, whole, fraction)
	if negative {
		invert(dst[mark:])
	}
	return dst
}

// zeroPairs is a word in which each byte packs the digits 00.
const zeroPairs = 0x0101010101010101

// packInteger is appendDigitPairs for the commonest numbers: up to 16 digits, the first of which is not zero. It pads them
// with zeros, and does not branch on their length. It needs 16 bytes of capacity.
func packInteger(text []byte) (pairs uint64, isInteger bool) {
	if len(text) == 0 || len(text) > 16 || cap(text) < 16 || text[0] == '0' {
		return 0, false
	}
	width := 8 * uint(len(text))
	first := (binary.LittleEndian.Uint64(text[:16]) ^ simd.Zeros) &^ (^uint64(0) << width)
	second := (binary.LittleEndian.Uint64(text[8:16]) ^ simd.Zeros) & (^uint64(0) >> (128 - width))
	return uint64(packWord(first)) | uint64(packWord(second))<<32, simd.NonDigits(first)|simd.NonDigits(second) == 0
}

// packWord applies packDigits to each 16-bit lane of a word of digits, and then gathers the lanes' low bytes.
func packWord(word uint64) uint32 {
	const quarters = 0x0001000100010001
	word = word&(0xf*quarters)*20 + word>>8&(0xf*quarters)*2 + quarters
	word |= word >> 8
	return uint32(word&0xffff | word>>16&0xffff0000)
}

// appendDigits packs the digits of whole and fraction, which must not all be zero, and drops trailing zeros. Each pair
// of digits d becomes the byte 2d+1, or 2d for the last pair, which marks the end: 1234500 is 25, 69, 100.
func appendDigits(dst, whole, fraction []byte) []byte {
	fraction = trimTrailingZeros(fraction)
	if len(fraction) == 0 {
		whole, fraction = nil, trimTrailingZeros(whole)
	}
	dst, whole = appendDigitPairs(dst, whole)
	if len(whole) > 0 {
		dst, fraction = append(dst, packDigits(whole[0], fraction[0])), fraction[1:]
	}
	dst, fraction = appendDigitPairs(dst, fraction)
	if len(fraction) > 0 {
		dst = append(dst, packDigits(fraction[0], '0'))
	}
	dst[len(dst)-1]--
	return dst
}

func appendDigitPairs(dst, digits []byte) (_, odd []byte) {
	for ; len(digits) >= 8; digits = digits[8:] {
		dst = binary.LittleEndian.AppendUint32(dst, packWord(binary.LittleEndian.Uint64(digits)))
	}
	for ; len(digits) >= 2; digits = digits[2:] {
		dst = append(dst, packDigits(digits[0], digits[1]))
	}
	return dst, digits
}

func packDigits(tens, ones byte) byte { return (tens-'0')*20 + (ones-'0')*2 + 1 }

// trimLeadingZeros and trimTrailingZeros are inlined, which bytes.TrimLeft and bytes.TrimRight are not.
func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func trimTrailingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}
