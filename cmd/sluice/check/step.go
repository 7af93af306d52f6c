package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/executor/task"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A stepCheck holds the state of checking one step.
type stepCheck struct {
	*checker
	sample
	index  int
	stage  *plan.Stage
	before stageResults
	// baseline is the run of the unchanged step, and ended is when it finished.
	baseline *trial
	ended    time.Time
	// sorted is the reducer's input without a combiner, and final is the whole job's answer.
	sorted, final []string
	passed        []string
}

// runBaseline runs a step on its sample, and adds excerpts to the report for as far as it gets.
func (c *checker) runBaseline(ctx context.Context, index int, before stageResults) (s *stepCheck, err error) {
	s = &stepCheck{checker: c, index: index, stage: &c.job.Stages[index], before: before}
	if s.sample, err = c.takeSample(ctx, index, before); err != nil {
		return nil, err
	}
	c.partial = c.partial || s.sample.partial
	shown := StepReport{Name: s.stage.Name, Passed: []string{}}
	defer func() { c.report.Steps = append(c.report.Steps, shown) }()
	if shown.Stages, err = s.inputExcerpts(ctx); err != nil {
		return nil, err
	}
	if s.stage.Shuffle != nil {
		sorting, err := s.run(ctx, variant{layout: s.whole, change: func(stage *plan.Stage) {
			stage.Shuffle.Combiner, stage.Shuffle.Reducer, stage.Sink = nil, nil, plan.Sink{}
		}})
		if err != nil {
			return nil, err
		}
		s.sorted, shown.Stages = sorting.answer, append(shown.Stages, excerpt("map", sorting.mapped), excerpt("sort", sorting.answer))
	}
	if s.baseline, err = s.run(ctx, variant{layout: s.whole}); err != nil {
		return nil, err
	}
	s.ended, shown.Stages = time.Now(), append(shown.Stages, excerpt("output", s.baseline.answer))
	for _, warning := range slices.Compact(slices.Concat(s.whole.Warnings, s.baseline.Warnings)) {
		c.warn(s.stage, newFinding("", "%s", warning))
	}
	if n := s.baseline.Counters[counter.MapSkippedLines]; n > 0 {
		c.warn(s.stage, newFinding("", "skip_bad_lines set aside %d of the sample's lines", n))
	}
	s.warnOfUnseenColumns(ctx)
	if files := s.baseline.taskFiles(); len(files) > 0 { // Writing files may be the step's only purpose.
		shown.Stages = append(shown.Stages, excerpt("files", files))
	} else if s.mapsNothing() {
		c.unmapped = cmp.Or(c.unmapped, s.stage)
	} else if len(s.baseline.answer) == 0 {
		c.warnIncomplete(s.stage, newFinding("raise --lines, if what the job looks for is rare", "the sample gave no output, so little could be checked"))
	}
	return s, nil
}

func (s *stepCheck) mapsNothing() bool {
	if s.stage.Shuffle != nil {
		return len(s.sorted) == 0
	}
	return len(s.baseline.answer) == 0
}

func (s *stepCheck) run(ctx context.Context, v variant) (*trial, error) {
	return s.try(ctx, s.index, s.before, v)
}

func isProcess(command *plan.Command) bool { return command != nil && command.Builtin == "" }

func (s *stepCheck) combines() bool {
	return s.stage.Shuffle != nil && isProcess(s.stage.Shuffle.Combiner)
}

func dropCombiner(stage *plan.Stage) {
	if stage.Shuffle != nil && isProcess(stage.Shuffle.Combiner) {
		stage.Shuffle.Combiner = nil
	}
}

// errFound ends a step's trials, since the same mistake would show up in each later one.
var errFound = errors.New("found a problem")

func (s *stepCheck) runTrials(ctx context.Context) error {
	for _, trial := range []func(context.Context) error{s.tryAgain, s.tryLastKey, s.tryWithoutCombiner, s.trySplits, s.tryCombiner, s.tryReducers} {
		if err := trial(ctx); errors.Is(err, errFound) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *stepCheck) found(what *fault.Error) error {
	s.problem(s.stage, what)
	return errFound
}

// differs compares a trial's answer with the baseline. It ignores a difference that later steps cancel, as
// when each map keeps only its own top ten.
func (s *stepCheck) differs(ctx context.Context, other *trial) (difference, error) {
	d := compare(s.baseline.answer, other.answer)
	earlier, last := s.before.with(s.stage, other), other
	for i := s.index + 1; i < len(s.job.Stages) && !d.none() && len(s.final) > 0; i++ {
		if s.job.Stages[i].Auxiliary {
			continue
		}
		var err error
		last, err = s.runUnchanged(ctx, i, earlier)
		if isTaskFailure(err) {
			return d, nil
		} else if err != nil {
			return d, err
		}
		earlier = earlier.with(&s.job.Stages[i], last)
	}
	if last != other && compare(s.final, last.answer).none() {
		return difference{}, nil
	}
	return d, nil
}

func isTaskFailure(err error) bool {
	failed, ok := errors.AsType[*task.Error](err)
	return ok && fault.From(failed).Class != fault.Killed
}

// The when function prefixes a task's failure with the condition under which it happened. It returns other errors
// unchanged.
func when(condition string, err error) error {
	if isTaskFailure(err) {
		return fmt.Errorf("%s, %w", condition, err)
	}
	return err
}

func (s *stepCheck) tryAgain(ctx context.Context) error {
	// Wait for the next second, so that output that depends on the clock or a time-based seed differs.
	select {
	case <-time.After(time.Until(s.ended.Truncate(time.Second).Add(time.Second + 20*time.Millisecond))):
	case <-ctx.Done():
	}
	again, err := s.run(ctx, variant{layout: s.whole, retry: true})
	if err != nil {
		return when("when it was run again", err)
	}
	d, err := s.differs(ctx, again)
	const advice = "keep the clock and unseeded random numbers out of it; to sample, hash the line. If this is meant, the job still runs"
	switch mapped := compare(s.baseline.mapped, again.mapped); {
	case err != nil:
		return err
	case !d.none() && !mapped.none():
		return s.found(newFinding(advice, "the mapper's output differs between runs on the same input, as with random sampling or the time of day%s",
			mapped.show("first run", "second run")))
	case !d.none():
		return s.found(newFinding(advice, "the reducer's or combiner's output differs between runs on the same input%s", d.show("first run", "second run")))
	case !mapped.none():
		s.warn(s.stage, newFinding("", "the mapper's output differs between runs, though the answer does not; losing an executor will cost more work"))
	}
	s.passed = append(s.passed, "run twice")
	return nil
}

func (s *stepCheck) trySplits(ctx context.Context) error {
	hasMapper := slices.ContainsFunc(s.stage.Sources, func(source plan.Source) bool { return source.Mapper != nil })
	if !hasMapper || len(s.resplit.Splits) == len(s.whole.Splits) {
		return nil
	}
	cut, err := s.run(ctx, variant{layout: s.resplit, change: dropCombiner})
	if err != nil {
		return when("with the input split into more tasks", err)
	}
	d, err := s.differs(ctx, cut)
	if err != nil {
		return err
	}
	if !d.none() {
		return s.found(newFinding(`have the mapper treat each line on its own: set header to deal with a header, or format = "paths" for whole files`,
			"the mapper's output depends on where the input is split, and so the answer differs%s",
			d.show("as it is", fmt.Sprintf("in %d splits", len(s.resplit.Splits)))))
	}
	s.passed = append(s.passed, "split in other places")
	return nil
}
