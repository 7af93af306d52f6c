package counter

import (
	"encoding/json"

	"sluice/internal/fault"
)

const (
	// Max is how many counters of their own a job's commands may report.
	Max = 1000
	// MaxNameBytes bounds the total size of their names, which are sent with every status of the job.
	MaxNameBytes = 2 << 20
)

// Names enforces the limits on the number of counters that commands report, and on the total size of their names.
type Names struct{ count, bytes int }

// Add counts a key that it has not seen before, and returns a failure if that exceeds a limit.
func (n *Names) Add(key string) *fault.Error {
	if _, _, isUsers := SplitUserKey(key); !isUsers {
		return nil
	}
	sent, _ := json.Marshal(key) // Measure the key as JSON, where escapes can make it six times as long. Encoding a string cannot fail.
	n.count, n.bytes = n.count+1, n.bytes+len(sent)
	var failure *fault.Error
	switch {
	case n.count > Max:
		failure = fault.New(fault.Final, "the job reports more than the limit of %d counters, the last being %.100q", Max, nameOf(key))
	case n.bytes > MaxNameBytes:
		failure = fault.New(fault.Final, "the names of the job's counters take more than the limit of %d MiB together, the last being %.100q", MaxNameBytes>>20, nameOf(key))
	default:
		return nil
	}
	return failure.WithNext("emit a line for each thing to count, and sum them in the reducer")
}

// Overflows reports whether a + b overflows an int64.
func Overflows(a, b int64) bool { return (a+b > a) != (b > 0) }

// Overflow returns the error for a counter that has overflowed.
func Overflow(key string) *fault.Error {
	return fault.New(fault.Final, "the counter %.100q adds up to more than the limit of 2^63 - 1", nameOf(key)).
		WithNext(`count in larger units, or emit the numbers as lines for reducer = "builtin:sum", which is exact`)
}
