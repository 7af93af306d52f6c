package scheduler

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// An attempt is one run of a task on an executor. It is "wanted" while the scheduler would use its result, that is,
// while its state is AttemptRunning. After it is cancelled or lost, it is tracked until a heartbeat shows that it has
// stopped.
type attempt struct {
	id       string
	task     *task
	executor *executor
	// round and index identify the task that the attempt was started for. That may not be its present task, because
	// later rounds can reuse the attempt of a loop-invariant map.
	round, index, number int
	// logLength is the length of the stage's map log when the attempt was assigned.
	logLength int
	started   time.Time
	// waited is the time from the attempt's assignment until it got a slot. The field `lasted` runs until it ended. Each
	// is zero until it is known.
	waited, lasted time.Duration

	state protocol.AttemptState
	// cause says why the attempt did not succeed, or why the result of one that did was lost later.
	cause string
	// partition is what a reduce that has not won last reported of its input.
	partition *protocol.PartitionSize
	// withdrawn is set if the attempt succeeded, but its map output was lost later.
	withdrawn bool

	// liveState is nil once the attempt has stopped on its executor.
	*liveState
}

// liveState holds the fields that an attempt needs only while it may be running.
type liveState struct {
	// reported is the sequence number of the last heartbeat that listed the attempt.
	reported uint64
	progress protocol.AttemptProgress
	// reserved is what it holds, or will hold, on its executor.
	reserved protocol.Resources
	// ahead is set while the attempt is queued on its executor without a slot (see queueahead.go), and recalled once the
	// executor has been asked to give it back.
	ahead, recalled bool
	// slowSince is when the attempt first counted as a straggler.
	slowSince time.Time
}

func (t *task) startAttempt(e *executor) *attempt {
	st, s := t.stage, e.sched
	s.attempts++
	st.job.lastAssigned, st.lastAssigned = s.attempts, s.attempts
	a := t.newAttempt(e, protocol.AttemptID{
		ID:     fmt.Sprintf("%s.%d.%d", st.job.id, s.config.Epoch, s.attempts),
		Number: t.attempts + 1, LogLength: len(st.log),
	})
	e.track(a)
	a.attach()
	return a
}

// newAttempt creates an attempt that is neither wanted nor tracked yet.
func (t *task) newAttempt(e *executor, id protocol.AttemptID) *attempt {
	t.attempts, t.stage.job.started = max(t.attempts, id.Number), true
	return &attempt{
		id: id.ID, task: t, executor: e, round: t.group.round, index: t.index, number: id.Number,
		logLength: id.LogLength, started: e.sched.now, state: protocol.AttemptStopped,
	}
}

func (a *attempt) wanted() bool { return a.state == protocol.AttemptRunning }

func (a *attempt) attach() {
	t := a.task
	t.group.queue.remove(t)
	a.state, t.running = protocol.AttemptRunning, append(t.running, a)
	t.group.running[a], t.group.reserved = struct{}{}, t.group.reserved.Plus(a.reserved)
}

func (a *attempt) detach(state protocol.AttemptState) {
	t := a.task
	if a.wanted() {
		t.group.reserved = t.group.reserved.Minus(a.reserved)
	}
	a.state, t.running = state, slices.DeleteFunc(t.running, func(other *attempt) bool { return other == a })
	delete(t.group.running, a)
}

// end moves the attempt to its task's past attempts, and journals the record.
func (a *attempt) end(state protocol.AttemptState, record JournalRecord) {
	a.detach(state)
	a.noteEnd(record.Outcome)
	if state == protocol.AttemptSucceeded {
		a.partition = nil // The outcome has exact figures.
	}
	if record.Error != nil {
		a.cause = record.Error.Summary()
	}
	// An attempt that was lost and then adopted ends twice, so drop any earlier entry.
	t := a.task
	t.past = append(slices.DeleteFunc(t.past, func(other *attempt) bool { return other.id == a.id }), a)
	record.Attempt = a.record()
	t.stage.job.record(record)
}

func (a *attempt) stop() {
	a.end(protocol.AttemptStopped, JournalRecord{Kind: AttemptStopped})
	a.executor.nudge()
}

// abandon stops an attempt that cannot succeed on its executor, and requeues the task.
func (a *attempt) abandon(cause *fault.Error) {
	a.executor.nudge()
	a.task.lost(a, cause, maxLosses)
}

// copying reports whether the attempt is a reduce that may not have all its input yet.
func (a *attempt) copying() bool {
	return a.task.group.kind == protocol.Reduce && a.progress.Phase != protocol.PhaseWaiting && a.progress.Phase != protocol.PhaseRunning
}

// needsSlot reports whether the attempt has a slot, or will want one without waiting for maps.
func (a *attempt) needsSlot() bool {
	return a.task.group.kind != protocol.List && (!a.copying() || a.task.stage.mapsDone())
}

func (a *attempt) hasSlot() bool { return a.progress.Phase == protocol.PhaseRunning }

// runningFor returns how long the attempt has had its slot.
func (a *attempt) runningFor() time.Duration {
	if !a.hasSlot() {
		return 0
	}
	return a.progress.Elapsed + a.executor.sched.now.Sub(a.executor.lastHeartbeat)
}

func (a *attempt) attemptID() protocol.AttemptID {
	st := a.task.stage
	return protocol.AttemptID{
		StageID: protocol.StageID{Job: st.job.id, Stage: st.index, Round: a.round},
		ID:      a.id, Kind: a.task.group.kind, Index: a.index, Number: a.number, LogLength: a.logLength,
	}
}

func (a *attempt) assignment() protocol.Assignment {
	t, st, j := a.task, a.task.stage, a.task.stage.job
	assignment := protocol.Assignment{
		AttemptID: a.attemptID(), Plan: j.planName, Layout: st.listing.Layout, ClusterSlots: max(j.sched.offer.CPUs, 1),
		Staging: j.staging, Counters: st.counters.given, LoopInvariant: t.loopInvariant,
	}
	if t.group.kind == protocol.List {
		assignment.Results, assignment.Feedback = st.inputBlobs()
		assignment.MapsAtOnce, assignment.ClusterGrowing = st.capped(st.mapNeed.supply().tasks), st.clusterGrowing()
	} else {
		assignment.Maps, assignment.Reducers = len(st.maps.tasks), len(st.reduces.tasks)
		assignment.Wants, assignment.Threads, assignment.Preempted = t.group.need.wants(a.executor), a.threads(), t.timesPreempted()
	}
	return assignment
}

func (a *attempt) record() AttemptRecord {
	e := a.executor
	return AttemptRecord{
		AttemptID: a.attemptID(), Started: a.started, Waited: a.waited, Lasted: a.lasted, Partition: a.partition,
		Executor: e.name, Incarnation: e.incarnation, Address: e.machine.Address,
	}
}
