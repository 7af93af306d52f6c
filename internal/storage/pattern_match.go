package storage

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// namedClasses writes out the POSIX character classes, which the library lacks, as they are in ASCII.
var namedClasses = strings.NewReplacer(
	"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9",
	"[:xdigit:]", "0-9a-fA-F", "[:blank:]", " \t", "[:space:]", " \t-\r", "[:cntrl:]", "\x01-\x1f\x7f",
	"[:punct:]", ":-@\\!-.\\[-`\\{-~", "[:graph:]", "\"-~\\!", "[:print:]", " -~",
)

func withoutNamedClasses(pattern string) string {
	if !strings.Contains(pattern, "[:") {
		return pattern
	}
	return namedClasses.Replace(pattern)
}

// ValidPattern reports whether a pattern's brackets and braces are closed.
func ValidPattern(pattern string) bool {
	return doublestar.ValidatePattern(withoutNamedClasses(pattern))
}

// Match reports whether a path is the pattern's very text or matches it. It takes ranges in braces
// only once ExpandBraces has written them out, and treats no name as hidden.
func Match(pattern, path string) bool {
	return pattern == path || doublestar.MatchUnvalidated(withoutNamedClasses(pattern), path)
}

// LiteralStart cuts a pattern that is written in base before its first element with a wildcard. It
// gives the location up to there and the rest, which is empty if there is no wildcard.
func LiteralStart(base, pattern string) (start, rest string) {
	if root, path := splitRoot(pattern); IsAbsolute(pattern) {
		base, pattern = root+"/", path
	}
	for pattern != "" {
		element, after, _ := strings.Cut(pattern, "/")
		names := literalNames(element)
		if len(names) == 1 {
			break
		}
		base, pattern = Join(base, names[1]), after
	}
	return base, pattern
}
