package scheduler

import (
	"cmp"
	"slices"

	"sluice/internal/protocol"
)

// assign gives the executor all the tasks that it has room for.
func (e *executor) assign() {
	for t := e.nextTask(); t != nil; t = e.nextTask() {
		ahead := t.group.kind == protocol.Map && e.busy() >= e.machine.Slots
		t.speculated = t.speculated || len(t.running) > 0
		t.startAttempt(e).ahead = ahead
	}
}

// nudgeIdle nudges the executors that a heartbeat would bring a task.
func (s *Scheduler) nudgeIdle() {
	for _, e := range s.executors {
		if !e.nudged && e.nextTask() != nil {
			e.nudge()
		}
	}
}

// nextTask returns the task that the executor should start next, or nil.
func (e *executor) nextTask() *task {
	if !e.schedulable {
		return nil
	}
	if t := e.pickAcrossJobs(e.nextSlotlessTask); t != nil {
		return t
	}
	// The job whose turn it is gets the next slot, even if only another could queue work ahead.
	spare := e.machine.Slots - e.busy()
	t := e.pickAcrossJobs(func(st *stage) *task { return e.nextSlotTask(st, spare > 0) })
	if t == nil || spare+t.group.queueAheadLimit(e) <= 0 {
		return nil
	}
	return t
}

// pickAcrossJobs returns what pick finds in the job with the best claim.
func (e *executor) pickAcrossJobs(pick func(*stage) *task) (best *task) {
	for _, j := range e.sched.jobs {
		if j.awaitsReports() || j.atCap() || (best != nil && compareJobs(j, best.stage.job) >= 0) {
			continue
		}
		if t := j.pickAcrossStages(pick); t != nil {
			best = t
		}
	}
	return best
}

// pickAcrossStages returns what pick finds in the stage that has the fewest slots.
func (j *job) pickAcrossStages(pick func(*stage) *task) (best *task) {
	for _, st := range j.stages {
		if !st.active() || (best != nil && st.slotsHeld() >= best.stage.slotsHeld()) {
			continue
		}
		if t := pick(st); t != nil {
			best = t
		}
	}
	return best
}

// compareJobs puts first the job of higher priority, then the one with fewer slots, and then the
// one that has waited longer for a turn.
func compareJobs(a, b *job) int {
	return cmp.Or(cmp.Compare(b.plan.Priority, a.plan.Priority), cmp.Compare(a.slotsHeld(), b.slotsHeld()), cmp.Compare(a.lastAssigned, b.lastAssigned))
}

func (j *job) slotsHeld() (held int) {
	for _, st := range j.stages {
		held += st.slotsHeld()
	}
	return held
}

func (st *stage) slotsHeld() int {
	if st.mapsDone() {
		return len(st.reduces.running)
	}
	return len(st.maps.running)
}

func (j *job) atCap() bool { return j.plan.MaxRunning > 0 && j.live >= j.plan.MaxRunning }

func (e *executor) busy() int { return e.count((*attempt).needsSlot) }

func (e *executor) count(matches func(*attempt) bool) (n int) {
	for _, a := range e.attempts {
		if matches(a) {
			n++
		}
	}
	return n
}

// nextSlotlessTask returns a task that takes no slot: a listing, or a reduce that can copy while maps run.
// So reducers never keep out the maps that they wait for. Each kind has a limit of its own.
func (e *executor) nextSlotlessTask(st *stage) *task {
	g, slots := st.list, e.machine.Slots
	if st.state == executing {
		g = st.reduces
	}
	if g.queue.length == 0 {
		return nil
	}
	sameKind := e.count(func(a *attempt) bool { return a.task.group.kind == g.kind })
	if g.kind == protocol.List {
		if sameKind >= slots {
			return nil
		}
		return g.queue.next(e, true)
	}
	// Under a cap, a reducer that waited would take a map's place.
	if len(st.log) == 0 || st.mapsDone() || st.job.plan.MaxRunning > 0 || sameKind >= slots {
		return nil
	}
	return e.reduceWithinShare(st)
}

// nextSlotTask returns a task for the executor's next slot. Idle says that the slot is free now.
func (e *executor) nextSlotTask(st *stage, idle bool) *task {
	if st.state != executing {
		return nil
	}
	if !st.mapsDone() {
		return cmp.Or(st.maps.queue.next(e, idle), st.maps.nextSpeculative(e))
	}
	return cmp.Or(e.reduceWithinShare(st), st.reduces.nextSpeculative(e))
}

// reduceWithinShare gives the executor no more than its share of a stage's reducers at once, or
// the first to ask would take them all.
func (e *executor) reduceWithinShare(st *stage) *task {
	g := st.reduces
	if g.queue.length == 0 || e.count(func(a *attempt) bool { return a.task.group == g })*e.sched.slots >= len(g.tasks)*e.machine.Slots {
		return nil
	}
	return g.queue.next(e, true)
}

// makeRoomForMaps stops a reducer that waits for maps which the job's cap keeps from running.
func (st *stage) makeRoomForMaps() {
	if !st.job.atCap() || st.maps.queue.length == 0 || len(st.maps.running) > 0 || st.job.live > st.job.wantedAttempts() {
		return
	}
	for _, t := range slices.Backward(st.reduces.tasks) {
		if at := slices.IndexFunc(t.running, (*attempt).copying); at >= 0 {
			t.running[at].stop()
			t.requeue()
			return
		}
	}
}

func (j *job) wantedAttempts() (n int) {
	for _, st := range j.stages {
		for _, g := range st.groups() {
			n += len(g.running)
		}
	}
	return n
}
