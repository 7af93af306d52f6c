package scan

import "encoding/binary"

// CutDecimal takes the digits before and after a point. Any of the three may be missing.
func CutDecimal(text []byte) (whole, fraction, rest []byte) {
	whole, rest = CutDigits(text)
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = CutDigits(rest[1:])
	}
	return whole, fraction, rest
}

func CutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n+8 <= len(text) && allDigits(binary.LittleEndian.Uint64(text[n:])) {
		n += 8
	}
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}
