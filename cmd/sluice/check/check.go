// Package check tries a job on a sample of its input, and again in the other ways in which the
// engine may run it: twice, cut elsewhere, with the combiner applied more or less often. A job
// whose answer then differs would succeed with a wrong one.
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

// A Report is what a check saw and found.
type Report struct {
	Name string `json:"name"`
	// OK says that there are no Problems.
	OK bool `json:"ok"`
	// Incomplete says that some of the job could not be tried. A warning says why.
	Incomplete bool         `json:"incomplete"`
	Steps      []StepReport `json:"steps"`
	// Problems make an answer wrong, or the job fail. Warnings may be as the user means them.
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

// A Excerpt is the first few of the lines at one point: "input", "map", "sort" or "output".
type Excerpt struct {
	Stage string `json:"stage"`
	// From names an input.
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
	// partial says that some sample is less than all of its input.
	partial bool
	// sampleScale multiplies the lines and the files that a sample takes.
	sampleScale int
	// unmapped is the first step whose mappers printed nothing.
	unmapped *plan.Stage
}

const (
	// A sample of which nothing is mapped grows tenfold, up to maxSampleLines, unless it took over widenWithin.
	maxSampleLines = 1_000_000
	maxGrowthTime  = 10 * time.Second
)

// A stageResults is what some stages have made of the sample, by name.
type stageResults struct {
	results  map[string][]plan.File
	counters counter.Set
	// feedback is set in a loop's second round.
	feedback []plan.File
}

// with gives the course that goes on with a stage's outcome.
func (c stageResults) with(stage *plan.Stage, made *trial) stageResults {
	c.results, c.counters = maps.Clone(c.results), maps.Clone(c.counters)
	c.results[stage.Name] = made.Files
	c.counters.Add(made.Counters)
	return c
}

// Run checks a job, whose bundle is files. The error says that it could not be checked at all.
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

// simplify makes a job whose steps each have one reducer, and so need no sampler.
func simplify(job *plan.Job, scratch string) *plan.Job {
	for i := range job.Stages {
		job = job.WithStage(i, (*plan.Stage).DropTotalOrder)
	}
	job.Output, job.Attempts = plan.Output{Location: filepath.Join(scratch, "no-output")}, min(job.Attempts, 2)
	return job
}

// runBaselines takes the sample through every step, with a fresh report. It gives no subjects if a step failed.
func (c *checker) runBaselines(ctx context.Context) (subjects []*stepCheck, err error) {
	*c.report = Report{Name: c.job.Name, Steps: []StepReport{}, Problems: []*Finding{}, Warnings: []*Finding{}}
	c.partial, c.unmapped = false, nil
	sofar := stageResults{results: map[string][]plan.File{}, counters: counter.Set{}}
	for i := range c.job.Stages {
		if c.job.Stages[i].Auxiliary {
			continue
		}
		s, err := c.runBaseline(ctx, i, sofar)
		if err != nil {
			return nil, c.recordFailure(ctx, i, err)
		}
		subjects, sofar = append(subjects, s), sofar.with(s.stage, s.baseline)
	}
	return subjects, nil
}

// runBaselinesOnUsefulSample is beginAll on a sample that it widens until every step's mappers print something.
func (c *checker) runBaselinesOnUsefulSample(ctx context.Context) ([]*stepCheck, error) {
	var narrow *plan.Stage
	for ; ; c.sampleScale *= 10 {
		started, lines := time.Now(), c.Lines*c.sampleScale
		subjects, err := c.runBaselines(ctx)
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
		return subjects, err
	}
}

// checkAll first takes the sample through every step, since trials of one compare the job's final answer.
func (c *checker) checkAll(ctx context.Context) error {
	subjects, err := c.runBaselinesOnUsefulSample(ctx)
	if err != nil {
		return err
	}
	for i, s := range subjects {
		s.final = subjects[len(subjects)-1].baseline.answer
		if err := s.runTrials(ctx); err != nil {
			return c.recordFailure(ctx, s.index, err)
		}
		c.report.Steps[i].Passed = append(c.report.Steps[i].Passed, s.passed...)
		if s.stage.Repeat == nil {
			continue
		}
		if err := c.checkLoop(ctx, s, subjects); err != nil {
			return c.recordFailure(ctx, s.index, err)
		}
	}
	return nil
}

// checkLoop runs a second round, which is the first to read the loop's own output.
func (c *checker) checkLoop(ctx context.Context, last *stepCheck, subjects []*stepCheck) error {
	if len(last.baseline.answer) == 0 {
		return nil
	}
	loop, round, reported := c.job.LoopOf(last.index), last.before.with(last.stage, last.baseline), counter.Set{}
	round.feedback = last.baseline.Files
	for _, s := range subjects {
		if !slices.ContainsFunc(loop, func(stage plan.Stage) bool { return stage.Name == s.stage.Name }) {
			continue
		}
		if reported.Add(s.baseline.Counters); last.stage.Repeat.Max == 1 {
			continue
		}
		made, err := c.runUnchanged(ctx, s.index, round)
		if err != nil {
			return fmt.Errorf("in the second round, %w", err)
		}
		round = round.with(s.stage, made)
	}
	name := last.stage.Repeat.UntilZero
	if _, ok := reported.Flat()[name]; name != "" && !ok {
		finding := newFinding("check the name in until_zero, and report the counter even if it is 0",
			"the first round did not report %s, on which the loop ends", name)
		if c.partial { // Other lines may report it.
			c.warn(last.stage, finding)
		} else {
			c.problem(last.stage, finding)
		}
	}
	return nil
}

// recordFailure makes a problem of a task's failure. Any other error is returned.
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

// combinesSamples reports whether a task may look up in one sample what it found in another.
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

// warnIncomplete tells of something that could not be tried.
func (c *checker) warnIncomplete(stage *plan.Stage, what *fault.Error) {
	c.report.Incomplete = true
	c.warn(stage, what)
}

func newFinding(next, format string, args ...any) *fault.Error {
	what := fault.New(fault.Failed, format, args...)
	what.Next = next
	return what
}
