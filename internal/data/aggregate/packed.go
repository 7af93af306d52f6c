package aggregate

import (
	"encoding/binary"
	"math/bits"

	"sluice/internal/data/simd"
	"sluice/spill"
)

// A packed number is a decimal of up to 17 digits in one word, so that a key with one such total needs no memory besides
// its entry in the Table.
//
//	packed = integer<<6 | scale<<1 | 1        1.25 is 125<<6 | 2<<1 | 1
//
// The low bit tells it from arithmetic's other states. Zero means that a number could not be packed.
type packed int64

const (
	packedDigits = 17
	integerShift = 6
	// scaleBits are the bits of a packed number below its integer.
	scaleBits = 1<<integerShift - 1
)

func pack(integer int64, scale int) packed { return packed(integer<<integerShift) | packed(scale<<1|1) }

func (p packed) decimal() decimal {
	return decimal{small: int64(p >> integerShift), scale: int32(p & scaleBits >> 1)}
}

// parsePacked parses digits, with an optional minus sign and decimal point. It returns zero for any other text.
func parsePacked(text []byte) packed {
	if len(text) == 0 || len(text) > 8 || cap(text) < 8 {
		return parseLongPacked(text)
	}
	values := binary.LittleEndian.Uint64(text[:8]) ^ simd.Zeros
	var minus uint64
	if byte(values) == '-'^'0' {
		minus = 1
	}
	// Turn the sign into a leading zero, and move the last digit to the end of the word.
	values = (values ^ minus*('-'^'0')) << (8 * uint(8-len(text)) & 63)
	digits, scale := len(text)-int(minus), 0
	if others := simd.NonDigits(values); others != 0 {
		point := uint(bits.TrailingZeros64(others)) & 56
		if others&(others-1) != 0 || byte(values>>point) != '.'^'0' {
			return 0
		}
		before := uint64(1)<<point - 1
		values = values&before<<8 | values&(^before<<8)
		digits, scale = digits-1, 7-int(point/8)
	}
	if digits == 0 {
		return 0
	}
	return pack(int64((simd.ParseDigits(values)^-minus)+minus), scale)
}

func parseLongPacked(text []byte) packed {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	var integer int64
	digits, scale := len(text), 0
	for i, b := range text {
		switch {
		case b-'0' <= 9:
			integer = 10*integer + int64(b-'0')
		case b == '.' && digits == len(text):
			digits, scale = digits-1, len(text)-1-i
		default:
			return 0
		}
	}
	if digits == 0 || digits > packedDigits {
		return 0
	}
	return pack(sign*integer, scale)
}

// alignPacked gives two packed numbers the larger of their scales. It reports false if one then does not fit.
func alignPacked(a, b packed) (_, _ packed, fits bool) {
	if (a^b)&scaleBits == 0 {
		return a, b, true
	}
	x, y := a.decimal(), b.decimal()
	fits = align(&x, &y) && max(x.small, -x.small, y.small, -y.small) < 1<<(63-integerShift)
	return pack(x.small, int(x.scale)), pack(y.small, int(y.scale)), fits
}

// plus returns the sum, or zero if it does not fit.
func (p packed) plus(other packed) packed {
	p, other, fits := alignPacked(p, other)
	other &^= scaleBits
	sum := p + other
	if overflows := (sum^p)&(sum^other) < 0; overflows || !fits {
		return 0
	}
	return sum
}

// sumPacked adds each line's value to its state, as long as both are packed at the same scale or the state is new. It
// returns the number of lines that it added.
func sumPacked(states []*uint64, data []byte, records []spill.Record, separatorBytes uint32) int {
	states = states[:len(records)]
	for i, r := range records {
		number, total := parsePacked(data[min(r.Value+separatorBytes, r.End-1):r.End-1]), packed(*states[i])
		if total == 0 {
			total = number & scaleBits
		}
		integer := number &^ scaleBits
		sum := total + integer
		if number == 0 || (number^total)&scaleBits != 0 || (sum^total)&(sum^integer) < 0 {
			return i
		}
		*states[i] = uint64(sum)
	}
	return len(records)
}
