// Package firstrows reads the start of a data set for a person to look at, in bounded time and memory. OfOutput shows a
// published output as a table, and ColumnsOf names the columns of an input.
package firstrows

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

const (
	// A Table has at most maxColumns columns, of at most maxCellBytes each, and takes no more rows once it has maxTableBytes.
	maxColumns    = 200
	maxCellBytes  = 2000
	maxTableBytes = 1 << 20
)

// A Table holds the first rows of a data set. Columns is empty if the data does not name its fields.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
	// More is set if the data has further rows, and Abridged if columns or the ends of long values were left out.
	More     bool `json:"more"`
	Abridged bool `json:"abridged,omitempty"`

	limit, bytes int
}

// add adds a row. If the table is full, it sets More instead.
func (t *Table) add(cells []string) {
	if len(t.Rows) == t.limit || t.bytes > maxTableBytes {
		t.More = true
		return
	}
	t.Rows = append(t.Rows, t.abridge(cells))
}

func (t *Table) abridge(cells []string) (kept []string) {
	t.Abridged = t.Abridged || len(cells) > maxColumns
	for _, cell := range cells[:min(len(cells), maxColumns)] {
		if len(cell) > maxCellBytes {
			cell, t.Abridged = strings.ToValidUTF8(cell[:maxCellBytes], "")+"…", true
		}
		kept, t.bytes = append(kept, cell), t.bytes+len(cell)
	}
	return kept
}

// cellsOfObject puts the members of a JSON object under their columns, and adds the columns that are new.
func (t *Table) cellsOfObject(line []byte) (cells []string, isObject bool) {
	members, isObject := parseObject(line)
	for _, m := range members {
		at := slices.Index(t.Columns, m.name)
		if at < 0 && len(t.Columns) == maxColumns {
			t.Abridged = true
			continue
		} else if at < 0 {
			at, t.Columns = len(t.Columns), append(t.Columns, m.name)
		}
		cells = append(cells, make([]string, max(0, at+1-len(cells)))...)
		if json.Unmarshal(m.value, &cells[at]) != nil { // Any value but a string or null stays as it is written, digit for digit.
			cells[at] = string(m.value)
		}
	}
	return cells, isObject
}

type member struct {
	name  string
	value json.RawMessage
}

// parseObject returns the members of a JSON object, in order.
func parseObject(text []byte) (members []member, isObject bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil, false
	}
	for decoder.More() {
		key, _ := decoder.Token()
		name, isName := key.(string)
		m := member{name: name}
		if !isName || decoder.Decode(&m.value) != nil {
			return nil, false
		}
		members = append(members, m)
	}
	return members, true
}
