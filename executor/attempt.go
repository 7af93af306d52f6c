package executor

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"

	"sluice/internal/bus"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/task"
	"sluice/internal/wire"
)

// maxStatusBytes is as much of a command's status as a heartbeat carries: about a line.
const maxStatusBytes = 200

// An attempt is kept from its assignment until the coordinator has its outcome.
type attempt struct {
	wire.Assignment
	stage    *stage
	cancel   context.CancelFunc
	progress task.Progress
	outcome  atomic.Pointer[wire.Outcome]
	// beganCopying says that a reduce has asked for its input.
	beganCopying atomic.Bool
}

func (a *attempt) report() wire.AttemptReport {
	// To the coordinator, a reduce that waits has all its input. One that waits for its bundle has none.
	var progress task.Report
	if a.Kind != task.Reduce || a.Maps == 0 || a.beganCopying.Load() {
		progress = a.progress.Report()
	}
	if len(progress.Status) > maxStatusBytes {
		progress.Status = strings.ToValidUTF8(progress.Status[:maxStatusBytes], "")
	}
	return wire.AttemptReport{ID: a.ID, Progress: progress, Outcome: a.outcome.Load()}
}

func (e *Executor) startAttempt(ctx context.Context, assignment wire.Assignment) {
	ctx, cancel := context.WithCancel(ctx)
	a := &attempt{Assignment: assignment, stage: e.stage(assignment.StageID), cancel: cancel}
	e.attempts[a.ID] = a
	a.stage.attempts++
	if a.Kind == task.Map && a.Reducers > 0 {
		a.stage.outputs = append(a.stage.outputs, a.ID)
	}
	e.workers.Go(func() {
		defer cancel()
		outcome, err := e.runAttempt(ctx, a)
		if err != nil {
			outcome = &wire.Outcome{Error: fault.From(err)}
		}
		a.outcome.Store(outcome)
		e.beatSoon()
	})
}

func (e *Executor) runAttempt(ctx context.Context, a *attempt) (*wire.Outcome, error) {
	blobs := e.options.Bus.Blobs
	spec, err := a.spec(ctx, blobs)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%d.%s.%d.log", spec.Stage, spec.Name(), spec.Number)
	log := &attemptLog{path: filepath.Join(e.options.LogDir, spec.JobID, name)}
	result, err := e.host.Run(ctx, task.Attempt{
		Spec:       spec,
		OpenBundle: func(ctx context.Context) (io.ReadCloser, error) { return blobs.Open(ctx, spec.Job.Bundle) },
		Log:        log,
		Progress:   &a.progress,
		MapLog:     &mapLogReader{executor: e, attempt: a},
	})
	if err := log.Close(); err != nil {
		e.options.Log.Warn().Err(err).Msg("an attempt's log is incomplete")
	}
	if err != nil {
		return nil, err
	}
	if a.Kind == task.List {
		return listingOutcome(ctx, blobs, result)
	}
	return &wire.Outcome{Result: result}, nil
}

// spec fills in what the assignment only names.
func (a *attempt) spec(ctx context.Context, blobs bus.Blobs) (task.Spec, error) {
	job, err := a.stage.plan.get(func() (*plan.Job, error) { return bus.LoadPlan(ctx, blobs, a.Plan) })
	if err != nil {
		return task.Spec{}, err
	}
	spec := task.Spec{
		JobID: a.Job, Job: job, Stage: a.Stage, Round: 1, Kind: a.Kind, Index: a.Index, Number: a.Number, ID: a.ID,
		ClusterSlots: a.ClusterSlots, Maps: a.Maps, Reducers: a.Reducers, Staging: a.Staging, Counters: a.Counters,
	}
	if a.Kind == task.Map {
		layout, err := a.stage.layout.get(func() (*plan.Layout, error) { return bus.LoadLayout(ctx, blobs, a.Layout) })
		if err != nil {
			return task.Spec{}, err
		}
		spec.Split = layout.Splits[a.Index]
	}
	return spec, nil
}

// listingOutcome stores a listing's layout, and keeps what the coordinator needs of it.
func listingOutcome(ctx context.Context, blobs bus.Blobs, result task.Result) (*wire.Outcome, error) {
	layout := result.Layout
	name, err := bus.SaveLayout(ctx, blobs, layout)
	if err != nil {
		return nil, err
	}
	listing := wire.Listing{Layout: name, Reducers: layout.Reducers, Files: layout.Files}
	for _, split := range layout.Splits {
		listing.Sizes = append(listing.Sizes, split.Size())
	}
	result.Warnings = append(result.Warnings, layout.Warnings...)
	return &wire.Outcome{Result: result, Listing: listing}, nil
}
