package conf

import (
	"fmt"
	"regexp"
)

// maxNesting is far more than any setting needs. The parser's time and memory grow with the square
// of the depth, so without a bound a few kilobytes could take gigabytes.
const maxNesting = 8

// tokens matches TOML's punctuation. It also matches whole strings and comments, so that punctuation inside them
// is skipped.
var tokens = regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*|[][{}.=,\n]`)

// checkNesting limits both the depth of brackets and the number of parts in a dotted key.
func (f *file) checkNesting() error {
	brackets, dots := 0, 0
	for _, span := range tokens.FindAllStringIndex(f.text, -1) {
		keyDots := 0
		switch f.text[span[0]] {
		case '[', '{':
			brackets++
		case ']', '}':
			brackets, keyDots, dots = brackets-1, dots, 0
		case '=':
			keyDots, dots = dots, 0
		case ',', '\n':
			dots = 0
		case '.':
			dots++
		}
		if max(brackets, keyDots) > maxNesting {
			return f.errorAt(f.lineNumber(span[0]), fmt.Errorf("lists and tables may nest at most %d deep", maxNesting))
		}
	}
	return nil
}
