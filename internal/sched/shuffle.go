package sched

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/task"
	"sluice/internal/wire"
)

const (
	// pageEntries keeps the map log entries of one message to about 250 KiB.
	pageEntries = 2048
	// logNudges is about how often, in a stage's life, reducers are nudged to read on in its log.
	// Between those times their regular heartbeats bring the news. The last map always nudges.
	logNudges = 64
	// patience is how long one executor must fail to reach an output before that is acted on. It
	// lets a brief fault pass, and a dead server be found out by its silence.
	patience = 15 * time.Second
)

// A suspicion is the first complaint that a map's output is out of reach.
type suspicion struct {
	by    *executor
	since time.Time
}

// publish adds a map's new output to the log. If it differs from the previous winner's, no
// reducer may mix the two.
func (st *stage) publish(w *work, previous *winner) {
	if previous != nil && previous.digest != w.winner.digest {
		st.restartReducers(previous.withdrawnAt)
	}
	st.log = append(st.log, task.MapOutput{Map: w.index, ID: w.winner.id, Address: w.winner.executor.address})
	if len(st.log) == 1 {
		st.job.sched.newWork = true
	}
	if maps := &st.maps; maps.done == len(maps.tasks) || maps.done%(len(maps.tasks)/logNudges+1) == 0 {
		for _, reduce := range st.reduces.tasks {
			if a := reduce.attempt; a != nil && a.copying() {
				a.executor.nudge()
			}
		}
	}
}

// restartReducers runs again every reducer, finished or not, that may have taken the output that
// the log withdraws at a position. Knowing which did take it would cost maps times reducers.
func (st *stage) restartReducers(withdrawnAt int) {
	for _, w := range st.reduces.tasks {
		switch {
		case w.attempt != nil && w.attempt.logLength <= withdrawnAt:
			w.stopAttempt()
		case w.done && w.winner.logLength <= withdrawnAt:
			w.setDone(false)
			w.forgetWinner()
		default:
			continue
		}
		st.retries++
		w.requeue()
	}
}

// withdraw takes a map's output out of the log. Call redoMissing next.
func (st *stage) withdraw(w *work, cause *fault.Error) {
	st.job.record(Record{Kind: OutputWithdrawn, Attempt: w.winner.describe(), Error: cause})
	w.setDone(false)
	w.winner.withdrawnAt = len(st.log)
	st.log = append(st.log, task.MapOutput{Map: w.index})
	if w.countLoss(w.winner.executor, cause, maxLosses) {
		st.missing = append(st.missing, w)
	}
}

func (st *stage) withdrawAllOn(e *executor, cause *fault.Error) {
	if !st.shuffles() {
		return // Its maps' results are in the staging folder.
	}
	for _, w := range st.maps.tasks {
		if w.done && w.winner.executor == e && st.active() {
			st.withdraw(w, cause)
		}
	}
	st.redoMissing()
}

// redoMissing runs the maps whose output is missing again, if some reducer has yet to copy.
func (st *stage) redoMissing() {
	if len(st.missing) == 0 || !slices.ContainsFunc(st.reduces.tasks, (*work).needsMaps) {
		return
	}
	for _, w := range st.missing {
		w.requeue()
	}
	st.missing = nil
}

func (w *work) needsMaps() bool { return !w.done && (w.attempt == nil || w.attempt.copying()) }

// complain weighs a reducer's complaint. An output that is gone, or that two executors cannot
// reach, is made again. So is one that a single executor keeps failing to reach, unless the reducer
// fails against other servers too: then it is the reducer that moves.
func (a *attempt) complain(complaint wire.Complaint) {
	st, now := a.work.stage, a.executor.sched.now
	index := complaint.Output.Map
	if index < 0 || index >= len(st.maps.tasks) {
		return
	}
	w := st.maps.tasks[index]
	if !w.done || w.winner.id != complaint.Output.ID {
		return // Withdrawn already.
	}
	if w.winner.suspicion == nil {
		w.winner.suspicion = &suspicion{a.executor, now}
	}
	server, first := w.winner.executor, w.winner.suspicion
	cause := fault.New(fault.Unreachable, "%s could not copy from %s: %s", a.executor.name, server.name, complaint.Cause)
	if !complaint.Gone && first.by == a.executor {
		cutOff := a.failedToReach(server, now)
		if now.Sub(first.since) < patience {
			return
		}
		if cutOff {
			w.winner.suspicion = nil
			a.work.stopAttempt()
			a.work.lost(a, cause, maxLosses)
			return
		}
	}
	st.withdraw(w, cause)
	st.redoMissing()
}

// failedToReach notes a complaint of a server, and reports whether another was complained of lately.
func (a *attempt) failedToReach(server *executor, now time.Time) bool {
	if a.unreached == nil {
		a.unreached = map[*executor]time.Time{}
	}
	a.unreached[server] = now
	for other, when := range a.unreached {
		if other != server && now.Sub(when) < patience/2 {
			return true
		}
	}
	return false
}

// pages continues the map logs that the executor's reducers read, from the cursors that it holds.
func (e *executor) pages(held []wire.StageCursor) (pages []wire.Page, more bool) {
	var seen []*stage
	room := pageEntries
	for _, a := range e.attempts {
		st := a.work.stage
		if !a.wanted() || !a.copying() || slices.Contains(seen, st) {
			continue
		}
		seen = append(seen, st)
		from := wire.StageCursor{StageID: st.id()}
		if at := slices.IndexFunc(held, func(c wire.StageCursor) bool { return c.StageID == from.StageID }); at >= 0 {
			from = held[at]
		}
		unread := st.log[min(from.Cursor, len(st.log)):]
		if len(unread) > room {
			unread, more = unread[:room], true
		}
		if room -= len(unread); len(unread) > 0 {
			pages = append(pages, wire.Page{StageCursor: from, Entries: unread})
		}
	}
	return pages, more
}
