package sortkey

import (
	"encoding/binary"

	"sluice/internal/data/record/scan"
)

// The first byte of an encoded number. A negative number is its magnitude, inverted.
const (
	zeroNumber  = 0x80
	shortNumber = 0x81 // Plus the count of digits before the point.
	longNumber  = 0xfe // That count follows, in four bytes.
)

// appendDecimal encodes the number that text starts with, as sort -n reads it. Other text is zero.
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
	if dst = appendDigits(dst, whole, fraction); negative {
		invert(dst[mark:])
	}
	return dst
}

// appendDigits packs the digits of whole and then fraction, which are not all zeros, less the zeros
// at their end. Two digits d make the byte 2d+1, or 2d if they are the last: 1234500 is 25, 69, 100.
func appendDigits(dst, whole, fraction []byte) []byte {
	if fraction = trimTrailingZeros(fraction); len(fraction) == 0 {
		whole, fraction = nil, trimTrailingZeros(whole)
	}
	if dst, whole = appendDigitPairs(dst, whole); len(whole) > 0 {
		dst, fraction = append(dst, packDigits(whole[0], fraction[0])), fraction[1:]
	}
	if dst, fraction = appendDigitPairs(dst, fraction); len(fraction) > 0 {
		dst = append(dst, packDigits(fraction[0], '0'))
	}
	dst[len(dst)-1]--
	return dst
}

func appendDigitPairs(dst, digits []byte) (_, odd []byte) {
	for ; len(digits) >= 8; digits = digits[8:] {
		// This is packDigits in each quarter of a word, and then the quarters' low bytes gathered.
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
