package scheduler

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// An attempt is one run of a task on an executor. It is wanted until it has a final state. After
// that it stays with its executor until a heartbeat shows that it has stopped.
type attempt struct {
	id       string
	work     *work
	executor *executor
	// round and index are its task's when it began. A steady map's output passes to later tasks.
	round, index, number int
	// logLength is the length of the stage's map log when the attempt was assigned.
	logLength int
	started   time.Time
	// waited is the time from started until it got a slot, and lasted until it ended. Each is zero before.
	waited, lasted time.Duration

	state protocol.AttemptState
	cause string
	// withdrawn says that it succeeded, but that its map output was then lost.
	withdrawn bool

	// underWay is nil once the executor no longer has the attempt.
	*underWay
}

// underWay is what matters of an attempt only while it may be running.
type underWay struct {
	// reported is the sequence of the last heartbeat that named the attempt.
	reported uint64
	progress protocol.AttemptProgress
	// ahead says that it was given beyond its executor's slots and has not been seen to hold one,
	// and recalled that the executor is asked to hand it back.
	ahead, recalled bool
	// straggles is when it was first found to be slow.
	straggles time.Time
}

func (w *work) startAttempt(e *executor) *attempt {
	st, s := w.stage, e.sched
	s.attempts++
	st.job.served = s.attempts
	a := w.newAttempt(e, protocol.AttemptID{
		ID:     fmt.Sprintf("%s.%d.%d", st.job.id, s.config.Epoch, s.attempts),
		Number: w.attempts + 1, LogLength: len(st.log),
	})
	e.hold(a)
	a.attach()
	return a
}

// newAttempt makes an attempt that is neither wanted nor held.
func (w *work) newAttempt(e *executor, ticket protocol.AttemptID) *attempt {
	w.attempts, w.stage.job.started = max(w.attempts, ticket.Number), true
	return &attempt{
		id: ticket.ID, work: w, executor: e, round: w.group.round, index: w.index, number: ticket.Number,
		logLength: ticket.LogLength, started: e.sched.now, state: protocol.AttemptStopped,
	}
}

func (a *attempt) wanted() bool { return a.state == protocol.AttemptRunning }

func (a *attempt) attach() {
	w := a.work
	w.group.queue.remove(w)
	a.state, w.running = protocol.AttemptRunning, append(w.running, a)
	w.group.running[a] = struct{}{}
}

func (a *attempt) detach(state protocol.AttemptState) {
	w := a.work
	a.state, w.running = state, slices.DeleteFunc(w.running, func(other *attempt) bool { return other == a })
	delete(w.group.running, a)
}

// end moves the attempt into its task's past, and records that.
func (a *attempt) end(state protocol.AttemptState, record Record) {
	a.detach(state)
	a.noteEnd(record.Outcome)
	if record.Error != nil {
		a.cause = record.Error.Message
	}
	// One that was given up, and then taken over, ends twice.
	w := a.work
	w.past = append(slices.DeleteFunc(w.past, func(other *attempt) bool { return other.id == a.id }), a)
	record.Attempt = a.describe()
	w.stage.job.record(record)
}

func (a *attempt) stop() {
	a.end(protocol.AttemptStopped, Record{Kind: AttemptStopped})
	a.executor.nudge()
}

// abandon stops an attempt that its executor is keeping from success.
func (a *attempt) abandon(cause *fault.Error) {
	a.executor.nudge()
	a.work.lost(a, cause, maxLosses)
}

// copying reports whether the attempt is a reduce that may not have all its input yet.
func (a *attempt) copying() bool {
	return a.work.group.kind == protocol.Reduce && a.progress.Phase != protocol.PhaseWaiting && a.progress.Phase != protocol.PhaseRunning
}

// needsSlot reports whether the attempt has a slot, or will want one without waiting for maps.
func (a *attempt) needsSlot() bool {
	return a.work.group.kind != protocol.List && (!a.copying() || a.work.stage.mapsDone())
}

func (a *attempt) ticket() protocol.AttemptID {
	st := a.work.stage
	return protocol.AttemptID{
		StageID: protocol.StageID{Job: st.job.id, Stage: st.index, Round: a.round},
		ID:      a.id, Kind: a.work.group.kind, Index: a.index, Number: a.number, LogLength: a.logLength,
	}
}

func (a *attempt) assignment() protocol.Assignment {
	w, st, j := a.work, a.work.stage, a.work.stage.job
	assignment := protocol.Assignment{
		AttemptID: a.ticket(), Plan: j.planName, Layout: st.found.Layout, ClusterSlots: max(j.sched.slots, 1),
		Staging: j.staging, Counters: st.counters.given, LoopInvariant: w.steady,
	}
	if w.group.kind == protocol.List {
		assignment.Results, assignment.Feedback = st.dataSets()
	} else {
		assignment.Maps, assignment.Reducers = len(st.maps.tasks), len(st.reduces.tasks)
	}
	return assignment
}

func (a *attempt) describe() AttemptRecord {
	e := a.executor
	return AttemptRecord{AttemptID: a.ticket(), Started: a.started, Waited: a.waited, Executor: e.name, Incarnation: e.incarnation, Address: e.machine.Address}
}
