package scheduler

import (
	"slices"
	"time"

	"sluice/internal/protocol"
)

const (
	// Maps that take up to shortMap are given out ahead of a free slot: enough of them to last for
	// roundTrip, which allows for a heartbeat and a synced write, but at most maxAhead a slot.
	shortMap  = 2 * time.Second
	roundTrip = 50 * time.Millisecond
	maxAhead  = 8
	// recallAfter is how long one may wait for a slot while another executor is idle.
	recallAfter = time.Second
)

// queueAheadLimit is how many of the group's tasks an executor may hold beyond its slots. It never is more
// than half of the executor's share of those queued, so the last go to whoever is free.
func (g *group) queueAheadLimit(e *executor) int {
	if g.kind != protocol.Map || g.timing.Tasks == 0 || g.timing.mean() > shortMap || g.tasks[0].stage.job.plan.MaxRunning > 0 {
		return 0
	}
	perSlot := min(1+int(roundTrip/max(g.timing.mean(), 1)), maxAhead)
	return min(perSlot*e.machine.Slots, g.queue.length*e.machine.Slots/(2*e.sched.slots))
}

// recallStuck asks for the maps back that are stuck behind a long task, if another executor is idle.
// Only their executor knows whether they have begun, so they run again only once it has said.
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
	if len(holders) == 0 || !slices.ContainsFunc(s.executors, (*executor).idle) {
		return
	}
	for _, e := range s.executors {
		if e.idle() || !slices.Contains(holders, e) {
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

func (e *executor) idle() bool { return e.schedulable && e.busy() < e.machine.Slots }

// requeueRecalled queues a task whose attempt never began, as though it had not been made.
func (t *task) requeueRecalled(a *attempt) {
	a.detach(protocol.AttemptStopped)
	if t.attempts == a.number {
		t.attempts--
	}
	t.requeue()
}
