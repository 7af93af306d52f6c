package check

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// tolerance is the relative error allowed between sums that were added in another order, given that awk prints
// six digits.
const tolerance = 5e-5

// A difference is the lines that each of two answers has and the other lacks.
type difference struct{ first, second []string }

func (d difference) none() bool { return len(d.first)+len(d.second) == 0 }

// compare returns the difference between two answers, ignoring the order of lines and floating-point rounding.
func compare(first, second []string) difference {
	d := difference{without(first, second), without(second, first)}
	if len(d.first) != len(d.second) {
		return d
	}
	a, b := byShape(d.first), byShape(d.second)
	if slices.EqualFunc(a, b, equalButForRounding) {
		return difference{}
	}
	return d
}

func without(lines, others []string) (left []string) {
	unmatched := map[string]int{}
	for _, line := range others {
		unmatched[line]++
	}
	for _, line := range lines {
		unmatched[line]--
		if unmatched[line] < 0 {
			left = append(left, line)
		}
	}
	return left
}

var numberPattern = regexp.MustCompile(`-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?`)

// A shape is a line split into its numbers and the text around them.
type shape struct {
	words   string
	numbers []string
	values  []float64
}

// byShape sorts lines by their text and then their numbers, so that lines that differ only by rounding get the
// same position.
func byShape(lines []string) []shape {
	shapes := make([]shape, len(lines))
	for i, line := range lines {
		s := shape{words: numberPattern.ReplaceAllString(line, "0"), numbers: numberPattern.FindAllString(line, -1)}
		for _, number := range s.numbers {
			value, _ := strconv.ParseFloat(number, 64) // An overflow gives infinity.
			s.values = append(s.values, value)
		}
		shapes[i] = s
	}
	slices.SortFunc(shapes, func(a, b shape) int {
		if order := strings.Compare(a.words, b.words); order != 0 {
			return order
		}
		return slices.Compare(a.values, b.values)
	})
	return shapes
}

func equalButForRounding(a, b shape) bool {
	if a.words != b.words || len(a.numbers) != len(b.numbers) {
		return false
	}
	for i, number := range a.numbers {
		gap, size := math.Abs(a.values[i]-b.values[i]), max(math.Abs(a.values[i]), math.Abs(b.values[i]))
		if rounded := gap <= roundingOf(number, b.numbers[i], size); number != b.numbers[i] && !rounded {
			return false
		}
	}
	return true
}

// roundingOf returns the largest difference between the numbers a and b that counts as a rounding error. The size
// argument is their magnitude. A negative result means that they must be equal.
func roundingOf(a, b string, size float64) float64 {
	const nearZero, timeFrom, doubleTolerance = 1e-9, 1e9, 1e-14
	switch {
	case strings.ContainsAny(a+b, "eE"):
		return max(tolerance*size, nearZero)
	case !strings.Contains(a+b, "."):
		if 1e5 <= size && size < 1e6 { // In this range, a float printed to six digits looks like an integer.
			return 3
		}
		return -1
	case size >= timeFrom: // These may be timestamps, whose small difference is not rounding.
		return max(doubleTolerance*size, lastPlace(a, b))
	default:
		return max(tolerance*size, nearZero, lastPlace(a, b))
	}
}

// lastPlace returns 1.5 units of the last decimal place: 0.015 for 1.23 and 1.24. It returns 0 unless both numbers
// have the same count of decimals, and at least two.
func lastPlace(a, b string) float64 {
	_, first, _ := strings.Cut(a, ".")
	_, second, _ := strings.Cut(b, ".")
	if len(first) < 2 || len(first) != len(second) {
		return 0
	}
	return 1.5 * math.Pow10(-len(first))
}

// show formats a few lines from each side, with the given labels.
func (d difference) show(first, second string) string {
	var text strings.Builder
	width := max(len(first), len(second)) + 1
	for i, lines := range [][]string{d.first, d.second} {
		label := []string{first, second}[i] + ":"
		shown := excerpt("", slices.Sorted(slices.Values(lines))).First
		if more := len(lines) - len(shown); more > 0 {
			shown = append(shown, fmt.Sprintf("(and %d more)", more))
		} else if len(lines) == 0 {
			shown = []string{"(no such lines)"}
		}
		for _, line := range shown {
			fmt.Fprintf(&text, "\n%-*s %s", width, label, line)
			label = ""
		}
	}
	return text.String()
}
