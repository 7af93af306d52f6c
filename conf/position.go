package conf

import (
	"strings"

	"github.com/BurntSushi/toml"
)

// A position is the offset of a value in the text, with the positions of its entries or list items. Error messages
// need it because the TOML parser records only one position for each dotted key, which is ambiguous when
// [[tables]] repeat.
type position struct {
	offset int
	// heading is set for a table that a line of the form [name] or [[name]] opens.
	heading bool
	entries map[string]*position
	items   []*position
}

// entry returns the position of a dotted key, and records offset as its position if it is new. A key part that
// names a list of tables refers to the last table in the list.
func (p *position) entry(key toml.Key, offset int) *position {
	for _, part := range key {
		if len(p.items) > 0 {
			p = p.items[len(p.items)-1]
		}
		if p.entries == nil {
			p.entries = map[string]*position{}
		}
		if p.entries[part] == nil {
			p.entries[part] = &position{offset: offset}
		}
		p = p.entries[part]
	}
	return p
}

func (p *position) addItem(offset int) *position {
	p.items = append(p.items, &position{offset: offset})
	return p.items[len(p.items)-1]
}

// A positionScanner finds the positions in a valid TOML text by following its punctuation.
type positionScanner struct {
	text string
	top  *position
	// table is the table that the last heading opened, and value is the value of the last key on this line.
	table, value *position
	open         []bracket
	// keyStart is where the next key would start, and skipTo the end of a heading.
	keyStart, skipTo int
}

type bracket struct {
	*position
	isList bool
}

func findPositions(text string) *position {
	top := &position{offset: -1}
	p := positionScanner{text: text, top: top, table: top}
	spans := tokens.FindAllStringIndex(text, -1)
	for i, span := range spans {
		switch at := span[0]; {
		case at < p.skipTo:
		case text[at] == '[' && p.value == nil && len(p.open) == 0:
			p.heading(spans[i:])
		default:
			p.step(at)
		}
	}
	return top
}

func (p *positionScanner) heading(spans [][]int) {
	start, end := spans[0][0], 0
	for i := 0; p.text[end] != ']' || end <= start; i++ {
		end = spans[i][0]
	}
	name, repeats := strings.CutPrefix(p.text[start+1:end], "[")
	p.table, p.skipTo = p.top.entry(parseKey(name), start), end+1
	if repeats {
		p.table, p.skipTo = p.table.addItem(start), end+2
	}
	p.table.heading = true
}

func (p *positionScanner) step(at int) {
	within := bracket{position: p.table}
	if len(p.open) > 0 {
		within = p.open[len(p.open)-1]
	}
	switch mark := p.text[at]; mark {
	case '=':
		p.value = within.entry(parseKey(p.text[p.keyStart:at]), at)
	case '[', '{':
		if within.isList {
			p.value = within.addItem(at)
		}
		p.open, p.keyStart = append(p.open, bracket{p.value, mark == '['}), at+1
	case ']', '}':
		p.open = p.open[:len(p.open)-1]
	case ',':
		p.keyStart = at + 1
	case '\n':
		p.keyStart = at + 1
		if len(p.open) == 0 {
			p.value = nil
		}
	}
}

// parseKey splits a dotted key, using the TOML parser to handle quotes and escapes.
func parseKey(written string) toml.Key {
	meta, err := toml.Decode(written+"=0", new(map[string]any))
	if err != nil {
		return nil
	}
	return meta.Keys()[0]
}
