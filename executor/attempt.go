package executor

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"sluice/executor/task"
	"sluice/internal/cluster/blob"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// maxStatusBytes limits a command's status in a heartbeat to about one line.
const maxStatusBytes = 200

// A trackedAttempt is the executor's record of an attempt, from its assignment until the coordinator has
// acknowledged its outcome.
type trackedAttempt struct {
	protocol.Assignment
	job, stage *stageState
	// refs are the stageStates that this attempt uses. None can be released until the attempt is no longer tracked.
	refs     []*stageState
	cancel   context.CancelFunc
	received time.Time
	// stopping is set once the attempt has been cancelled. Only heartbeatLoop uses it.
	stopping bool
	progress task.Progress
	outcome  atomic.Pointer[protocol.AttemptOutcome]
	// beganCopying is set once a reduce has started its copy phase.
	beganCopying atomic.Bool
}

func (a *trackedAttempt) report() protocol.AttemptReport {
	// A reduce reports no progress until it starts copying map output. Before that its phase is "waiting", which the
	// coordinator would read as "has copied everything and waits for a slot".
	var progress protocol.AttemptProgress
	if a.Kind != protocol.Reduce || a.Maps == 0 || a.beganCopying.Load() {
		progress = a.progress.Report()
	}
	if len(progress.Status) > maxStatusBytes {
		progress.Status = strings.ToValidUTF8(progress.Status[:maxStatusBytes], "")
	}
	return protocol.AttemptReport{AttemptID: a.AttemptID, Stopping: a.stopping, Progress: progress, Age: time.Since(a.received), Outcome: a.outcome.Load()}
}

func (a *trackedAttempt) stop() {
	a.stopping = true
	a.cancel()
}

func (e *Executor) startAttempt(ctx context.Context, assignment protocol.Assignment) {
	ctx, cancel := context.WithCancel(ctx)
	a := &trackedAttempt{Assignment: assignment, job: e.stage(protocol.WholeJob(assignment.Job)), stage: e.stage(assignment.StageID), cancel: cancel, received: time.Now()}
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
	for _, state := range a.refs {
		state.attempts++
	}
	e.countsMu.Lock()
	e.counts.Active++
	e.countsMu.Unlock()
	e.workers.Go(func() {
		defer cancel()
		log := e.openLog(ctx, a.AttemptID)
		outcome, err := e.runAttempt(ctx, a, log)
		e.count(outcome, ctx.Err() != nil)
		if err != nil {
			outcome = &protocol.AttemptOutcome{Error: fault.From(err)}
		}
		// Take the times before the log is stored, which is slow while NATS is away.
		last := a.progress.Report()
		outcome.Lasted, outcome.InputSize = time.Since(a.received), last.InputSize
		if last.Phase == protocol.PhaseRunning {
			outcome.Took = last.Elapsed
		}
		e.closeLog(ctx, log)
		a.outcome.Store(outcome)
		e.requestHeartbeat()
	})
}

func (e *Executor) runAttempt(ctx context.Context, a *trackedAttempt, log io.Writer) (*protocol.AttemptOutcome, error) {
	blobs := e.options.Bus.Blobs
	loaded, err := a.load(ctx, blobs)
	if err != nil {
		return nil, err
	}
	loaded.OpenBundle = func(ctx context.Context) (io.ReadCloser, error) { return blobs.Open(ctx, loaded.Plan.Bundle) }
	loaded.Executor, loaded.Progress, loaded.MapLog = e.options.Name, &a.progress, &mapLogReader{executor: e, attempt: a}
	loaded.Log = log
	if launcher := e.options.Launcher; launcher != nil {
		loaded.Lister = launcher
		launcher.Prepare(ctx, loaded.Staging, loaded.Files())
	}
	result, err := e.runMakingRoom(ctx, loaded)
	if err != nil {
		return nil, err
	}
	if a.Kind == protocol.List {
		return listingOutcome(ctx, blobs, loaded.Plan.Stages[a.Stage].Sources, result)
	}
	return &protocol.AttemptOutcome{Result: result}, nil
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

// Counts holds the numbers of attempts since an Executor started.
type Counts struct {
	// Active includes the attempts that are copying their input or waiting for a slot.
	Active, Succeeded, Failed, Stopped int
	// CommandTime is the processor time that the commands of successful attempts took.
	CommandTime time.Duration
}

// Counts returns the current counts.
func (e *Executor) Counts() Counts {
	e.countsMu.Lock()
	defer e.countsMu.Unlock()
	return e.counts
}

// count updates the Counts for an attempt that has ended. The outcome is nil unless it succeeded.
func (e *Executor) count(outcome *protocol.AttemptOutcome, stopped bool) {
	e.countsMu.Lock()
	defer e.countsMu.Unlock()
	e.counts.Active--
	switch {
	case outcome != nil:
		e.counts.Succeeded++
		e.counts.CommandTime += outcome.Result.CommandTime
	case stopped:
		e.counts.Stopped++
	default:
		e.counts.Failed++
	}
}
