// Package columns holds the rules of the columns key that all table formats share, so that a table gives the same lines
// however it was saved: how a name is matched, how a value is escaped, and how fields are picked from JSON.
//
// Readers call Find to locate a column, and AppendEscaped for each value. A JSONPicker does both for a JSON object.
package columns

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// escapes holds the letter that follows the backslash for each byte that is escaped.
var escapes = [256]byte{'\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}

// AppendEscaped appends a value with each tab, newline, CR and backslash written as \t, \n, \r and \\.
func AppendEscaped(dst, value []byte) []byte {
	if plain, ok := AppendIfPlain(dst, value); ok {
		return plain
	}
	start := 0
	for i, b := range value {
		if letter := escapes[b]; letter != 0 {
			dst, start = append(append(dst, value[start:i]...), '\\', letter), i+1
		}
	}
	return append(dst, value[start:]...)
}

// AppendIfPlain appends a value that is all printable ASCII, with no quote or backslash, and so needs neither escaping nor
// checking. It moves 16 bytes at a time, so it may overwrite spare capacity, and also fails if either slice has too little.
func AppendIfPlain(dst, value []byte) (_ []byte, isPlain bool) {
	size := len(value)
	if cap(value) < size+16 || cap(dst)-len(dst) < size+16 {
		return dst, false
	}
	from, to := value[:size+16], dst[len(dst):][:0:size+16]
	for at := 0; ; at += 16 {
		part := (*[16]byte)(from[at:])
		*(*[16]byte)(to[at : at+16]) = *part
		low, high := notPlain(binary.LittleEndian.Uint64(part[:])), notPlain(binary.LittleEndian.Uint64(part[8:]))
		if left := 8 * uint(size-at); left <= 128 {
			return dst[:len(dst)+size], low&^(^uint64(0)<<left)|high&(^uint64(0)>>(128-left)) == 0
		}
		if low|high != 0 {
			return dst, false
		}
	}
}

// notPlain sets the top bit of the first byte of word that AppendIfPlain refuses. See scanString for the method.
func notPlain(word uint64) uint64 {
	return (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & tops
}

// AppendUnescaped undoes AppendEscaped. Any other backslash is kept.
func AppendUnescaped(dst, field []byte) []byte {
	for {
		at := bytes.IndexByte(field, '\\')
		if at < 0 || at == len(field)-1 {
			return append(dst, field...)
		}
		dst = append(dst, field[:at]...)
		if b := unescaped[field[at+1]]; escapes[b] != 0 { // In JSON, these four escapes mean the same, so its table serves here too.
			dst, field = append(dst, b), field[at+2:]
		} else {
			dst, field = append(dst, '\\'), field[at+1:]
		}
	}
}

// Fold returns the form in which names are compared: in lower case, with accents composed, no outer white space, and one
// space for each inner run of it.
func Fold(name string) string {
	return strings.ToLower(norm.NFC.String(strings.Join(strings.Fields(name), " ")))
}

// An Index finds columns by name in one table's list of names.
type Index struct {
	names  []string
	folded map[string][]int
}

// NewIndex indexes a table's column names.
func NewIndex(names []string) Index {
	index := Index{names, make(map[string][]int, len(names))}
	for i, name := range names {
		key := Fold(name)
		index.folded[key] = append(index.folded[key], i)
	}
	return index
}

// Find returns the position of the column with exactly this name, or else of the one whose name is equal after Fold,
// or else -1. If several match equally well it returns an error, phrased to follow the file's name.
func (x Index) Find(name string) (int, error) {
	matches := x.folded[Fold(name)]
	var exact []int
	for _, i := range matches {
		if strings.TrimSpace(x.names[i]) == name {
			exact = append(exact, i)
		}
	}
	if exact != nil {
		matches = exact
	}
	switch len(matches) {
	case 0:
		return -1, nil
	case 1:
		return matches[0], nil
	default:
		return matches[0], fmt.Errorf("has two columns named %q, numbers %d and %d", name, matches[0]+1, matches[1]+1)
	}
}

// Find is Index.Find for a single name.
func Find(name string, names []string) (int, error) { return NewIndex(names).Find(name) }

// List quotes a table's column names for a message, and shortens a very long list.
func List(names []string) string {
	const maxNames, maxNameBytes = 100, 80
	var quoted []string
	for _, name := range names[:min(len(names), maxNames)] {
		quoted = append(quoted, strconv.Quote(name[:min(len(name), maxNameBytes)]))
	}
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-maxNames)
	}
	return strings.Join(quoted, ", ")
}
