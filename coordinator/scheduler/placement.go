package scheduler

import (
	"cmp"
	"slices"

	"sluice/internal/protocol"
)

// assign gives the executor all the tasks that it has room for.
func (e *executor) assign() {
	for {
		e.sched.tally()
		t := e.nextTask()
		if t == nil {
			return
		}
		g, free := t.group, e.free()
		fits := free.Covers(g.need.reserve(e))
		if fits && g == t.stage.backlog() {
			e.noteStart(g, free)
		}
		t.speculated = t.speculated || len(t.running) > 0
		t.startAttempt(e).ahead = g.kind == protocol.Map && !fits
	}
}

// nudgeIdle nudges each executor for which a task is waiting.
func (s *Scheduler) nudgeIdle() {
	s.tally()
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
	if t := e.pickInTurn(e.nextSlotlessTask); t != nil {
		return t
	}
	free := e.free()
	if t := e.nextHeldTask(free); t != nil {
		return t
	}
	if free.CPUs > 0 {
		if t := e.pickInTurn(func(st *stage) *task { return e.nextFittingTask(st, free) }); t != nil {
			return t
		}
	}
	return e.nextTaskAhead(free)
}

// pickInTurn returns the task that pick finds in the first stage, in the order of compareTurns, that has one.
func (e *executor) pickInTurn(pick func(*stage) *task) (best *task) {
	for st := range e.sched.activeStages {
		if st.job.awaitsReports() || st.atCap() || (best != nil && compareTurns(st, best.stage) >= 0) {
			continue
		}
		if t := pick(st); t != nil {
			best = t
		}
	}
	return best
}

func countFunc[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// nextSlotlessTask returns a task that needs no slot: a listing, or a reduce that can start copying while maps still
// run. An executor may have one listing for each of its slots.
func (e *executor) nextSlotlessTask(st *stage) *task {
	if st.state == executing {
		return e.nextEarlyReduce(st)
	}
	g := st.list
	if g.queue.length == 0 || !g.need.runsOn(e) || countFunc(e.attempts, func(a *attempt) bool { return a.task.group.kind == protocol.List }) >= e.machine.Slots {
		return nil
	}
	return g.queue.next(e, true)
}

// nextEarlyReduce returns a reduce that can copy while maps still run. Because copying takes no slot, reducers never
// block the maps that they wait for. An executor gets only as many as could run there together.
//
// Such a reduce takes its slot when the last map ends, whoever's turn it is. So none starts where room is held, or a rival
// job waits. None starts under max_running either: it would count against that limit, and so keep a map from running.
func (e *executor) nextEarlyReduce(st *stage) *task {
	g := st.reduces
	if g.queue.length == 0 || len(st.log) == 0 || st.mapsDone() || st.maxRunning() > 0 || e.keepsRoom() || !g.need.runsOn(e) {
		return nil
	}
	taken := e.reservedBy(func(a *attempt) bool {
		return a.task.group.kind == protocol.Reduce || (a.needsSlot() && rivals(a.task.stage.job, st.job))
	})
	if !e.machine.Offer().Minus(taken).Covers(g.need.reserve(e)) || !e.withinReduceShare(g) || e.wantedBy(func(j *job) bool { return rivals(j, st.job) }) {
		return nil
	}
	return g.queue.next(e, true)
}

// nextFittingTask returns a task of the stage for which the executor has room now.
func (e *executor) nextFittingTask(st *stage, free protocol.Resources) *task {
	g := st.slotGroup()
	if st.state != executing || !g.need.runsOn(e) || !e.hasRoom(g, free) {
		return nil
	}
	return e.nextSlotTask(g, true)
}

// nextSlotTask returns the group's task for the executor's next slot. idle is true if there is room for it now.
func (e *executor) nextSlotTask(g *group, idle bool) *task {
	switch {
	case g.kind == protocol.Map:
		return cmp.Or(g.queue.next(e, idle), g.nextSpeculative(e))
	case g.queue.length > 0 && (e.withinReduceShare(g) || (idle && e.onlyRoomFor(g))):
		return cmp.Or(g.queue.next(e, true), g.nextSpeculative(e))
	}
	return g.nextSpeculative(e)
}

// withinReduceShare reports whether the executor has less than its share of a stage's reduces, in proportion to how many
// fit on it. Without that limit, the first executor to ask would get them all.
func (e *executor) withinReduceShare(g *group) bool {
	return g.runningOn(e)*g.need.supply().tasks < len(g.tasks)*g.need.atOnce(e)
}

// onlyRoomFor reports whether rival jobs fill the executors that should take the group's other reduces.
func (e *executor) onlyRoomFor(g *group) bool {
	return e.sched.contested() && !slices.ContainsFunc(e.sched.executors, func(other *executor) bool {
		return g.need.runsOn(other) && other.withinReduceShare(g) && other.hasRoom(g, other.free())
	})
}

// makeRoomForMaps stops a copying reducer when max_running keeps the maps that it needs from being rerun.
func (st *stage) makeRoomForMaps() {
	if !st.atCap() || st.maps.queue.length == 0 || len(st.maps.running) > 0 || st.job.live > st.job.wantedAttempts() {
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
		n += st.wantedAttempts()
	}
	return n
}

func (st *stage) wantedAttempts() int {
	return len(st.list.running) + len(st.maps.running) + len(st.reduces.running)
}
