package sortkey

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"

	"sluice/internal/data/record/scan"
)

// The first byte of a number encoded for sort -g, in addition to zeroNumber. Negative numbers are inverted.
const (
	notNumeric     = missingRange + 1
	positiveNaN    = missingRange + 2
	negativeNaN    = missingRange + 3
	finiteNumber   = zeroNumber + 1 // The power of ten follows in two bytes, then the digits.
	infiniteNumber = zeroNumber + 2
)

// GNU sort -g compares x86 long doubles, so numbers that round to the same one must tie. A decimal within safeDigits
// and safePower never rounds to the same value as another such decimal, so it is encoded without rounding.
const (
	mantissaBits = 64
	maxPowerOf2  = 16384
	minPowerOf2  = -16444
	safeDigits   = 18
	safePower    = 4900
	// Digits after the first roundedDigits affect rounding only by whether any of them is non-zero.
	roundedDigits = 100
	// Beyond this power of ten, a number is certainly infinite or zero.
	outOfRangePower = 5000
)

// appendGeneral encodes the number that text starts with, as sort -g reads it. NaNs of one sign tie.
func appendGeneral(dst, text []byte) []byte {
	negative, text := scan.CutSign(bytes.TrimLeft(text, " \t\n\v\f\r"))
	mark := len(dst)
	whole, fraction, rest := scan.CutDecimal(text)
	switch {
	case hasPrefixFold(text, "nan") && negative:
		return append(dst, negativeNaN)
	case hasPrefixFold(text, "nan"):
		return append(dst, positiveNaN)
	case hasPrefixFold(text, "inf"):
		dst = append(dst, infiniteNumber)
	case hasPrefixFold(text, "0x"):
		dst = appendRounded(dst, parseHex(text[2:]))
	case len(whole)+len(fraction) == 0:
		return append(dst, notNumeric)
	default:
		dst = appendScientific(dst, normalize(whole, fraction, exponentOf(rest, "e")))
	}
	if negative && dst[mark] != zeroNumber {
		invert(dst[mark:])
	}
	return dst
}

// A scientific is the number 0.<head><tail> × base^power. Its first and last digits are not zero.
type scientific struct {
	head, tail []byte
	power      int
}

func normalize(whole, fraction []byte, power int) scientific {
	whole, fraction = trimLeadingZeros(whole), trimTrailingZeros(fraction)
	power += len(whole)
	if len(whole) == 0 {
		digits := trimLeadingZeros(fraction)
		return scientific{tail: digits, power: power - (len(fraction) - len(digits))}
	}
	if len(fraction) == 0 {
		whole = trimTrailingZeros(whole)
	}
	return scientific{whole, fraction, power}
}

func (n scientific) append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(append(dst, finiteNumber), uint16(n.power+1<<15))
	return appendDigits(dst, n.head, n.tail)
}

// mantissa returns as many digits as can affect rounding.
func (n scientific) mantissa() string {
	digits := string(n.head) + string(n.tail)
	if len(digits) > roundedDigits {
		return digits[:roundedDigits] + "1"
	}
	return digits
}

func appendScientific(dst []byte, n scientific) []byte {
	switch digits := len(n.head) + len(n.tail); {
	case digits == 0 || n.power < -outOfRangePower:
		return append(dst, zeroNumber)
	case n.power > outOfRangePower:
		return append(dst, infiniteNumber)
	case digits <= safeDigits && -safePower < n.power && n.power < safePower:
		return n.append(dst)
	default:
		return appendRounded(dst, parseFloat(fmt.Sprintf("0.%se%d", n.mantissa(), n.power)))
	}
}

// appendRounded encodes the long double nearest to exact, as a decimal of safeDigits if one rounds to it.
func appendRounded(dst []byte, exact *big.Float) []byte {
	power := exact.MantExp(nil)
	precision := min(mantissaBits, power-minPowerOf2+1)
	// Values up to half the smallest long double round to zero, and others below it round up to it.
	if exact.Sign() == 0 || precision < 0 || precision == 0 && exact.MinPrec() == 1 {
		return append(dst, zeroNumber)
	}
	rounded := new(big.Float).SetMantExp(big.NewFloat(0.5), minPowerOf2)
	if precision > 0 {
		rounded.SetPrec(uint(precision)).Set(exact)
	}
	if rounded.MantExp(nil) > maxPowerOf2 {
		return append(dst, infiniteNumber)
	}
	text := rounded.Text('e', safeDigits-1)
	if parseFloat(text).SetPrec(rounded.Prec()).Cmp(rounded) != 0 {
		const distinctDigits = 21
		text = rounded.Text('e', distinctDigits-1)
	}
	whole, fraction, rest := scan.CutDecimal([]byte(text))
	return normalize(whole, fraction, exponentOf(rest, "e")).append(dst)
}

// parseHex parses the text after 0x. If that has no digits, the number is zero.
func parseHex(text []byte) *big.Float {
	const hexDigits = "0123456789abcdefABCDEF"
	rest := bytes.TrimLeft(text, hexDigits)
	whole, fraction := text[:len(text)-len(rest)], []byte(nil)
	if after, ok := bytes.CutPrefix(rest, []byte{'.'}); ok {
		rest = bytes.TrimLeft(after, hexDigits)
		fraction = after[:len(after)-len(rest)]
	}
	n := normalize(whole, fraction, 0)
	power := min(max(4*n.power+exponentOf(rest, "p"), 2*minPowerOf2), 2*maxPowerOf2)
	return parseFloat(fmt.Sprintf("0x0.%sp%d", n.mantissa(), power))
}

// parseFloat reads a number that is known to be well formed, with precision to spare.
func parseFloat(text string) *big.Float {
	f, _ := new(big.Float).SetPrec(8 * mantissaBits).SetString(text)
	return f
}

// exponentOf reads an exponent that starts with letter. It is zero if there is none.
func exponentOf(text []byte, letter string) int {
	if !hasPrefixFold(text, letter) {
		return 0
	}
	_, unsigned := scan.CutSign(text[1:])
	_, rest := scan.CutDigits(unsigned)
	n, _ := strconv.ParseInt(string(text[1:len(text)-len(rest)]), 10, 31) // ParseInt saturates, far beyond any float's range.
	return int(n)
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}
