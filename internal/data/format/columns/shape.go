package columns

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
	// field is nil if the value is not wanted.
	field *field
}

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
	s.steps = append(s.steps, shapeStep{start - s.learned, depth, f})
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
	text, at := s.text, 0
	for _, step := range s.steps {
		start := at + step.literal
		if start >= len(object) || string(object[at:start]) != string(text[:step.literal]) {
			return false
		}
		text = text[step.literal:]
		if object[start] == '"' {
			at, _ = scanString(object, start)
		} else {
			at = skipValue(object, start, step.depth)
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
