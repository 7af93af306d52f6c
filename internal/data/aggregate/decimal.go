package aggregate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/simd"
)

const (
	// These limits bound the work that one field can cause. Every float64 that a program prints is within them.
	maxNumberBytes = 1000
	maxExponent    = 999
	// A number of up to smallDigits digits always fits in an int64.
	smallDigits = 18
)

var (
	errNotNumber     = errors.New("is not a number")
	errNumberTooLong = fmt.Errorf("is past the limits of a number: %d characters and an exponent of %d", maxNumberBytes, maxExponent)
)

// A decimal is an exact number: an integer divided by 10^scale. Unlike floating point, its sums are associative, so a
// total does not depend on how the input was split or in which order the maps finished.
//
// Invariant: no operation rounds. add first raises the operand with fewer decimal places to the other's scale, so 0.1
// (1, scale 1) + 0.25 (25, scale 2) is 10 + 25 at scale 2, which prints as 0.35. The integer is an int64 until an
// operation would overflow, and a big.Int from then on.
type decimal struct {
	small int64
	scale int32
	// If isWide is set, the integer is in wide instead of small. Otherwise wide is only kept for reuse.
	isWide bool
	wide   *big.Int
}

func trimBlanks(text []byte) []byte {
	if len(text) > 0 && text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return bytes.Trim(text, " \t\r")
}

// parse sets n to the value of text, which must have no surrounding blanks.
func (n *decimal) parse(text []byte) error {
	negative, text := scan.CutSign(text)
	whole, fraction, rest := scan.CutDecimal(text)
	if len(whole)+len(fraction) == 0 {
		return errNotNumber
	}
	exponent, err := parseExponent(rest)
	if err != nil {
		return err
	}
	n.small, n.scale, n.isWide = 0, int32(len(fraction)-exponent), false
	if len(whole)+len(fraction) > smallDigits {
		n.widen().SetString(string(whole)+string(fraction), 10)
	} else {
		n.small = parseDigits(parseDigits(0, whole), fraction)
	}
	if negative && n.isWide {
		n.wide.Neg(n.wide)
	} else if negative {
		n.small = -n.small
	}
	n.rescale(0)
	return nil
}

func parseDigits(n int64, digits []byte) int64 {
	for _, digit := range digits {
		n = 10*n + int64(digit-'0')
	}
	return n
}

func parseExponent(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	exponent, err := strconv.Atoi(string(text[1:]))
	switch {
	case text[0] != 'e' && text[0] != 'E' || errors.Is(err, strconv.ErrSyntax):
		return 0, errNotNumber
	case exponent > maxExponent || exponent < -maxExponent:
		return 0, errNumberTooLong
	}
	return exponent, nil
}

func (n *decimal) widen() *big.Int {
	if n.wide == nil {
		n.wide = new(big.Int)
	}
	if !n.isWide {
		n.wide.SetInt64(n.small)
		n.isWide = true
	}
	return n.wide
}

// rescale gives n at least scale decimal places, without changing its value.
func (n *decimal) rescale(scale int32) {
	for n.scale < scale {
		slots, factor := min(scale-n.scale, smallDigits), int64(1)
		for range slots {
			factor *= 10
		}
		n.scale += slots
		high, low := bits.Mul64(uint64(max(n.small, -n.small)), uint64(factor))
		if n.isWide || high != 0 || low > math.MaxInt64 {
			wide := n.widen()
			wide.Mul(wide, big.NewInt(factor))
		} else {
			n.small *= factor
		}
	}
}

// align gives a and b the same scale, and reports whether both still fit in an int64.
func align(a, b *decimal) bool {
	if a.scale != b.scale {
		a.rescale(b.scale)
		b.rescale(a.scale)
	}
	return !a.isWide && !b.isWide
}

// add adds other to n. The result has the larger of their scales.
func (n *decimal) add(other *decimal) {
	if align(n, other) {
		if sum := n.small + other.small; (sum > n.small) == (other.small > 0) && sum != math.MinInt64 {
			n.small = sum
			return
		}
	}
	wide := n.widen()
	wide.Add(wide, other.widen())
}

func (n *decimal) compare(other *decimal) int {
	if align(n, other) {
		return cmp.Compare(n.small, other.small)
	}
	return n.widen().Cmp(other.widen())
}

// append writes n with all its decimal places, and no exponent.
func (n *decimal) append(dst []byte) []byte {
	start := len(dst)
	if n.isWide {
		dst = n.wide.Append(dst, 10)
	} else {
		dst = simd.AppendInt(dst, n.small)
	}
	if n.scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= int(n.scale) {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-int(n.scale), '.')
}

// heapBytes estimates the heap memory that n points to.
func (n *decimal) heapBytes() int {
	if n.wide == nil {
		return 0
	}
	return 32 + 8*cap(n.wide.Bits())
}
