package counter

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A sum is a counter of floats, which a command reports as "reporter:sum:GROUP,NAME,X".
//
// Adding floats gives a result that depends on their order, and tasks finish in any order. So a sum is kept exactly, as
// a fixed-point number in base 2^32 whose digits are ordinary counters of a Set. A float has at most three digits that
// are not zero. Digits add without carrying, since a counter has 31 bits to spare, and the total is rounded to a float
// only when it is read. For example, 1.5 is the digit 1 at place 0 and the digit 2^31 at place -1.

const digitBits = 32

// digitMark starts a digit's key, and ends its place. A command cannot put a newline in a counter's name.
const digitMark = "\n"

// Digits returns the counters that add x, which must be finite, to the sum with the given UserKey.
func Digits(key string, x float64) Set {
	_, exponent := math.Frexp(x)
	digits := Set{}
	for place := int(math.Floor(float64(exponent-1) / digitBits)); x != 0 || len(digits) == 0; place-- {
		digit := math.Trunc(math.Ldexp(x, -place*digitBits))
		digits[digitMark+strconv.Itoa(place)+digitMark+key] = int64(digit)
		x -= math.Ldexp(digit, place*digitBits)
	}
	return digits
}

// splitDigitKey returns the key of the sum that a digit belongs to, and the digit's place.
func splitDigitKey(key string) (sum string, place int, isDigit bool) {
	rest, isDigit := strings.CutPrefix(key, digitMark)
	if !isDigit {
		return key, 0, false
	}
	written, sum, _ := strings.Cut(rest, digitMark)
	place, _ = strconv.Atoi(written) // Digits wrote it.
	return sum, place, true
}

// Sums returns the sums under the names that users see, GROUP.NAME. A counter of the same name adds to a sum.
func (s Set) Sums() map[string]float64 {
	// exactBits spans the places of all floats, so that no addition rounds.
	const exactBits = 2300
	totals := map[string]*big.Float{}
	for key, digit := range s {
		sum, place, isDigit := splitDigitKey(key)
		if !isDigit {
			continue
		}
		name := nameOf(sum)
		if totals[name] == nil {
			totals[name] = new(big.Float).SetPrec(exactBits).SetInt64(s[sum])
		}
		term := new(big.Float).SetInt64(digit)
		totals[name].Add(totals[name], term.SetMantExp(term, place*digitBits))
	}
	sums := make(map[string]float64, len(totals))
	for name, total := range totals {
		sums[name], _ = total.Float64()
	}
	return sums
}

// Values returns the counters of Flat together with the Sums. Each is an int64 or a float64.
func (s Set) Values() map[string]any {
	values := map[string]any{}
	for name, n := range s.Flat() {
		values[name] = n
	}
	for name, x := range s.Sums() {
		values[name] = x
	}
	return values
}

// Value returns the counter or sum with the name GROUP.NAME, and whether anything reported it.
func (s Set) Value(name string) (value float64, reported bool) {
	if sum, isSum := s.Sums()[name]; isSum {
		return sum, true
	}
	n, reported := s.Flat()[name]
	return float64(n), reported
}

// IsDigit reports whether a key holds a part of a sum, and so is not to be shown.
func IsDigit(key string) bool { return strings.HasPrefix(key, digitMark) }
