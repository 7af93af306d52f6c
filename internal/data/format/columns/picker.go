package columns

import (
	"bytes"
	"strings"
)

// A JSONPicker takes named fields from JSON objects. It checks the syntax of the whole object in the same pass, and
// allocates nothing once its buffers have grown. It is not safe for concurrent use.
//
// A dot in a wanted path matches either a level of nesting or a dot in a key: "a.b" finds both {"a":{"b":1}} and
// {"a.b":1}. So the wanted paths form a tree with a child for every way to cut them. For "a.b.c", the root has the
// children "a", "a.b" and "a.b.c", and "a" has "b" and "b.c".
type JSONPicker struct {
	root   field
	wanted []*field
	// record counts the objects scanned. Each value is stamped with it, so that the values of earlier objects need no
	// clearing.
	record  uint64
	values  [][]byte
	scratch []byte
	nested  []byte
	shape   shape
}

type field struct {
	// byLength groups the children by the length of their keys. byLowerKey is used instead where a group is too long
	// to scan.
	byLength   [32][]child
	byLowerKey map[string][]child

	// value is the field's JSON text, and is valid only if record equals the picker's. exact is false if its key
	// matched only ignoring case.
	value  []byte
	record uint64
	exact  bool
	// seen is set once any record has had the field.
	seen bool
	// isWanted is false for a field that only leads to wanted ones.
	isWanted bool
}

type child struct {
	key   []byte
	field *field
}

// NewJSONPicker returns a picker for the paths, in which a dot reaches into an object.
func NewJSONPicker(paths []string) *JSONPicker {
	p := &JSONPicker{values: make([][]byte, len(paths))}
	fields := map[string]*field{}
	for _, path := range paths {
		segments := strings.Split(path, ".")
		chain := []*field{&p.root}
		for depth := range segments {
			prefix := strings.Join(segments[:depth+1], ".")
			if fields[prefix] == nil {
				fields[prefix] = &field{}
				for start, parent := range chain {
					parent.addChild(strings.Join(segments[start:depth+1], "."), fields[prefix])
				}
			}
			chain = append(chain, fields[prefix])
		}
		p.wanted, fields[path].isWanted = append(p.wanted, fields[path]), true
	}
	return p
}

func (f *field) addChild(key string, to *field) {
	if f.byLowerKey == nil {
		f.byLowerKey = map[string][]child{}
	}
	added, bucket := child{[]byte(key), to}, min(len(key), len(f.byLength)-1)
	lower := string(appendLower(nil, added.key))
	f.byLength[bucket], f.byLowerKey[lower] = append(f.byLength[bucket], added), append(f.byLowerKey[lower], added)
}

func lower(b byte) byte {
	if b-'A' <= 'Z'-'A' {
		return b + 'a' - 'A'
	}
	return b
}

func appendLower(dst, key []byte) []byte {
	for _, b := range key {
		dst = append(dst, lower(b))
	}
	return dst
}

// match returns the child of parent that should take the value of a key, or nil. An exact key wins over one that differs in
// ASCII case, and otherwise the last of several wins.
func (p *JSONPicker) match(parent *field, key []byte) *field {
	const maxScanned = 8
	candidates := parent.byLength[min(len(key), len(parent.byLength)-1)]
	if len(candidates) > maxScanned {
		p.nested = appendLower(p.nested[:0], key)
		candidates = parent.byLowerKey[string(p.nested)]
	}
	var found *field
	exact := false
	for _, c := range candidates {
		if !equalIgnoringCase(c.key, key) {
			continue
		}
		found, exact = c.field, bytes.Equal(c.key, key)
		if exact {
			break
		}
	}
	if found == nil {
		return nil
	}
	if found.record == p.record {
		if found.exact && !exact {
			return nil
		}
		found.clearChildren()
		p.shape.usable = p.shape.usable && !p.shape.learning
	}
	found.record, found.exact, found.seen = p.record, exact, true
	return found
}

func equalIgnoringCase(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i] != b[i] && lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}

// clearChildren forgets what was found inside a field whose key has occurred again. Its children include all its descendants.
func (f *field) clearChildren() {
	for _, children := range f.byLowerKey {
		for _, c := range children {
			c.field.record = 0
		}
	}
}

// Values returns the JSON text of each wanted field of an object, or nil for one that is absent. The result is valid until
// the next call. An error is a *SyntaxError.
func (p *JSONPicker) Values(object []byte) ([][]byte, error) {
	start := skipSpace(object, 0)
	if start == len(object) || object[start] != '{' {
		if err := CheckJSON(object); err != nil {
			return nil, err
		}
		return nil, &SyntaxError{Problem: "is not a JSON object"}
	}
	p.record++
	if !p.shape.match(object, p.record) {
		p.record++ // Forget the values that a partial match stored.
		p.shape.missed()
		err := checkEnd(object, p.scanObject(object, start, &p.root, 1))
		p.shape.finish(object, err == nil)
		if err != nil {
			return nil, err
		}
	}
	for i, f := range p.wanted {
		p.values[i] = nil
		if f.record == p.record {
			p.values[i] = f.value
		}
	}
	return p.values, nil
}

// Unseen returns the indexes of the paths that no object has had so far, even as null. It returns nil, as opposed to an empty
// slice, if there has been no object.
func (p *JSONPicker) Unseen() []int {
	if p.record == 0 {
		return nil
	}
	unseen := []int{}
	for i, f := range p.wanted {
		if !f.seen {
			unseen = append(unseen, i)
		}
	}
	return unseen
}

// Append appends the wanted fields of an object, escaped and with tabs between. A string loses its quotes, null and absent
// fields are empty, and lists and objects become compact JSON. An error is a *SyntaxError.
func (p *JSONPicker) Append(dst, object []byte) ([]byte, error) {
	values, err := p.Values(object)
	for i, value := range values {
		if i > 0 {
			dst = append(dst, '\t')
		}
		switch {
		case value == nil || value[0] == 'n':
		case value[0] == '{' || value[0] == '[':
			p.nested, p.scratch = appendCompact(p.nested[:0], value, p.scratch)
			dst = AppendEscaped(dst, p.nested)
		case value[0] != '"':
			dst = append(dst, value...)
		case bytes.IndexByte(value, '\\') < 0: // No backslash, so no byte that AppendEscaped would escape.
			dst = append(dst, value[1:len(value)-1]...)
		default:
			p.scratch = AppendUnquoted(p.scratch[:0], value)
			dst = AppendEscaped(dst, p.scratch)
		}
	}
	return dst, err
}

// scanObject is skipValue for an object that may hold wanted fields.
func (p *JSONPicker) scanObject(text []byte, at int, parent *field, depth int) int {
	if depth > MaxNesting {
		return tooDeep
	}
	at = skipSpace(text, at+1)
	if at < len(text) && text[at] == '}' {
		return at + 1
	}
	for {
		keyEnd, hasEscapes, valueAt := scanKey(text, at)
		if valueAt < 0 {
			return valueAt
		}
		key := text[at+1 : keyEnd-1]
		if hasEscapes {
			p.scratch = AppendUnquoted(p.scratch[:0], text[at:keyEnd])
			key = p.scratch
		}
		found := p.match(parent, key)
		if found != nil && found.byLowerKey != nil && text[valueAt] == '{' {
			at = p.scanObject(text, valueAt, found, depth+1)
			if found.isWanted && p.shape.learning {
				p.shape.usable = false
			}
		} else {
			at = skipValue(text, valueAt, depth)
			if at >= 0 && p.shape.learning {
				p.shape.addStep(text, valueAt, at, depth, found)
			}
		}
		if at < 0 {
			return at
		}
		if found != nil {
			found.value = text[valueAt:at]
		}
		var closed bool
		at, closed = scanSeparator(text, at, '}')
		if closed || at < 0 {
			return at
		}
	}
}
