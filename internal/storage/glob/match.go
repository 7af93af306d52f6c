package glob

import (
	"strings"

	"sluice/internal/storage"

	"github.com/bmatcuk/doublestar/v4"
)

// namedClasses replaces POSIX character classes, which doublestar lacks, with their ASCII ranges.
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

// Valid reports whether a pattern's brackets and braces are closed.
func Valid(pattern string) bool {
	return doublestar.ValidatePattern(withoutNamedClasses(pattern))
}

// Match reports whether a path equals a pattern or matches it. It treats no name as hidden. Ranges such as
// {1..3} must first be expanded with ExpandBraces.
func Match(pattern, path string) bool {
	return pattern == path || doublestar.MatchUnvalidated(withoutNamedClasses(pattern), path)
}

// LiteralPrefix splits a pattern, relative to base, before its first element with a wildcard. It returns the
// location up to there and the rest of the pattern, which is empty if there is no wildcard.
func LiteralPrefix(base, pattern string) (start, rest string) {
	if root, path := storage.SplitRoot(pattern); storage.IsAbsolute(pattern) {
		base, pattern = root+"/", path
	}
	for pattern != "" {
		element, after, _ := strings.Cut(pattern, "/")
		names := literalNames(element)
		if len(names) == 1 {
			break
		}
		base, pattern = storage.Join(base, names[1]), after
	}
	return base, pattern
}

func isPattern(element string) bool { return strings.ContainsAny(element, storage.Wildcards) }

// literalNames returns the file names that an element could mean literally: the element itself and, if all
// its wildcards are escaped, the element without the backslashes.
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
