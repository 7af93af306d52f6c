package storage

import (
	"fmt"
	"iter"
	"strings"
)

// maxAlternatives bounds the paths that one pattern's braces may stand for.
const maxAlternatives = 10_000

const wildcards = `*?[{\`

func isPattern(element string) bool { return strings.ContainsAny(element, wildcards) }

// literalNames gives the names that an element would mean if it were no pattern: itself, and,
// if all its wildcards are escaped, itself without the escapes.
func literalNames(element string) []string {
	var plain strings.Builder
	for i := 0; i < len(element); i++ {
		if strings.IndexByte("*?[{", element[i]) >= 0 {
			return []string{element}
		}
		if element[i] == '\\' && i+1 < len(element) {
			i++
		}
		plain.WriteByte(element[i])
	}
	return []string{element, plain.String()}
}

// expandPaths writes out the braces that hold a slash, so that each result can be matched an
// element at a time: "{a/b,c}/*.{x,y}" gives "a/b/*.{x,y}" and "c/*.{x,y}".
func expandPaths(pattern string) ([]string, error) {
	var done []string
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		marks := bracesWithSlash(next)
		if marks == nil {
			done = append(done, next)
			continue
		}
		before, after := next[:marks[0]], next[marks[len(marks)-1]+1:]
		for _, choice := range choicesAt(next, marks) {
			pending = append(pending, before+choice+after)
		}
		if len(done)+len(pending)-1 > maxAlternatives {
			return nil, fmt.Errorf("its braces stand for more than %d paths", maxAlternatives)
		}
	}
	return done, nil
}

func bracesWithSlash(pattern string) []int {
	for marks := range outerBraces(pattern) {
		if strings.Contains(pattern[marks[0]:marks[len(marks)-1]], "/") {
			return marks
		}
	}
	return nil
}

// outerBraces yields, for each pair of braces that lies in no other, the positions of the opening
// one, the commas between the alternatives and the closing one.
func outerBraces(pattern string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		var marks []int
		for i, depth := 0, 0; i < len(pattern); i++ {
			switch c := pattern[i]; {
			case c == '\\':
				i++
			case c == '{':
				depth++
				if depth == 1 {
					marks = []int{i}
				}
			case c == ',' && depth == 1:
				marks = append(marks, i)
			case c == '}' && depth > 0:
				depth--
				if depth == 0 && !yield(append(marks, i)) {
					return
				}
			}
		}
	}
}

// choicesAt gives the alternatives between the marks that outerBraces found.
func choicesAt(pattern string, marks []int) []string {
	choices := make([]string, len(marks)-1)
	for i := range choices {
		choices[i] = pattern[marks[i]+1 : marks[i+1]]
	}
	return choices
}
