package scheduler

import (
	"iter"
	"slices"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	// pageEntries keeps the map log entries of one message to about 250 KiB.
	pageEntries = 2048
	// logNudges is about how often, in a stage's life, reducers are nudged to read on in its log.
	// Between those times their regular heartbeats bring the news. The last map always nudges.
	logNudges = 64
)

// publish adds a map's output to the log. If it differs from the previous winner's, no reducer may
// mix the two.
func (st *stage) publish(t *task, previous *winner) {
	if previous != nil && previous.digest != t.winner.digest {
		st.restartReducers(previous.withdrawnAt)
	}
	st.log = append(st.log, protocol.MapOutput{Map: t.index, ID: t.winner.id, Address: t.winner.executor.machine.Address, Digest: t.winner.digest})
	if len(st.log) == 1 || st.mapsDone() {
		st.job.sched.tasksReady = true
	}
	if !st.mapsDone() && st.maps.done%(len(st.maps.tasks)/logNudges+1) != 0 {
		return
	}
	for _, reduce := range st.reduces.tasks {
		for _, a := range reduce.running {
			if a.copying() {
				a.executor.nudge()
			}
		}
	}
}

// restartReducers runs again every reducer, finished or not, that may have taken the output that
// the log withdraws at a position. Knowing which did take it would cost maps times reducers.
func (st *stage) restartReducers(withdrawnAt int) {
	st.cleanFrom = max(st.cleanFrom, withdrawnAt+1)
	for _, t := range st.reduces.tasks {
		for _, a := range slices.Clone(t.running) {
			if a.logLength < st.cleanFrom {
				a.stop()
			}
		}
		if t.done && t.winner.logLength < st.cleanFrom {
			t.setDone(false)
			t.forgetWinner()
			st.retries++
		}
		t.requeue()
	}
}

// withdraw takes a map's output out of the log. Call redoMissing next.
func (st *stage) withdraw(t *task, cause *fault.Error, executorLost bool) {
	st.job.record(JournalRecord{Kind: OutputWithdrawn, Attempt: t.outputRecord(), Error: cause, ExecutorLost: executorLost})
	t.setDone(false)
	t.winner.withdrawn, t.winner.withdrawnAt, t.winner.executorLost = true, len(st.log), executorLost
	st.log = append(st.log, protocol.MapOutput{Map: t.index})
	st.missing = append(st.missing, t)
	t.countLoss(cause, maxLosses)
}

// reinstate puts back the output of an executor that has returned.
func (st *stage) reinstate(t *task) {
	st.job.record(JournalRecord{Kind: OutputReturned, Attempt: t.outputRecord()})
	t.stopAttempts()
	t.winner.withdrawn, t.winner.executorLost = false, false
	t.setDone(true)
	st.retries--
	st.publish(t, nil)
}

// outputRecord names the task's winner by the task, which for a kept map is not where it began.
func (t *task) outputRecord() AttemptRecord {
	described := t.winner.record()
	described.Round, described.Index = t.group.round, t.index
	return described
}

// outputsOn yields the maps whose latest output, withdrawn or not, was made on an executor.
func (st *stage) outputsOn(e *executor) iter.Seq[*task] {
	return func(yield func(*task) bool) {
		if st.state != executing || !st.shuffles() {
			return // Without a shuffle, its maps' results are in the staging folder.
		}
		for _, t := range st.maps.tasks {
			if t.winner != nil && t.winner.executor == e && (!st.active() || !yield(t)) {
				return
			}
		}
	}
}

func (st *stage) withdrawAllOn(e *executor, cause *fault.Error) {
	for t := range st.outputsOn(e) {
		if t.done {
			st.withdraw(t, cause, !e.live())
		}
	}
	st.redoMissing()
}

// redoMissing runs the maps whose output is missing again, if some reducer has yet to copy.
func (st *stage) redoMissing() {
	if len(st.missing) == 0 || st.job.awaitsReports() || st.job.sched.replaying || !slices.ContainsFunc(st.reduces.tasks, (*task).needsMaps) {
		return
	}
	for _, t := range slices.Backward(st.missing) {
		t.requeue()
	}
	st.missing = nil
}

func (t *task) needsMaps() bool {
	return !t.done && (len(t.running) == 0 || slices.ContainsFunc(t.running, (*attempt).copying))
}

// pages continues the map logs that the executor's reducers read, from the cursors that it holds.
func (e *executor) pages(held []protocol.StageCursor) (pages []protocol.MapLogPage, more bool) {
	var seen []*stage
	room := pageEntries
	for _, a := range e.attempts {
		st := a.task.stage
		if !a.wanted() || !a.copying() || slices.Contains(seen, st) {
			continue
		}
		seen = append(seen, st)
		from := protocol.StageCursor{StageID: st.id()}
		if at := slices.IndexFunc(held, func(c protocol.StageCursor) bool { return c.StageID == from.StageID }); at >= 0 {
			from = held[at]
		}
		unread := st.log[min(from.Cursor, len(st.log)):]
		if len(unread) > room {
			unread, more = unread[:room], true
		}
		if room -= len(unread); len(unread) > 0 {
			pages = append(pages, protocol.MapLogPage{StageCursor: from, Entries: unread})
		}
	}
	return pages, more
}
