// Package rehearsal runs a job's tasks on this machine, through the same code as an executor, and
// publishes nothing. Replay and check choose the layouts; all that is made stays in a scratch folder.
package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/cmd/sluice/local"
	"sluice/executor/task"
	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A Runner works from Open until Close.
type Runner struct {
	jobID           string
	openBundle      func(context.Context) (io.ReadCloser, error)
	host            *task.Runner
	slots           int
	folder, staging string
	removeFolder    func() error
	attempts        atomic.Int64
}

// Open makes a Runner for one job, whose commands see that ID.
func Open(machine local.Options, jobID string, openBundle func(context.Context) (io.ReadCloser, error)) (*Runner, error) {
	machine = machine.WithDefaults()
	folder, remove, err := local.PrivateFolder(machine)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		jobID: jobID, openBundle: openBundle, slots: machine.Slots,
		folder: folder, staging: filepath.Join(folder, "staging"), removeFolder: remove,
	}
	if err = os.Mkdir(r.staging, 0o700); err == nil {
		r.host, err = task.NewRunner(task.Options{
			Dirs: []string{folder}, Slots: machine.Slots, Memory: machine.Memory, SecretFiles: machine.SecretFiles, VirtualenvDir: machine.Virtualenvs,
		})
	}
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	return r, nil
}

// Folder is the scratch folder. What a caller puts there is removed with it.
func (r *Runner) Folder() string { return r.folder }

// Close removes all that was made.
func (r *Runner) Close() error { return errors.Join(r.host.Close(), r.removeFolder()) }

// A Round is one stage in one round, cut into tasks.
type Round struct {
	Job           *plan.Job
	Stage, Number int
	Layout        *plan.Layout
	// Counters are those that the commands are shown.
	Counters counter.Set
	// Adjust, if set, may change each attempt before it runs. It is called concurrently.
	Adjust func(*task.Attempt)
}

// An Outcome is what a Round made.
type Outcome struct {
	// Files are its parts, in the order in which a later stage reads them.
	Files    []plan.File
	Counters counter.Set
	Warnings []string
	parts    []plan.Part
}

// Run runs all of a round's tasks, each with the job's attempts.
func (r *Runner) Run(ctx context.Context, round Round) (Outcome, error) {
	var results []protocol.TaskResult
	err := r.withMaps(ctx, round, func(mapped []protocol.TaskResult, log mapLog) error {
		reduced, _, err := r.runAll(ctx, round, protocol.Reduce, round.Layout.Reducers, log)
		results = append(mapped, reduced...)
		return err
	})
	outcome := Outcome{Counters: counter.Set{}}
	for _, result := range results {
		outcome.Counters.Add(result.Counters)
		outcome.Warnings, outcome.parts = append(outcome.Warnings, result.Warnings...), append(outcome.parts, result.Parts...)
	}
	slices.SortStableFunc(outcome.parts, func(a, b plan.Part) int { return cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)) })
	for _, part := range outcome.parts {
		if !strings.HasPrefix(part.Name, plan.SkippedFolder) {
			outcome.Files = append(outcome.Files, output.StagedFile(r.staging, part))
		}
	}
	return outcome, err
}

// Drop deletes an outcome's files before Close would.
func (r *Runner) Drop(ctx context.Context, outcome Outcome) error {
	return output.RemoveAttempts(ctx, r.staging, outcome.parts)
}

// RunOne runs one attempt at one task, which adjust may change, after the maps if it is a reduce.
func (r *Runner) RunOne(ctx context.Context, round Round, kind protocol.TaskKind, index int, adjust func(*task.Attempt)) (result protocol.TaskResult, err error) {
	run := func(_ []protocol.TaskResult, log mapLog) error {
		attempt := r.attempt(round, kind, index, log)
		adjust(&attempt)
		result, err = r.host.Run(ctx, attempt)
		return err
	}
	if kind == protocol.Map {
		err = run(nil, nil)
	} else {
		err = r.withMaps(ctx, round, run)
	}
	return result, err
}

// withMaps runs a round's maps, and keeps their output for as long as use takes.
func (r *Runner) withMaps(ctx context.Context, round Round, use func([]protocol.TaskResult, mapLog) error) error {
	results, log, err := r.runAll(ctx, round, protocol.Map, len(round.Layout.Splits), nil)
	if err == nil {
		err = use(results, log)
	}
	for _, output := range log {
		r.host.DropMapOutput(output.ID)
	}
	return err
}

func (r *Runner) runAll(ctx context.Context, round Round, kind protocol.TaskKind, tasks int, log mapLog) ([]protocol.TaskResult, mapLog, error) {
	results, made := make([]protocol.TaskResult, tasks), make(mapLog, tasks)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(r.slots)
	for index := 0; index < tasks && groupCtx.Err() == nil; index++ {
		group.Go(func() (err error) {
			for number := 1; ; number++ {
				attempt := r.attempt(round, kind, index, log)
				if attempt.Number = number; round.Adjust != nil {
					round.Adjust(&attempt)
				}
				made[index] = protocol.MapOutput{Map: index, ID: attempt.ID}
				if results[index], err = r.host.Run(groupCtx, attempt); err == nil {
					return nil
				}
				if attempt.Number >= round.Job.Attempts || fault.From(err).Class != fault.Failed {
					return &TaskError{attempt.Spec, err}
				}
			}
		})
	}
	return results, made, cmp.Or(group.Wait(), ctx.Err())
}

// A TaskError is the failure of a task's last attempt.
type TaskError struct {
	Spec task.Spec
	Err  error
}

func (e *TaskError) Error() string { return e.Err.Error() }

func (e *TaskError) Unwrap() error { return e.Err }

func (r *Runner) attempt(round Round, kind protocol.TaskKind, index int, log mapLog) task.Attempt {
	attempt := task.Attempt{
		Spec: task.Spec{
			JobID: r.jobID, Job: round.Job, Stage: round.Stage, Round: round.Number, Kind: kind, Index: index, Number: 1,
			ID: fmt.Sprint(r.attempts.Add(1)), Layout: round.Layout, Maps: len(round.Layout.Splits), Reducers: round.Layout.Reducers,
			Staging: r.staging, Counters: round.Counters,
		},
		OpenBundle: r.openBundle, Log: io.Discard, MapLog: log.reader(),
	}
	if kind == protocol.Map {
		attempt.Split = round.Layout.Splits[index]
	}
	return attempt
}
