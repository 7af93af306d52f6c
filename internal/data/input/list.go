package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/node"
)

// A lister finds the files of a job's inputs.
type lister struct {
	// folder is the job's, for messages.
	folder string
	// room is how many more files there may be.
	room     int
	warnings []string
}

func (l *lister) warn(format string, args ...any) {
	const maxWarnings = 10
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
	}
}

func (l *lister) short(info storage.Info) string { return storage.Shorten(l.folder, info.Location) }

// listRules say how the inputs of one source or side become files.
type listRules struct {
	plan.Listing
	// hidden says which names in a folder are left out.
	hidden func(name string) bool
	// isSide keeps a link beside its target, since a command may open either name. raw does the same
	// for folders, and keeps what desktops and git leave behind.
	isSide, raw bool
	// unpacks says that a compressed file gives the lines that it holds.
	unpacks bool
}

func rulesOfSource(source *plan.Source) listRules {
	rules := listRules{Listing: source.Listing, hidden: hiddenFromInput, unpacks: source.Format.Kind != plan.PathsFormat && !source.Format.Raw}
	if rules.KeepAllMatches {
		rules.hidden = storage.Hidden
	}
	return rules
}

// rulesOfSide accepts an empty folder, which is how a loop starts from nothing.
func rulesOfSide(side plan.Side) listRules {
	rules := listRules{Listing: plan.Listing{AllowEmptyFolders: true, AllowMissing: side.AllowMissing}, hidden: hiddenFromSide, isSide: true, raw: side.Raw}
	if side.Raw {
		rules.hidden = isBookkeeping
	}
	return rules
}

// list gives the files of an input that no earlier input has given, by name.
func (w *walker) list(ctx context.Context, input plan.Input) ([]storage.Info, error) {
	var files []storage.Info
	err := w.walk(ctx, input, func(file storage.Info) error {
		if len(files) == w.room {
			return fault.New(fault.Refused, "the input has more than the limit of %d files", plan.MaxInputFiles)
		}
		if len(files) == cap(files) { // Append would copy a long list many more times.
			files = slices.Grow(files, len(files))
		}
		files = append(files, file)
		return nil
	})
	slices.SortFunc(files, func(a, b storage.Info) int { return cmp.Compare(a.Location, b.Location) })
	if err == nil && !w.KeepAllMatches && !w.isSide && w.unpacks {
		files = slices.DeleteFunc(files, func(file storage.Info) bool { return w.isChecksumFile(ctx, input, file) })
	}
	w.room -= len(files)
	return files, err
}

// walk calls found for each new file of an input, in no set order. Each alternative in the input's
// braces must have files of its own.
func (w *walker) walk(ctx context.Context, input plan.Input, found func(storage.Info) error) (err error) {
	if input.Pattern == "" {
		return fault.New(fault.Refused, "an input is empty; name a file, a folder or a glob")
	}
	if w.KeepAllMatches || w.isSide {
		w.folders, w.files = storage.Visited{}, map[fileKey]bool{}
	}
	w.found, w.links = found, nil
	alternatives := []string{input.Pattern}
	if !w.KeepAllMatches {
		alternatives, err = glob.Alternatives(ctx, input.Base, input.Pattern)
	}
	for i := 0; i < len(alternatives) && err == nil; i++ {
		err = w.walkAlternative(ctx, input, alternatives[i])
	}
	if err == nil {
		err = w.takeLinks(ctx)
	}
	if _, classed := errors.AsType[*fault.Error](err); classed || err == nil || ctx.Err() != nil || errors.Is(err, errEnough) {
		return cmp.Or(err, ctx.Err())
	}
	return fault.New(fault.Refused, "input %q: %w", input.Pattern, err)
}

func (w *walker) walkAlternative(ctx context.Context, input plan.Input, pattern string) error {
	alternative := plan.Input{Base: input.Base, Pattern: pattern}
	w.patterns = append(w.patterns, alternative)
	start, wildcards := glob.LiteralPrefix(input.Base, pattern)
	if wildcards == "" {
		w.namedOutright[start] = true
	}
	if w.exclusion.covers(start, true) {
		w.excluded++
		return nil
	}
	matched, before := false, w.met+w.excluded
	err := glob.Find(ctx, input.Base, pattern, w.globOptions(), func(match storage.Info) error {
		matched = true
		return w.takeMatch(ctx, match)
	})
	switch {
	case err != nil, w.met+w.excluded > before, matched && w.AllowEmptyFolders:
		return err
	case !matched && wildcards == "" && w.exclusion.covers(start, false):
		w.excluded++
		return nil
	case w.AllowMissing:
		w.warn("input %q has no files", pattern)
		return nil
	default:
		return w.missing(ctx, alternative, input.Pattern, matched)
	}
}

func (w *walker) globOptions() glob.Options {
	options := glob.Options{ShallowStars: w.ShallowStars, HiddenFolders: w.KeepAllMatches, Enter: func(folder storage.Info) bool {
		if w.exclusion.covers(folder.Location, true) {
			return false
		}
		w.mayBeOutput[folder.Location] = true
		return true
	}}
	if !w.KeepAllMatches {
		options.BrokenLinks = true
		options.Hide = func(name string) bool {
			if strings.HasPrefix(name, ".") {
				return hiddenFromSide(name) // The pattern has asked for dot-files.
			}
			return w.hidden(name)
		}
	}
	return options
}

// missing is the error for an input, or an alternative of the one that was written, without files.
func (w *walker) missing(ctx context.Context, input plan.Input, written string, matched bool) error {
	err := fault.New(fault.Refused, "input %q matches nothing", input.Pattern)
	if matched {
		err = fault.New(fault.Refused, "input %q holds no files", input.Pattern)
	}
	if written != input.Pattern {
		err.Message += fmt.Sprintf(", and is part of %q", written)
	}
	if similar := lookalike(input); similar != "" && !matched {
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

// checkAll refuses what only all the files of a source or a side together show to be wrong.
func (w *walker) checkAll(ctx context.Context, inputs []listed, jobOutput string) error {
	if w.met == 0 && w.excluded > 0 && !w.AllowMissing {
		return refusal("narrow the patterns, or set allow_missing = true", "exclude leaves out every file of the input")
	}
	outputs, err := w.checkOutputs(ctx, inputs)
	if err != nil || w.KeepAllMatches || w.isSide {
		return err
	}
	return cmp.Or(w.checkEarlierRuns(inputs, outputs, jobOutput), w.checkUnfinished(inputs), w.checkTwins(ctx, inputs), w.checkUnpackedArchives(ctx, inputs))
}

func refusal(next, format string, args ...any) error {
	refused := fault.New(fault.Refused, format, args...)
	refused.Next = next
	return refused
}

// howToLeaveOut words the advice for a file that may not be wanted.
func (w *walker) howToLeaveOut(location string) string {
	if w.isSide || w.KeepAllMatches {
		return "move it away, or narrow the pattern"
	}
	return fmt.Sprintf("to leave it out, add exclude = [%q]", storage.Shorten(w.folder, location))
}

// isSpecial reports whether an entry is a pipe, a socket or a device.
func isSpecial(entry storage.Info) bool { return entry.Mode&fs.ModeIrregular != 0 }
