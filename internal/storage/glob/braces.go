package glob

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// maxAlternatives limits the number of patterns that one pattern's braces may expand to.
const maxAlternatives = 10_000

// ExpandBraces expands lists and ranges as a shell does: "{a,b}/{08..10}" gives six patterns, each of
// which the user expects to match something. A choice of extensions after a wildcard, as in "*.{gz,bz2}"
// or "{*.gz,*.bz2}", is not expanded, because the user expects only one of them to match.
func ExpandBraces(pattern string) ([]string, error) { return expand(pattern, firstChoice) }

// expand repeatedly expands the braces that next finds, until next returns no choices.
func expand(pattern string, next func(string) (before string, choices []string, after string)) ([]string, error) {
	var done []string
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		before, choices, after := next(pending[0])
		if choices == nil {
			done = append(done, pending[0])
		}
		for _, choice := range choices {
			pending = append(pending, before+choice+after)
		}
		if len(done)+len(pending)-1 > maxAlternatives {
			return nil, fmt.Errorf("its braces stand for more than %d paths", maxAlternatives)
		}
	}
	return done, nil
}

// firstBracesWithSlash finds braces that must be expanded before a pattern can be matched one element at
// a time: "{a/b,c}/*.{x,y}" becomes "a/b/*.{x,y}" and "c/*.{x,y}".
func firstBracesWithSlash(pattern string) (before string, choices []string, after string) {
	for marks := range outerBraces(pattern) {
		if first, last := marks[0], marks[len(marks)-1]; strings.Contains(pattern[first:last], "/") {
			return pattern[:first], choicesAt(pattern, marks), pattern[last+1:]
		}
	}
	return "", nil, ""
}

// Alternatives is ExpandBraces for a pattern relative to base. If a leading part of the path really has braces in its
// name, those are not expanded.
func Alternatives(ctx context.Context, base, pattern string) ([]string, error) {
	expanded, err := ExpandBraces(pattern)
	if err != nil || expanded[0] == pattern {
		return expanded, err
	}
	for end := len(pattern); end > 0 && strings.Contains(pattern[:end], "{"); end = strings.LastIndexByte(pattern[:end], '/') {
		location := storage.Absolute(base, pattern[:end])
		files, err := stores.For(location)
		if err != nil {
			return nil, err
		}
		if _, err := files.Stat(ctx, location); err != nil {
			continue // If the error is not ErrNotExist, Find will report it.
		}
		expanded, err = ExpandBraces(pattern[end:])
		for i, rest := range expanded {
			expanded[i] = pattern[:end] + rest
		}
		return expanded, err
	}
	return expanded, nil
}

// firstChoice finds the first braces that ExpandBraces expands. If there are none, choices is nil.
func firstChoice(pattern string) (before string, choices []string, after string) {
	for marks := range outerBraces(pattern) {
		before, after = pattern[:marks[0]], pattern[marks[len(marks)-1]+1:]
		choices = choicesAt(pattern, marks)
		if len(choices) == 1 {
			if sequence := expandRange(choices[0]); sequence != nil {
				return before, sequence, after
			}
		} else if !isChoiceOfSuffix(before, choices) {
			return before, choices, after
		}
	}
	return "", nil, ""
}

func isChoiceOfSuffix(before string, choices []string) bool {
	isAnyName := func(choice string) bool { return strings.HasPrefix(choice, "*.") && !strings.Contains(choice, "/") }
	if !slices.ContainsFunc(choices, func(choice string) bool { return !isAnyName(choice) }) {
		return true
	}
	name := before[strings.LastIndexByte(before, '/')+1:]
	return strings.ContainsAny(name, "*?") && !slices.ContainsFunc(choices, func(choice string) bool {
		startsSuffix := choice == "" || choice[0] == '.' || strings.HasSuffix(name, ".")
		return !startsSuffix || strings.Contains(choice, "/") || strings.Contains(choice, "..")
	})
}

// expandRange returns the items of "1..3", "01..12..2" or "a..c", and nil for any other text. It returns at
// most maxAlternatives+1 items, enough for the caller to detect the excess.
func expandRange(text string) []string {
	if !strings.Contains(text, "..") {
		return nil
	}
	match := regexp.MustCompile(`^(?:(\d{1,18})\.\.(\d{1,18})|([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]))(?:\.\.-?(\d{1,9}))?$`).FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // An unmatched group gives zero.
		return n
	}
	isPadded := func(digits string) bool { return len(digits) > 1 && digits[0] == '0' }
	first, last, step, format := number(match[1]), number(match[2]), max(number(match[4]), 1), "%d"
	if letters := match[3]; letters != "" {
		first, last, format = int(letters[0]), int(letters[3]), "%c"
	} else if isPadded(match[1]) || isPadded(match[2]) {
		format = fmt.Sprintf("%%0%dd", max(len(match[1]), len(match[2])))
	}
	if last < first {
		step = -step
	}
	items := make([]string, min((last-first)/step, maxAlternatives)+1)
	for i := range items {
		items[i] = fmt.Sprintf(format, first+i*step)
	}
	return items
}

// outerBraces yields, for each outermost pair of braces, the indexes of the opening brace, the commas between
// its alternatives and the closing brace.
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

// choicesAt returns the alternatives between the indexes that outerBraces found.
func choicesAt(pattern string, marks []int) []string {
	choices := make([]string, len(marks)-1)
	for i := range choices {
		choices[i] = pattern[marks[i]+1 : marks[i+1]]
	}
	return choices
}
