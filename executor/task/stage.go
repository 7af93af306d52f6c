package task

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"sluice/fetch/copier"
	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// The commands sluice check and sluice replay choose their own layouts and publish nothing, so they run stages
// directly on a Runner, with no coordinator. They describe a stage with a template: an Attempt whose Kind, Index,
// Number and ID are not set.

// A StageResult is the combined result of a stage's tasks.
type StageResult struct {
	// Parts are all the files that were staged. Files are those that a later stage reads, in order.
	Parts    []plan.Part
	Files    []plan.File
	Counters counter.Set
	Warnings []string
}

// An Error reports that a task of RunStage has used up its attempts.
type Error struct {
	protocol.AttemptID
	Err error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// RunStage runs all maps and then all reduces of a stage, and retries them as the job allows.
// If adjust is not nil, it may change each attempt before it starts. It is called concurrently.
func (rn *Runner) RunStage(ctx context.Context, template Attempt, adjust func(*Attempt)) (StageResult, error) {
	mapped, outputs, err := rn.runTasks(ctx, template, protocol.Map, len(template.Layout.Splits), nil, adjust)
	defer rn.dropAll(outputs)
	if err != nil {
		return StageResult{}, err
	}
	reduced, _, err := rn.runTasks(ctx, template, protocol.Reduce, template.Layout.Reducers, outputs, adjust)
	stage := StageResult{Counters: counter.Set{}}
	for _, result := range append(mapped, reduced...) {
		stage.Counters.Add(result.Counters)
		stage.Warnings, stage.Parts = append(stage.Warnings, result.Warnings...), append(stage.Parts, result.Parts...)
	}
	slices.SortStableFunc(stage.Parts, func(a, b plan.Part) int { return cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)) })
	for _, part := range stage.Parts {
		if part.IsResult() {
			stage.Files = append(stage.Files, output.StagedFile(template.Staging, part))
		}
	}
	return stage, err
}

// RunTask runs a single attempt of one task, as adjust changes it. For a reduce, it first runs the
// stage's maps unchanged.
func (rn *Runner) RunTask(ctx context.Context, template Attempt, kind protocol.TaskKind, index int, adjust func(*Attempt)) (_ protocol.TaskResult, err error) {
	var outputs []copier.MapOutput
	if kind == protocol.Reduce {
		_, outputs, err = rn.runTasks(ctx, template, protocol.Map, len(template.Layout.Splits), nil, nil)
		defer rn.dropAll(outputs)
	}
	if err != nil {
		return protocol.TaskResult{}, err
	}
	return rn.Run(ctx, rn.newAttempt(template, kind, index, 1, outputs, adjust))
}

func (rn *Runner) runTasks(ctx context.Context, template Attempt, kind protocol.TaskKind, count int, input []copier.MapOutput, adjust func(*Attempt)) ([]protocol.TaskResult, []copier.MapOutput, error) {
	results, outputs := make([]protocol.TaskResult, count), make([]copier.MapOutput, count)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(rn.options.Slots)
	for index := 0; index < count && groupCtx.Err() == nil; index++ {
		group.Go(func() (err error) {
			for number := 1; ; number++ {
				attempt := rn.newAttempt(template, kind, index, number, input, adjust)
				outputs[index] = copier.MapOutput{Map: index, ID: attempt.ID}
				if results[index], err = rn.Run(groupCtx, attempt); err == nil {
					return nil
				}
				if attempt.Number >= attempt.Plan.Attempts || fault.From(err).Class != fault.Failed {
					return &Error{attempt.AttemptID, err}
				}
			}
		})
	}
	return results, outputs, cmp.Or(group.Wait(), ctx.Err())
}

func (rn *Runner) newAttempt(a Attempt, kind protocol.TaskKind, index, number int, input []copier.MapOutput, adjust func(*Attempt)) Attempt {
	a.Kind, a.Index, a.Number, a.ID = kind, index, number, fmt.Sprint(rn.serial.Add(1))
	a.Maps, a.Reducers = len(a.Layout.Splits), a.Layout.Reducers
	needs := a.Needs()
	a.Wants = protocol.Resources{CPUs: needs.CPUs, Memory: needs.Memory, GPUs: needs.GPUs}
	a.MapLog = &fixedMapLog{input, make(chan error, 1)}
	if adjust != nil {
		adjust(&a)
	}
	return a
}

func (rn *Runner) dropAll(outputs []copier.MapOutput) {
	for _, output := range outputs {
		rn.DropMapOutput(output.ID)
	}
}

// A fixedMapLog gives a reduce all map outputs at once. No scheduler exists to rerun a map, so a
// fetch failure fails the reduce.
type fixedMapLog struct {
	unread  []copier.MapOutput
	failure chan error
}

func (l *fixedMapLog) Next(ctx context.Context) ([]copier.MapOutput, error) {
	if outputs := l.unread; len(outputs) > 0 {
		l.unread = nil
		return outputs, nil
	}
	select {
	case err := <-l.failure:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *fixedMapLog) ReportFetchFailure(output copier.MapOutput, _ bool, cause error) {
	select {
	case l.failure <- fmt.Errorf("read the output of map %d: %w", output.Map, cause):
	default:
	}
}
