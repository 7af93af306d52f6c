package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/storage/secreturl"

	"golang.org/x/text/unicode/norm"

	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/node"
)

func byLocation(a, b storage.Info) int { return cmp.Compare(a.Location, b.Location) }

// list returns the files of an input that no earlier input has listed. Lists and URLs keep the order in which they are
// written, and other inputs are sorted by name.
func (w *walker) list(ctx context.Context, input plan.Input) ([]storage.Info, error) {
	var files []storage.Info
	err := w.walk(ctx, input, func(file storage.Info) error {
		if len(files) == w.filesLeft {
			return fault.New(fault.Refused, "the input has more than the limit of %d files", plan.MaxInputFiles)
		}
		if len(files) == cap(files) { // Doubling copies a long list fewer times than append's growth does.
			files = slices.Grow(files, len(files))
		}
		files = append(files, file)
		return nil
	})
	if !input.List && !secreturl.IsHTTP(input.Pattern) {
		slices.SortFunc(files, byLocation)
	}
	if err == nil && !w.KeepAllMatches && !w.isSide && w.unpacks {
		files = slices.DeleteFunc(files, func(file storage.Info) bool { return w.isChecksumFile(ctx, input, file) })
	}
	w.filesLeft -= len(files)
	return files, err
}

// walk calls found for each new file of an input, in no particular order. Every alternative in the input's braces must match
// a file.
func (w *walker) walk(ctx context.Context, input plan.Input, found func(storage.Info) error) (err error) {
	if input.Pattern == "" {
		return fault.New(fault.Refused, "an input is empty; name a file, a folder or a glob")
	}
	if w.KeepAllMatches || w.isSide {
		w.folders, w.files, w.downloads = storage.Visited{}, map[fileKey]bool{}, map[string]int{}
	}
	w.found, w.links = found, nil
	switch {
	case input.List:
		err = w.walkLists(ctx, input)
	case secreturl.IsHTTP(input.Pattern):
		err = w.walkURL(ctx, input.Pattern)
	default:
		err = w.walkPattern(ctx, input)
	}
	if err == nil {
		err = w.addLinks(ctx)
	}
	if _, classed := errors.AsType[*fault.Error](err); classed || err == nil || ctx.Err() != nil || errors.Is(err, errEnough) {
		return cmp.Or(err, ctx.Err())
	}
	return fault.New(fault.Refused, "input %q: %w", secreturl.Public(input.Pattern), err)
}

func (w *walker) walkPattern(ctx context.Context, input plan.Input) (err error) {
	alternatives := []string{input.Pattern}
	if !w.KeepAllMatches {
		alternatives, err = glob.Alternatives(ctx, input.Base, input.Pattern)
	}
	for i := 0; i < len(alternatives) && err == nil; i++ {
		err = w.walkAlternative(ctx, input, alternatives[i])
	}
	return err
}

func (w *walker) walkAlternative(ctx context.Context, input plan.Input, pattern string) error {
	alternative := plan.Input{Base: input.Base, Pattern: pattern}
	w.patterns = append(w.patterns, alternative)
	start, wildcards := glob.LiteralPrefix(input.Base, pattern)
	if wildcards == "" {
		w.namedExactly[start], w.mayBeSingle[storage.Name(start)] = true, true
		w.OnFolder(storage.Parent(start))
	} else {
		w.OnFolder(start)
	}
	if w.exclusion.Covers(start, true) {
		w.excluded++
		return nil
	}
	matched, before := false, w.seen+w.excluded
	err := glob.Find(ctx, input.Base, pattern, w.globOptions(), func(match storage.Info) error {
		matched = true
		w.OnFolder(storage.Parent(match.Location))
		return w.addMatch(ctx, match)
	})
	switch {
	case err != nil, w.seen+w.excluded > before, matched && w.AllowEmptyFolders:
		return err
	case !matched && wildcards == "" && w.exclusion.Covers(start, false):
		w.excluded++
		return nil
	case w.AllowMissing:
		w.Warn("input %q has no files", pattern)
		return nil
	default:
		return lateError{w.missingInputError(ctx, alternative, input.Pattern, matched)}
	}
}

func (w *walker) globOptions() glob.Options {
	options := glob.Options{ShallowStars: w.ShallowStars, HiddenFolders: w.KeepAllMatches, Enter: func(folder storage.Info) bool {
		if w.exclusion.Covers(folder.Location, true) {
			return false
		}
		w.mayBeOutput[folder.Location] = true
		w.OnFolder(folder.Location)
		return true
	}}
	if !w.KeepAllMatches {
		options.BrokenLinks = true
		options.Hide = func(name string) bool {
			if strings.HasPrefix(name, ".") {
				w.noteManifest(name)
				return filename.HiddenFromSide(name) // The pattern asks for dot-files, so hide only markers and clutter.
			}
			return w.hidden(name)
		}
	}
	return options
}

// missingInputError reports that input, which is one brace alternative of the pattern written, has no files.
func (w *walker) missingInputError(ctx context.Context, input plan.Input, written string, matched bool) error {
	err := fault.New(fault.Refused, "input %q matches nothing", input.Pattern)
	if matched {
		err = fault.New(fault.Refused, "input %q holds no files", input.Pattern)
	}
	if written != input.Pattern {
		err.Message += fmt.Sprintf(", and is part of %q", written)
	}
	if similar := suggestSimilarPath(input); similar != "" && !matched {
		err.Next = similar
		return err
	}
	err.Next = "check the path, or set allow_missing = true; names that start with a dot count only if written out"
	if w.KeepAllMatches {
		err.Next = "check the path; names that start with _ or . count only if written out"
	}
	if !storage.IsAbsolute(input.Pattern) {
		err.Next = fmt.Sprintf("the path starts at %s; ", input.Base) + err.Next
	}
	if node.OnCluster(ctx) && !storage.IsURL(storage.Absolute(input.Base, input.Pattern)) {
		err.Next += "; " + storage.NotSharedAdvice
	}
	return err
}

// isSpecial reports whether an entry is a pipe, a socket or a device.
func isSpecial(entry storage.Info) bool { return entry.Mode&fs.ModeIrregular != 0 }

// suggestSimilarPath returns advice for a local input that matches nothing only because of letter case, Unicode
// normalization, stray spaces or backslashes. Otherwise it returns "".
func suggestSimilarPath(input plan.Input) string {
	written := storage.Absolute(input.Base, input.Pattern)
	if storage.IsURL(written) {
		return ""
	}
	found, differs := "/", strings.Contains(written, `\`)
	for name := range strings.FieldsFuncSeq(written, func(r rune) bool { return r == '/' || r == '\\' }) {
		if _, err := os.Lstat(filepath.Join(found, name)); err != nil && strings.ContainsAny(name, "*?[{") {
			break
		} else if err != nil {
			name, differs = similarEntry(found, name), true
			if name == "" {
				return ""
			}
		}
		found = filepath.Join(found, name)
	}
	if !differs || found == input.Base {
		return ""
	}
	return fmt.Sprintf("there is %+q; names must match byte for byte, in case and accents too, with / between folders", storage.Shorten(input.Base, found))
}

func similarEntry(folder, name string) string {
	entries, _ := os.ReadDir(folder) // An unreadable folder just gives no suggestion.
	for _, entry := range entries {
		if strings.EqualFold(norm.NFC.String(strings.TrimSpace(entry.Name())), norm.NFC.String(strings.TrimSpace(name))) {
			return entry.Name()
		}
	}
	return ""
}
