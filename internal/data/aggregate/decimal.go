package aggregate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"sluice/internal/data/record/scan"
)

const (
	// These bound the work that one field can cause. Every float that a program prints is within them.
	maxNumberBytes = 1000
	maxExponent    = 999
	// smallDigits always fit in an int64.
	smallDigits = 18
)

var (
	errNotNumber     = errors.New("is not a number")
	errNumberTooLong = fmt.Errorf("is past the limits of a number: %d characters and an exponent of %d", maxNumberBytes, maxExponent)
)

// A number is an exact decimal: a whole number over ten to the power of scale.
type number struct {
	small int64
	scale int32
	// The whole number is in wide instead of small if isWide. Otherwise wide is kept for reuse.
	isWide bool
	wide   *big.Int
}

func trimBlanks(text []byte) []byte {
	if len(text) > 0 && text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return bytes.Trim(text, " \t\r")
}

// parse sets n to text, which has no blanks around it.
func (n *number) parse(text []byte) error {
	negative := len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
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
		n.small = appendedDigits(appendedDigits(0, whole), fraction)
	}
	if negative && n.isWide {
		n.wide.Neg(n.wide)
	} else if negative {
		n.small = -n.small
	}
	n.rescale(0)
	return nil
}

func appendedDigits(n int64, digits []byte) int64 {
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

func (n *number) widen() *big.Int {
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
func (n *number) rescale(scale int32) {
	for n.scale < scale {
		places, factor := min(scale-n.scale, smallDigits), int64(1)
		for range places {
			factor *= 10
		}
		n.scale += places
		high, low := bits.Mul64(uint64(max(n.small, -n.small)), uint64(factor))
		if n.isWide || high != 0 || low > math.MaxInt64 {
			wide := n.widen()
			wide.Mul(wide, big.NewInt(factor))
		} else {
			n.small *= factor
		}
	}
}

// align gives a and b the same scale, and reports whether both are still small.
func align(a, b *number) bool {
	if a.scale != b.scale {
		a.rescale(b.scale)
		b.rescale(a.scale)
	}
	return !a.isWide && !b.isWide
}

// add adds other to n, which takes the more decimal places of the two.
func (n *number) add(other *number) {
	if align(n, other) {
		if sum := n.small + other.small; (sum > n.small) == (other.small > 0) && sum != math.MinInt64 {
			n.small = sum
			return
		}
	}
	wide := n.widen()
	wide.Add(wide, other.widen())
}

func (n *number) compare(other *number) int {
	if align(n, other) {
		return cmp.Compare(n.small, other.small)
	}
	return n.widen().Cmp(other.widen())
}

// append writes n with all its decimal places, and no exponent.
func (n *number) append(dst []byte) []byte {
	start := len(dst)
	if n.isWide {
		dst = n.wide.Append(dst, 10)
	} else {
		dst = strconv.AppendInt(dst, n.small, 10)
	}
	if n.scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	digits := len(dst) - start
	zeros := max(int(n.scale)+1-digits, 0)
	dst = append(dst, make([]byte, zeros+1)...)
	copy(dst[start+zeros:], dst[start:start+digits])
	for i := range zeros {
		dst[start+i] = '0'
	}
	point := len(dst) - 1 - int(n.scale)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}

// heapBytes is about what n holds beyond itself.
func (n *number) heapBytes() int {
	if n.wide == nil {
		return 0
	}
	return 32 + 8*cap(n.wide.Bits())
}
