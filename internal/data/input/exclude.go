package input

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
)

// CheckExclude refuses a pattern of exclude that cannot mean what its writer meant.
func CheckExclude(pattern string) error {
	switch {
	case strings.Trim(pattern, "/. ") == "":
		return errors.New("holds a pattern that names no file")
	case strings.HasPrefix(pattern, "!"):
		return fmt.Errorf(`pattern %q cannot take files back; narrow the other patterns, or write \! where a name starts so`, pattern)
	case isList(pattern):
		return fmt.Errorf(`pattern %q looks like several; give each its own quotes, as in ["*.bak", "*.old"], or put \ before a separator that is part of a name`, pattern)
	case !glob.Valid(pattern):
		return fmt.Errorf("pattern %q is not valid: check its brackets and braces", pattern)
	}
	if _, err := glob.ExpandBraces(pattern); err != nil {
		return fmt.Errorf("pattern %q: %w", pattern, err)
	}
	return nil
}

// isList reports whether a pattern is such as "*.bak, *.old" or "a.log b.log".
func isList(pattern string) bool {
	if !strings.ContainsAny(pattern, ",;| ") {
		return false
	}
	bare := regexp.MustCompile(`\\.|\{.*\}|\[.*\]`).ReplaceAllString(pattern, "x")
	return regexp.MustCompile(`[,;|] *\*|(\.[a-z]\w*|[*/])([,;|] *[^ ]| +[\w*]*\.[a-z])`).MatchString(bare)
}

// An exclusion is a source's exclude patterns. One that matches a folder covers all that is in it.
type exclusion struct {
	// names have no slash, and match a name at any depth below top.
	names []excludeRule
	// paths match a whole location, or the way to it from one of starts.
	paths  []excludeRule
	top    string
	starts []string
}

type excludeRule struct {
	pattern     string
	onlyFolders bool
}

// newExclusion readies patterns for a source's inputs. A relative path may start at the job's folder,
// or at the folder that an input names.
func newExclusion(patterns []string, jobFolder string, inputs []plan.Input) *exclusion {
	e := &exclusion{starts: []string{jobFolder}}
	for _, written := range patterns {
		alternatives, _ := glob.ExpandBraces(written) // CheckExclude has passed it.
		for _, pattern := range append(alternatives, written) {
			e.add(pattern, jobFolder)
		}
	}
	for _, input := range inputs {
		if input.Stage == "" && len(patterns) > 0 {
			start, _ := glob.LiteralPrefix(input.Base, input.Pattern)
			e.starts = append(e.starts, start)
		}
	}
	e.top = commonFolder(e.starts[1:])
	return e
}

func (e *exclusion) add(pattern, jobFolder string) {
	rule := excludeRule{strings.TrimSuffix(pattern, "/"), strings.HasSuffix(pattern, "/")}
	if !strings.Contains(rule.pattern, "/") {
		e.names = append(e.names, rule)
		return
	}
	rule.pattern = storage.Join(rule.pattern, ".")
	if strings.HasPrefix(rule.pattern, "../") {
		rule.pattern = storage.Join(jobFolder, rule.pattern)
	}
	e.paths = append(e.paths, rule)
}

// commonFolder gives the deepest location that is, or holds, each of the locations. It is empty if
// they lie on different stores.
func commonFolder(locations []string) string {
	if len(locations) == 0 {
		return ""
	}
	common := locations[0]
	for _, location := range locations {
		for !isAtOrBelow(common, location) {
			if common == storage.Parent(common) {
				return ""
			}
			common = storage.Parent(common)
		}
	}
	return common
}

func isAtOrBelow(folder, location string) bool {
	_, below := storage.Within(folder, location)
	return below || folder == location
}

func (e *exclusion) empty() bool { return len(e.names)+len(e.paths) == 0 }

// covers reports whether a pattern matches a location or a folder above it.
func (e *exclusion) covers(location string, isFolder bool) bool {
	if e.empty() {
		return false
	}
	for at := location; at != storage.Parent(at); at, isFolder = storage.Parent(at), true {
		if e.matches(at, isFolder) {
			return true
		}
	}
	return false
}

// matches is covers for a location whose folder is known not to be covered.
func (e *exclusion) matches(location string, isFolder bool) bool {
	if e.empty() {
		return false
	}
	_, belowTop := storage.Within(e.top, location)
	if (belowTop || e.top == "" || !isFolder) && anyMatches(e.names, storage.Name(location), isFolder) {
		return true
	}
	return len(e.paths) > 0 && (anyMatches(e.paths, location, isFolder) && (belowTop || !isFolder || e.top == "" || e.top == location) ||
		slices.ContainsFunc(e.starts, func(start string) bool {
			relative, below := storage.Within(start, location)
			return below && anyMatches(e.paths, relative, isFolder)
		}))
}

func anyMatches(rules []excludeRule, text string, isFolder bool) bool {
	return slices.ContainsFunc(rules, func(rule excludeRule) bool {
		return (isFolder || !rule.onlyFolders) && glob.Match(rule.pattern, text)
	})
}

// MemberFilter gives a function that reports whether an archive's member, by its path there, is left
// out as it would be from an input folder: by a pattern of exclude, or because it holds no data.
func MemberFilter(exclude []string) func(member string) bool {
	const archive = "/archive"
	excluded := newExclusion(exclude, archive, []plan.Input{{Pattern: archive}})
	return func(member string) bool {
		member = path.Clean("/" + member)
		return slices.ContainsFunc(strings.Split(member, "/"), hiddenFromInput) || excluded.covers(archive+member, false)
	}
}
