package sortkey

import (
	"encoding/binary"

	"sluice/internal/data/record/scan"
)

// The first byte of an encoded number. A negative number is encoded as its magnitude with every bit inverted.
const (
	zeroNumber  = 0x80
	shortNumber = 0x81 // Plus the count of digits before the point.
	longNumber  = 0xfe // That count follows, in four bytes.
)

// appendDecimal encodes the number that text starts with, as sort -n reads it. Text with no number counts as zero.
func appendDecimal(dst, text []byte) []byte {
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
		// Apply packDigits to each 16-bit lane of a word, and then gather the lanes' low bytes.
		const quarters = 0x0001000100010001
		word := binary.LittleEndian.Uint64(digits)
		word = word&(0xf*quarters)*20 + word>>8&(0xf*quarters)*2 + quarters
		word |= word >> 8
		dst = binary.LittleEndian.AppendUint32(dst, uint32(word&0xffff|word>>16&0xffff0000))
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
