// Package display formats jobs, executors and schedules for a terminal: progress, summaries, tables and failures.
// It escapes all text that came from a user or a command. Errors from writing progress and failures are ignored,
// since there is nowhere to report them.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"sluice/internal/frontend/terminal"
)

// labelWidth is the column at which the text beside a label starts.
const labelWidth = 11

// Field formats text as an indented block, with the label beside its first line. Empty text gives "".
func Field(label, text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.Trim(text, "\r\n")) {
		row := fmt.Sprintf("  %-*s%s", labelWidth-2, label, terminal.Escape(strings.TrimRight(line, "\r\n")))
		out.WriteString(strings.TrimRight(row, " ") + "\n")
		label = ""
	}
	return out.String()
}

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
	for amount >= 1023.95 { // From 1023.95 on, an amount would print as 1024.0.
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

// Locations is Field for a list of locations, one a line. It shows about limit of them, and counts the rest.
func Locations(label string, locations []string, limit int) string {
	escaped := make([]string, len(locations))
	for i, location := range locations {
		escaped[i] = terminal.Escape(location)
	}
	return Field(label, strings.Join(truncateList(escaped, limit), "\n"))
}
