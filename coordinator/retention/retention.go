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
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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
	written := storage.Shorten(job.Folder, template.Show(job.Output.Template))
	return &plan.Series{Name: job.Name, Template: written, Params: job.ParamsHash, RunTime: job.RunTime.Truncate(time.Second)}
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
			warnings = append(warnings, fmt.Sprintf("keep_outputs leaves %s: %v", storage.Shorten(job.Folder, locations[i]), err))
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

// expiryTest returns a function that reports whether an output is the job's, and is at least Keep older than both
// now and the job's run time. Counting from the run time keeps a backfill from removing what it has just written.
func expiryTest(job *plan.Job, now time.Time) func(*output.Published) bool {
	own, cutoff := *SeriesOf(job), slices.MinFunc([]time.Time{now, job.RunTime}, time.Time.Compare).Add(-job.Output.Keep)
	zone, err := time.LoadLocation(job.Timezone)
	return func(published *output.Published) bool {
		theirs := published.Series
		return err == nil && theirs != nil && theirs.Name == own.Name && theirs.Template == own.Template && theirs.Params == own.Params &&
			!theirs.RunTime.After(cutoff) && template.OutputAt(job.Output.Template, theirs.RunTime.In(zone)) == published.Location
	}
}
