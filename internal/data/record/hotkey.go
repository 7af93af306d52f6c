package record

import (
	"bytes"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
)

// The distance between two lines that a HotKeyCounter examines is 1/strideDivisor of the bytes seen so far. So it
// examines every line of a small input.
const strideDivisor = 1 << 10

// A HotKeyCounter finds the key with the most lines in a stream that is grouped by key. It probes lines at intervals,
// and only when the key has changed does it binary-search for the boundary. That costs almost nothing, and can miss
// only a key whose lines all lie between two probes, and so make up less than a thousandth of the stream.
type HotKeyCounter struct {
	blockWriter
	keys scan.KeyFinder
	// current is the key of the latest line. hottest is the key with the most lines among those before current.
	current, hottest keyCount
}

type keyCount struct {
	key   []byte
	lines int64
}

// NewHotKeyCounter makes a counter for a shuffle's output. It reports false unless that is lines grouped by key.
func NewHotKeyCounter(shuffle *plan.Shuffle, stored plan.Framing) (*HotKeyCounter, bool) {
	order := shuffle.Order.Keys
	if stored.Kind != plan.Lines || len(order) > 0 && (order[0].StartField > 1 || order[0].StartChar > 1) {
		return nil, false
	}
	c := &HotKeyCounter{keys: scan.NewKeyFinder(shuffle.Key.Separator, shuffle.Key.Fields)}
	seen := 0
	c.parse = func(block []byte, _ bool) (int, int, error) {
		used := wholeLines(block, false)
		for lines := block[:used]; len(lines) > 0; {
			at := min(seen/strideDivisor, len(lines)-1)
			end := at + bytes.IndexByte(lines[at:], '\n') + 1
			c.count(lines[:end])
			lines, seen = lines[end:], seen+end
		}
		return used, 0, nil
	}
	return c, true
}

// HotKey returns the key with the most lines so far, and their number.
func (c *HotKeyCounter) HotKey() ([]byte, int64) {
	if c.current.lines > c.hottest.lines {
		return c.current.key, c.current.lines
	}
	return c.hottest.key, c.hottest.lines
}

// count takes the lines since the last probe. It counts the leading ones that continue the current key, and the
// trailing ones that share the last line's key. Keys in between are not counted.
func (c *HotKeyCounter) count(lines []byte) {
	last, _, _ := c.lineAround(lines, len(lines)-1)
	if !bytes.Equal(last, c.current.key) {
		c.current.lines += countLines(lines[:c.boundary(lines, c.current.key, true)])
		if c.current.lines > c.hottest.lines {
			c.current, c.hottest = c.hottest, c.current
		}
		c.current = keyCount{key: append(c.current.key[:0], last...)}
		lines = lines[c.boundary(lines, last, false):]
	}
	c.current.lines += countLines(lines)
}

// boundary binary-searches for the edge of a key's lines. If leads is set, they are at the start of lines and it
// returns their end. Otherwise they are at the end, and it returns their start.
func (c *HotKeyCounter) boundary(lines, key []byte, leads bool) int {
	low, high := 0, len(lines)
	at := high - 1
	if leads {
		at = 0
	} else if _, start, _ := c.lineAround(lines, at); start > 0 {
		high, at = start, start-1
	}
	// The first probe is at the end where the key is expected, so a key with one line needs only one probe.
	for ; low < high; at = (low + high) / 2 {
		if found, start, end := c.lineAround(lines, at); bytes.Equal(found, key) == leads {
			low = end
		} else {
			high = start
		}
	}
	return low
}

func (c *HotKeyCounter) lineAround(lines []byte, at int) (key []byte, start, end int) {
	start = bytes.LastIndexByte(lines[:at], '\n') + 1
	end = at + bytes.IndexByte(lines[at:], '\n')
	return lines[start:][:c.keys.KeyLen(lines[start:end])], start, end + 1
}

func countLines(lines []byte) int64 { return int64(bytes.Count(lines, []byte{'\n'})) }
