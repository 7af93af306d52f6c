package columns

import (
	"encoding/binary"
	"math/bits"

	"sluice/internal/data/simd"
)

// A shape is the text around the values of a JSON object. Most files repeat one shape in every line, and comparing a line
// with it is several times faster than scanning and looking up each key:
//
//	{"id": 7, "user": {"name": "x"}}      steps `{"id": ` and `, "user": {"name": `, and the end `}}`
//
// An object has the shape if it has the same text around its values, and each of those is valid JSON. It is then valid
// too, and its keys match the same fields.
type shape struct {
	steps []shapeStep
	// text holds the steps' literals, and then the end.
	text []byte
	// learning is set while scanObject adds steps, and learned is how far into the object they reach.
	learning bool
	learned  int
	// usable is cleared if the steps do not account for all the object's wanted values.
	usable bool
	// misses counts the objects that have had another shape.
	misses int
}

type shapeStep struct {
	// literal is the length of the text before the value, and depth is the number of objects around it.
	literal, depth int
	// words holds up to 16 bytes of that text, and masks covers them.
	words, masks [2]uint64
	// field is nil if the value is not wanted.
	field *field
}

// maxMatchedChunks is how much of an object has its strings found with vector instructions.
const maxMatchedChunks = 16

// missesToRelearn keeps a rare shape from replacing the usual one each time that it occurs.
const missesToRelearn = 16

// missed is called for an object of another shape, and decides whether to learn that.
func (s *shape) missed() {
	s.learning = s.misses%missesToRelearn == 0
	s.misses++
	if s.learning {
		s.steps, s.text, s.learned, s.usable = s.steps[:0], s.text[:0], 0, true
	}
}

// addStep records the value object[start:end].
func (s *shape) addStep(object []byte, start, end, depth int, f *field) {
	step := shapeStep{literal: start - s.learned, depth: depth, field: f}
	for i, b := range object[s.learned:min(start, s.learned+16)] {
		step.words[i/8] |= uint64(b) << (i % 8 * 8)
		step.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	s.steps = append(s.steps, step)
	s.text, s.learned = append(s.text, object[s.learned:start]...), end
}

// finish ends any learning from an object.
func (s *shape) finish(object []byte, isValid bool) {
	if s.learning {
		s.text, s.usable, s.learning = append(s.text, object[s.learned:]...), s.usable && isValid, false
	}
}

// match reports whether an object has the shape. If so, it has stored the wanted values, stamped with record.
func (s *shape) match(object []byte, record uint64) bool {
	if !s.usable {
		return false
	}
	// The chunks may reach past the object, into its spare capacity.
	var room [maxMatchedChunks]uint64
	readable := object[:cap(object)]
	stops := room[:min(len(object)/simd.Chunk+1, len(readable)/simd.Chunk, len(room))]
	simd.MatchStringStops(stops, readable)

	text, at := s.text, 0
	for i := range s.steps {
		step := &s.steps[i]
		start := at + step.literal
		if start >= len(object) {
			return false
		}
		if step.literal <= 16 && at+16 <= len(readable) {
			found := (*[16]byte)(readable[at : at+16])
			first, second := binary.LittleEndian.Uint64(found[:]), binary.LittleEndian.Uint64(found[8:])
			if first&step.masks[0] != step.words[0] || second&step.masks[1] != step.words[1] {
				return false
			}
		} else if string(object[at:start]) != string(text[:step.literal]) {
			return false
		}
		text = text[step.literal:]
		if object[start] != '"' {
			at = skipValue(object, start, step.depth)
		} else if at = nextStop(stops, start+1) + 1; at == 0 || at > len(object) || object[at-1] != '"' {
			at, _ = scanString(object, start)
		}
		if at < 0 {
			return false
		}
		if f := step.field; f != nil {
			if object[start] == '{' && f.byLowerKey != nil { // It may hold wanted fields.
				return false
			}
			f.value, f.record = object[start:at], record
		}
	}
	return string(object[at:]) == string(text)
}

// nextStop returns the first offset from at on whose bit is set in stops, or -1.
func nextStop(stops []uint64, at int) int {
	for from := uint(at); from/simd.Chunk < uint(len(stops)); from = (from + simd.Chunk) &^ (simd.Chunk - 1) {
		if rest := stops[from/simd.Chunk] >> (from % simd.Chunk); rest != 0 {
			return int(from) + bits.TrailingZeros64(rest)
		}
	}
	return -1
}
