package backfill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// maxRuns catches a mistyped year.
const maxRuns = 10_000

// Plan lists the runs of a job, whose dates are still unbound, at every hour, day, week or month between two
// times, inclusive. It returns an error if two runs would write the same output.
func Plan(job *plan.Job, from, to time.Time, every string) ([]Run, error) {
	times, err := timesBetween(from, to, every)
	if err != nil {
		return nil, err
	}
	if times, err = distinctOutputs(job, times); err != nil {
		return nil, err
	}
	runs, written := make([]Run, len(times)), outputs{runOf: map[string]int{}}
	for i, at := range times {
		bound, err := template.Bind(job, at)
		if err != nil {
			return nil, err
		}
		runs[i] = Run{At: at, Needs: written.readBy(bound)}
		written.runOf[bound.Output.Location], written.latest = i, bound.Output.Location
	}
	return runs, nil
}

func timesBetween(from, to time.Time, every string) ([]time.Time, error) {
	// Use an hourly cron schedule for the steps. It keeps the minute even where daylight saving shifts clocks by half
	// an hour.
	hourly, err := calendar.ParseCron(fmt.Sprintf("%d * * * *", from.Minute()), from.Location())
	if err != nil {
		return nil, err
	}
	seconds := time.Duration(from.Second()) * time.Second
	step := map[string]func(previous time.Time, n int) time.Time{
		"hour":  func(previous time.Time, _ int) time.Time { return hourly.Next(previous).Add(seconds) },
		"day":   func(_ time.Time, n int) time.Time { return calendar.Add(from, 0, n) },
		"week":  func(_ time.Time, n int) time.Time { return calendar.Add(from, 0, 7*n) },
		"month": func(_ time.Time, n int) time.Time { return calendar.Add(from, n, 0) },
	}[every]
	if step == nil {
		return nil, fault.New(fault.Refused, "--every must be hour, day, week or month, not %q", every)
	}
	if to.Before(from) {
		return nil, fault.New(fault.Refused, "--to is before --from")
	}
	var times []time.Time
	for at := from; !at.After(to); at = step(at, len(times)) {
		if len(times) == maxRuns {
			return nil, fault.New(fault.Refused, "a backfill may have at most %d runs; check --from and --to", maxRuns)
		}
		times = append(times, at.In(from.Location()))
	}
	return slices.CompactFunc(times, time.Time.Equal), nil // Drop duplicates, which arise where a time zone skips a whole day.
}

// distinctOutputs returns an error if two times map to the same output. If a daylight saving change is the only cause,
// it drops one of the times instead. When a local time occurs twice, it drops the second occurrence, as a schedule
// does. In any other such collision it drops the earlier time, whose run would see only half of the hour.
func distinctOutputs(job *plan.Job, times []time.Time) ([]time.Time, error) {
	location, indexOf := job.Output.Location, map[string]int{}
	for i, at := range times {
		output := template.OutputAt(location, at)
		other, taken := indexOf[output]
		if !taken {
			indexOf[output] = i
			continue
		}
		earlier := times[other]
		fixedZone := time.FixedZone(earlier.Zone())
		first, repeats := calendar.OtherOccurrence(at)
		switch {
		case repeats && first.Equal(earlier):
			times[i] = time.Time{}
		case template.OutputAt(location, earlier.In(fixedZone)) != template.OutputAt(location, at.In(fixedZone)) && at.Sub(earlier) <= 2*time.Hour:
			times[other], indexOf[output] = time.Time{}, i
		default:
			return nil, fault.New(fault.Refused, "the runs of %s and %s would both write %s", Label(earlier), Label(at), storage.Shorten(job.Folder, output)).
				WithNext(`give each its own, as with output = "reports/{{date}}", or set --every`)
		}
	}
	return slices.DeleteFunc(times, time.Time.IsZero), nil
}

// outputs maps the output of each run planned so far to that run's index.
type outputs struct {
	runOf  map[string]int
	latest string
}

// readBy returns the indexes of the earlier runs whose output a job reads. For a pattern that matches every output,
// such as totals/*, it returns only the latest run. That is enough, because the latest run waits for the one before
// it.
func (o outputs) readBy(job *plan.Job) (runs []int) {
	for _, path := range inputPaths(job) {
		if o.latest != "" && mayMatchWithin(path, o.latest) {
			runs = append(runs, o.runOf[o.latest])
		}
		for ; path != storage.Parent(path); path = storage.Parent(path) {
			if run, written := o.runOf[path]; written {
				runs = append(runs, run)
			}
		}
	}
	slices.Sort(runs)
	return slices.Compact(runs)
}

// inputPaths returns the absolute patterns of a job's inputs and side inputs, except those from other steps.
func inputPaths(job *plan.Job) (paths []string) {
	add := func(inputs []plan.Input) {
		for _, input := range inputs {
			if input.Stage == "" {
				paths = append(paths, storage.Absolute(input.Base, input.Pattern))
			}
		}
	}
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			add(source.Inputs)
		}
		for _, side := range stage.Sides {
			add(side.Inputs)
		}
	}
	return paths
}

// mayMatchWithin reports whether a pattern can match a folder or a file in it.
func mayMatchWithin(pattern, folder string) bool {
	elements := strings.Split(pattern, "/")
	depth := strings.Count(folder, "/") + 1
	return len(elements) >= depth && !strings.Contains(pattern, "**") && doublestar.MatchUnvalidated(strings.Join(elements[:depth], "/"), folder) ||
		doublestar.MatchUnvalidated(pattern, folder+"/part-00000")
}
