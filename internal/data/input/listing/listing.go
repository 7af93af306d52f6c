// Package listing expands a job's input patterns into files, on any store. It lists each file once, and refuses input that
// would give a wrong answer: missing or duplicated files, unfinished ones, and another job's output that does not match its
// manifest.
//
// Call NewLister, then List for each source and side input. Package splitter divides the files among tasks.
package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sluice/internal/storage/secreturl"

	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// A Lister finds the files of one stage's inputs, and collects warnings about them.
type Lister struct {
	// folder is the job's folder, to which paths in messages are relative. output is the job's output location.
	folder, output string
	singleFile     bool
	filesLeft      int
	Warnings       []string
	// outputs are the locations of the other jobs' outputs that the listed files belong to.
	outputs []string
	// Versioner accumulates the version of the external files listed so far.
	Versioner Versioner

	// SkipChecks makes List only find the files. It still refuses an input that is missing.
	SkipChecks bool
	// OnFolder is called before the Lister looks into a folder, which need not exist.
	OnFolder func(location string)
}

// NewLister returns a Lister for one stage of a job.
func NewLister(job *plan.Job) *Lister {
	return &Lister{folder: job.Folder, output: job.Output.Location, singleFile: job.Output.SingleFile, filesLeft: plan.MaxInputFiles, OnFolder: func(string) {}}
}

// Warn adds a warning, unless there are ten already.
func (l *Lister) Warn(format string, args ...any) {
	const maxWarnings = 10
	if len(l.Warnings) < maxWarnings {
		l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
	}
}

func (l *Lister) displayName(info storage.Info) string {
	return storage.Shorten(l.folder, info.Location)
}

// Rules say how the inputs of one source or side input are listed.
type Rules struct {
	plan.Listing
	// hidden reports whether a name in a folder is skipped.
	hidden func(name string) bool
	// isSide is set for a side input. Both a link and its target are then listed, because a command may open either
	// name. raw is set for a raw side input, which does the same for linked folders, and also keeps the files left by
	// desktops and git.
	isSide, raw bool
	// unpacks is set if compressed files and archives will be unpacked.
	unpacks bool
}

// SourceRules returns the rules for a source.
func SourceRules(source *plan.Source) Rules {
	rules := Rules{Listing: source.Listing, hidden: filename.HiddenFromInput, unpacks: source.Format.Kind != plan.PathsFormat && !source.Format.Raw}
	if rules.KeepAllMatches {
		rules.hidden = storage.Hidden
	}
	return rules
}

// SideRules returns the rules for a side input. They accept an empty folder, which lets a loop start with no state.
func SideRules(side plan.Side) Rules {
	rules := Rules{Listing: plan.Listing{AllowEmptyFolders: true, AllowMissing: side.AllowMissing}, hidden: filename.HiddenFromSide, isSide: true, raw: side.Raw}
	if side.Raw {
		rules.hidden = filename.IsBookkeeping
	}
	return rules
}

// Listed is one input of a source or side input, with its files.
type Listed struct {
	plan.Input
	Files     []storage.Info
	FromStage bool
}

// Root returns the folder that the input names, or else the deepest one that contains all its files. It returns "" if they
// are on different machines.
func (input Listed) Root() string {
	parents := make([]string, len(input.Files))
	for i, file := range input.Files {
		parents[i] = storage.Parent(file.Location)
	}
	common := filename.CommonFolder(parents)
	if named := storage.Absolute(input.Base, input.Pattern); common != "" && filename.IsAtOrBelow(named, common) {
		return named
	}
	return common
}

// List returns the files of each input of one source or side input. Results holds the parts of earlier stages, by name.
func (l *Lister) List(ctx context.Context, inputs []plan.Input, rules Rules, results map[string][]plan.File) ([]Listed, error) {
	w := l.newWalker(inputs, rules)
	all := make([]Listed, len(inputs))
	for i, input := range inputs {
		if input.Stage != "" {
			parts, finished := results[input.Stage]
			if !finished {
				return nil, fault.New(fault.Final, "a step was listed without the result of step %s", input.Stage)
			}
			all[i] = Parts(parts)
			continue
		}
		files, err := w.list(ctx, input)
		if err == nil && !l.SkipChecks {
			err = l.checkNotInOutput(ctx, files)
		}
		if err != nil {
			return nil, err
		}
		l.Versioner.add(files)
		if input.List {
			l.Versioner.addOrder(files)
		}
		input.Pattern = secreturl.Public(input.Pattern)
		all[i] = Listed{Input: input, Files: files}
	}
	if l.SkipChecks {
		return all, nil
	}
	return all, w.checkAll(ctx, all, l.output)
}

// Parts presents an earlier stage's result as a listed input.
func Parts(parts []plan.File) Listed {
	files := make([]storage.Info, len(parts))
	for i, part := range parts {
		files[i].File = part
	}
	return Listed{Files: files, FromStage: true}
}

// errEnough stops a walk at its first file.
var errEnough = errors.New("one file is enough")

// CheckFirst is a quick form of List, which refuses a bad input but looks only at the first file of each.
func (l *Lister) CheckFirst(ctx context.Context, inputs []plan.Input, rules Rules) error {
	checkFirst := func(file storage.Info) error { return cmp.Or(l.checkNotInOutput(ctx, []storage.Info{file}), errEnough) }
	for _, input := range inputs {
		if input.Stage != "" {
			continue
		}
		w := l.newWalker(inputs, rules)
		w.firstOnly = true
		if err := w.walk(ctx, input, checkFirst); err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
	return nil
}

// checkAll runs the checks that need the complete list of a source's or side input's files.
func (w *walker) checkAll(ctx context.Context, inputs []Listed, jobOutput string) error {
	if w.seen == 0 && w.excluded > 0 && !w.AllowMissing {
		return lateError{refusal("narrow the patterns, or set allow_missing = true", "exclude leaves out every file of the input")}
	}
	outputs, err := w.checkOutputs(ctx, inputs)
	for _, published := range outputs {
		w.outputs = append(w.outputs, published.Location)
	}
	if err != nil || w.KeepAllMatches || w.isSide {
		return err
	}
	return cmp.Or(w.checkEarlierRuns(inputs, outputs, jobOutput), w.checkUnfinished(inputs), w.checkDuplicates(ctx, inputs), w.checkUnpackedArchives(ctx, inputs))
}

// checkNotInOutput refuses input files inside the output folder, because replacing the output would delete them.
func (l *Lister) checkNotInOutput(ctx context.Context, files []storage.Info) error {
	output := l.output
	s, err := stores.For(output)
	if err != nil {
		return err
	}
	if _, err := s.Stat(ctx, output); err != nil {
		return ctx.Err() // There is no output yet. The output's own checks report any other error.
	}
	target, err := s.Resolve(ctx, output)
	if err != nil {
		return err
	}
	var lastFolder string
	for _, file := range files {
		folder := storage.Parent(file.Location)
		if folder == lastFolder && !file.Link && storage.Name(file.Location) != storage.Name(target) {
			continue
		}
		resolved, err := stores.Resolve(ctx, file.Location)
		if err != nil {
			return err
		}
		if _, inside := storage.Within(target, resolved); inside || resolved == target {
			short := storage.Shorten(l.folder, output)
			next := fmt.Sprintf("choose another output; or, if that is an earlier result and no data, add exclude = [%q]", short)
			if resolved == target {
				return refusal(next, "the output %s is also an input", short)
			}
			return refusal(next, "the output may not hold an input, but %s holds %s", short, l.displayName(file))
		}
		if !file.Link {
			lastFolder = folder
		}
	}
	return nil
}

func refusal(next, format string, args ...any) error {
	refused := fault.New(fault.Refused, format, args...)
	refused.Next = next
	return refused
}

// excludeAdvice tells the user how to leave a file out.
func (w *walker) excludeAdvice(location string) string {
	if w.isSide || w.KeepAllMatches {
		return "move it away, or narrow the pattern"
	}
	return fmt.Sprintf("to leave it out, add exclude = [%q]", storage.Shorten(w.folder, location))
}
