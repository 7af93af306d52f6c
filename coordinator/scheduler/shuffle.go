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
	// logNudges is roughly how many times per stage reducers are nudged to fetch new map log entries. Their regular
	// heartbeats pick up the rest. The last map to finish always nudges them.
	logNudges = 64
)

// publish appends a map's output to the stage's map log, from which reducers learn what to fetch.
//
// The log is append-only, so an executor needs only a cursor into it. For example, [map0, map1, map0 withdrawn, map0] means
// that map 0's output was lost and recomputed. If the new output's digest differs (the mapper is not deterministic), every
// reducer assigned before the withdrawal restarts, so that the job never mixes the two versions.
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

// restartReducers reruns every reducer, finished or not, that may have fetched the output withdrawn at that position of the
// log. Tracking which ones really did would take memory in proportion to maps times reducers.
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
			t.winner.cause = "its result was dropped: a map that it had read ran again and printed something else"
			t.forgetWinner()
			st.addLost(1)
		}
		t.requeue()
	}
}

// withdraw marks a map's output as lost, in the map log. Call redoMissing afterwards.
func (st *stage) withdraw(t *task, cause *fault.Error, executorLost bool) {
	st.job.record(JournalRecord{Kind: OutputWithdrawn, Attempt: t.outputRecord(), Error: cause, ExecutorLost: executorLost})
	t.setDone(false)
	t.winner.withdrawn, t.winner.withdrawnAt, t.winner.executorLost = true, len(st.log), executorLost
	t.winner.cause = "its output was lost: " + cause.Message
	st.log = append(st.log, protocol.MapOutput{Map: t.index})
	st.missing = append(st.missing, t)
	t.countLoss(cause, maxLosses)
}

// reinstate puts back the output of an executor that has returned.
func (st *stage) reinstate(t *task) {
	st.job.record(JournalRecord{Kind: OutputReturned, Attempt: t.outputRecord()})
	t.stopAttempts()
	t.winner.withdrawn, t.winner.executorLost, t.winner.cause = false, false, ""
	t.setDone(true)
	st.addLost(-1)
	st.publish(t, nil)
}

func (st *stage) addLost(n int) { st.retries, st.lost = st.retries+n, st.lost+n }

// outputRecord describes the task's winning attempt, but with the task's round and index. An attempt that was carried
// over from an earlier round has other ones of its own.
func (t *task) outputRecord() AttemptRecord {
	described := t.winner.record()
	described.Round, described.Index = t.group.round, t.index
	return described
}

// outputsOn yields the maps whose latest output, withdrawn or not, was made on an executor.
func (st *stage) outputsOn(e *executor) iter.Seq[*task] {
	return func(yield func(*task) bool) {
		if st.state != executing || !st.shuffles() {
			return // Without a shuffle, map output is in the staging folder.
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

// redoMissing requeues the maps whose output is missing, if some reducer still has to fetch it.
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

// pages returns the map log entries that the executor's reducers need, starting at the executor's cursors.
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
		room -= len(unread)
		if len(unread) > 0 {
			pages = append(pages, protocol.MapLogPage{StageCursor: from, Entries: unread})
		}
	}
	return pages, more
}
