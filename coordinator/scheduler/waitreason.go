package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/protocol"
)

// This file explains, for the status, why a job or a step waits. It decides nothing.

// noExecutorAfter is how long a job waits before its status says that there is no executor. A local run's has joined by then.
const noExecutorAfter = 2 * time.Second

// A wait is a reason for waiting, with words that can follow "waiting for". The zero wait means none.
type wait struct {
	reason protocol.WaitReason
	what   string
}

// waitingFor says what keeps a live job from running anything, or is empty if it is not waiting.
func (j *job) waitingFor(now time.Time) string {
	if whole := j.wait(now); whole.reason != "" || j.state != running {
		return whole.what
	}
	var first string
	for _, st := range j.stages {
		if !st.active() {
			continue
		}
		if st.working() {
			return ""
		}
		own := st.taskWait()
		if own.reason == "" {
			return "" // Its next task is about to start.
		}
		if first == "" {
			first = own.what
		}
	}
	return first
}

// wait returns the reason for waiting that all of a job's steps share, if there is one.
func (j *job) wait(now time.Time) wait {
	switch {
	case j.missingInput != "":
		return wait{protocol.WaitInput, fmt.Sprintf("input, until %s: %s", j.clock(j.inputDeadline()), j.missingInput)}
	case j.state == running && j.sched.schedulable == 0 && now.Sub(j.submitted) > noExecutorAfter && !j.draining():
		return wait{protocol.WaitExecutor, "an executor"}
	}
	return wait{}
}

// draining reports whether the job has attempts at work although no executor takes new ones.
func (j *job) draining() bool {
	return slices.ContainsFunc(j.stages, func(st *stage) bool { return st.active() && st.working() })
}

// working reports whether any of the stage's attempts is getting on. A reducer is not while maps are unfinished, since
// it may only be waiting for them.
func (st *stage) working() bool {
	for a := range st.currentGroup().running {
		if !a.blocked() {
			return true
		}
	}
	return false
}

// blocked reports whether the attempt waits on its executor for room that other attempts hold.
func (a *attempt) blocked() bool {
	return a.progress.Phase == protocol.PhaseWaiting && overbooked(a.executor.free())
}

// currentGroup returns the group on which an active stage's progress depends.
func (st *stage) currentGroup() *group {
	if st.state == listingInput {
		return st.list
	}
	return st.slotGroup()
}

// wait says why the step has not started, or why some of its tasks cannot.
func (st *stage) wait(now time.Time) wait {
	j := st.job
	if whole := j.wait(now); whole.reason == protocol.WaitInput || (whole.reason != "" && st.active()) {
		return whole
	}
	switch {
	case st.active():
		return st.taskWait()
	case j.state != running || st.state != waiting:
		return wait{}
	}
	var names []string
	for _, earlier := range st.awaited() {
		if earlier.visible() == st {
			return earlier.wait(now)
		}
		if name := earlier.visible().plan.Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch len(names) {
	case 0:
		return wait{}
	case 1:
		return wait{protocol.WaitSteps, "step " + names[0]}
	}
	return wait{protocol.WaitSteps, "steps " + strings.Join(names, ", ")}
}

// taskWait says why the next task of an active stage cannot start.
func (st *stage) taskWait() wait {
	j, g := st.job, st.currentGroup()
	s := j.sched
	switch {
	case g.queue.length == 0 && len(g.queue.delayed) > 0:
		next := slices.MinFunc(g.queue.delayed, func(a, b *task) int { return a.retryTime().Compare(b.retryTime()) })
		return wait{protocol.WaitRetry, fmt.Sprintf("the retry of %s, at %s", next.name(), j.clock(next.retryTime()))}
	case g.queue.length == 0 && len(g.running) > 0 && !st.working():
		return g.lack(func(e *executor) bool { return g.runningOn(e) > 0 })
	case g.queue.length == 0:
		return wait{}
	case j.awaitsReports():
		return wait{protocol.WaitExecutor, "the executors to report to a new coordinator"}
	case s.schedulable == 0 && !st.working():
		return wait{} // See noExecutorAfter.
	case st.atCap():
		return wait{protocol.WaitMaxRunning, fmt.Sprintf("its own tasks to end: max_running is %d", st.bindingMaxRunning())}
	case g.need.supply().tasks == 0:
		return g.need.noExecutor()
	case g.kind == protocol.List:
		return wait{}
	}
	return g.roomWait()
}

func (st *stage) bindingMaxRunning() int {
	if limit := st.plan.Resources.MaxRunning; limit > 0 && st.live >= limit {
		return limit
	}
	return st.job.plan.MaxRunning
}

// noExecutor says why no schedulable executor meets the need.
func (n *need) noExecutor() wait {
	s := n.sched
	if at := slices.IndexFunc(s.executors, func(e *executor) bool { return e.live() && n.metBy(e) }); at >= 0 {
		return wait{protocol.WaitExecutor, fmt.Sprintf("an executor that takes tasks: %s is excluded or draining", s.executors[at].name)}
	}
	_, what := n.unmet()
	return wait{protocol.WaitUnmet, "an executor with " + what}
}

// unmet describes the whole of a need that no live executor meets. key is the job file's key that is most to blame.
func (n *need) unmet() (key, what string) {
	parts := []struct {
		key, what string
		alone     need
	}{
		{key: "task_cpus", what: count(n.CPUs, "processor")},
		{key: "task_gpus", what: count(n.GPUs, "GPU")},
		{key: "needs", what: "the label " + strings.Join(n.labels, " and the label ")},
	}
	parts[0].alone.CPUs, parts[0].alone.Advisory, parts[1].alone.GPUs, parts[2].alone.labels = n.CPUs, n.Advisory, n.GPUs, n.labels
	asked := [...]bool{n.CPUs > 1 && !n.Advisory, n.GPUs > 0, len(n.labels) > 0}
	var all []string
	var lastKey string
	for i, part := range parts {
		if !asked[i] {
			continue
		}
		if key == "" && !part.alone.metByAny(n.sched) {
			key = part.key
		}
		lastKey, all = part.key, append(all, part.what)
	}
	return cmp.Or(key, lastKey), strings.Join(all, " and ")
}

func (n *need) metByAny(s *Scheduler) bool {
	return slices.ContainsFunc(s.executors, func(e *executor) bool { return e.live() && n.metBy(e) })
}

// roomWait says why no executor has room for the group's next task, if none has.
func (g *group) roomWait() wait {
	kept := false
	for _, e := range g.need.sched.executors {
		if free := e.free(); g.need.runsOn(e) && free.Covers(g.need.reserve(e)) && g.queue.first(e) != nil {
			if e.hasRoom(g, free) && (g.kind != protocol.Reduce || e.withinReduceShare(g)) {
				return wait{}
			}
			kept = kept || !e.hasRoom(g, free)
		}
	}
	if kept {
		return wait{protocol.WaitTurn, "its turn: the free room is kept for another task"}
	}
	return g.lack(g.need.runsOn)
}

// lack names the resource that the executors which match are short of. It names processors unless all lack another.
func (g *group) lack(matches func(*executor) bool) wait {
	n := g.need
	gpus, memory := n.GPUs > 0, n.Memory > 0
	for _, e := range n.sched.executors {
		if (gpus || memory) && matches(e) {
			reserve := n.reserve(e)
			free := e.free().Plus(e.reservedBy(func(a *attempt) bool { return a.task.group == g && a.blocked() }))
			gpus, memory = gpus && free.GPUs < reserve.GPUs, memory && free.Memory < reserve.Memory
		}
	}
	switch {
	case gpus:
		return wait{protocol.WaitGPUs, count(n.GPUs, "free GPU")}
	case n.Memory > 0 && !n.supply().enoughMemory:
		return wait{protocol.WaitMemory, "an idle executor, as a task wants more memory than any has"}
	case memory:
		return wait{protocol.WaitMemory, fmt.Sprintf("%.4g GiB of free memory", float64(n.Memory)/(1<<30))}
	}
	return wait{protocol.WaitCPUs, count(max(n.supply().each.CPUs, 1), "free processor")}
}

func count(n int, noun string) string {
	if n == 1 {
		return "a " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
