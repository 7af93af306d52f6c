package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// maxLosses caps the reruns that are not a task's own fault, or one that kills executors would
// never end. It is high enough that bad luck alone does not reach it.
const maxLosses = 8

// task is one task. It is queued, or running, or done, or is among its stage's missing.
type task struct {
	stage *stage
	group *group
	index int
	// weight is the task's share of its group's progress: for a map, the bytes of its split.
	weight int64

	// running holds the wanted attempts, and past those that have ended, in the order of that.
	running, past []*attempt
	// attempts is the highest number that one has had.
	attempts int
	// winner is the latest attempt to succeed. It still counts while a map is being run again,
	// since reducers may have its output.
	winner *winner

	queued                          queueing
	done, loopInvariant, speculated bool
}

// A winner is what is kept of an attempt that succeeded.
type winner struct {
	*attempt
	digest   string
	parts    []plan.Part
	counters []contribution
	hotKey   protocol.KeyCount
	// withdrawnAt is the position of the entry in the map log that withdraws the output, and away
	// says that only the loss of its executor did.
	withdrawnAt  int
	executorLost bool
}

// ended takes in the outcome of a wanted attempt.
func (t *task) ended(a *attempt, outcome *protocol.AttemptOutcome) {
	e, failure := a.executor, outcome.Error
	switch {
	case failure == nil:
		t.succeeded(a, *outcome)
	case failure.Class == fault.Killed && a.recalled:
		t.requeueRecalled(a)
	case failure.Class == fault.Failed:
		e.noteFailure(a)
		t.failed(a, failure)
	case failure.Class == fault.DiskFull:
		// Space may come free once, but there is no use in going round the same disks for long.
		e.exclude(failure.Message)
		t.lost(a, failure, min(maxLosses, e.sched.countLive()+1))
	case failure.Class == fault.LostInput, failure.Class == fault.Killed, failure.Class == fault.Unreachable:
		t.lost(a, failure, maxLosses)
	default:
		a.end(protocol.AttemptFailed, JournalRecord{Kind: AttemptFailed, Error: failure})
		t.stage.retries++
		if t.group.kind != protocol.List {
			failure = withMessage(failure, t.name()+": "+failure.Message)
		}
		t.stage.job.fail(failure)
	}
}

func (s *Scheduler) countLive() (n int) {
	for _, e := range s.executors {
		if e.live() {
			n++
		}
	}
	return n
}

// succeeded adds to an outcome what depends on the state of executors, so that its record stands alone.
func (t *task) succeeded(a *attempt, outcome protocol.AttemptOutcome) {
	var unavailable []int
	switch t.group.kind {
	case protocol.List:
		unavailable = t.stage.unavailableOutputs(outcome.Listing.PreviousIndex)
	case protocol.Map:
		outcome.Result.Counters = t.countLocality(a.executor, outcome.Result.Counters)
		fallthrough
	default:
		if outcome.Result.FirstSkipped != "" { // Where the task failed, its lines were at fault.
			a.executor.failed = nil
			break
		}
		t.updateHealth(a.executor)
		a.noteIfSlow(&outcome)
	}
	t.won(a, &outcome, unavailable)
}

func (t *task) won(a *attempt, outcome *protocol.AttemptOutcome, unavailable []int) {
	st, j, result := t.stage, t.stage.job, &outcome.Result
	a.end(protocol.AttemptSucceeded, JournalRecord{Kind: AttemptWon, Outcome: outcome, Unavailable: unavailable})
	t.stopAttempts()
	previous, users := t.winner, st.counters.round.users
	t.forgetWinner()
	t.winner = &winner{attempt: a, digest: result.Digest, parts: result.Parts, hotKey: result.HotKey}
	t.setDone(true)
	j.commandTime += result.CommandTime
	j.spent.Add(result.Spent)
	if !st.plan.Auxiliary {
		j.warnings.add(result.Warnings...)
	}
	if t.group.kind == protocol.List {
		st.listed(outcome.Listing, unavailable) // It brings the counters of work that is reused.
		if failure := j.checkCounters(maps.Keys(st.counters.round.sums), st.counters.round.users > 0); failure != nil {
			j.fail(failure)
		}
		st.finishIfDone()
		return
	}

	t.winner.counters = st.counters.round.add(result.Counters)
	if !result.Reused { // Or every map that does its work would seem slow.
		t.group.timing.add(outcome.Took, t.inputSize(outcome.InputSize))
	}
	if st.listing.Entry.Key != "" {
		st.warnings.add(result.Warnings...)
	}
	st.noteFolders(result.Parts)
	t.checkSkipped(result)
	switch failure := j.checkCounters(maps.Keys(result.Counters), st.counters.round.users > users); {
	case failure != nil:
		j.fail(failure)
	case len(st.folders) > plan.MaxOutputFolders:
		j.fail(fault.New(fault.Final, "the output%s has more than the limit of %d folders", st.ofStep(), plan.MaxOutputFolders))
	case t.group.kind == protocol.Map && st.shuffles():
		st.publish(t, previous)
	}
	st.finishIfDone()
}

func (t *task) forgetWinner() {
	if t.winner != nil {
		t.stage.counters.round.remove(t.winner.counters)
		t.winner = nil
	}
}

func (t *task) setDone(done bool) {
	change := 1
	if t.done = done; done {
		t.group.queue.remove(t)
	} else {
		change = -1
	}
	t.group.done += change
	t.group.doneWeight += int64(change) * t.weight
}

// failed charges the task with a failure, and tries again if it has attempts left. While another
// attempt runs, that one decides.
func (t *task) failed(a *attempt, failure *fault.Error) {
	j := t.stage.job
	a.end(protocol.AttemptFailed, JournalRecord{Kind: AttemptFailed, Error: failure})
	t.stage.retries++
	times, where := t.count(func(a *attempt) bool { return a.state == protocol.AttemptFailed })
	if times >= j.plan.Attempts && len(t.running) == 0 && !j.sched.replaying {
		j.fail(t.finalError("failed", times, where, failure))
		return
	}
	t.requeue()
}

// lost tries the task again after an attempt that ended through no fault of its own.
func (t *task) lost(a *attempt, cause *fault.Error, limit int) {
	a.end(protocol.AttemptLost, JournalRecord{Kind: AttemptLost, Error: cause})
	t.countLoss(cause, limit)
	t.requeue()
}

// failedOrLost reports whether the attempt let its task down.
func (a *attempt) failedOrLost() bool { return a.state == protocol.AttemptFailed || a.countsAsLoss() }

func (a *attempt) countsAsLoss() bool { return a.state == protocol.AttemptLost || a.withdrawn }

// countLoss fails the job if the task has been lost too often.
func (t *task) countLoss(cause *fault.Error, limit int) {
	j := t.stage.job
	t.stage.retries++
	times, where := t.count((*attempt).countsAsLoss)
	if times < limit || len(t.running) > 0 || j.sched.replaying {
		return
	}
	final := t.finalError("was lost", times, where, cause)
	if cause.Class == fault.DiskFull {
		final = t.finalError("ran out of disk space", times, where, cause)
	} else {
		final.Class = fault.Failed
	}
	j.fail(final)
}

// count tells how many of the task's past attempts match, and names their executors, each once.
func (t *task) count(matches func(*attempt) bool) (times int, where []string) {
	for _, a := range t.past {
		if !matches(a) {
			continue
		}
		if times++; !slices.Contains(where, a.executor.name) {
			where = append(where, a.executor.name)
		}
	}
	return times, where
}

// requeue has the task run again, unless that is in hand.
func (t *task) requeue() {
	if t.done || len(t.running) > 0 || t.queued != notQueued {
		return
	}
	t.speculated = false
	t.group.queue.add(t)
	t.stage.job.sched.tasksReady = true
	if t.group.kind == protocol.Reduce {
		t.stage.redoMissing()
	}
}

func (t *task) stopAttempts() {
	for len(t.running) > 0 {
		t.running[0].stop()
	}
}

// finalError tells all of a task's failures once, with the details of the last.
func (t *task) finalError(what string, times int, where []string, last *fault.Error) *fault.Error {
	message := t.name() + " " + what
	if times > 1 {
		message += fmt.Sprintf(" %d times", times)
	}
	message += " (" + strings.Join(where, ", ") + ")"
	if last.Command == "" {
		message += ": " + last.Message
	}
	return withMessage(last, message)
}

func (t *task) name() string {
	name := "listing the input"
	if t.group.kind != protocol.List {
		name = protocol.TaskName(t.group.kind, t.index)
	}
	name += t.stage.ofStep()
	if t.stage.loop != nil {
		name += fmt.Sprintf(" in round %d", t.group.round)
	}
	return name
}

func withMessage(failure *fault.Error, message string) *fault.Error {
	changed := *failure
	changed.Message = message
	return &changed
}
