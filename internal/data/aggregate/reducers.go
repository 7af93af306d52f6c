package aggregate

import (
	"bytes"
	"fmt"
	"strconv"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/sortkey"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A reduction is what a built-in does with the lines of a key. It folds them into a state, which is
// zero before the first line, and which may point into memory of the reduction's own.
//
// A map's reduction makes partial lines, any number for a key, and a reduce's folds those.
type reduction interface {
	// add takes a line without its LF, whose first keyLen bytes are its key.
	add(state uint64, line []byte, keyLen int) (uint64, error)
	// appendLines writes what a key's lines have come to.
	appendLines(dst, key []byte, state uint64) []byte
	// reset forgets every state, and heldBytes is the memory that they take until then.
	reset()
	heldBytes() int
}

// A role is where in a shuffle a reduction works.
type role struct{ takesPartial, makesPartial bool }

// newReduction also returns how to find the keys that the reduction groups by.
func newReduction(builtin plan.Builtin, shuffle *plan.Shuffle, r role) (reduction, scan.KeyFinder, error) {
	keys := scan.NewKeyFinder(shuffle.Key.Separator, shuffle.Key.Fields)
	switch builtin {
	case plan.Count:
		return &counting{keys: keys, role: r}, keys, nil
	case plan.Sum, plan.Min, plan.Max:
		return &arithmetic{builtin: builtin, separator: keys.Separator, role: r}, keys, nil
	case plan.First:
		first := &firstLine{}
		if r.makesPartial { // A reduce meets the lines in order.
			first.order = sortkey.NewEncoder(shuffle.Order)
		}
		return first, keys, nil
	case plan.Distinct:
		return keyAlone{}, scan.WholeLine(), nil
	default:
		return nil, keys, fault.New(fault.Final, "this version of Sluice has no builtin:%s", builtin)
	}
}

// A BadLineError says that a built-in could not take a line.
type BadLineError struct {
	// Number counts the lines of the stream from 1.
	Number int64
	// Line is the start of the line.
	Line   string
	Reason error
}

func (e *BadLineError) Error() string { return e.Reason.Error() }

func badLine(builtin plan.Builtin, number int64, line []byte, reason error) error {
	const shown = 500
	return &BadLineError{number, string(line[:min(len(line), shown)]), fmt.Errorf("builtin:%s: %w", builtin, reason)}
}

// stateless is embedded by a reduction that holds no memory.
type stateless struct{}

func (stateless) reset()         {}
func (stateless) heldBytes() int { return 0 }

// keyAlone reduces lines to their key.
type keyAlone struct{ stateless }

func (keyAlone) add(uint64, []byte, int) (uint64, error) { return 1, nil }

func (keyAlone) appendLines(dst, key []byte, _ uint64) []byte {
	return append(append(dst, key...), '\n')
}

// counting has the count for its state. A partial line that is all key stands for one line.
type counting struct {
	stateless
	role
	keys scan.KeyFinder
}

func (c *counting) add(state uint64, line []byte, keyLen int) (uint64, error) {
	if !c.takesPartial || keyLen == len(line) {
		return state + 1, nil
	}
	return state + uint64(appendedDigits(0, line[keyLen+len(c.keys.Separator):])), nil
}

func (c *counting) appendLines(dst, key []byte, count uint64) []byte {
	start := len(dst)
	if !c.makesPartial || count > 1 {
		dst = strconv.AppendUint(append(append(dst, key...), c.keys.Separator...), count, 10)
		// A key that lacks fields, or ends in part of a separator, would not be found again in front of a count.
		if !c.makesPartial || c.keys.KeyLen(dst[start:]) == len(key) {
			return append(dst, '\n')
		}
	}
	for dst = dst[:start]; count > 0; count-- {
		dst = append(append(dst, key...), '\n')
	}
	return dst
}

// firstLine keeps the line that sorts first. A state is one more than an index into kept.
type firstLine struct {
	order sortkey.Encoder
	kept  []keptLine
	// data holds each kept line's encoded order, and then the line less its key.
	data, encoded []byte
}

type keptLine struct{ start, orderEnd, end int }

func (f *firstLine) add(state uint64, line []byte, keyLen int) (uint64, error) {
	if len(f.order.Keys) > 0 {
		f.encoded = f.order.Append(f.encoded[:0], line[:keyLen], line)
	}
	if state == 0 {
		f.kept = append(f.kept, keptLine{})
		state = uint64(len(f.kept))
	} else if kept := f.kept[state-1]; bytes.Compare(f.encoded, f.data[kept.start:kept.orderEnd]) >= 0 {
		return state, nil
	}
	start := len(f.data)
	f.data = append(append(f.data, f.encoded...), line[keyLen:]...)
	f.kept[state-1] = keptLine{start, start + len(f.encoded), len(f.data)}
	return state, nil
}

func (f *firstLine) appendLines(dst, key []byte, state uint64) []byte {
	kept := f.kept[state-1]
	return append(append(append(dst, key...), f.data[kept.orderEnd:kept.end]...), '\n')
}

func (f *firstLine) reset() { f.kept, f.data = f.kept[:0], f.data[:0] }

func (f *firstLine) heldBytes() int { return 24*len(f.kept) + len(f.data) }
