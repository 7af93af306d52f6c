package format

import (
	"bytes"
	"strings"

	"sluice/internal/plan"
)

// A markerGrouper finds the start of a record from just a line and the end of the previous line.
type markerGrouper struct {
	starts   func(previousEnd, line []byte) bool
	previous []byte
}

func (m *markerGrouper) StartsRecord(line []byte) bool {
	const endBytes = 8 // endBytes is longer than any marker that ends a record.
	starts := m.starts(m.previous, line)
	line = bytes.TrimRight(line, " \t")
	m.previous = append(m.previous[:0], line[max(0, len(line)-endBytes):]...)
	return starts
}

func (*markerGrouper) InRecord() bool { return false }

func (*markerGrouper) Needs() Context { return PreviousLine }

// startingWith groups lines into records that start with a marker.
func startingWith(marker string) func(plan.Format) Grouper {
	return startingWhere(func(_, line []byte) bool { return bytes.HasPrefix(line, []byte(marker)) })
}

// between makes a Grouper that starts a new record at a line that begins with firstMarker, if the previous line was
// lastLine.
func between(lastLine, firstMarker string) func(plan.Format) Grouper {
	return startingWhere(func(previous, line []byte) bool {
		return string(previous) == lastLine && bytes.HasPrefix(line, []byte(firstMarker))
	})
}

func startingWhere(starts func(previousEnd, line []byte) bool) func(plan.Format) Grouper {
	return func(plan.Format) Grouper { return &markerGrouper{starts: starts} }
}

// startsJSONValue reports whether a line starts a new top-level JSON value. It relies on commas: inside an array or
// object, one would separate "}" from "{".
func startsJSONValue(previousEnd, line []byte) bool {
	return len(previousEnd) > 0 && len(line) > 0 &&
		strings.IndexByte("}]", previousEnd[len(previousEnd)-1]) >= 0 && strings.IndexByte("{[", line[0]) >= 0
}
