package conf

import (
	"strings"

	"github.com/BurntSushi/toml"
)

// A place says where in the text a value starts, and where its entries or items do. The parser
// keeps one position for each dotted key, which is too few where tables repeat.
type place struct {
	offset int
	// heading is set for a table that a line of the form [name] or [[name]] opens.
	heading bool
	entries map[string]*place
	items   []*place
}

// entry gives the place of a dotted key, which starts at offset unless it was met before.
// A part that is a list of tables stands for its latest.
func (p *place) entry(key toml.Key, offset int) *place {
	for _, part := range key {
		if len(p.items) > 0 {
			p = p.items[len(p.items)-1]
		}
		if p.entries == nil {
			p.entries = map[string]*place{}
		}
		if p.entries[part] == nil {
			p.entries[part] = &place{offset: offset}
		}
		p = p.entries[part]
	}
	return p
}

func (p *place) addItem(offset int) *place {
	p.items = append(p.items, &place{offset: offset})
	return p.items[len(p.items)-1]
}

// A placer follows the punctuation of a text that is known to parse.
type placer struct {
	text string
	top  *place
	// table is the one that the last heading opened, and value that of the last key on this line.
	table, value *place
	open         []bracket
	// keyStart is where the next key would start, and skipTo the end of a heading.
	keyStart, skipTo int
}

type bracket struct {
	*place
	isList bool
}

func findPlaces(text string) *place {
	top := &place{offset: -1}
	p := placer{text: text, top: top, table: top}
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

func (p *placer) heading(spans [][]int) {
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

func (p *placer) step(at int) {
	within := bracket{place: p.table}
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
		if p.keyStart = at + 1; len(p.open) == 0 {
			p.value = nil
		}
	}
}

// parseKey leaves quotes and escapes to the parser.
func parseKey(written string) toml.Key {
	meta, err := toml.Decode(written+"=0", new(map[string]any))
	if err != nil {
		return nil
	}
	return meta.Keys()[0]
}
