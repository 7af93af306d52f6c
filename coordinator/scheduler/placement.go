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

// nudgeIdle nudges each executor for which a task is waiting.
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
	// Jobs take turns strictly. If the job whose turn it is may not queue a task beyond the executor's slots, the
	// executor gets nothing, and no other job takes the turn.
	spare := e.machine.Slots - e.busy()
	t := e.pickAcrossJobs(func(st *stage) *task { return e.nextSlotTask(st, spare > 0) })
	if t == nil || spare+t.group.queueAheadLimit(e) <= 0 {
		return nil
	}
	return t
}

// pickAcrossJobs returns the task that pick finds in the first job, in the order of compareJobs, that has one.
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

// pickAcrossStages returns the task that pick finds, preferring the stage that holds the fewest slots.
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

// compareJobs orders jobs by higher priority, then by fewer slots held, and then by longest wait since an assignment.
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

func (e *executor) busy() int { return countFunc(e.attempts, (*attempt).needsSlot) }

func countFunc[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// nextSlotlessTask returns a task that needs no slot: a listing, or a reduce that can start copying while maps still
// run. Because copying takes no slot, reducers never block the maps that they wait for. An executor may have one such
// task of each kind for each of its slots.
func (e *executor) nextSlotlessTask(st *stage) *task {
	g, slots := st.list, e.machine.Slots
	if st.state == executing {
		g = st.reduces
	}
	if g.queue.length == 0 {
		return nil
	}
	sameKind := countFunc(e.attempts, func(a *attempt) bool { return a.task.group.kind == g.kind })
	if g.kind == protocol.List {
		if sameKind >= slots {
			return nil
		}
		return g.queue.next(e, true)
	}
	// Start no reducer early under max_running: it would count against that limit, and so keep a map from running.
	if len(st.log) == 0 || st.mapsDone() || st.job.plan.MaxRunning > 0 || sameKind >= slots {
		return nil
	}
	return e.reduceWithinShare(st)
}

// nextSlotTask returns a task for the executor's next slot. idle is true if that slot is free now.
func (e *executor) nextSlotTask(st *stage, idle bool) *task {
	if st.state != executing {
		return nil
	}
	if !st.mapsDone() {
		return cmp.Or(st.maps.queue.next(e, idle), st.maps.nextSpeculative(e))
	}
	return cmp.Or(e.reduceWithinShare(st), st.reduces.nextSpeculative(e))
}

// reduceWithinShare returns a queued reduce, unless the executor already has its share of the stage's reduces, in
// proportion to its slots. Without that limit, the first executor to ask would get them all.
func (e *executor) reduceWithinShare(st *stage) *task {
	g := st.reduces
	if g.queue.length == 0 || countFunc(e.attempts, func(a *attempt) bool { return a.task.group == g })*e.sched.slots >= len(g.tasks)*e.machine.Slots {
		return nil
	}
	return g.queue.next(e, true)
}

// makeRoomForMaps stops a copying reducer when max_running keeps the maps that it needs from being rerun.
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
		n += len(st.list.running) + len(st.maps.running) + len(st.reduces.running)
	}
	return n
}
