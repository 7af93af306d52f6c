package filename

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

// CheckExclude refuses an exclude pattern that is invalid, or is clearly not what its author meant.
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

// isList reports whether a pattern looks like several, as "*.bak, *.old" and "a.log b.log" do.
func isList(pattern string) bool {
	if !strings.ContainsAny(pattern, ",;| ") {
		return false
	}
	bare := regexp.MustCompile(`\\.|\{.*\}|\[.*\]`).ReplaceAllString(pattern, "x")
	return regexp.MustCompile(`[,;|] *\*|(\.[a-z]\w*|[*/])([,;|] *[^ ]| +[\w*]*\.[a-z])`).MatchString(bare)
}

// An Exclusion is a source's compiled exclude patterns. A pattern that matches a folder excludes everything in it.
type Exclusion struct {
	// names are the patterns without a slash. They match a name at any depth below the inputs' common folder, which is
	// the field top.
	names []excludeRule
	// paths match a whole location, or one relative to any of Roots: the job's folder, and then each input's.
	paths []excludeRule
	top   string
	Roots []string
}

type excludeRule struct {
	pattern     string
	onlyFolders bool
}

// NewExclusion compiles the exclude patterns of a source with these inputs.
func NewExclusion(patterns []string, jobFolder string, inputs []plan.Input) *Exclusion {
	e := &Exclusion{Roots: []string{jobFolder}}
	for _, written := range patterns {
		alternatives, _ := glob.ExpandBraces(written) // CheckExclude has validated it.
		for _, pattern := range append(alternatives, written) {
			e.add(pattern, jobFolder)
		}
	}
	for _, input := range inputs {
		if input.Stage == "" && len(patterns) > 0 {
			start, _ := glob.LiteralPrefix(input.Base, input.Pattern)
			e.Roots = append(e.Roots, start)
		}
	}
	e.top = CommonFolder(e.Roots[1:])
	return e
}

func (e *Exclusion) add(pattern, jobFolder string) {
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

// CommonFolder returns the deepest location that equals or contains all the locations, or "" if they are on different
// stores.
func CommonFolder(locations []string) string {
	if len(locations) == 0 {
		return ""
	}
	common := locations[0]
	for _, location := range locations {
		for !IsAtOrBelow(common, location) {
			if common == storage.Parent(common) {
				return ""
			}
			common = storage.Parent(common)
		}
	}
	return common
}

// IsAtOrBelow reports whether a location is a folder or lies inside it.
func IsAtOrBelow(folder, location string) bool {
	_, below := storage.Within(folder, location)
	return below || folder == location
}

// Empty reports whether there are no patterns.
func (e *Exclusion) Empty() bool { return len(e.names)+len(e.paths) == 0 }

// Covers reports whether a pattern matches a location or any folder above it.
func (e *Exclusion) Covers(location string, isFolder bool) bool {
	if e.Empty() {
		return false
	}
	for at := location; at != storage.Parent(at); at, isFolder = storage.Parent(at), true {
		if e.Matches(at, isFolder) {
			return true
		}
	}
	return false
}

// Matches is a faster Covers, for a location whose parent is known not to be excluded.
func (e *Exclusion) Matches(location string, isFolder bool) bool {
	if e.Empty() {
		return false
	}
	_, belowTop := storage.Within(e.top, location)
	if (belowTop || e.top == "" || !isFolder) && anyMatches(e.names, storage.Name(location), isFolder) {
		return true
	}
	return len(e.paths) > 0 && (anyMatches(e.paths, location, isFolder) && (belowTop || !isFolder || e.top == "" || e.top == location) ||
		slices.ContainsFunc(e.Roots, func(start string) bool {
			relative, below := storage.Within(start, location)
			return below && anyMatches(e.paths, relative, isFolder)
		}))
}

func anyMatches(rules []excludeRule, text string, isFolder bool) bool {
	return slices.ContainsFunc(rules, func(rule excludeRule) bool {
		return (isFolder || !rule.onlyFolders) && glob.Match(rule.pattern, text)
	})
}

// MemberFilter returns a function that reports whether an archive's member is excluded or hidden, by the same rules as a
// file in an input folder.
func MemberFilter(exclude []string) func(member string) bool {
	const archive = "/archive"
	excluded := NewExclusion(exclude, archive, []plan.Input{{Pattern: archive}})
	return func(member string) bool {
		member = path.Clean("/" + member)
		return slices.ContainsFunc(strings.Split(member, "/"), HiddenFromInput) || excluded.Covers(archive+member, false)
	}
}
