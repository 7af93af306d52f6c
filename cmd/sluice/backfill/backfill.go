// Package backfill runs one job for each date in a range. Plan lists the dates and the dependencies between their
// runs, RunAll calls the caller's function for each, and WriteTable and Failure report the results.
package backfill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sluice/cmd/sluice/display"
	"sluice/internal/counter"
	"sluice/internal/storage"

	"golang.org/x/sync/errgroup"

	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/protocol"
)

// ErrNeededRunFailed marks a run that RunAll refused because it reads the output of a failed one.
var ErrNeededRunFailed = errors.New("which did not succeed")

// A Run is one date of a backfill.
type Run struct {
	At time.Time
	// Needs holds the indexes of the earlier runs whose output this one reads.
	Needs []int
}

// Label formats a time in the shortest form that --at accepts.
func Label(at time.Time) string {
	if first, repeats := calendar.OtherOccurrence(at); repeats && first.Before(at) {
		return at.Format("2006-01-02T15:04Z07:00")
	}
	if hour, minute, second := at.Clock(); hour+minute+second == 0 {
		return at.Format(time.DateOnly)
	}
	return at.Format("2006-01-02T15:04")
}

// A Result is the final status of one Run.
type Result struct {
	At     time.Time
	Status protocol.Status
}

// RunAll calls run for each time, oldest first, with up to parallel calls at once. A run waits for the runs that
// it needs, and fails if one of them failed, because it would read stale output. No more runs start after ctx ends,
// the cluster becomes unreachable or it refuses the job file; those are omitted from the results.
func RunAll(ctx context.Context, name string, runs []Run, parallel int, run func(time.Time) protocol.Status) []Result {
	results, ended := make([]Result, len(runs)), make([]chan struct{}, len(runs))
	starting, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, next := range runs {
		ended[i] = make(chan struct{})
		group.Go(func() error {
			defer close(ended[i])
			var dependencyErr *fault.Error
			for _, needed := range next.Needs {
				<-ended[needed]
				if results[needed].Status.Error != nil {
					dependencyErr = fault.New(fault.Refused, "it reads the output of %s, %w", Label(runs[needed].At), ErrNeededRunFailed)
				}
			}
			switch {
			case starting.Err() != nil:
			case dependencyErr != nil:
				results[i] = Result{next.At, protocol.Status{Name: name, State: protocol.Failed, Error: dependencyErr}}
			default:
				results[i] = Result{next.At, run(next.At)}
			}
			if failure := results[i].Status.Error; failure != nil && (failure.Class == fault.Unreachable || failure.InJobFile) {
				stop()
			}
			return nil
		})
	}
	_ = group.Wait() // Failures are among the results.
	return slices.DeleteFunc(results, func(result Result) bool { return result.At.IsZero() })
}

// Failure returns nil if all the runs succeeded or were skipped. Otherwise the error counts those that did not,
// and wraps the first failure.
func Failure(ctx context.Context, results []Result, runs int) error {
	failed := slices.DeleteFunc(slices.Clone(results), func(result Result) bool { return result.Status.Error == nil })
	done := len(results) - len(failed)
	switch {
	case done == runs:
		return nil
	case ctx.Err() != nil:
		return fault.New(fault.Killed, "the backfill was interrupted with %d of %d runs done; the same command does the rest", done, runs)
	}
	first := failed[0]
	if done == 0 && first.Status.Error.InJobFile {
		return first.Status.Error
	}
	failure := fault.From(fmt.Errorf("%d of %d runs did not succeed; %s: %w", runs-done, runs, Label(first.At), first.Status.Error))
	if failure.Class != fault.Unreachable {
		failure.Class = fault.Failed
	}
	return failure
}

// MarshalJSON encodes the job's status, with the run's time added as the field "at".
func (r Result) MarshalJSON() ([]byte, error) {
	job, err := json.Marshal(r.Status)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"at":%q,%s`, r.At.Format(time.RFC3339), job[1:]), nil
}

// WriteTable writes a row for each result, with paths relative to folder.
func WriteTable(w io.Writer, results []Result, folder string) error {
	return display.Table(w, "DATE STATE JOB LINES OUTPUT_OR_ERROR", len(results), func(i int) []string {
		status := results[i].Status
		lines, outcome := "", storage.Shorten(folder, status.Output)
		if status.State == protocol.Succeeded {
			lines = fmt.Sprint(status.Counters[counter.OutputLines])
		}
		if status.Error != nil {
			outcome, _, _ = strings.Cut(status.Error.Message, "\n")
		}
		return []string{Label(results[i].At), string(status.State), fmt.Sprintf("%.8s", status.ID), lines, outcome}
	})
}

// Warnings returns each distinct warning of the runs, prefixed with the first date that had it, and then the general
// warnings. It includes a warning only if shown(warning) is true.
func Warnings(results []Result, general []string, shown func(warning string) bool) (warnings []string) {
	seen := map[string]bool{}
	add := func(label string, texts []string) {
		for _, warning := range texts {
			if !seen[warning] && shown(warning) {
				warnings, seen[warning] = append(warnings, label+warning), true
			}
		}
	}
	for _, result := range results {
		add(Label(result.At)+": ", result.Status.Warnings)
	}
	add("", general)
	return warnings
}
