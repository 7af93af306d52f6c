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
func (st *stage) publish(w *work, previous *winner) {
	if previous != nil && previous.digest != w.winner.digest {
		st.restartReducers(previous.withdrawnAt)
	}
	st.log = append(st.log, protocol.MapOutput{Map: w.index, ID: w.winner.id, Address: w.winner.executor.machine.Address, Digest: w.winner.digest})
	if len(st.log) == 1 || st.mapsDone() {
		st.job.sched.newWork = true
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
	for _, w := range st.reduces.tasks {
		for _, a := range slices.Clone(w.running) {
			if a.logLength < st.cleanFrom {
				a.stop()
			}
		}
		if w.done && w.winner.logLength < st.cleanFrom {
			w.setDone(false)
			w.forgetWinner()
			st.retries++
		}
		w.requeue()
	}
}

// withdraw takes a map's output out of the log. Call redoMissing next.
func (st *stage) withdraw(w *work, cause *fault.Error, away bool) {
	st.job.record(Record{Kind: OutputWithdrawn, Attempt: w.describeOutput(), Error: cause, Away: away})
	w.setDone(false)
	w.winner.withdrawn, w.winner.withdrawnAt, w.winner.away = true, len(st.log), away
	st.log = append(st.log, protocol.MapOutput{Map: w.index})
	st.missing = append(st.missing, w)
	w.countLoss(cause, maxLosses)
}

// reinstate puts back the output of an executor that has returned.
func (st *stage) reinstate(w *work) {
	st.job.record(Record{Kind: OutputReturned, Attempt: w.describeOutput()})
	w.stopAttempts()
	w.winner.withdrawn, w.winner.away = false, false
	w.setDone(true)
	st.retries--
	st.publish(w, nil)
}

// describeOutput names the task's winner by the task, which for a kept map is not where it began.
func (w *work) describeOutput() AttemptRecord {
	described := w.winner.describe()
	described.Round, described.Index = w.group.round, w.index
	return described
}

// outputsOn yields the maps whose latest output, withdrawn or not, was made on an executor.
func (st *stage) outputsOn(e *executor) iter.Seq[*work] {
	return func(yield func(*work) bool) {
		if st.state != working || !st.shuffles() {
			return // Without a shuffle, its maps' results are in the staging folder.
		}
		for _, w := range st.maps.tasks {
			if w.winner != nil && w.winner.executor == e && (!st.active() || !yield(w)) {
				return
			}
		}
	}
}

func (st *stage) withdrawAllOn(e *executor, cause *fault.Error) {
	for w := range st.outputsOn(e) {
		if w.done {
			st.withdraw(w, cause, !e.live())
		}
	}
	st.redoMissing()
}

// redoMissing runs the maps whose output is missing again, if some reducer has yet to copy.
func (st *stage) redoMissing() {
	if len(st.missing) == 0 || st.job.held() || st.job.sched.replaying || !slices.ContainsFunc(st.reduces.tasks, (*work).needsMaps) {
		return
	}
	for _, w := range slices.Backward(st.missing) {
		w.requeue()
	}
	st.missing = nil
}

func (w *work) needsMaps() bool {
	return !w.done && (len(w.running) == 0 || slices.ContainsFunc(w.running, (*attempt).copying))
}

// pages continues the map logs that the executor's reducers read, from the cursors that it holds.
func (e *executor) pages(held []protocol.StageCursor) (pages []protocol.MapLogPage, more bool) {
	var seen []*stage
	room := pageEntries
	for _, a := range e.attempts {
		st := a.work.stage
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
