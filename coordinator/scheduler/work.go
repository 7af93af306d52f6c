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

// work is one task. It is queued, or running, or done, or is among its stage's missing.
type work struct {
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

	queued                 queueing
	done, steady, backedUp bool
}

// A winner is what is kept of an attempt that succeeded.
type winner struct {
	*attempt
	digest   string
	parts    []plan.Part
	counters []tallied
	heaviest protocol.KeyCount
	// withdrawnAt is the position of the entry in the map log that withdraws the output, and away
	// says that only the loss of its executor did.
	withdrawnAt int
	away        bool
}

// ended takes in the outcome of a wanted attempt.
func (w *work) ended(a *attempt, outcome *protocol.AttemptOutcome) {
	e, failure := a.executor, outcome.Error
	switch {
	case failure == nil:
		w.succeeded(a, *outcome)
	case failure.Class == fault.Killed && a.recalled:
		w.takeBack(a)
	case failure.Class == fault.Failed:
		e.noteFailure(a)
		w.failed(a, failure)
	case failure.Class == fault.DiskFull:
		// Space may come free once, but there is no use in going round the same disks for long.
		e.bench(failure.Message)
		w.lost(a, failure, min(maxLosses, e.sched.countLive()+1))
	case failure.Class == fault.LostInput, failure.Class == fault.Killed, failure.Class == fault.Unreachable:
		w.lost(a, failure, maxLosses)
	default:
		a.end(protocol.AttemptFailed, Record{Kind: AttemptFailed, Error: failure})
		w.stage.retries++
		if w.group.kind != protocol.List {
			failure = retold(failure, w.name()+": "+failure.Message)
		}
		w.stage.job.fail(failure)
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
func (w *work) succeeded(a *attempt, outcome protocol.AttemptOutcome) {
	var unheld []int
	switch w.group.kind {
	case protocol.List:
		unheld = w.stage.unheld(outcome.Listing.PreviousIndex)
	case protocol.Map:
		outcome.Result.Counters = w.countLocality(a.executor, outcome.Result.Counters)
		fallthrough
	default:
		if outcome.Result.FirstSkipped != "" { // Where the task failed, its lines were at fault.
			a.executor.failed = nil
			break
		}
		w.judge(a.executor)
		a.noteIfSlow(&outcome)
	}
	w.won(a, &outcome, unheld)
}

func (w *work) won(a *attempt, outcome *protocol.AttemptOutcome, unheld []int) {
	st, j, result := w.stage, w.stage.job, &outcome.Result
	a.end(protocol.AttemptSucceeded, Record{Kind: AttemptWon, Outcome: outcome, Unheld: unheld})
	w.stopAttempts()
	previous, users := w.winner, st.counters.round.users
	w.forgetWinner()
	w.winner = &winner{attempt: a, digest: result.Digest, parts: result.Parts, heaviest: result.HotKey}
	w.setDone(true)
	j.commandTime += result.CommandTime
	j.spent.Add(result.Spent)
	if !st.plan.Auxiliary {
		j.warnings.add(result.Warnings...)
	}
	if w.group.kind == protocol.List {
		st.listed(outcome.Listing, unheld) // It brings the counters of work that is reused.
		if failure := j.checkCounters(maps.Keys(st.counters.round.sums), st.counters.round.users > 0); failure != nil {
			j.fail(failure)
		}
		st.finishIfDone()
		return
	}

	w.winner.counters = st.counters.round.add(result.Counters)
	if !result.Reused { // Or every map that does its work would seem slow.
		w.group.pace.add(outcome.Took, w.inputSize(outcome.InputSize))
	}
	if st.found.Entry.Key != "" {
		st.warnings.add(result.Warnings...)
	}
	st.noteFolders(result.Parts)
	w.checkSkipped(result)
	switch failure := j.checkCounters(maps.Keys(result.Counters), st.counters.round.users > users); {
	case failure != nil:
		j.fail(failure)
	case len(st.folders) > plan.MaxOutputFolders:
		j.fail(fault.New(fault.Final, "the output%s has more than the limit of %d folders", st.ofStep(), plan.MaxOutputFolders))
	case w.group.kind == protocol.Map && st.shuffles():
		st.publish(w, previous)
	}
	st.finishIfDone()
}

func (w *work) forgetWinner() {
	if w.winner != nil {
		w.stage.counters.round.remove(w.winner.counters)
		w.winner = nil
	}
}

func (w *work) setDone(done bool) {
	change := 1
	if w.done = done; done {
		w.group.queue.remove(w)
	} else {
		change = -1
	}
	w.group.done += change
	w.group.doneWeight += int64(change) * w.weight
}

// failed charges the task with a failure, and tries again if it has attempts left. While another
// attempt runs, that one decides.
func (w *work) failed(a *attempt, failure *fault.Error) {
	j := w.stage.job
	a.end(protocol.AttemptFailed, Record{Kind: AttemptFailed, Error: failure})
	w.stage.retries++
	times, where := w.count(func(a *attempt) bool { return a.state == protocol.AttemptFailed })
	if times >= j.plan.Attempts && len(w.running) == 0 && !j.sched.replaying {
		j.fail(w.verdict("failed", times, where, failure))
		return
	}
	w.requeue()
}

// lost tries the task again after an attempt that ended through no fault of its own.
func (w *work) lost(a *attempt, cause *fault.Error, limit int) {
	a.end(protocol.AttemptLost, Record{Kind: AttemptLost, Error: cause})
	w.countLoss(cause, limit)
	w.requeue()
}

// setback reports whether the attempt let its task down.
func (a *attempt) setback() bool { return a.state == protocol.AttemptFailed || a.countsAsLoss() }

func (a *attempt) countsAsLoss() bool { return a.state == protocol.AttemptLost || a.withdrawn }

// countLoss fails the job if the task has been lost too often.
func (w *work) countLoss(cause *fault.Error, limit int) {
	j := w.stage.job
	w.stage.retries++
	times, where := w.count((*attempt).countsAsLoss)
	if times < limit || len(w.running) > 0 || j.sched.replaying {
		return
	}
	verdict := w.verdict("was lost", times, where, cause)
	if cause.Class == fault.DiskFull {
		verdict = w.verdict("ran out of disk space", times, where, cause)
	} else {
		verdict.Class = fault.Failed
	}
	j.fail(verdict)
}

// count tells how many of the task's past attempts match, and names their executors, each once.
func (w *work) count(matches func(*attempt) bool) (times int, where []string) {
	for _, a := range w.past {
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
func (w *work) requeue() {
	if w.done || len(w.running) > 0 || w.queued != notQueued {
		return
	}
	w.backedUp = false
	w.group.queue.add(w)
	w.stage.job.sched.newWork = true
	if w.group.kind == protocol.Reduce {
		w.stage.redoMissing()
	}
}

func (w *work) stopAttempts() {
	for len(w.running) > 0 {
		w.running[0].stop()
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
	if w.group.kind != protocol.List {
		name = protocol.TaskName(w.group.kind, w.index)
	}
	name += w.stage.ofStep()
	if w.stage.loop != nil {
		name += fmt.Sprintf(" in round %d", w.group.round)
	}
	return name
}

func retold(failure *fault.Error, message string) *fault.Error {
	told := *failure
	told.Message = message
	return &told
}
