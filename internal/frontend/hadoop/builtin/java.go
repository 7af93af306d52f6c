package builtin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"unicode/utf8"

	"sluice/internal/data/record/writable"
)

// javaText replaces invalid UTF-8 as Java's decoder does.
func javaText(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return writable.AppendValidUTF8(nil, text)
}

func parseLong(text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a 64-bit integer", text)
	}
	return n, nil
}

var javaDouble = regexp.MustCompile(
	`^[+-]?(NaN|Infinity|((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|0[xX]([[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)[pP][+-]?\d+)[fFdD]?)$`)

// parseDouble reads Java's syntax, which differs from Go's in its suffixes and special values.
func parseDouble(text []byte) (float64, error) {
	trimmed := bytes.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	if bytes.IndexFunc(trimmed, func(r rune) bool { return r > '9' }) >= 0 { // Plain decimals parse the same in both.
		if !javaDouble.Match(trimmed) {
			return 0, fmt.Errorf("%q is not a number", text)
		}
		if bytes.HasSuffix(trimmed, []byte("NaN")) {
			return math.NaN(), nil
		}
		trimmed = bytes.TrimRight(trimmed, "fFdD")
	}
	x, err := strconv.ParseFloat(string(trimmed), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	return x, nil
}

func formatDouble(x float64) string { return string(writable.AppendFloat(nil, x, 64)) }

// compareUTF16 orders valid UTF-8 as Java orders strings. That is byte order, except that
// characters past U+FFFF, whose first byte is F0 or more, come before those from U+E000.
func compareUTF16(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if min(x, y) >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
				return cmp.Compare(y, x)
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}
