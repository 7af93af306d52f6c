// Package check finds mistakes that would let a job succeed with a wrong answer. Run takes a sample of the
// input through every step to get a baseline. It then repeats each step in the other ways that the engine may
// run it, called trials: a second time, with other splits, with more reducers, and with the combiner applied
// never or twice. A trial whose answer differs from the baseline is a problem.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sluice/cmd/sluice/local"
	"sluice/executor/task"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Options configure a check.
type Options struct {
	Machine local.Options
	// Lines is the size of the sample of each source.
	Lines int
}

// A Report is the result of a check.
type Report struct {
	Name string `json:"name"`
	// OK means that there are no Problems.
	OK bool `json:"ok"`
	// Incomplete means that part of the job could not be tried. A warning says why.
	Incomplete bool         `json:"incomplete"`
	Steps      []StepReport `json:"steps"`
	// Problems would make the job fail or give a wrong answer. Warnings may be intended behaviour.
	Problems []*Finding `json:"problems"`
	Warnings []*Finding `json:"warnings"`
}

// A StepReport shows the sample on its way through one step.
type StepReport struct {
	Name   string    `json:"name"`
	Stages []Excerpt `json:"stages"`
	// Passed names the trials that found nothing.
	Passed []string `json:"passed"`
}

// An Excerpt is the first few lines at one point of a step: "input", "map", "sort" or "output". For "files", the lines are the
// names of the files in $SLUICE_OUTPUT_DIR.
type Excerpt struct {
	Stage string `json:"stage"`
	// From names the files of an "input" excerpt.
	From  string   `json:"from,omitempty"`
	Count int      `json:"lines"`
	First []string `json:"first"`
}

// A Finding is something that is, or may be, wrong with a step.
type Finding struct {
	Step string `json:"step"`
	*fault.Error
}

type checker struct {
	Options
	job    *plan.Job
	runner *local.Scratch
	report *Report
	// partial is set if any sample is smaller than its input.
	partial bool
	// sampleScale multiplies the lines and the files that a sample takes.
	sampleScale int
	// unmapped is the first step whose mappers printed nothing.
	unmapped *plan.Stage
}

const (
	// If the mappers print nothing, the sample grows tenfold, up to maxSampleLines, as long as the last try
	// took less than maxGrowthTime.
	maxSampleLines = 1_000_000
	maxGrowthTime  = 10 * time.Second
)

// stageResults holds the output, by stage name, and the counters of the stages that have run so far.
type stageResults struct {
	results  map[string][]plan.File
	counters counter.Set
	// feedback is set in a loop's second round.
	feedback []plan.File
}

// The with method returns a copy of c that also holds the files and counters from a trial of the stage.
func (c stageResults) with(stage *plan.Stage, made *trial) stageResults {
	c.results, c.counters = maps.Clone(c.results), maps.Clone(c.counters)
	c.results[stage.Name] = made.Files
	c.counters.Add(made.Counters)
	return c
}

// Run checks a job, given its bundle as files. It returns an error only if the job could not be checked at
// all.
func Run(ctx context.Context, job *plan.Job, files io.WriterTo, options Options) (report Report, err error) {
	runner, err := local.OpenScratch(options.Machine, "check", func(context.Context) (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() {
			_, err := files.WriteTo(w)
			_ = w.CloseWithError(err)
		}()
		return r, nil
	})
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	c := &checker{Options: options, job: simplify(job, runner.Folder), runner: runner, report: &report, sampleScale: 1}
	err = c.checkAll(ctx)
	report.OK = len(report.Problems) == 0
	return report, err
}

// simplify returns a copy of the job that publishes nothing and needs no sampling stages, since the baseline
// has one reducer.
func simplify(job *plan.Job, scratch string) *plan.Job {
	for i := range job.Stages {
		job = job.WithStage(i, (*plan.Stage).DropTotalOrder)
	}
	job.Output, job.Attempts = plan.Output{Location: filepath.Join(scratch, "no-output")}, min(job.Attempts, 2)
	return job
}

// runBaselines takes the sample through every step, and starts a fresh report. It returns nil if a step
// failed.
func (c *checker) runBaselines(ctx context.Context) (steps []*stepCheck, err error) {
	*c.report = Report{Name: c.job.Name, Steps: []StepReport{}, Problems: []*Finding{}, Warnings: []*Finding{}}
	c.partial, c.unmapped = false, nil
	var files []plan.Part
	earlier := stageResults{results: map[string][]plan.File{}, counters: counter.Set{}}
	for i := range c.job.Stages {
		if c.job.Stages[i].Auxiliary {
			continue
		}
		s, err := c.runBaseline(ctx, i, earlier)
		if err != nil {
			return nil, c.recordFailure(ctx, i, err)
		}
		files = append(files, slices.DeleteFunc(slices.Clone(s.baseline.Parts), plan.Part.IsResult)...)
		if problem, advice := plan.NameConflict(files); problem != "" {
			c.problem(s.stage, newFinding(advice, "%s", problem))
			return nil, nil
		}
		steps, earlier = append(steps, s), earlier.with(s.stage, s.baseline)
	}
	return steps, nil
}

// runBaselinesOnUsefulSample repeats runBaselines on a growing sample until every step's mappers print
// something.
func (c *checker) runBaselinesOnUsefulSample(ctx context.Context) ([]*stepCheck, error) {
	var narrow *plan.Stage
	for ; ; c.sampleScale *= 10 {
		started, lines := time.Now(), c.Lines*c.sampleScale
		steps, err := c.runBaselines(ctx)
		switch {
		case err != nil:
		case c.unmapped == nil && narrow != nil:
			c.warn(narrow, newFinding("", "a sample of %d lines mapped to 0 lines, so up to %d were tried", c.Lines, lines))
		case c.unmapped == nil:
		case !c.partial:
			c.warnIncomplete(c.unmapped, newFinding("see whether the mapper should print something", "the whole input mapped to 0 lines, so little could be checked"))
		case 10*lines > maxSampleLines || time.Since(started) > maxGrowthTime:
			c.problem(c.unmapped, newFinding("raise --lines, or give --input a file that holds what the job looks for",
				"a sample of %d lines mapped to 0 lines, so nothing could be checked", lines))
			return nil, nil
		default:
			narrow = c.unmapped
			continue
		}
		return steps, err
	}
}

// checkAll runs all baselines before any trial, since trials also compare the job's final answer.
func (c *checker) checkAll(ctx context.Context) error {
	steps, err := c.runBaselinesOnUsefulSample(ctx)
	if err != nil {
		return err
	}
	for i, s := range steps {
		s.final = steps[len(steps)-1].baseline.answer
		if err := s.runTrials(ctx); err != nil {
			return c.recordFailure(ctx, s.index, err)
		}
		c.report.Steps[i].Passed = append(c.report.Steps[i].Passed, s.passed...)
		if s.stage.Repeat == nil {
			continue
		}
		if err := c.checkLoop(ctx, s, steps); err != nil {
			return c.recordFailure(ctx, s.index, err)
		}
	}
	return nil
}

// checkLoop runs a second round, which is the first to read the loop's own output.
func (c *checker) checkLoop(ctx context.Context, last *stepCheck, steps []*stepCheck) error {
	if len(last.baseline.answer) == 0 {
		return nil
	}
	loop, round, reported := c.job.LoopOf(last.index), last.before.with(last.stage, last.baseline), counter.Set{}
	round.feedback = last.baseline.Files
	for _, s := range steps {
		if !slices.ContainsFunc(loop, func(stage plan.Stage) bool { return stage.Name == s.stage.Name }) {
			continue
		}
		reported.Add(s.baseline.Counters)
		if last.stage.Repeat.Max == 1 {
			continue
		}
		made, err := c.runUnchanged(ctx, s.index, round)
		if err != nil {
			return fmt.Errorf("in the second round, %w", err)
		}
		if problem, advice := plan.NameConflict(slices.DeleteFunc(slices.Concat(s.baseline.Parts, made.Parts), plan.Part.IsResult)); problem != "" {
			c.problem(s.stage, newFinding(advice, "in the second round, %s", problem))
		}
		round = round.with(s.stage, made)
	}
	goal := last.stage.Repeat.Goal()
	if goal == nil {
		return nil
	}
	if _, ok := reported.Value(goal.Name); !ok {
		finding := newFinding("check the name in until or until_zero, and report the counter even if it is 0",
			"the first round did not report %s, on which the loop ends", goal.Name)
		if c.partial { // Only a warning, since lines outside the sample may report the counter.
			c.warn(last.stage, finding)
		} else {
			c.problem(last.stage, finding)
		}
	}
	return nil
}

// recordFailure adds a task's failure to the report. It returns any other error.
func (c *checker) recordFailure(ctx context.Context, index int, err error) error {
	failed, ofTask := errors.AsType[*task.Error](err)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !ofTask && fault.From(err).Class != fault.Final {
		return err
	}
	if ofTask {
		index = failed.Stage
	}
	stage, failure := &c.job.Stages[index], fault.From(err)
	if c.partial && failure.Cause == "" && combinesSamples(stage, ofTask && failed.Kind == protocol.Reduce) {
		failure.Message += ", perhaps only because it looked for something that the sample lacks; the check ends here"
		failure.Next = "raise --lines"
		c.warnIncomplete(stage, failure)
		return nil
	}
	c.problem(stage, failure)
	return nil
}

// combinesSamples reports whether a task may join two inputs. Each input is sampled separately, so a key in one sample
// may be missing from the other.
func combinesSamples(stage *plan.Stage, inReducer bool) bool {
	return inReducer && len(stage.Sources) > 1 || slices.ContainsFunc(stage.Sides, func(side plan.Side) bool {
		return slices.ContainsFunc(side.Inputs, func(input plan.Input) bool { return input.Stage != "" })
	})
}

func (c *checker) problem(stage *plan.Stage, what *fault.Error) {
	c.report.Problems = append(c.report.Problems, &Finding{stage.Name, what})
}

func (c *checker) warn(stage *plan.Stage, what *fault.Error) {
	c.report.Warnings = append(c.report.Warnings, &Finding{stage.Name, what})
}

// warnIncomplete adds a warning about something that could not be tried.
func (c *checker) warnIncomplete(stage *plan.Stage, what *fault.Error) {
	c.report.Incomplete = true
	c.warn(stage, what)
}

func newFinding(next, format string, args ...any) *fault.Error {
	what := fault.New(fault.Failed, format, args...)
	what.Next = next
	return what
}
