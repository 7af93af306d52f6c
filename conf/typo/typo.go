// Package typo finds the key, flag or command that a mistyped word was meant to be. It serves
// Sluice's own "did you mean" messages, and is not part of the stable API.
package typo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that is the fewest edits from word, allowing one edit for every three
// characters, and at most three. Failing that, it returns the longest choice that starts with word,
// or "". Swapping two adjacent characters counts as one edit, and is always allowed.
func Nearest(word string, choices []string) string {
	word = Normalize(word)
	var closest, completion string
	fewest := min(len(word)/3, 3) + 1
	for _, choice := range choices {
		normal := Normalize(choice)
		edits := levenshtein.ComputeDistance(word, normal)
		if edits == 2 && isSwap(word, normal) {
			edits = min(1, len(word)/3)
		}
		if edits < fewest {
			closest, fewest = choice, edits
		}
		if len(word) > 1 && strings.HasPrefix(normal, word) && len(choice) > len(completion) {
			completion = choice
		}
	}
	return cmp.Or(closest, completion)
}

// Hint returns "; did you mean X?", where X is the Nearest choice, or "" if there is none.
func Hint(word string, choices []string) string {
	if match := Nearest(word, slices.Sorted(slices.Values(choices))); match != "" {
		return "; did you mean " + match + "?"
	}
	return ""
}

// Normalize returns word in lower case, without separators, and cut to the length of the longest
// plausible name.
func Normalize(word string) string {
	const longest = 64
	return strings.NewReplacer("_", "", "-", "", " ", "", ".", "").Replace(strings.ToLower(word[:min(len(word), longest)]))
}

// isSwap reports whether swapping two adjacent bytes turns a into b.
func isSwap(a, b string) bool {
	for i := range len(a) - 1 {
		if a[:i]+a[i+1:i+2]+a[i:i+1]+a[i+2:] == b {
			return true
		}
	}
	return false
}
