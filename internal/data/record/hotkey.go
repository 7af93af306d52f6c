package record

import (
	"bytes"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
)

// A HotKeyCounter looks at a line every minStride bytes, or every so small a share of those so far.
const minStride, strideShare = 1 << 10, 1 << 10

// A HotKeyCounter finds the key with the most lines in a stream that is grouped by key. It reads a line
// now and then, and searches for a key's ends only where the key has changed. So it costs next to
// nothing, and may overlook only a key whose lines fit between two looks.
type HotKeyCounter struct {
	blockWriter
	keys scan.KeyFinder
	// current is the key of the latest line, and heaviest the one with the most lines before it.
	current, heaviest weighed
}

type weighed struct {
	key   []byte
	lines int64
}

// NewHotKeyCounter makes a HotKeyCounter for the lines that come out of a shuffle. It reports false if those are
// not lines, or are not grouped.
func NewHotKeyCounter(shuffle *plan.Shuffle, stored plan.Framing) (*HotKeyCounter, bool) {
	order := shuffle.Order.Keys
	if stored.Kind != plan.Lines || len(order) > 0 && (order[0].StartField > 1 || order[0].StartChar > 1) {
		return nil, false
	}
	s := &HotKeyCounter{keys: scan.NewKeyFinder(shuffle.Key.Separator, shuffle.Key.Fields)}
	seen := 0
	s.parse = func(block []byte, _ bool) (int, int, error) {
		used := wholeLines(block, false)
		for lines := block[:used]; len(lines) > 0; {
			at := min(max(minStride, seen/strideShare), len(lines)-1)
			end := at + bytes.IndexByte(lines[at:], '\n') + 1
			s.weigh(lines[:end])
			lines, seen = lines[end:], seen+end
		}
		return used, 0, nil
	}
	return s, true
}

// HotKey returns the key with the most lines so far, and their number.
func (s *HotKeyCounter) HotKey() ([]byte, int64) {
	if s.current.lines > s.heaviest.lines {
		return s.current.key, s.current.lines
	}
	return s.heaviest.key, s.heaviest.lines
}

// weigh counts the lines at the start that go on with the current key, and those of the last key.
func (s *HotKeyCounter) weigh(lines []byte) {
	last, _, _ := s.lineAround(lines, len(lines)-1)
	if !bytes.Equal(last, s.current.key) {
		s.current.lines += countLines(lines[:s.boundary(lines, s.current.key, true)])
		if s.current.lines > s.heaviest.lines {
			s.current, s.heaviest = s.heaviest, s.current
		}
		s.current = weighed{key: append(s.current.key[:0], last...)}
		lines = lines[s.boundary(lines, last, false):]
	}
	s.current.lines += countLines(lines)
}

// boundary finds where the lines of a key end, if they lead, or else where they start.
func (s *HotKeyCounter) boundary(lines, key []byte, leads bool) int {
	low, high := 0, len(lines)
	at := high - 1
	if leads {
		at = 0
	} else if _, start, _ := s.lineAround(lines, at); start > 0 {
		high, at = start, start-1
	}
	// The first look is next to the known end, which settles a key that has one line.
	for ; low < high; at = (low + high) / 2 {
		if found, start, end := s.lineAround(lines, at); bytes.Equal(found, key) == leads {
			low = end
		} else {
			high = start
		}
	}
	return low
}

func (s *HotKeyCounter) lineAround(lines []byte, at int) (key []byte, start, end int) {
	start = bytes.LastIndexByte(lines[:at], '\n') + 1
	end = at + bytes.IndexByte(lines[at:], '\n')
	return lines[start:][:s.keys.KeyLen(lines[start:end])], start, end + 1
}

func countLines(lines []byte) int64 { return int64(bytes.Count(lines, []byte{'\n'})) }
