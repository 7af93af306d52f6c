// Package retention carries out keep_outputs: it finds the outputs that a job wrote for earlier dates, and removes
// those that have expired. The coordinator calls Sweep after a commit, and sluice plan calls Expired.
//
// A folder's name only makes it a candidate. It belongs to the job if its manifest has the job's name, output
// template and parameters, and a run time for which the template gives this very location. So a copy of an output
// under another name is never removed.
package retention

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/input/listing"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/stores"
)

const (
	// concurrentOutputs hides a remote store's latency.
	concurrentOutputs = 16
	maxWarnings       = 10
)

// SeriesOf returns what the manifest of a run records for keep_outputs, or nil if the job's output has no date.
func SeriesOf(job *plan.Job) *plan.Series {
	if job.Output.Template == "" {
		return nil
	}
	written := template.Show(job.Output.Template)
	series := &plan.Series{Name: job.Name, Template: storage.Shorten(job.Folder, written), Params: job.ParamsHash, RunTime: job.RunTime.Truncate(time.Second)}
	if job.Unnamed && series.Template == written { // A job without a name is called after its file, so two job.toml files in different folders may share a name and an output template. A hash of the folder tells them apart.
		series.Folder = fmt.Sprintf("%.8x", sha256.Sum256([]byte(job.Folder)))
	}
	return series
}

// Expired returns the locations that Sweep would remove, in order. Its warnings name the expired outputs that
// would stay, each with the reason.
func Expired(ctx context.Context, job *plan.Job, now time.Time) (locations, warnings []string) {
	return visit(ctx, job, now, func(published *output.Published, _ func(*output.Published) bool) error {
		return published.CheckRemovable(ctx)
	})
}

// Sweep removes the job's expired outputs, and returns their locations. The job has succeeded by then, so every
// failure is a warning.
func Sweep(ctx context.Context, job *plan.Job, jobID string, now time.Time) (removed, warnings []string) {
	removed, warnings = visit(ctx, job, now, func(published *output.Published, isExpired func(*output.Published) bool) error {
		return published.Remove(ctx, jobID, isExpired)
	})
	root := rootOf(job)
	for _, location := range removed {
		store, _ := stores.For(location) // This cannot fail: the location has just been listed.
		if _, hasNoFolders := store.(storage.ObjectStore); hasNoFolders {
			break
		}
		// Remove the dated folders above it, such as 2026/01. That fails for one that is not empty.
		for folder := storage.Parent(location); len(folder) > len(root); folder = storage.Parent(folder) {
			if info, err := store.Stat(ctx, folder); err != nil || info.Link || store.Remove(ctx, folder) != nil {
				break
			}
		}
	}
	return removed, warnings
}

// visit calls act for each expired output, and returns the locations for which it succeeded.
func visit(ctx context.Context, job *plan.Job, now time.Time, act func(*output.Published, func(*output.Published) bool) error) (done, warnings []string) {
	if job.Output.Keep == 0 || job.Output.Template == "" {
		return nil, nil
	}
	locations, err := candidates(ctx, job)
	if err == nil {
		locations, err = withoutInputs(ctx, job, locations)
	}
	if err != nil {
		return nil, []string{"keep_outputs could not look for old outputs: " + err.Error()}
	}
	isExpired := expiryTest(job, now)
	failures := make([]error, len(locations))
	var group errgroup.Group
	group.SetLimit(concurrentOutputs)
	for i, location := range locations {
		group.Go(func() error {
			published, err := output.Open(ctx, location, job.Output.SingleFile)
			if published == nil || !isExpired(published) {
				failures[i] = cmp.Or(err, output.ErrNotExpired)
			} else {
				failures[i] = act(published, isExpired)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	for i, err := range failures {
		switch {
		case err == nil:
			done = append(done, locations[i])
		case errors.Is(err, output.ErrNotExpired), fault.From(err).Class == fault.Locked: // A later sweep looks again.
		case len(warnings) < maxWarnings:
			warnings = append(warnings, fmt.Sprintf("keep_outputs leaves %s: %s", storage.Shorten(job.Folder, locations[i]), whyKept(err)))
		}
	}
	return done, warnings
}

// rootOf returns the deepest folder of the output template that has no date in its path.
func rootOf(job *plan.Job) string {
	root := job.Output.Template
	for template.HasDates(root) && root != storage.Parent(root) {
		root = storage.Parent(root)
	}
	return root
}

// candidates lists the locations that the output template may give for some date, other than the job's own.
func candidates(ctx context.Context, job *plan.Job) (locations []string, err error) {
	root := rootOf(job)
	if template.HasDates(root) {
		return nil, errors.New("the output has a date in its host or bucket")
	}
	below := strings.TrimPrefix(strings.TrimPrefix(job.Output.Template, root), "/")
	err = glob.Find(ctx, root, template.OutputGlob(below), glob.Options{Hidden: true}, func(match storage.Info) error {
		if !match.Link && match.Location != job.Output.Location {
			locations = append(locations, match.Location)
		}
		return nil
	})
	slices.Sort(locations)
	return slices.Compact(locations), err
}

// withoutInputs drops the locations that this run reads. A running total, for example, reads yesterday's output, and a
// rerun would give another result if that were removed.
func withoutInputs(ctx context.Context, job *plan.Job, locations []string) ([]string, error) {
	root, read := rootOf(job), map[string]bool{}
	overlapsRoot := func(input plan.Input) bool {
		start, _ := glob.LiteralPrefix(input.Base, input.Pattern)
		_, below := storage.Within(root, start)
		_, above := storage.Within(start, root)
		return input.Stage == "" && (below || above || start == root || input.List)
	}
	for i := range job.Stages {
		stage := &job.Stages[i]
		if !slices.ContainsFunc(stage.Sources, func(s plan.Source) bool { return slices.ContainsFunc(s.Inputs, overlapsRoot) }) &&
			!slices.ContainsFunc(stage.Sides, func(s plan.Side) bool { return slices.ContainsFunc(s.Inputs, overlapsRoot) }) {
			continue
		}
		lister := listing.NewLister(job)
		lister.SkipChecks = true
		files, err := lister.ListExternal(ctx, stage)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			for location := file.Location; !read[location]; location = storage.Parent(location) {
				read[location] = true
			}
		}
	}
	return slices.DeleteFunc(locations, func(location string) bool { return read[location] }), nil
}

// whyKept explains why an expired output was not removed.
func whyKept(err error) string {
	if mismatch, ok := errors.AsType[*output.Mismatch](err); ok {
		return fmt.Sprintf("%s %s; remove the output yourself if you do not need it", mismatch.Name, mismatch.Problem)
	}
	return err.Error()
}

// expiryTest returns a function that reports whether an output is the job's, and is at least Keep older than both
// now and the job's run time.
func expiryTest(job *plan.Job, now time.Time) func(*output.Published) bool {
	own, cutoff := *SeriesOf(job), slices.MinFunc([]time.Time{now, job.RunTime}, time.Time.Compare).Add(-job.Output.Keep)
	if from := job.Output.KeepFrom; !from.IsZero() && !cutoff.Before(from) {
		cutoff = from.Add(-time.Nanosecond)
	}
	zone, err := time.LoadLocation(job.Timezone)
	return func(published *output.Published) bool {
		theirs := published.Series
		if err != nil || theirs == nil || theirs.RunTime.After(cutoff) {
			return false
		}
		sameFolder := theirs.Folder == own.Folder || theirs.Folder == "" || own.Folder == ""
		return theirs.Name == own.Name && theirs.Template == own.Template && theirs.Params == own.Params && sameFolder &&
			template.OutputAt(job.Output.Template, theirs.RunTime.In(zone)) == published.Location
	}
}
