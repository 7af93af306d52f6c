package sched

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/task"
	"sluice/internal/wire"
)

// maxLosses caps the reruns that are not a task's own fault, or one that kills executors would
// never end. It is high enough that bad luck alone does not reach it.
const maxLosses = 8

// work is one task. It is queued, or has an attempt, or is done, or is among its stage's missing.
type work struct {
	stage *stage
	group *group
	index int
	// weight is the task's share of its group's progress: for a map, the bytes of its split.
	weight int64

	attempt *attempt
	// winner is the latest attempt to succeed. It still counts while a map is being run again,
	// since reducers may have its output.
	winner *winner
	done   bool

	attempts, failures, losses int
	// failedOn and lostOn name executors, each once.
	failedOn, lostOn []string
	// avoid is the executor that last let the task down. One that was lost returns as another.
	avoid *executor
}

// A winner is what is kept of an attempt that succeeded.
type winner struct {
	*attempt
	digest   string
	parts    []plan.Part
	counters []tallied
	// withdrawnAt is the position of the entry in the map log that withdraws the output.
	withdrawnAt int
	suspicion   *suspicion
}

// ended takes in the outcome of the task's attempt.
func (w *work) ended(a *attempt, outcome *wire.Outcome) {
	if outcome.Error == nil {
		w.won(a, outcome)
		return
	}
	switch failure := outcome.Error; failure.Class {
	case fault.Failed:
		w.failed(a, failure)
	case fault.DiskFull:
		// Space may come free once, but there is no use in going round the same disks for long.
		w.lost(a, failure, min(maxLosses, len(a.executor.sched.executors)+1))
	case fault.LostInput, fault.Killed, fault.Unreachable:
		w.lost(a, failure, maxLosses)
	default:
		if w.group.kind != task.List {
			failure = retold(failure, w.name()+": "+failure.Message)
		}
		w.stage.job.fail(failure)
	}
}

func (w *work) won(a *attempt, outcome *wire.Outcome) {
	st, j, result := w.stage, w.stage.job, &outcome.Result
	j.record(Record{Kind: AttemptWon, Attempt: a.describe(), Outcome: outcome})
	previous := w.winner
	w.forgetWinner()
	w.winner = &winner{attempt: a, digest: result.Digest, parts: result.Parts, counters: j.counters.add(result.Counters)}
	w.setDone(true)
	j.commandTime += result.CommandTime
	j.warnings.add(result.Warnings...)

	switch {
	case j.counters.users > counter.Max:
		j.fail(fault.New(fault.Final, "the job's commands reported more than the limit of %d counters", counter.Max))
	case w.group.kind == task.List:
		st.listed(outcome.Listing)
	case w.group.kind == task.Map && st.shuffles():
		st.publish(w, previous)
	}
	st.finishIfDone()
}

func (w *work) forgetWinner() {
	if w.winner != nil {
		w.stage.job.counters.remove(w.winner.counters)
		w.winner = nil
	}
}

func (w *work) setDone(done bool) {
	change := 1
	if w.done = done; !done {
		change = -1
	}
	w.group.done += change
	w.group.doneWeight += int64(change) * w.weight
}

// failed charges the task with a failure, and tries again if it has attempts left.
func (w *work) failed(a *attempt, failure *fault.Error) {
	j := w.stage.job
	j.record(Record{Kind: AttemptFailed, Attempt: a.describe(), Error: failure})
	w.failures++
	w.failedOn, w.avoid = appendNew(w.failedOn, a.executor.name), a.executor
	if w.failures >= j.plan.Attempts {
		j.fail(w.verdict("failed", w.failures, w.failedOn, failure))
		return
	}
	w.stage.retries++
	w.requeue()
}

// lost tries the task again after an attempt that ended through no fault of its own.
func (w *work) lost(a *attempt, cause *fault.Error, limit int) {
	w.stage.job.record(Record{Kind: AttemptLost, Attempt: a.describe(), Error: cause})
	if w.countLoss(a.executor, cause, limit) {
		w.requeue()
	}
}

// countLoss reports whether the task may run again. If not, the job fails.
func (w *work) countLoss(on *executor, cause *fault.Error, limit int) bool {
	w.losses++
	w.lostOn, w.avoid = appendNew(w.lostOn, on.name), on
	if w.losses < limit {
		w.stage.retries++
		return true
	}
	verdict := w.verdict("was lost", w.losses, w.lostOn, cause)
	if cause.Class == fault.DiskFull {
		verdict = w.verdict("ran out of disk space", w.losses, w.lostOn, cause)
	} else {
		verdict.Class = fault.Failed
	}
	w.stage.job.fail(verdict)
	return false
}

func (w *work) requeue() {
	w.group.queue.again = append(w.group.queue.again, w)
	w.stage.job.sched.newWork = true
	if w.group.kind == task.Reduce {
		w.stage.redoMissing()
	}
}

func (w *work) stopAttempt() {
	if a := w.attempt; a != nil {
		a.detach()
		a.executor.nudge()
	}
}

// verdict tells all of a task's failures once, with the details of the last.
func (w *work) verdict(what string, times int, where []string, last *fault.Error) *fault.Error {
	message := w.name() + " " + what
	if times > 1 {
		message += fmt.Sprintf(" %d times", times)
	}
	message += " (" + strings.Join(where, ", ") + ")"
	if last.Command == "" {
		message += ": " + last.Message
	}
	return retold(last, message)
}

func (w *work) name() string {
	name := "listing the input"
	if w.group.kind != task.List {
		name = task.Spec{Kind: w.group.kind, Index: w.index}.Name()
	}
	if len(w.stage.job.stages) > 1 {
		name += " of step " + w.stage.plan.Name
	}
	return name
}

func retold(failure *fault.Error, message string) *fault.Error {
	told := *failure
	told.Message = message
	return &told
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
