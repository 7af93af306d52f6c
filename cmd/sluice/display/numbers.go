package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Number writes 1234567 as 1,234,567.
func Number(n int64) string {
	digits, negative := strings.CutPrefix(strconv.FormatInt(n, 10), "-")
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// Count formats a number with its noun, as in "1 file" or "1,200 files".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Bytes formats a size in binary units, as in "1.5 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return Count(n, "byte")
	}
	amount, prefixes := float64(n)/1024, "KMGTPE"
	for amount >= 1023.95 { // Would print as 1024.0.
		amount, prefixes = amount/1024, prefixes[1:]
	}
	return fmt.Sprintf("%.1f %ciB", amount, prefixes[0])
}

// shortDuration rounds a duration to a readable precision.
func shortDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	default:
		return d.Round(time.Second).String()
	}
}

// percent rounds down, so that 100 means done.
func percent(share float64) int { return int(100 * min(max(share, 0), 1)) }
