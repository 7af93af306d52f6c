package scheduler

import (
	"slices"
	"time"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// This file says what tasks need, which executors can run them, and what is free on an executor.
//
// The scheduler counts only amounts. The executor picks each attempt's slot and GPUs from its protocol.Ledger, and makes
// an attempt wait if the scheduler has sent more than fits, so a wrong count here can never overcommit a machine.

// A need is what each of a stage's tasks of one kind asks of an executor.
type need struct {
	plan.Needs
	labels []string
	sched  *Scheduler
	cached supply
}

// A supply describes the schedulable executors that can meet a need, as of one value of Scheduler.membership.
type supply struct {
	membership int
	// tasks is how many tasks those executors could run at once, and each is what one reserves on the first.
	tasks int
	each  protocol.Resources
	// enoughMemory is set if some executor has all the memory that a task wants. The others then get none.
	enoughMemory bool
}

func (n *need) wants(e *executor) protocol.Resources {
	return protocol.Resources{CPUs: n.Slots(e.machine.Slots), Memory: n.Memory, GPUs: n.GPUs}
}

// reserve returns what a task holds while it runs on e.
func (n *need) reserve(e *executor) protocol.Resources { return e.machine.Reserve(n.wants(e)) }

func (n *need) metBy(e *executor) bool { return e.machine.CanRun(n.wants(e), n.labels) }

// runsOn reports whether e may be given such a task, once it has room. An executor with less memory than the task wants
// may only if none has enough, since the task could run it out of memory.
func (n *need) runsOn(e *executor) bool {
	return e.schedulable && n.metBy(e) && (!e.machine.TooSmallFor(n.wants(e)) || !n.supply().enoughMemory)
}

// atOnce returns how many such tasks fit on e when it runs nothing else.
func (n *need) atOnce(e *executor) int { return e.machine.TasksAtOnce(n.wants(e), n.labels) }

func (n *need) supply() *supply {
	s := n.sched
	if n.cached.membership == s.membership {
		return &n.cached
	}
	n.cached = supply{membership: s.membership}
	n.cached.enoughMemory = slices.ContainsFunc(s.executors, func(e *executor) bool {
		return e.schedulable && n.metBy(e) && !e.machine.TooSmallFor(n.wants(e))
	})
	for _, e := range slices.Backward(s.executors) {
		if n.runsOn(e) {
			n.cached.tasks, n.cached.each = n.cached.tasks+n.atOnce(e), n.reserve(e)
		}
	}
	return &n.cached
}

// free returns what is not reserved on the executor. An attempt that has been told to stop keeps its reservation until a
// heartbeat shows that it is gone. The amounts are negative while attempts wait there for a slot.
func (e *executor) free() protocol.Resources {
	free := e.machine.Offer().Minus(e.unknown)
	for _, a := range e.attempts {
		if a.needsSlot() {
			free = free.Minus(a.reserved)
		}
	}
	return free
}

// freeSoon returns what will be free once the attempts that were stopped or recalled are gone.
func (e *executor) freeSoon() protocol.Resources {
	return e.machine.Offer().Minus(e.reservedBy(func(a *attempt) bool { return a.needsSlot() && !a.leaving() }))
}

func (a *attempt) leaving() bool { return !a.wanted() || (a.recalled && a.ahead) }

// reservedBy adds up the reservations of the executor's attempts that match.
func (e *executor) reservedBy(matches func(*attempt) bool) (sum protocol.Resources) {
	for _, a := range e.attempts {
		if matches(a) {
			sum = sum.Plus(a.reserved)
		}
	}
	return sum
}

// inUse returns what the executor's attempts hold, leaving out those that wait there for a slot.
func (e *executor) inUse() protocol.Resources {
	free := e.machine.Offer().Minus(e.unknown)
	for _, started := range [...]bool{true, false} {
		for _, a := range e.attempts {
			if a.needsSlot() && a.hasSlot() == started && free.Covers(a.reserved) {
				free = free.Minus(a.reserved)
			}
		}
	}
	return e.machine.Offer().Minus(free)
}

func overbooked(free protocol.Resources) bool {
	return min(int64(free.CPUs), free.Memory, int64(free.GPUs)) < 0
}

// maxRunning returns the lower of the stage's and the job's max_running, or zero if neither has one.
func (st *stage) maxRunning() int {
	own, job := st.plan.Resources.MaxRunning, st.job.plan.MaxRunning
	if own == 0 || job == 0 {
		return own + job
	}
	return min(own, job)
}

// capped limits a number of the stage's tasks to max_running.
func (st *stage) capped(tasks int) int {
	if limit := st.maxRunning(); limit > 0 {
		return min(tasks, limit)
	}
	return tasks
}

// startable limits a number of the stage's tasks to those that max_running allows beside the ones that may be running.
func (st *stage) startable(tasks int) int {
	if limit := st.plan.Resources.MaxRunning; limit > 0 {
		tasks = min(tasks, limit-st.live)
	}
	if limit := st.job.plan.MaxRunning; limit > 0 {
		tasks = min(tasks, limit-st.job.live)
	}
	return max(tasks, 0)
}

func (st *stage) atCap() bool { return st.startable(1) == 0 }

// threads returns how many processors an attempt may keep busy: its task_cpus, or else the executor's slots divided by
// the number of tasks that may come to run beside it. That number counts a group's finished tasks too, so that a step's
// last tasks run as its first ones did.
func (a *attempt) threads() int {
	own, e := a.task.group, a.executor
	if own.need.CPUs > 0 {
		return own.need.Slots(e.machine.Slots)
	}
	if e.machine.TooSmallFor(own.need.wants(e)) {
		return e.machine.Slots
	}
	claimed := 0
	for st := range e.sched.activeStages {
		g := st.slotGroup()
		switch {
		case st == own.stage:
			g = own
		case st.state == listingInput:
			claimed++
			continue
		}
		claimed += min(st.capped(len(g.tasks)), g.need.atOnce(e)) * g.need.reserve(e).CPUs
	}
	return max(1, e.machine.Slots/max(claimed, 1))
}

// growingFor is how long after the first executor has joined an empty cluster more are expected to follow.
const growingFor = 30 * time.Second

// clusterGrowing reports whether more executors for the stage's maps are probably on their way.
func (st *stage) clusterGrowing() bool {
	s := st.job.sched
	if s.expected != unknownExecutors {
		return s.expected == moreExecutors
	}
	return st.mapNeed.supply().tasks == 0 || (!st.job.submitted.After(s.emptyUntil) && s.now.Sub(s.emptyUntil) < growingFor)
}
