package aggregate

import (
	"bytes"

	"sluice/internal/data/record/scan"
	"sluice/internal/data/record/sortkey"
	"sluice/internal/data/simd"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A function is an aggregate function. It accumulates the lines of a key in a 64-bit state, which starts at zero and
// may refer to memory that the function owns. In a map it writes any number of partial results for a key, as lines, and
// in a reduce it merges them.
type function interface {
	// add accumulates a line, which has no LF and whose first keyLen bytes are its key.
	add(state uint64, line []byte, keyLen int) (uint64, error)
	// appendLines appends the result for a key.
	appendLines(dst, key []byte, state uint64) []byte
	// reset discards all states. heldBytes is the memory that they use.
	reset()
	heldBytes() int
}

// A phase says whether a function's input and output are partial results.
type phase struct{ takesPartial, makesPartial bool }

// newFunction returns a built-in's function, and the KeyFinder for the keys that it groups by.
func newFunction(builtin plan.Builtin, shuffle *plan.Shuffle, r phase) (function, scan.KeyFinder, error) {
	keys := scan.NewKeyFinder(shuffle.Key.Separator, shuffle.Key.Fields)
	switch builtin {
	case plan.Count:
		return &counter{keys: keys, phase: r}, keys, nil
	case plan.Sum, plan.Min, plan.Max:
		packs := !bytes.ContainsAny(keys.Separator, "-.0123456789")
		return &arithmetic{builtin: builtin, separator: keys.Separator, phase: r, isSum: builtin == plan.Sum, packs: packs}, keys, nil
	case plan.First:
		first := &firstLine{}
		if r.makesPartial { // Only a map has to compare lines: a reduce gets them sorted.
			first.order = sortkey.NewEncoder(shuffle.Order)
		}
		return first, keys, nil
	case plan.Distinct:
		return distinct{}, scan.WholeLine(), nil
	default:
		return nil, keys, fault.New(fault.Final, "this version of Sluice has no builtin:%s", builtin)
	}
}

// Accepts returns a function that reports whether Combine would take some whole lines.
func Accepts(builtin plan.Builtin, shuffle *plan.Shuffle) (func(lines []byte) bool, error) {
	function, keys, err := newFunction(builtin, shuffle, phase{makesPartial: true})
	return func(lines []byte) bool {
		defer function.reset()
		for line := range bytes.Lines(lines) {
			line = line[:len(line)-1]
			if _, err := function.add(0, line, keys.KeyLen(line)); err != nil {
				return false
			}
		}
		return true
	}, err
}

// A BadLineError reports a line that a built-in cannot aggregate.
type BadLineError struct {
	// Number is the line's position in the stream, from 1.
	Number int64
	// Line holds the line's first 500 bytes.
	Line   string
	Reason error
}

func (e *BadLineError) Error() string { return e.Reason.Error() }

// stateless is embedded by functions that own no memory.
type stateless struct{}

func (stateless) reset()         {}
func (stateless) heldBytes() int { return 0 }

// distinct writes each key once.
type distinct struct{ stateless }

func (distinct) add(uint64, []byte, int) (uint64, error) { return 1, nil }

func (distinct) appendLines(dst, key []byte, _ uint64) []byte {
	return append(append(dst, key...), '\n')
}

// counter keeps the count as its state. A partial result that is only a key means a count of one.
type counter struct {
	stateless
	phase
	keys scan.KeyFinder
}

func (c *counter) add(state uint64, line []byte, keyLen int) (uint64, error) {
	if !c.takesPartial || keyLen == len(line) {
		return state + 1, nil
	}
	return state + uint64(parseDigits(0, line[keyLen+len(c.keys.Separator):])), nil
}

func (c *counter) appendLines(dst, key []byte, count uint64) []byte {
	start := len(dst)
	if !c.makesPartial || count > 1 {
		dst = simd.AppendInt(append(append(dst, key...), c.keys.Separator...), int64(count))
		// The reduce side finds the key by counting separators. If the key has too few fields, or ends in part of a
		// separator, it would take the count for part of the key. So such a key is written count times instead.
		if !c.makesPartial || c.keys.KeyLen(dst[start:]) == len(key) {
			return append(dst, '\n')
		}
	}
	for dst = dst[:start]; count > 0; count-- {
		dst = append(append(dst, key...), '\n')
	}
	return dst
}

// firstLine keeps the line that sorts first. Its state is one more than the line's index in the kept slice.
type firstLine struct {
	order sortkey.Encoder
	kept  []keptLine
	// data holds each kept line's sort key, followed by the line without its shuffle key.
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
