package scheduler

import (
	"slices"
	"time"

	"sluice/internal/protocol"
)

const (
	// Short maps are assigned to an executor before it has a free slot, so that slots do not sit idle between
	// heartbeats. An executor gets enough of them to keep busy for roundTrip (a heartbeat plus a journal sync), but at
	// most maxAhead per slot.
	shortMap  = 2 * time.Second
	roundTrip = 50 * time.Millisecond
	maxAhead  = 8
	// recallAfter is how long such a map may wait for a slot while another executor is idle.
	recallAfter = time.Second
)

// nextTaskAhead returns a short map to queue on an executor that has no room for it yet, or nil. Stages take turns
// strictly: if the one whose turn it is may not queue a task, no other does. Nor does any while room is held there, or
// another pool waits, since a queued task takes the next slot whoever's turn it then is.
func (e *executor) nextTaskAhead(free protocol.Resources) *task {
	if e.keepsRoom() {
		return nil
	}
	t := e.pickInTurn(func(st *stage) *task {
		if g := st.slotGroup(); st.state == executing && g.need.runsOn(e) {
			return e.nextSlotTask(g, free.Covers(g.need.reserve(e)))
		}
		return nil
	})
	if t == nil {
		return nil
	}
	own, reserve, limit := t.stage.job, t.group.need.reserve(e), t.group.queueAheadLimit(e)
	allowed := protocol.Resources{CPUs: limit * reserve.CPUs, Memory: int64(limit) * reserve.Memory, GPUs: limit * reserve.GPUs}
	if limit == 0 || !free.Plus(allowed).Covers(reserve) || e.wantedBy(func(j *job) bool { return j.pool != own.pool && j.plan.Priority == own.plan.Priority }) {
		return nil
	}
	// A waiting attempt blocks those behind it. So one that needs more than a processor is queued only where any attempt
	// that ends makes room for it.
	if reserve != (protocol.Resources{CPUs: 1}) && slices.ContainsFunc(e.attempts, func(a *attempt) bool { return a.needsSlot() && a.reserved != reserve }) {
		return nil
	}
	return t
}

// queueAheadLimit returns how many of the group's tasks an executor may hold beyond those that fit. The limit is at most
// half of the executor's share of the queue, so that the last tasks go to whichever executor is free.
func (g *group) queueAheadLimit(e *executor) int {
	if g.kind != protocol.Map || g.timing.Tasks == 0 || g.timing.mean() > shortMap || g.stage.maxRunning() > 0 {
		return 0
	}
	perSlot, atOnce := min(1+int(roundTrip/max(g.timing.mean(), 1)), maxAhead), g.need.atOnce(e)
	return min(perSlot*atOnce, g.queue.length*atOnce/(2*g.need.supply().tasks))
}

// recallWaiting recalls the attempts that wait on an executor with no room for them, latest first, on a cluster that rival
// jobs share. They are maps that were queued ahead, and reduces that began to copy before the rival came. Back in their
// queues they take their turn, and can preempt.
func (s *Scheduler) recallWaiting() {
	for _, e := range s.executors {
		room := e.freeSoon()
		for _, a := range slices.Backward(e.attempts) {
			if !overbooked(room) {
				break
			}
			neverRan := a.waited == 0 // An attempt that restarts its command waits for a slot again.
			if a.needsSlot() && neverRan && !a.leaving() {
				room = room.Plus(a.reserved)
				if s.now.Sub(a.started) >= recallAfter && e.sharedWith(a.task.stage.job) {
					a.ahead, a.recalled = true, true
					e.nudge()
				}
			}
		}
	}
}

// sharedWith reports whether a rival of the job runs on the executor, or waits to.
func (e *executor) sharedWith(j *job) bool {
	isRival := func(other *job) bool { return rivals(other, j) }
	return slices.ContainsFunc(e.attempts, func(a *attempt) bool { return a.needsSlot() && isRival(a.task.stage.job) }) || e.wantedBy(isRival)
}

// recallStuck recalls queued-ahead maps that are stuck behind a long task, if another executor is idle. Only their executor
// knows whether they have started, so they are requeued only when it reports them stopped.
func (st *stage) recallStuck() {
	s := st.job.sched
	if st.maps.queue.length > 0 {
		return
	}
	var holders []*executor
	for a := range st.maps.running {
		if a.stuck() {
			holders = append(holders, a.executor)
		}
	}
	idle := func(e *executor) bool { return st.mapNeed.runsOn(e) && e.hasRoom(st.maps, e.free()) }
	if len(holders) == 0 || !slices.ContainsFunc(s.executors, idle) {
		return
	}
	for _, e := range s.executors {
		if idle(e) || !slices.Contains(holders, e) {
			continue
		}
		for _, a := range e.attempts {
			a.recalled = a.recalled || (a.task.group == st.maps && a.stuck())
		}
		e.nudge()
	}
}

func (a *attempt) stuck() bool {
	return a.ahead && !a.recalled && a.executor.sched.now.Sub(a.started) >= recallAfter
}

// requeueRecalled requeues a task whose recalled attempt never started, and reuses the attempt's number.
func (t *task) requeueRecalled(a *attempt) {
	a.detach(protocol.AttemptStopped)
	if t.attempts == a.number {
		t.attempts--
	}
	t.requeue()
}
