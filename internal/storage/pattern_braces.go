package storage

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ExpandBraces writes out a pattern's lists and ranges as a shell does: "{a,b}/{08..10}" gives six
// patterns, each of which a user expects to match something. A choice of suffixes after a wildcard,
// as in "*.{gz,bz2}" or "{*.gz,*.bz2}", asks for any one of them, and stays as it is.
func ExpandBraces(pattern string) ([]string, error) {
	var done []string
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		before, choices, after := firstChoice(pending[0])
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

// Alternatives is ExpandBraces for a pattern that is written in base. Braces stay plain in the
// part of its path that exists as it is written.
func Alternatives(ctx context.Context, base, pattern string) ([]string, error) {
	expanded, err := ExpandBraces(pattern)
	if err != nil || expanded[0] == pattern {
		return expanded, err
	}
	for end := len(pattern); end > 0 && strings.Contains(pattern[:end], "{"); end = strings.LastIndexByte(pattern[:end], '/') {
		location := Absolute(base, pattern[:end])
		files, err := For(location)
		if err != nil {
			return nil, err
		}
		if _, err := files.Stat(ctx, location); err != nil {
			continue // Glob reports any trouble but its absence.
		}
		expanded, err = ExpandBraces(pattern[end:])
		for i, rest := range expanded {
			expanded[i] = pattern[:end] + rest
		}
		return expanded, err
	}
	return expanded, nil
}

// firstChoice finds the first braces that ExpandBraces writes out. Without any, choices is nil.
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

// expandRange gives the items of "1..3", "01..12..2" or "a..c", and nil for any other text. It stops
// just past maxAlternatives.
func expandRange(text string) []string {
	if !strings.Contains(text, "..") {
		return nil
	}
	match := regexp.MustCompile(`^(?:(\d{1,18})\.\.(\d{1,18})|([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]))(?:\.\.-?(\d{1,9}))?$`).FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // Zero if there are none.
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
