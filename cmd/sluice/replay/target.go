package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// A Selector is how a user names a task. Step and Round may be left zero.
type Selector struct {
	Task, Step string
	Round      int
}

// A target is the task to replay, and the attempt number that its commands will see.
type target struct {
	stageRound
	kind          protocol.TaskKind
	index, number int
}

func (t target) name() string { return protocol.TaskName(t.kind, t.index) }

// find resolves a Selector. If that is ambiguous, it prefers the step in which the task failed, and the latest
// round.
func (r *Replay) find(choice Selector) (target, error) {
	kind, index, ok := protocol.ParseTaskName(choice.Task)
	if !ok {
		return target{}, fault.New(fault.Refused, "%q names no task; a task is like map-00007 or reduce-00000", choice.Task)
	}
	t := target{kind: kind, index: index, number: 1}

	var stages, failed []int
	for i := range r.Job.Stages {
		if choice.Step != "" && r.stepName(i) != choice.Step || !r.hadTask(i, t, choice.Round) {
			continue
		}
		if last := r.lastAttempt(target{stageRound{i, r.lastRound(i)}, t.kind, t.index, 0}); last.State == protocol.AttemptFailed {
			failed = append(failed, i)
		}
		// An export stage runs no command, so it is chosen only if --step names it.
		if stage := &r.Job.Stages[i]; !stage.Auxiliary && (stage.Exports == "" || choice.Step != "") {
			stages = append(stages, i)
		}
	}
	if len(failed) == 1 {
		stages = failed
	}
	if len(stages) != 1 {
		return t, r.errNoUniqueTask(choice, stages)
	}
	t.stageRound = stageRound{stages[0], cmp.Or(choice.Round, r.lastRound(stages[0]))}
	t.number = max(r.lastAttempt(t).Number, 1)
	return t, nil
}

// hadTask reports whether a stage had the task, as far as history says.
func (r *Replay) hadTask(stage int, t target, round int) bool {
	last := r.lastRound(stage)
	sample, recorded := r.assignment(stageRound{stage, cmp.Or(round, last)}, false)
	switch {
	case !recorded:
		return 1 < round && round < last
	case t.kind == protocol.Map:
		return t.index < sample.Maps
	default:
		return t.index < sample.Reducers
	}
}

// lastAttempt is the task's attempt that succeeded, or else the last that failed.
func (r *Replay) lastAttempt(t target) (last protocol.Attempt) {
	for _, a := range r.Attempts {
		same := a.Stage == t.stage && a.Round == t.round && a.Kind == t.kind && a.Index == t.index
		if same && (a.State == protocol.AttemptSucceeded || a.State == protocol.AttemptFailed && last.State != protocol.AttemptSucceeded) {
			last = a
		}
	}
	return last
}

func (r *Replay) errNoUniqueTask(choice Selector, stages []int) error {
	if len(stages) > 1 {
		names := make([]string, len(stages))
		for i, stage := range stages {
			names[i] = r.stepName(stage)
		}
		return fault.New(fault.Refused, "several steps have a %s; add --step with one of: %s", choice.Task, strings.Join(names, ", "))
	}
	var had []string
	for i, stage := range r.Job.Stages {
		if sample, began := r.assignment(stageRound{i, r.lastRound(i)}, false); began && !stage.Auxiliary {
			had = append(had, fmt.Sprintf("%s: %s", r.describe(stageRound{i, sample.Round}), strings.Join(slices.Concat(
				taskRange(protocol.Map, sample.Maps), taskRange(protocol.Reduce, sample.Reducers)), ", ")))
		}
	}
	wanted := choice.Task
	if choice.Step != "" {
		wanted += " of step " + choice.Step
	}
	if choice.Round != 0 {
		wanted += fmt.Sprintf(" in round %d", choice.Round)
	}
	failure := fault.New(fault.Refused, "job %s had no %s\n%s", r.Job.Name, wanted, cmp.Or(strings.Join(had, "\n"), "it ran no task"))
	if len(had) == 0 && (r.Job.Incremental || r.Job.Resume) {
		failure.Next = "a step that is reused whole has no tasks; replay the earlier job that ran it, which sluice jobs lists"
	}
	return failure
}

func taskRange(kind protocol.TaskKind, tasks int) []string {
	switch first := (target{kind: kind}).name(); tasks {
	case 0:
		return nil
	case 1:
		return []string{first}
	default:
		return []string{first + " to " + target{kind: kind, index: tasks - 1}.name()}
	}
}

func (r *Replay) stepName(stage int) string {
	return cmp.Or(r.Job.Stages[stage].Samples, r.Job.Stages[stage].Name)
}

func (r *Replay) describe(at stageRound) string {
	name := "the job"
	if r.Job.HasSteps() {
		name = "step " + r.stepName(at.stage)
	}
	if r.Job.LoopOf(at.stage) != nil {
		return fmt.Sprintf("round %d of %s", at.round, name)
	}
	return name
}
