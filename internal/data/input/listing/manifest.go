package listing

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/storage/secreturl"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/input/filename"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/stores"
)

// This file verifies that other jobs' outputs, when they are read as input, match their manifests. A file belongs to the
// nearest folder above it that has a manifest.

const (
	// partDepth is how many folders may lie between an output and its parts: one for a published step, and
	// one for a round or a partition field.
	partDepth = 2
	// lookUpsAtOnce is the number of concurrent manifest look-ups, which hides a remote store's latency.
	lookUpsAtOnce = 16
)

// outputs maps a location to the published job output there, for the outputs that the listed files belong to.
type outputs map[string]*output.Published

// holding returns the output that a location belongs to, or nil.
func (o outputs) holding(location string) *output.Published {
	if single := o[location]; single != nil {
		return single
	}
	for ; len(o) > 0 && location != storage.Parent(location); location = storage.Parent(location) {
		if published := o[storage.Parent(location)]; published != nil {
			return published
		}
	}
	return nil
}

// externalFiles yields the listed files other than the results of earlier steps.
func externalFiles(inputs []Listed) func(yield func(storage.Info) bool) {
	return func(yield func(storage.Info) bool) {
		for _, input := range inputs {
			for _, file := range input.Files {
				if !input.FromStage && !yield(file) {
					return
				}
			}
		}
	}
}

// checkOutputs refuses an output that differs from its manifest in any file that the inputs list or should have listed.
func (w *walker) checkOutputs(ctx context.Context, inputs []Listed) (outputs, error) {
	found, err := w.findOutputs(ctx, inputs)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	if err := w.dropExtras(inputs, found); err != nil {
		return nil, err
	}
	taken := map[*output.Published][]storage.Info{}
	for file := range externalFiles(inputs) {
		if published := found.holding(file.Location); published != nil {
			taken[published] = append(taken[published], file)
		}
	}
	var verifier output.Verifier
	for _, folder := range slices.Sorted(maps.Keys(found)) {
		published := found[folder]
		err := w.checkNoneMissing(ctx, published, taken[published])
		if err == nil {
			err = w.checkNoneExtra(published, taken[published])
		}
		if err == nil {
			err = verifier.Verify(ctx, published, taken[published])
		}
		if err != nil {
			return nil, w.explainMismatch(err, published)
		}
	}
	found.markTables(inputs)
	return found, nil
}

// markTables sets Reading.Published on the CSV files that another job published. Sluice wrote them, so their rows need
// no checks for titles, units or totals.
func (o outputs) markTables(inputs []Listed) {
	for _, input := range inputs {
		for i := range input.Files {
			file := &input.Files[i]
			published := o.holding(file.Location)
			isResult := published != nil && published.Lists(file.Location) && (output.IsPart(file.Location) || o[file.Location] != nil)
			file.Reading.Published = isResult && filename.TypeSuffix(file.Location) == ".csv"
		}
	}
}

// isUnwantedExtra reports whether a file is an extra file of an output (see output.Published.IsExtra) that no pattern
// asks for. An input that names the whole output, or a folder above it, means only the job's result, and not the
// rejected lines or the model published beside it.
func (w *walker) isUnwantedExtra(published *output.Published, location string) bool {
	if w.isSide || w.KeepAllMatches || published == nil || !published.IsExtra(location) || w.namedExactly[location] {
		return false
	}
	namesOutput := false
	for _, input := range w.patterns {
		if w.reaches(input, published.Folder) {
			namesOutput = true
		} else if w.reaches(input, location) {
			return false
		}
	}
	return namesOutput
}

// dropExtras removes the files that isUnwantedExtra selects. It refuses an output whose only data is in such files, since
// either they or the empty result may be meant.
func (w *walker) dropExtras(inputs []Listed, found outputs) error {
	dropped := outputs{}
	for i := range inputs {
		inputs[i].Files = slices.DeleteFunc(inputs[i].Files, func(file storage.Info) bool {
			published := found.holding(file.Location)
			if inputs[i].FromStage || !w.isUnwantedExtra(published, file.Location) {
				return false
			}
			dropped[published.Folder] = published
			return true
		})
	}
	for _, folder := range slices.Sorted(maps.Keys(dropped)) {
		if name := dropped[folder].OnlyTaskFile(); name != "" {
			short := storage.Shorten(w.folder, folder)
			return refusal(fmt.Sprintf("name those files, as in %q, or the empty result, as in %q", short+"/"+path.Join(path.Dir(name), "*"+path.Ext(name)), short+"/part-*"),
				"input %s has no lines in its parts, but has files that its tasks wrote, such as %s", short, name)
		}
	}
	return nil
}

func (w *walker) explainMismatch(err error, published *output.Published) error {
	mismatch, ok := errors.AsType[*output.Mismatch](err)
	if !ok {
		return fmt.Errorf("check %s against its manifest: %w", storage.Shorten(w.folder, published.Folder), err)
	}
	if published.Location != published.Folder {
		return refusal(fmt.Sprintf("to read the file as it is, remove %s beside it", published.Manifest),
			"input %s is not as its job left it: it %s", storage.Shorten(w.folder, published.Location), mismatch.Problem)
	}
	next := "run the job that made it again"
	if location := storage.Join(published.Folder, mismatch.Name); !published.Lists(location) {
		next = w.excludeAdvice(location)
	}
	mismatch.Folder = storage.Shorten(w.folder, mismatch.Folder)
	return refusal(fmt.Sprintf("%s; to read the folder as it is, remove its %s", next, output.ManifestName), "input %w", mismatch)
}

// findOutputs looks for a manifest in each candidate folder, and above every file named like a part. It refuses parts whose
// commit is in progress.
func (w *walker) findOutputs(ctx context.Context, inputs []Listed) (outputs, error) {
	hasParts := map[string]bool{}
	var singles []string
	for file := range externalFiles(inputs) {
		if secreturl.IsHTTP(file.Location) {
			continue
		}
		if w.mayBeSingle[storage.Name(file.Location)] {
			singles = append(singles, file.Location)
		}
		if !output.IsPart(file.Location) {
			continue
		}
		for folder, depth := storage.Parent(file.Location), 0; depth <= partDepth; folder, depth = storage.Parent(folder), depth+1 {
			hasParts[folder], w.mayBeOutput[folder] = true, true
		}
	}
	folders := slices.Collect(maps.Keys(w.mayBeOutput))
	opened := make([]*output.Published, len(folders)+len(singles))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lookUpsAtOnce)
	for i, folder := range folders {
		group.Go(func() (err error) {
			opened[i], err = w.openOutput(ctx, folder, hasParts[folder])
			return err
		})
	}
	for i, location := range singles {
		group.Go(func() (err error) {
			opened[len(folders)+i], err = output.OpenPublishedFile(ctx, location)
			return err
		})
	}
	err := group.Wait()
	found := outputs{}
	for _, published := range opened {
		if published != nil {
			found[published.Location] = published
		}
	}
	return found, err
}

// noteManifest takes a name seen in a folder. If that is the manifest of a single-file output, it records the output's
// name.
func (w *walker) noteManifest(name string) {
	if file, ok := output.FileOfManifest(name); ok {
		w.mayBeSingle[file] = true
	}
}

// openOutput checks for a commit in progress before it reads the manifest, because a commit writes the manifest last.
func (w *walker) openOutput(ctx context.Context, folder string, hasParts bool) (*output.Published, error) {
	if hasParts {
		inCommit, err := output.CommitInProgress(ctx, folder)
		if err != nil {
			return nil, err
		}
		if inCommit {
			return nil, lateError{refusal("wait for the job that writes it or, if that has died, run it again",
				"input %s is only partly published: it has no %s yet, and may mix two runs' parts", storage.Shorten(w.folder, folder), output.ManifestName)}
		}
	}
	return output.OpenPublished(ctx, folder)
}

func (w *walker) checkNoneMissing(ctx context.Context, published *output.Published, taken []storage.Info) error {
	files, err := stores.For(published.Folder)
	if err != nil {
		return err
	}
	isTaken := map[string]bool{}
	for _, file := range taken {
		isTaken[file.Location] = true
	}
	for name := range published.Names() {
		location := storage.Join(published.Folder, name)
		if isTaken[location] || !w.wouldList(location) || w.isUnwantedExtra(published, location) {
			continue
		}
		if _, err := files.Stat(ctx, location); errors.Is(err, fs.ErrNotExist) {
			return published.Missing(location)
		} else if err != nil {
			return err
		}
		// The file exists but was not listed. Either it was listed under another name, or an object store published it
		// after the listing.
		key, err := w.keyOf(ctx, location)
		if err != nil {
			return err
		}
		if _, flat := files.(storage.ObjectStore); flat && output.IsPart(name) && !w.files[key] && !w.KeepAllMatches {
			return &output.Mismatch{Folder: published.Folder, Name: name, Problem: "appeared while the folder was being listed"}
		}
	}
	return nil
}

// checkNoneExtra returns an error if a file that the inputs take from an output is not in its manifest. It allows a
// file that an input names exactly. It also allows unlisted files if the inputs take nothing that the job wrote,
// unless they are named like parts.
func (w *walker) checkNoneExtra(published *output.Published, taken []storage.Info) error {
	takesListed := slices.ContainsFunc(taken, func(file storage.Info) bool { return published.Lists(file.Location) })
	for _, file := range taken {
		if !published.Lists(file.Location) && !w.namedExactly[file.Location] && (takesListed || output.IsPart(file.Location)) {
			return published.Unlisted(file.Location)
		}
	}
	return nil
}

// wouldList reports whether the inputs would list a file at this location, if one existed.
func (w *walker) wouldList(location string) bool {
	return !w.exclusion.Covers(location, false) && slices.ContainsFunc(w.patterns, func(input plan.Input) bool { return w.reaches(input, location) })
}

// reaches reports whether a pattern matches a location or a folder above it, with no hidden name on the way.
func (w *walker) reaches(input plan.Input, location string) bool {
	start, wildcards := glob.LiteralPrefix(input.Base, input.Pattern)
	if literal := storage.Absolute(input.Base, input.Pattern); filename.IsAtOrBelow(literal, location) {
		start, wildcards = literal, ""
	}
	start = onNodeOf(location, start)
	relative, below := storage.Within(start, location)
	if !below {
		return start == location && wildcards == ""
	}
	names := strings.Split(relative, "/")
	if slices.ContainsFunc(names, w.hidden) {
		return false
	}
	for n := range names {
		if wildcards == "" || glob.Match(strings.TrimSuffix(wildcards, "/"), strings.Join(names[:n+1], "/")) {
			return true
		}
	}
	return false
}

// onNodeOf replaces the wildcard host in start, as in node://*/logs, with the host of location if it matches.
func onNodeOf(location, start string) string {
	const scheme = "node://"
	if !strings.HasPrefix(start, scheme) || !strings.HasPrefix(location, scheme) {
		return start
	}
	nodes, folder, _ := strings.Cut(start[len(scheme):], "/")
	node, _, _ := strings.Cut(location[len(scheme):], "/")
	if !glob.Match(nodes, node) {
		return start
	}
	return scheme + node + "/" + folder
}

// checkEarlierRuns refuses an input that would read the job's own earlier results along with its data, as input = "data"
// does with output = "data/totals/{{date}}". An input that names only those results, such as "data/totals/*", is allowed.
func (w *walker) checkEarlierRuns(inputs []Listed, found outputs, jobOutput string) error {
	result := jobOutput
	if !w.singleFile {
		result = storage.Join(jobOutput, output.PartName("", 0, plan.Sink{}))
	}
	for _, input := range inputs {
		if len(found) == 0 || input.FromStage || !w.reaches(input.Input, result) {
			continue
		}
		earlier, hasOthers := "", false
		for _, file := range input.Files {
			if published := found.holding(file.Location); published != nil && w.isEarlierRun(published, jobOutput) {
				earlier = published.Location
			} else {
				hasOthers = true
			}
		}
		if earlier == "" {
			continue
		}
		start, _ := glob.LiteralPrefix(input.Base, input.Pattern)
		results := filename.CommonFolder([]string{earlier, jobOutput})
		isAboveResults := start != results && filename.IsAtOrBelow(start, results) && !strings.Contains(input.Pattern, "*")
		if hasOthers || isAboveResults {
			return refusal(fmt.Sprintf("move the output out of the input, or add exclude = [%q]", storage.Shorten(w.folder, patternOfRuns(earlier, jobOutput, start))),
				"input %q holds this job's output, and so would read an earlier result, %s, as data", input.Pattern, storage.Shorten(w.folder, earlier))
		}
	}
	return nil
}

// isEarlierRun reports whether an output's name marks it as an earlier run of this job. Single files must have the
// same name except for digits, because unrelated jobs often write theirs into one folder.
func (w *walker) isEarlierRun(published *output.Published, jobOutput string) bool {
	if w.singleFile {
		return withoutDigits(published.Location) == withoutDigits(jobOutput)
	}
	return published.Location == published.Folder && areRunsOfOneJob(published.Folder, jobOutput)
}

// areRunsOfOneJob reports whether two output paths differ only in dates and in at most one parameter.
func areRunsOfOneJob(a, b string) bool {
	namesA, namesB := strings.Split(withoutDigits(a), "/"), strings.Split(withoutDigits(b), "/")
	if len(namesA) != len(namesB) {
		return false
	}
	var differing []int
	for i := range namesA {
		if namesA[i] != namesB[i] {
			differing = append(differing, i)
		}
	}
	// If the last name is a date, a difference in an earlier one means another job: compare data/clean/2026-12-24 and
	// data/totals/2026-12-24.
	isDated := withoutDigits(storage.Name(a)) != storage.Name(a)
	return len(differing) == 0 || len(differing) == 1 && (differing[0] == len(namesA)-1 || !isDated)
}

func withoutDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, text)
}

// patternOfRuns returns an exclude pattern that covers the outputs of all the job's runs, given two of them, and
// nothing else below the input's folder, start.
func patternOfRuns(earlier, current, start string) string {
	results := filename.CommonFolder([]string{earlier, current})
	if results != start && !strings.ContainsFunc(storage.Name(results), unicode.IsDigit) {
		return results
	}
	for results != start && strings.ContainsFunc(storage.Name(results), unicode.IsDigit) && filename.IsAtOrBelow(start, storage.Parent(results)) {
		results = storage.Parent(results) // The year and month folders vary between runs too.
	}
	if results != start {
		return results
	}
	if withoutDigits(earlier) != withoutDigits(current) {
		return earlier
	}
	relative, _ := storage.Within(start, earlier)
	return storage.Join(start, strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return '?'
		}
		return r
	}, relative))
}
