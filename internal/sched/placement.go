package sched

import (
	"slices"

	"sluice/internal/task"
)

// A queue holds the tasks of a group that wait for an executor. Those to be run again go first.
type queue struct {
	again, fresh []*work
}

// assign gives the executor all the tasks that it has room for.
func (e *executor) assign() {
	for st := range e.sched.activeStages {
		for _, g := range st.groups() {
			for e.canTake(st, g) {
				g.queue.take(e).startAttempt(e)
			}
		}
	}
}

// nudgeIdle nudges the executors that a heartbeat would bring a task.
func (s *Scheduler) nudgeIdle() {
	for st := range s.activeStages {
		for _, g := range st.groups() {
			for _, e := range s.executors {
				if !e.nudged && e.canTake(st, g) {
					e.nudge()
				}
			}
		}
	}
}

func (e *executor) canTake(st *stage, g *group) bool {
	return (len(g.queue.fresh) > 0 || slices.ContainsFunc(g.queue.again, e.suits)) && e.hasRoom(st, g)
}

// take removes the first task that suits the executor. There must be one.
func (q *queue) take(e *executor) *work {
	from, at := &q.again, slices.IndexFunc(q.again, e.suits)
	if at < 0 {
		from, at = &q.fresh, 0
	}
	tasks := *from
	w := tasks[at]
	copy(tasks[1:], tasks[:at])
	*from = tasks[1:]
	return w
}

// suits keeps a task from the executor that last let it down, unless there is no other.
func (e *executor) suits(w *work) bool { return w.avoid != e || len(e.sched.executors) == 1 }

// hasRoom reports whether the executor can start another task of a group. Listing and copying take
// no slot, so reducers never keep out the maps that they wait for; each has a limit of its own.
func (e *executor) hasRoom(st *stage, g *group) bool {
	var busy, sameKind, sameGroup int
	for _, a := range e.attempts {
		if a.work.group.kind != task.List && !a.copying() {
			busy++
		}
		if a.work.group.kind == g.kind {
			sameKind++
		}
		if a.work.group == g {
			sameGroup++
		}
	}
	switch g.kind {
	case task.Map:
		return busy < e.slots
	case task.Reduce:
		// No more than its share of the stage's reducers, or the first to ask would take them all.
		withinShare := sameGroup*e.sched.slots < len(g.tasks)*e.slots
		return st.reducersMayStart() && sameKind < e.slots && withinShare
	default:
		return sameKind < e.slots
	}
}

func (st *stage) reducersMayStart() bool { return len(st.log) > 0 || len(st.maps.tasks) == 0 }
