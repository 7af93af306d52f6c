// Package replay runs one task of a past job again on this machine. A map of the job's input needs only the
// layout from the history. For any other task, the intermediate data that it read is first recomputed in a
// scratch folder, with the job's own splits and numbers of reducers. The job's output is never touched.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"sluice/cmd/sluice/display"
	"sluice/cmd/sluice/local"
	"sluice/executor/task"
	"sluice/internal/cluster/blob"
	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage"
)

// A Replay holds what history knows of a job, and where the replayed task's streams go.
type Replay struct {
	JobID    string
	Job      *plan.Job
	Samples  []protocol.Assignment
	Attempts []protocol.Attempt
	Blobs    blob.Store
	Machine  local.Options

	Stdout, Stderr io.Writer
	// Notify tells the user what is being done.
	Notify func(string)
	// Inspect, if set, is called in place of the task's command.
	Inspect func(task.PreparedTask) error
}

// Run replays a task, and returns its counters. The error is the task's own failure, if it fails.
func (r *Replay) Run(ctx context.Context, choice Selector) (_ counter.Set, err error) {
	t, err := r.find(choice)
	if err != nil {
		return nil, err
	}
	runner, err := local.OpenScratch(r.Machine, r.JobID, func(ctx context.Context) (io.ReadCloser, error) { return r.Blobs.Open(ctx, r.Job.Bundle) })
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()

	own := *r
	own.Job = withoutOutput(r.Job, runner.Folder)
	b := rebuilder{&own, runner, map[stageRound]*plan.Layout{}, map[stageRound]task.StageResult{}, map[int]counter.Set{}}
	result, err := b.run(ctx, t)
	earlier, ofEarlier := errors.AsType[*task.Error](err)
	switch {
	case errors.Is(err, task.ErrInspected):
		return nil, nil
	case errors.Is(err, storage.ErrChanged):
		changed := fault.New(fault.Refused, "%s cannot be replayed, since its input has changed since the job ran\n%v", t.name(), err)
		changed.Next = "run the job again, or put the file back as it was"
		return nil, changed
	case ofEarlier:
		at := stageRound{earlier.Stage, earlier.Round}
		return nil, fmt.Errorf("the input of %s cannot be made again: %s of %s failed: %w", t.name(), protocol.TaskName(earlier.Kind, earlier.Index), r.describe(at), err)
	}
	if files := slices.DeleteFunc(result.Parts, func(part plan.Part) bool { return !part.IsTaskFile() }); len(files) > 0 {
		r.Notify(fmt.Sprintf("the task wrote %s to $SLUICE_OUTPUT_DIR, starting with %s; to look at them, run it with --shell", display.Count(len(files), "file"), files[0].Name))
	}
	return result.Counters, err
}

// withoutOutput returns a copy of the job that publishes nothing. It also turns off the search for a failing
// line, which the job has already done.
func withoutOutput(job *plan.Job, scratch string) *plan.Job {
	copied := job.WithStage(0, func(*plan.Stage) {})
	copied.Output = plan.Output{Location: storage.Join(scratch, "no-output")}
	for i := range copied.Stages {
		copied.Stages[i].Bisect = false
	}
	return copied
}

func (b *rebuilder) run(ctx context.Context, t target) (protocol.TaskResult, error) {
	layout, err := b.layoutFor(ctx, t.stageRound, func(split int) bool { return t.kind == protocol.Reduce || split == t.index })
	if err != nil {
		return protocol.TaskResult{}, err
	}
	if t.kind == protocol.Map && t.index >= len(layout.Splits) || t.kind == protocol.Reduce && t.index >= layout.Reducers {
		return protocol.TaskResult{}, fault.New(fault.Refused, "%s has no %s", b.describe(t.stageRound), t.name())
	}
	if t.kind == protocol.Reduce {
		b.Notify("running the maps of " + b.describe(t.stageRound) + " again, for the task's input")
	}
	result, err := b.runner.RunTask(ctx, b.template(t.stageRound, layout), t.kind, t.index, func(attempt *task.Attempt) {
		attempt.Number, attempt.Log, attempt.Tee, attempt.Inspect = t.number, b.Stderr, b.Stdout, b.Inspect
		attempt.Plan = attempt.Plan.WithStage(t.stage, func(stage *plan.Stage) {
			if source := &stage.Sources[attempt.Split().Source]; t.kind == protocol.Map && source.SkipBadLines > 0 {
				b.Notify("skip_bad_lines is off, so the mapper gets every line")
				source.SkipBadLines = 0
			}
		})
	})
	if _, ofEarlier := errors.AsType[*task.Error](err); err != nil && !ofEarlier && ctx.Err() == nil {
		failure := fault.From(fmt.Errorf("%s failed: %w", t.name(), err))
		failure.Stderr = "" // The user has just seen all of it.
		return result, failure
	}
	return result, err
}

// NotKept explains a failure to read a job's plan from history.
func NotKept(jobID string, ended bool, err error) error {
	switch {
	case fault.From(err).Class != fault.Failed:
		return err
	case !ended:
		return fault.New(fault.Refused, "job %s is still running here, and can be replayed once it has ended", jobID)
	default:
		return fault.New(fault.Refused, "job %s cannot be replayed, since history no longer has its files: %w", jobID, err)
	}
}
