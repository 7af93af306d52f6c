package task

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"sluice/executor/depend"
	"sluice/executor/workdir"
	"sluice/internal/counter"
	"sluice/internal/data/input/unpack"
	"sluice/internal/data/output"
	"sluice/internal/data/record"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A run is an attempt in progress.
type runningAttempt struct {
	Attempt
	runner *Runner
	stage  *plan.Stage
	dir    attemptDir
	staged *output.Attempt
	env    []string
	// shipped is the job's files with what its setup made, once there is a working folder.
	shipped *workdir.Prepared
	stats   attemptStats
	secrets secrets
	// inputKinds is shared by every run of the attempt's commands.
	inputKinds *textKinds
	job        *jobState
	// observed is what the latest run of them used.
	observed *depend.Recorder
	// keyOfReduce is set once a reduce knows its input.
	keyOfReduce string
	// copied is a reduce's input, once it has all of it.
	copied *copiedInput
	// isProbe is set for a run on some of the input, in search of a bad line.
	isProbe bool
	// skipped is set when a map starts again without its bad lines.
	skipped *skipped
}

// Run runs an attempt to its end. It waits for a slot, though a listing needs none and a reduce
// first copies its input. Whatever the outcome, no process or scratch file is left, and after an
// error no output either.
func (h *Runner) Run(ctx context.Context, attempt Attempt) (protocol.TaskResult, error) {
	ctx = unpack.WithResources(ctx, h.unpacking)
	if attempt.Kind == protocol.List {
		return h.list(ctx, attempt)
	}
	if attempt.Progress == nil {
		attempt.Progress = &Progress{}
	}
	attempt.Progress.enter(protocol.PhaseWaiting)
	r := &runningAttempt{Attempt: attempt, runner: h, stage: &attempt.Plan.Stages[attempt.Stage], inputKinds: &textKinds{}, job: h.stateOf(attempt.Job)}
	if r.secrets = secretsOf(r.Plan.Environment.Pass, h.options.Token); len(r.secrets) > 0 && r.Log != nil {
		masked := &maskedLog{secrets: r.secrets, log: r.Log}
		defer masked.flush()
		r.Log = masked
	}
	r.dir = attemptDir(filepath.Join(h.nextRoot(), attempt.ID))
	// What cannot be removed now goes when the Host does, and spoils no result.
	defer func() { _ = workdir.RemoveAll(string(r.dir)) }()

	engineTime.begin()
	result, err := r.runReusing(ctx)
	result.Spent.Engine = engineTime.end()
	if err != nil {
		h.DropMapOutput(attempt.ID)
		return protocol.TaskResult{}, r.explain(err)
	}
	result.FirstSkipped, result.HotKey.Key = r.secrets.hide(result.FirstSkipped), r.secrets.hide(result.HotKey.Key)
	return result, nil
}

// runWithRestarts runs the attempt's commands, and again from the start if they turn out to need
// another locale, or a mapper for each file.
func (r *runningAttempt) runWithRestarts(ctx context.Context) (protocol.TaskResult, error) {
	defer func() { r.copied.release() }()
	for {
		r.observed = &depend.Recorder{}
		result, err := r.runOnce(ctx)
		if kept, ok := errors.AsType[*restored](err); ok {
			return kept.TaskResult, nil
		}
		if !errors.Is(err, errOtherLocale) && !errors.Is(err, errByFile) {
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
		if r.runner.progress(&r.Attempt) != nil {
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
	if err == nil && r.staged != nil {
		result.Parts, err = r.staged.Finish()
	}
	if err != nil {
		return protocol.TaskResult{}, err
	}
	result.Counters, result.CommandTime = r.stats.counters, r.stats.commandCPU
	result.HotKey, result.Spent.Commands = r.stats.hotKey, r.stats.commandWall
	return result, nil
}

// withSlot waits for a slot, and keeps it while work runs.
func (r *runningAttempt) withSlot(ctx context.Context, work func(*slot) error) error {
	r.Progress.enter(protocol.PhaseWaiting)
	taken, err := r.runner.slots.acquire(ctx)
	if err != nil {
		return err
	}
	defer r.runner.slots.release(taken)
	r.Progress.enter(protocol.PhaseRunning)
	return work(taken)
}

// A producer writes a task's result.
type producer func(into sink) (records int64, err error)

// writePart makes the task's part, or one for each folder, from what produce writes, and counts it.
func (r *runningAttempt) writePart(produce producer) (int64, error) {
	write := r.writeOnePart
	if r.stage.Sink.FolderSeparator != "" {
		write = r.writeFolders
	}
	records, bytes, err := write(produce)
	r.stats.add(counter.OutputLines, records)
	r.stats.add(counter.OutputBytes, bytes)
	return records, err
}

func (r *runningAttempt) writeOnePart(produce producer) (records, bytes int64, err error) {
	part, err := r.staged.CreatePart(r.Index)
	if err != nil {
		return 0, 0, err
	}
	measured := &countingWriter{Writer: part}
	records, err = produce(func(from plan.Framing) record.Writer { return record.ToSink(measured, from, r.stage.Sink) })
	if err != nil {
		return 0, 0, err
	}
	return records, measured.bytes, part.Close()
}

// A countingWriter counts the bytes written through it.
type countingWriter struct {
	io.Writer
	bytes int64
}

func (m *countingWriter) Write(p []byte) (int, error) {
	n, err := m.Writer.Write(p)
	m.bytes += int64(n)
	return n, err
}
