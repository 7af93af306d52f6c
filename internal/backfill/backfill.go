// Package backfill runs one job for each of a stretch of dates. It finds the dates, checks that their
// runs do not collide and keeps a few going at once. The caller makes each run.
package backfill

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/calendar"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
	"sluice/internal/template"
	"sluice/internal/wire"
)

// maxRuns mostly catches a mistyped year.
const maxRuns = 10_000

var steps = map[string]func(from time.Time, n int) time.Time{
	"hour":  func(from time.Time, n int) time.Time { return from.Add(time.Duration(n) * time.Hour) },
	"day":   func(from time.Time, n int) time.Time { return calendar.Add(from, 0, n) },
	"week":  func(from time.Time, n int) time.Time { return calendar.Add(from, 0, 7*n) },
	"month": func(from time.Time, n int) time.Time { return calendar.Add(from, n, 0) },
}

// Times gives the run times from one to another, both included, for every hour, day, week or month.
// As in a schedule, a time that daylight saving repeats comes once.
func Times(from, to time.Time, every string) ([]time.Time, error) {
	step := steps[every]
	if step == nil {
		return nil, fault.New(fault.Refused, "--every must be hour, day, week or month, not %q", every)
	}
	if to.Before(from) {
		return nil, fault.New(fault.Refused, "--to is before --from")
	}
	var times []time.Time
	for n, at := 1, from; !at.After(to); n, at = n+1, step(from, n) {
		if n > maxRuns {
			return nil, fault.New(fault.Refused, "a backfill may have at most %d runs; check --from and --to", maxRuns)
		}
		times = append(times, at.In(from.Location()))
	}
	return slices.CompactFunc(times, func(a, b time.Time) bool { return a.Format(time.DateTime) == b.Format(time.DateTime) }), nil
}

// Check refuses an unbound job that would write one output at two of the times. It reports whether
// a run reads what an earlier one writes, so that they must go one at a time.
func Check(job *plan.Job, times []time.Time) (chained bool, err error) {
	writtenAt := map[string]time.Time{}
	for _, at := range times {
		run, err := template.Bind(job, at)
		if err != nil {
			return false, err
		}
		output := run.Output.Location
		if earlier, taken := writtenAt[output]; taken {
			refusal := fault.New(fault.Refused, "the runs of %s and %s would both write %s", Label(earlier), Label(at), store.Shorten(job.Folder, output))
			refusal.Next = `give each its own, as with output = "reports/{{date}}", or set --every`
			return false, refusal
		}
		chained = chained || readsAny(run, writtenAt)
		writtenAt[output] = at
	}
	return chained, nil
}

func readsAny(run *plan.Job, outputs map[string]time.Time) bool {
	reads := func(input plan.Input) bool {
		if input.Stage != "" {
			return false // An earlier step's result has no path.
		}
		for path := store.Absolute(input.Base, input.Pattern); path != store.Parent(path); path = store.Parent(path) {
			if _, written := outputs[path]; written {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(run.Stages, func(stage plan.Stage) bool {
		return slices.ContainsFunc(stage.Sources, func(source plan.Source) bool { return slices.ContainsFunc(source.Inputs, reads) }) ||
			slices.ContainsFunc(stage.Sides, func(side plan.Side) bool { return slices.ContainsFunc(side.Inputs, reads) })
	})
}

// Label names a run's time as briefly as --at would take it.
func Label(at time.Time) string {
	if hour, minute, second := at.Clock(); hour+minute+second == 0 {
		return at.Format(time.DateOnly)
	}
	return at.Format("2006-01-02T15:04")
}

// A Result is how the run of one time ended.
type Result struct {
	At     time.Time
	Status wire.Status
}

// Run calls run for each time, oldest first and so many at once, whatever became of the others. It
// starts no more once ctx has ended or the cluster is out of reach, and leaves those out of its results.
func Run(ctx context.Context, times []time.Time, atOnce int, run func(time.Time) wire.Status) []Result {
	results := make([]Result, len(times))
	starting, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, at := range times {
		group.Go(func() error {
			if starting.Err() == nil {
				results[i] = Result{at, run(at)}
			}
			if failure := results[i].Status.Error; failure != nil && failure.Class == fault.Unreachable {
				stop()
			}
			return nil
		})
	}
	_ = group.Wait() // Failures are among the results.
	return slices.DeleteFunc(results, func(result Result) bool { return result.At.IsZero() })
}

// Failure is nil if all of so many runs succeeded or were skipped. Otherwise it counts those that did
// not, and tells the first one's whole cause.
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
	failure := fault.From(fmt.Errorf("%d of %d runs did not succeed; %s: %w", runs-done, runs, Label(first.At), first.Status.Error))
	if failure.Class != fault.Unreachable {
		failure.Class = fault.Failed
	}
	return failure
}
