package sched

import (
	"fmt"
	"time"

	"sluice/internal/task"
	"sluice/internal/wire"
)

// An attempt is one run of a task on an executor. It is wanted while it is its task's attempt.
// After that it stays with its executor until a heartbeat shows that it has stopped.
type attempt struct {
	id       string
	work     *work
	executor *executor
	number   int
	// logLength is the length of the stage's map log when the attempt was assigned.
	logLength int

	// reported is the sequence of the last heartbeat that named the attempt.
	reported uint64
	progress task.Report
	// unreached is when a reduce last complained of each server.
	unreached map[*executor]time.Time
}

func (w *work) startAttempt(e *executor) {
	j := w.stage.job
	j.attempts++
	j.live++
	w.attempts++
	w.attempt = &attempt{
		id:        fmt.Sprintf("%s.%d.%d", j.id, j.sched.config.Epoch, j.attempts),
		work:      w,
		executor:  e,
		number:    w.attempts,
		logLength: len(w.stage.log),
	}
	w.group.running[w.attempt] = struct{}{}
	e.attempts = append(e.attempts, w.attempt)
}

func (a *attempt) wanted() bool { return a.work.attempt == a }

// detach makes the attempt unwanted, and reports whether it was wanted.
func (a *attempt) detach() bool {
	if !a.wanted() {
		return false
	}
	a.work.attempt = nil
	delete(a.work.group.running, a)
	return true
}

// copying reports whether the attempt is a reduce that may not have all its input yet.
func (a *attempt) copying() bool {
	return a.work.group.kind == task.Reduce && a.progress.Phase != task.Waiting && a.progress.Phase != task.Running
}

func (a *attempt) assignment() wire.Assignment {
	w, st, j := a.work, a.work.stage, a.work.stage.job
	return wire.Assignment{
		StageID: st.id(), ID: a.id, Kind: w.group.kind, Index: w.index, Number: a.number,
		Plan: j.planName, Layout: st.layout, ClusterSlots: j.sched.slots,
		Maps: len(st.maps.tasks), Reducers: len(st.reduces.tasks),
		Staging: j.staging, Counters: j.stageCounters, LogLength: a.logLength,
	}
}

func (a *attempt) describe() AttemptRecord {
	w, e := a.work, a.executor
	return AttemptRecord{
		ID: a.id, Stage: w.stage.index, Kind: w.group.kind, Index: w.index, Number: a.number,
		LogLength: a.logLength, Executor: e.name, Incarnation: e.incarnation, Address: e.address,
	}
}
