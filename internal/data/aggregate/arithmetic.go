package aggregate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"sluice/internal/data/record/scan"
	"sluice/internal/plan"
)

const totalBytes = 48

var errNoValue = errors.New("the line has no number after its key; set separator if another character divides its fields, or use builtin:count to count lines")

// arithmetic is the reduction of sum, min and max. A state holds where its totals start, in its
// upper half, and how many there are: one for each value field of the key's widest line.
type arithmetic struct {
	role
	builtin   plan.Builtin
	separator scan.Separator
	totals    []total
	// extraBytes is what the totals point to.
	extraBytes int
	field      number
}

// A total is a field's result so far. For min and max, text is how that was written.
type total struct {
	number
	text []byte
}

func (a *arithmetic) add(state uint64, line []byte, keyLen int) (uint64, error) {
	if keyLen == len(line) {
		if a.isBlank(line) {
			return state, nil
		}
		return 0, errNoValue
	}
	first, count := int(state>>32), int(uint32(state))
	for i, end := 0, keyLen; end < len(line); i++ {
		start := end + len(a.separator)
		end = a.separator.FieldEnd(line, start)
		text := trimBlanks(line[start:end])
		if err := a.parse(text); err != nil {
			if a.isBlank(line) || i > 0 && a.isBlank(line[start:]) {
				break // A blank row, or empty fields after the last number.
			}
			return 0, fmt.Errorf("%.40q %w", text, err)
		}
		isNew := i == count
		if isNew {
			first, count = a.widen(first, count), count+1
		}
		a.fold(&a.totals[first+i], text, isNew)
	}
	return uint64(first)<<32 | uint64(count), nil
}

// isBlank reports whether text has nothing but separators and white space.
func (a *arithmetic) isBlank(text []byte) bool {
	for field := range bytes.SplitSeq(text, a.separator) {
		if len(bytes.TrimSpace(field)) > 0 {
			return false
		}
	}
	return true
}

func (a *arithmetic) parse(text []byte) error {
	if len(text) > maxNumberBytes && !a.takesPartial {
		return errNumberTooLong
	}
	return a.field.parse(text)
}

// widen adds a total to some that follow each other, and returns where they now start.
func (a *arithmetic) widen(first, count int) int {
	if first+count < len(a.totals) {
		a.totals = append(a.totals, a.totals[first:first+count]...)
		clear(a.totals[first : first+count])
		first = len(a.totals) - count
	}
	a.totals = append(a.totals, total{})
	return first
}

func (a *arithmetic) fold(t *total, text []byte, isNew bool) {
	before := t.heapBytes() + cap(t.text)
	if a.builtin == plan.Sum {
		t.add(&a.field)
	} else if isNew || a.beats(t, text) {
		t.number, a.field = a.field, t.number
		t.text = append(t.text[:0], text...)
	}
	a.extraBytes += t.heapBytes() + cap(t.text) - before
}

// beats says whether the field just parsed replaces t. Of equal numbers the one written shortest
// wins, so that the order of arrival does not matter.
func (a *arithmetic) beats(t *total, text []byte) bool {
	order := a.field.compare(&t.number)
	if order == 0 {
		return cmp.Or(cmp.Compare(len(text), len(t.text)), bytes.Compare(text, t.text)) < 0
	}
	return (order < 0) == (a.builtin == plan.Min)
}

func (a *arithmetic) appendLines(dst, key []byte, state uint64) []byte {
	if state == 0 {
		return dst
	}
	dst = append(dst, key...)
	for _, t := range a.totals[state>>32:][:uint32(state)] {
		if dst = append(dst, a.separator...); a.builtin == plan.Sum {
			dst = t.append(dst)
		} else {
			dst = append(dst, t.text...)
		}
	}
	return append(dst, '\n')
}

func (a *arithmetic) reset() {
	clear(a.totals)
	a.totals, a.extraBytes = a.totals[:0], 0
}

func (a *arithmetic) heldBytes() int { return totalBytes*len(a.totals) + a.extraBytes }
