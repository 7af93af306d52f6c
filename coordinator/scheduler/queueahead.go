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

// queueAheadLimit returns how many of the group's tasks an executor may hold beyond its slots. The limit is at most
// half of the executor's share of the queue, so that the last tasks go to whichever executor is free.
func (g *group) queueAheadLimit(e *executor) int {
	if g.kind != protocol.Map || g.timing.Tasks == 0 || g.timing.mean() > shortMap || g.tasks[0].stage.job.plan.MaxRunning > 0 {
		return 0
	}
	perSlot := min(1+int(roundTrip/max(g.timing.mean(), 1)), maxAhead)
	return min(perSlot*e.machine.Slots, g.queue.length*e.machine.Slots/(2*e.sched.slots))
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

// requeueRecalled requeues a task whose recalled attempt never started, and reuses the attempt's number.
func (t *task) requeueRecalled(a *attempt) {
	a.detach(protocol.AttemptStopped)
	if t.attempts == a.number {
		t.attempts--
	}
	t.requeue()
}
