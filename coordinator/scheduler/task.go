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

// maxLosses caps the reruns that are not the task's fault. Without it, a task that crashes its executor would be retried
// forever. It is high enough that bad luck alone does not reach it.
const maxLosses = 8

// A task is one listing, map or reduce. It is queued, running, done, or in its stage's missing list.
type task struct {
	stage *stage
	group *group
	index int
	// weight is the task's share of its group's progress: for a map, the bytes of its split.
	weight int64

	// running holds the attempts that have not ended or been cancelled. past holds the others, in the order in which
	// they ended.
	running, past []*attempt
	// attempts is the highest attempt number so far.
	attempts int
	// winner is the latest successful attempt. A map keeps it during a rerun, because reducers may have fetched its output.
	winner *winner

	queued                          queueing
	done, loopInvariant, speculated bool
}

// A winner is a successful attempt, with its result.
type winner struct {
	*attempt
	digest   string
	parts    []plan.Part
	counters []contribution
	hotKey   protocol.KeyCount
	// withdrawnAt is the position in the map log where the output was withdrawn. executorLost is set if the only reason was
	// that its executor was lost.
	withdrawnAt  int
	executorLost bool
}

// ended handles the outcome of a running attempt. The class of its error decides whether the task is retried.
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
		// Retry about once on each executor and then give up, because full disks rarely clear by themselves.
		e.exclude(failure.Message)
		t.lost(a, failure, min(maxLosses, countFunc(e.sched.executors, (*executor).live)+1))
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

// succeeded records a successful attempt. It first adds to the outcome whatever depends on the executors' current
// state, so that replaying the journal needs none of that state.
func (t *task) succeeded(a *attempt, outcome protocol.AttemptOutcome) {
	var unavailable []int
	switch t.group.kind {
	case protocol.List:
		unavailable = t.stage.unavailableOutputs(outcome.Listing.PreviousIndex)
	case protocol.Map:
		outcome.Result.Counters = t.countLocality(a.executor, outcome.Result.Counters)
		fallthrough
	default:
		if outcome.Result.FirstSkipped != "" { // Earlier failures were due to bad lines, not to the executors.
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
	j.provenance.add(st, result)
	if result.UpToDate {
		if j.state == running {
			j.stop()
		}
		return
	}
	if t.group.kind == protocol.List {
		st.listed(outcome.Listing, unavailable) // listed also adds the counters of reused work, which are checked below.
		if failure := t.noteTaskFiles(); failure != nil {
			j.fail(failure)
		}
		if failure := j.checkCounters(maps.Keys(st.counters.round.sums), st.counters.round.users > 0); failure != nil {
			j.fail(failure)
		}
		if j.state == running && st.index == 0 && st.round == 1 && j.plan.Output.IfExists == plan.Update {
			j.advance() // The other stages have waited for this listing.
		}
		st.finishIfDone()
		return
	}

	t.winner.counters = st.counters.round.add(result.Counters)
	if !result.Reused { // Leave reused maps out of the timings: they are so fast that every other map would look like a straggler.
		t.group.timing.add(outcome.Took, t.inputSize(outcome.InputSize))
	}
	if st.listing.Entry.Key != "" {
		st.warnings.add(result.Warnings...)
	}
	st.noteFolders(result.Parts)
	t.checkSkipped(result)
	if failure := t.noteTaskFiles(); failure != nil {
		j.fail(failure)
	}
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
	t.done = done
	change := -1
	if done {
		t.group.queue.remove(t)
		change = 1
	}
	t.group.done += change
	t.group.doneWeight += int64(change) * t.weight
}

// failed counts a failure against the task, and retries it if it has attempts left. While a speculative attempt is still
// running, the job waits for that one's outcome.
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

// lost retries the task after an attempt ended through no fault of the task's.
func (t *task) lost(a *attempt, cause *fault.Error, limit int) {
	a.end(protocol.AttemptLost, JournalRecord{Kind: AttemptLost, Error: cause})
	t.countLoss(cause, limit)
	t.requeue()
}

func (a *attempt) failedOrLost() bool { return a.state == protocol.AttemptFailed || a.countsAsLoss() }

func (a *attempt) countsAsLoss() bool { return a.state == protocol.AttemptLost || a.withdrawn }

// countLoss fails the job if the task has been lost too often.
func (t *task) countLoss(cause *fault.Error, limit int) {
	j := t.stage.job
	t.stage.addLost(1)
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

// count returns the number of past attempts that match, and the distinct names of their executors.
func (t *task) count(matches func(*attempt) bool) (times int, where []string) {
	for _, a := range t.past {
		if !matches(a) {
			continue
		}
		times++
		if !slices.Contains(where, a.executor.name) {
			where = append(where, a.executor.name)
		}
	}
	return times, where
}

// requeue queues the task again, unless it is done, running or already queued.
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

// finalError summarizes all of a task's failures in one error, with the details of the last.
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
