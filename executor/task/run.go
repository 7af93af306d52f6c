package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"sluice/executor/depend"
	"sluice/executor/locale"
	"sluice/executor/reuse"
	"sluice/executor/secret"
	"sluice/executor/workdir"
	"sluice/internal/data/input/unpack"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/spill"
)

// A runningAttempt holds the state of an Attempt while it runs.
type runningAttempt struct {
	Attempt
	runner  *Runner
	job     *jobState
	stage   *plan.Stage
	reuse   *reuse.Attempt
	secrets secret.Set
	dir     attemptDir

	// These are set anew each time that the commands start over.
	staged   *output.Attempt
	env      []string
	shipped  depend.Shipped
	observed *depend.Recorder
	stats    attemptStats
	// shareEnv is the rest of the environment, which is known only once the attempt has its slot.
	shareEnv []string

	// These survive a restart of the commands.
	inputKinds *textKinds
	copied     *reduceInput
	// skipped is set when a map starts over without its bad lines.
	skipped *skipped
	// malformed counts the rows that the map left out because they could not be parsed.
	malformed int64

	// isProbe is set for a trial on part of the input, in search of a bad line.
	isProbe bool
}

// Run runs an attempt to its end. A map waits for a slot, a reduce does so after copying its input,
// and a listing needs none. No process or scratch file is left behind, and after an error no output either.
func (rn *Runner) Run(ctx context.Context, attempt Attempt) (protocol.TaskResult, error) {
	ctx = unpack.WithResources(ctx, rn.unpacking)
	ctx = output.WithTableMemory(ctx, tableMemory(rn.options))
	r := &runningAttempt{Attempt: attempt, runner: rn, job: rn.jobState(attempt.Job), stage: attempt.StagePlan(), inputKinds: &textKinds{}}
	r.Progress, r.secrets = cmp.Or(r.Progress, &Progress{}), secret.Collect(r.Plan.Environment.Pass, rn.options.Token)
	log, flush := r.secrets.Writer(cmp.Or(r.Log, io.Discard))
	defer flush()
	r.Log = log
	r.reuse = r.job.reuse.Attempt(&r.Loaded, func(ctx context.Context) (depend.Shipped, error) {
		files, venv, err := r.prepare(ctx)
		if err != nil {
			return depend.Shipped{}, err
		}
		return locateShipped(files, venv), nil
	})
	if r.Kind == protocol.List {
		return r.reuse.List(ctx)
	}

	r.Progress.enter(protocol.PhaseWaiting)
	r.dir = attemptDir(filepath.Join(rn.nextRoot(), r.ID))
	defer func() { _ = workdir.RemoveAll(string(r.dir)) }() // The Runner deletes leftovers when it closes.
	engineTime.begin()
	result, err := r.restoreOrRun(ctx)
	result.Spent.Engine = engineTime.end()
	if err != nil {
		rn.DropMapOutput(r.ID)
		return protocol.TaskResult{}, r.explain(err)
	}
	r.reuse.ReportDependencySets(&result)
	result.FirstSkipped = r.secrets.Mask(result.FirstSkipped)
	return result, nil
}

// List runs a stage's listing and returns the layout. It needs no slot or disk, so it also works on
// a zero Runner.
func (rn *Runner) List(ctx context.Context, attempt Attempt) (*plan.Layout, error) {
	job := *attempt.Plan
	job.Output.IfExists = plan.Replace // With if_exists = "update", the listing could return no layout because the output is up to date. The caller always needs one.
	attempt.Kind, attempt.Plan = protocol.List, &job
	result, err := rn.Run(ctx, attempt)
	return result.Layout, err
}

// restoreOrRun takes the task's output from an earlier run if it can. Otherwise it runs the task and
// saves the output for later runs.
func (r *runningAttempt) restoreOrRun(ctx context.Context) (protocol.TaskResult, error) {
	if r.Kind == protocol.Map {
		if result, segments, ok := r.reuse.RestoreMap(ctx, r.dir.mapOutput()); ok {
			if segments != nil {
				r.runner.registerOutput(r.ID, r.dir.mapOutput(), segments...)
			}
			return result, nil
		}
	}
	started := time.Now()
	result, err := r.runSkipping(ctx)
	if err != nil || result.Reused {
		return result, err
	}
	work := reuse.Work{Shipped: r.shipped, LocalCopy: r.localCopy, Took: time.Since(started)}
	if !r.observed.Empty() {
		work.Dependencies = new(r.dependencies(r.observed))
	}
	if r.Kind == protocol.Map && r.stage.Shuffle != nil && r.reuse.Checkpoint() != nil {
		work.MapOutput = make([]spill.Segment, r.Reducers)
		for partition := range work.MapOutput {
			if work.MapOutput[partition], err = r.runner.locate(r.ID, partition); err != nil {
				return result, err
			}
		}
	}
	r.reuse.Save(ctx, work, &result)
	return result, nil
}

// runWithRestarts runs the attempt's commands, and starts over if they turn out to need another locale or one
// mapper per file.
func (r *runningAttempt) runWithRestarts(ctx context.Context) (protocol.TaskResult, error) {
	defer func() {
		if r.copied != nil {
			r.copied.release()
		}
	}()
	for {
		r.observed = &depend.Recorder{}
		result, err := r.runOnce(ctx)
		if restored, ok := errors.AsType[*restoredReduce](err); ok {
			return restored.TaskResult, nil
		}
		if !errors.Is(err, locale.ErrChanged) && !errors.Is(err, errByFile) {
			return result, err
		}
		if err := r.dir.clear(); err != nil {
			return protocol.TaskResult{}, err
		}
		r.stats = attemptStats{}
	}
}

func (r *runningAttempt) runOnce(ctx context.Context) (result protocol.TaskResult, err error) {
	if r.Kind == protocol.Reduce || r.stage.Shuffle == nil || r.stage.Sink.TaskOutputDir {
		if r.staged, err = output.NewStageAttempt(ctx, r.Plan, r.Stage, r.Staging, r.ID); err != nil {
			return protocol.TaskResult{}, err
		}
		defer r.staged.Abort()
		if r.reuse.Checkpoint() != nil {
			r.staged.KeepCopiesIn(string(r.dir))
		}
	}
	err = r.inWorkDir(ctx, func() (err error) {
		if r.Kind == protocol.Reduce {
			return r.runReduce(ctx)
		}
		result.Digest, err = r.runMap(ctx)
		return err
	})
	var files []plan.Part
	if err == nil {
		files, err = r.stageTaskFiles(ctx)
	}
	if err == nil && r.staged != nil {
		result.Parts, err = r.staged.Finish()
	}
	result.Parts = append(result.Parts, files...)
	if err != nil {
		return protocol.TaskResult{}, err
	}
	result.Counters, result.CommandTime = r.stats.counters, r.stats.commandCPU
	result.Spent.Commands = r.stats.commandWall
	if size := r.Progress.Report().Partition; size != nil {
		result.HotKey = size.HotKey
	}
	return result, nil
}

// withSlot waits for a slot and for whatever else the task reserves, and keeps them while work runs.
func (r *runningAttempt) withSlot(ctx context.Context, work func(*slot) error) error {
	r.Progress.enter(protocol.PhaseWaiting)
	grant, err := r.runner.slots.acquire(ctx, r.Wants)
	if err != nil {
		return err
	}
	defer r.runner.slots.release(grant)
	r.shareEnv = r.shareVariables(grant)
	r.Progress.enterHolding(protocol.PhaseRunning, grant)
	return work(&r.runner.slots.all[grant.Slot])
}
