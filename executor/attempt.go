package executor

import (
	"context"
	"io"
	"strings"
	"sync/atomic"

	"sluice/executor/task"
	"sluice/internal/cluster/blob"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// maxStatusBytes is as much of a command's status as a heartbeat carries: about a line.
const maxStatusBytes = 200

// An trackedAttempt is kept from its assignment until the coordinator has its outcome.
type trackedAttempt struct {
	protocol.Assignment
	job, stage *stageState
	// refs are all that must be kept for as long as the attempt is.
	refs   []*stageState
	cancel context.CancelFunc
	// stopping says that it has been told to stop. It belongs to the goroutine of run.
	stopping bool
	progress task.Progress
	outcome  atomic.Pointer[protocol.AttemptOutcome]
	// beganCopying says that a reduce has asked for its input.
	beganCopying atomic.Bool
}

func (a *trackedAttempt) report() protocol.AttemptReport {
	// To the coordinator, a reduce that waits has all its input. One that waits for its bundle has none.
	var progress protocol.AttemptProgress
	if a.Kind != protocol.Reduce || a.Maps == 0 || a.beganCopying.Load() {
		progress = a.progress.Report()
	}
	if len(progress.Status) > maxStatusBytes {
		progress.Status = strings.ToValidUTF8(progress.Status[:maxStatusBytes], "")
	}
	return protocol.AttemptReport{AttemptID: a.AttemptID, Stopping: a.stopping, Progress: progress, Outcome: a.outcome.Load()}
}

func (a *trackedAttempt) stop() {
	a.stopping = true
	a.cancel()
}

func (e *Executor) startAttempt(ctx context.Context, assignment protocol.Assignment) {
	ctx, cancel := context.WithCancel(ctx)
	a := &trackedAttempt{Assignment: assignment, job: e.stage(protocol.WholeJob(assignment.Job)), stage: e.stage(assignment.StageID), cancel: cancel}
	e.attempts[a.ID] = a
	a.refs = []*stageState{a.job, a.stage}
	if a.Kind == protocol.Map && a.Reducers > 0 {
		owner := a.stage
		if a.LoopInvariant {
			owner = e.stage(a.AllRounds())
			a.refs = append(a.refs, owner)
		}
		owner.outputs = append(owner.outputs, a.ID)
	}
	for _, holder := range a.refs {
		holder.attempts++
	}
	e.workers.Go(func() {
		defer cancel()
		e.counts.begin()
		outcome, err := e.runAttempt(ctx, a)
		e.counts.end(outcome, ctx.Err() != nil)
		if err != nil {
			outcome = &protocol.AttemptOutcome{Error: fault.From(err)}
		}
		a.outcome.Store(outcome)
		e.requestHeartbeat()
	})
}

func (e *Executor) runAttempt(ctx context.Context, a *trackedAttempt) (*protocol.AttemptOutcome, error) {
	blobs := e.options.Bus.Blobs
	loaded, err := a.load(ctx, blobs)
	if err != nil {
		return nil, err
	}
	loaded.OpenBundle = func(ctx context.Context) (io.ReadCloser, error) { return blobs.Open(ctx, loaded.Plan.Bundle) }
	loaded.Executor, loaded.Progress, loaded.MapLog = e.options.Name, &a.progress, &mapLogReader{executor: e, attempt: a}
	result, err := e.runWithLog(ctx, loaded)
	if err != nil {
		return nil, err
	}
	if a.Kind == protocol.List {
		return listingOutcome(ctx, blobs, loaded.Plan.Stages[a.Stage].Sources, result)
	}
	last := a.progress.Report()
	return &protocol.AttemptOutcome{Result: result, Took: last.Elapsed, InputSize: last.InputSize}, nil
}

// load reads the blobs that the assignment refers to.
func (a *trackedAttempt) load(ctx context.Context, blobs blob.Store) (loaded task.Attempt, err error) {
	loaded.Assignment = a.Assignment
	if loaded.Plan, err = a.job.plan.get(func() (*plan.Job, error) { return blob.LoadPlan(ctx, blobs, a.Plan) }); err != nil {
		return loaded, err
	}
	if a.Kind == protocol.List {
		err = a.loadListingInputs(ctx, blobs, &loaded)
	} else {
		loaded.Layout, err = a.stage.layout.get(func() (*plan.Layout, error) { return blob.LoadLayout(ctx, blobs, a.Layout) })
	}
	return loaded, err
}
