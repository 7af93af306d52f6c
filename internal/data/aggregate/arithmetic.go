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

var (
	errNoValue    = errors.New("the line has no number after its key; set separator if another character divides its fields, put a key before the number, or use builtin:count to count lines")
	errEmptyValue = errors.New("a value is empty or null, where a number should be")
)

// arithmetic implements sum, min and max. A key has one total for each value field of its widest line. Its 64-bit
// state is a packed number as long as that can hold its only total. After that, the state holds the index of its first
// total in the upper half, and twice the number of its totals in the lower.
type arithmetic struct {
	phase
	builtin   plan.Builtin
	separator scan.Separator
	// packs is false if the separator could be taken for a part of a number.
	isSum, packs bool
	totals       []total
	// extraBytes is the heap memory that the totals point to.
	extraBytes int
	field      decimal
	spelling   []byte
}

// A total is the result so far for one field. For min and max, text is the current extreme as it was written.
type total struct {
	decimal
	text []byte
}

func isPacked(state uint64) bool { return state&1 == 1 }

// addPacked is the fast path of add, for a line whose value is one plain number. It returns zero if add has to be used.
func (a *arithmetic) addPacked(state uint64, value []byte) uint64 {
	if state != 0 && !isPacked(state) || !a.packs {
		return 0
	}
	number, total := parsePacked(value), packed(state)
	switch {
	case number == 0:
		return 0
	case a.isSum && state == 0:
		return uint64(number)
	case a.isSum:
		return uint64(total.plus(number))
	case state != 0:
		aligned, extreme, fits := alignPacked(number, total)
		if !fits || aligned == extreme && (number != total || !a.isSpelled(number, value)) {
			return 0 // Equal numbers are ranked by their spelling.
		}
		if aligned == extreme || (aligned < extreme) != (a.builtin == plan.Min) {
			return state
		}
	}
	if !a.isSpelled(number, value) {
		return 0
	}
	return uint64(number)
}

// isSpelled reports whether a packed number prints as text. Min and max must keep any other spelling, such as 007.
func (a *arithmetic) isSpelled(number packed, text []byte) bool {
	value := number.decimal()
	a.spelling = value.append(a.spelling[:0])
	return bytes.Equal(a.spelling, text)
}

// unpack moves a packed state's number into a total, and returns the new state.
func (a *arithmetic) unpack(state uint64) uint64 {
	t := total{decimal: packed(state).decimal()}
	if !a.isSum {
		t.text = t.append(nil)
	}
	a.totals, a.extraBytes = append(a.totals, t), a.extraBytes+cap(t.text)
	return uint64(len(a.totals)-1)<<32 | 1<<1
}

func (a *arithmetic) add(state uint64, line []byte, keyLen int) (uint64, error) {
	if next := a.addPacked(state, line[min(keyLen+len(a.separator), len(line)):]); next != 0 {
		return next, nil
	}
	if isPacked(state) {
		state = a.unpack(state)
	}
	if keyLen == len(line) {
		if a.isBlank(line) {
			return state, nil
		}
		return 0, errNoValue
	}
	first, count := int(state>>32), int(uint32(state)>>1)
	for i, end := 0, keyLen; end < len(line); i++ {
		start := end + len(a.separator)
		end = a.separator.FieldEnd(line, start)
		text := trimBlanks(line[start:end])
		if err := a.parse(text); err != nil {
			if a.isBlank(line) || i > 0 && a.isBlank(line[start:]) {
				break // A blank row, or empty fields after the last number.
			}
			if len(text) == 0 {
				return 0, errEmptyValue
			}
			return 0, fmt.Errorf("%.40q %w", text, err)
		}
		isNew := i == count
		if isNew {
			first, count = a.addTotal(first, count), count+1
		}
		a.accumulate(&a.totals[first+i], text, isNew)
	}
	return uint64(first)<<32 | uint64(count)<<1, nil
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

// addTotal extends a key's totals by one, moving them to the end if necessary, and returns their new index.
func (a *arithmetic) addTotal(first, count int) int {
	if first+count < len(a.totals) {
		a.totals = append(a.totals, a.totals[first:first+count]...)
		clear(a.totals[first : first+count])
		first = len(a.totals) - count
	}
	a.totals = append(a.totals, total{})
	return first
}

func (a *arithmetic) accumulate(t *total, text []byte, isNew bool) {
	before := t.heapBytes() + cap(t.text)
	if a.isSum {
		t.add(&a.field)
	} else if isNew || a.beats(t, text) {
		t.decimal, a.field = a.field, t.decimal
		t.text = append(t.text[:0], text...)
	}
	a.extraBytes += t.heapBytes() + cap(t.text) - before
}

// beats reports whether the field just parsed is a new minimum or maximum for t. Among equal numbers the shortest
// spelling wins, so that the result does not depend on the order of lines.
func (a *arithmetic) beats(t *total, text []byte) bool {
	order := a.field.compare(&t.decimal)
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
	if isPacked(state) {
		value := packed(state).decimal()
		return append(value.append(append(dst, a.separator...)), '\n')
	}
	for _, t := range a.totals[state>>32:][:uint32(state)>>1] {
		dst = append(dst, a.separator...)
		if a.isSum {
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
