package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sluice/internal/protocol"
)

// This file keeps small tasks from starving large ones.
//
// When a task whose turn it is does not fit, a smaller one takes the room, so that nothing stands idle. Left at that, four
// processors would never be free at once. So a group that has been passed over gets a hold on the executor that should
// have room soonest. Other tasks start there only if they leave the held room free, or should end before it is needed.
//
// A hold leaves processors idle while the executor drains, so holds are rationed: see idleShare and heldShare.

const (
	// idleShare is the part of the cluster's processor time that holds may leave idle, and idleSaved is for how long an
	// unused ration can be saved up. Once it is spent, the next hold has to wait.
	idleShare = 0.05
	idleSaved = time.Minute
	// heldShare is the part of the cluster's processors that may be held at once, though one hold is always allowed.
	heldShare = 0.1
	// A hold is overdue once it has lasted twice as long as expected, plus holdGrace. It stays, but its group may then get
	// another, so that one endless task cannot keep the group waiting.
	holdGrace = 10 * time.Second
)

// A hold keeps room on an executor for one task of a group. It does not bind jobs of higher priority.
type hold struct {
	group    *group
	executor *executor
	reserve  protocol.Resources
	// claim is set if the hold comes from preemption, so that its room is free or about to be.
	claim bool
	// own is how many attempts the group had on the executor. A task that only replaces one of them does not end the hold.
	own int
	// readyAt is when the room should be free.
	since, readyAt, overdueAt time.Time
}

func (e *executor) addHold(h *hold) {
	s := e.sched
	h.executor, h.reserve, h.since = e, h.group.need.reserve(e), s.now
	h.overdueAt = s.now.Add(2*h.readyAt.Sub(s.now) + holdGrace)
	at := len(e.holds)
	if h.claim {
		at = countFunc(e.holds, func(other *hold) bool { return other.claim })
	}
	e.holds, s.holds, s.tasksReady = slices.Insert(e.holds, at, h), append(s.holds, h), true
	s.tally()
}

func (h *hold) release() {
	e, s := h.executor, h.executor.sched
	isThis := func(other *hold) bool { return other == h }
	e.holds, s.holds, s.tasksReady = slices.DeleteFunc(e.holds, isThis), slices.DeleteFunc(s.holds, isThis), true
}

func (h *hold) overdue() bool { return h.executor.sched.now.After(h.overdueAt) }

// count enters the hold in its stage's account.
func (h *hold) count() {
	switch st := h.group.stage; {
	case h.overdue():
	case h.claim:
		st.claims, st.held = st.claims+1, st.held.Plus(h.reserve)
	default:
		st.holds, st.promised = st.holds+1, st.promised.Plus(h.reserve)
	}
}

// useful reports whether the group has a task that it would start in the held room.
func (h *hold) useful() bool {
	return h.group.stage.backlog() == h.group && h.group.wouldUse(h.executor)
}

func (g *group) wouldUse(e *executor) bool { return g.need.runsOn(e) && g.queue.first(e) != nil }

// binds reports whether a task of the group must leave the held room free.
func (h *hold) binds(g *group) bool {
	endsInTime := g.timing.Tasks > 0 && h.executor.sched.now.Add(g.timing.mean()).Before(h.readyAt)
	return !endsInTime && g.stage.job.plan.Priority <= h.group.stage.job.plan.Priority
}

// keepsRoom reports whether any room on the executor is kept for a particular job.
func (e *executor) keepsRoom() bool { return len(e.holds)+len(e.handovers) > 0 }

// hasRoom reports whether a task of the group fits into what is free, beside other jobs' handovers and the holds that
// come before its own.
func (e *executor) hasRoom(g *group, free protocol.Resources) bool {
	free = free.Minus(e.keptFrom(g.stage.job))
	for _, h := range e.holds {
		if h.group == g {
			break
		}
		if h.binds(g) {
			free = free.Minus(h.reserve)
		}
	}
	return free.Covers(g.need.reserve(e))
}

// nextHeldTask returns a task whose held room has become free.
func (e *executor) nextHeldTask(free protocol.Resources) *task {
	for _, h := range e.holds {
		if h.useful() && e.hasRoom(h.group, free) {
			return cmp.Or(h.group.queue.next(e, true), h.group.queue.first(e))
		}
	}
	return nil
}

// noteStart is called before a task of g takes room on the executor. It ends the hold that the task fulfils, or else
// marks the groups whose turn it was, but whose tasks did not fit.
func (e *executor) noteStart(g *group, free protocol.Resources) {
	e.takeHandover(g.stage.job)
	if at := slices.IndexFunc(e.holds, func(h *hold) bool { return h.group == g }); at >= 0 {
		if h := e.holds[at]; h.claim || g.runningOn(e) >= h.own {
			h.release()
		}
		return
	}
	var passed []*group
	for other := range e.sched.backlogs {
		if other != g && other.need.runsOn(e) && crowdsOut(g.need.reserve(e), other.need.reserve(e), free) && compareTurns(other.stage, g.stage) < 0 {
			passed = append(passed, other)
		}
	}
	// A pool's small tasks fill gaps even when it is far ahead of others. That must not win holds for its large ones, as
	// long as one of those others could use the executor.
	leastService := math.Inf(1)
	for _, other := range passed {
		own := e.reservedBy(func(a *attempt) bool { return a.task.group == other })
		if e.machine.Offer().Minus(own).Covers(other.need.reserve(e)) && other.stage.job.plan.Priority == g.stage.job.plan.Priority {
			leastService = min(leastService, other.stage.job.pool.service)
		}
	}
	for _, other := range passed {
		if j := other.stage.job; j.plan.Priority > g.stage.job.plan.Priority || j.pool.service <= leastService+leadPerTask {
			other.passedOverBy = g.stage
		}
	}
}

// crowdsOut reports whether a task that takes so much leaves too little of one of those resources for a waiting task that
// does not fit. One that wants a single processor cannot lack it for long, since every attempt that ends frees one.
func crowdsOut(taken, waiting, free protocol.Resources) bool {
	left := free.Minus(taken)
	return !free.Covers(waiting) && ((waiting.CPUs > 1 && left.CPUs < waiting.CPUs) ||
		(taken.Memory > 0 && left.Memory < waiting.Memory) || (taken.GPUs > 0 && left.GPUs < waiting.GPUs))
}

func (g *group) runningOn(e *executor) int {
	return countFunc(e.attempts, func(a *attempt) bool { return a.task.group == g })
}

// releaseUselessHolds ends the holds that no task would use, and the youngest ones beyond a group's waiting tasks.
func (s *Scheduler) releaseUselessHolds() {
	kept := map[*group]int{}
	for _, claims := range [...]bool{true, false} {
		for _, h := range slices.Clone(s.holds) {
			switch g := h.group; {
			case h.claim != claims:
			case !h.useful():
				h.release()
			case h.overdue():
			case kept[g] >= g.stage.startable(g.queue.length):
				h.release()
			default:
				kept[g]++
			}
		}
	}
}

// chargeIdleCPUs adds to the ration of idle processor time, and takes from it what holds have left idle.
func (s *Scheduler) chargeIdleCPUs(elapsed time.Duration) {
	ration := idleShare * float64(s.offer.CPUs)
	s.idleSpent = max(0, s.idleSpent-ration*elapsed.Seconds())
	waiting := 0
	for range s.backlogs {
		waiting++
	}
	if waiting < 2 { // No other task could have used the processors.
		s.idleSpent = min(s.idleSpent, ration*idleSaved.Seconds())
		return
	}
	for _, h := range s.holds {
		if !h.claim {
			s.idleSpent += elapsed.Seconds() * float64(max(0, min(h.executor.free().CPUs, h.reserve.CPUs)))
		}
	}
}

// placeHolds gives holds to the groups that have been passed over, starting with the one that has gone longest without
// starting a task.
func (s *Scheduler) placeHolds() {
	for _, h := range s.holds {
		if !h.claim {
			h.readyAt, _ = h.executor.expectRoom(h.group, h.since)
		}
	}
	var passed []*group
	for g := range s.backlogs {
		if g.passedOverBy != nil {
			passed = append(passed, g)
		}
	}
	slices.SortStableFunc(passed, func(a, b *group) int { return cmp.Compare(a.stage.lastAssigned, b.stage.lastAssigned) })
	for _, g := range passed {
		g.placeHolds()
	}
}

func (g *group) placeHolds() {
	st, s := g.stage, g.stage.job.sched
	if !g.mayHold() {
		return
	}
	var candidates []*hold
	for _, e := range s.executors {
		if !g.wouldUse(e) || slices.ContainsFunc(e.holds, func(h *hold) bool { return !h.claim }) {
			continue
		}
		if readyAt, possible := e.expectRoom(g, s.now); possible {
			candidates = append(candidates, &hold{group: g, executor: e, own: g.runningOn(e), readyAt: readyAt})
		}
	}
	slices.SortStableFunc(candidates, func(a, b *hold) int { return a.readyAt.Compare(b.readyAt) })
	for _, h := range candidates {
		// A group that has nothing always gets its first hold: its turn may have passed since only because the smaller
		// tasks that took it have ended.
		hasNothing := st.held.Plus(st.promised).CPUs == 0
		if !g.mayHold() || (!hasNothing && compareTurns(st, g.passedOverBy) >= 0) {
			break
		}
		h.executor.addHold(h)
	}
	g.passedOverBy = nil
}

// mayHold reports whether the group has a waiting task with no hold, and the rations allow one more.
func (g *group) mayHold() bool {
	st, s := g.stage, g.stage.job.sched
	if st.claims+st.holds >= st.startable(g.queue.length) {
		return false
	}
	heldCPUs := 0
	for _, p := range s.pools {
		heldCPUs += p.promised.CPUs
	}
	if heldCPUs > 0 && float64(heldCPUs+st.nextReserve().CPUs) > heldShare*float64(s.offer.CPUs) {
		return false
	}
	outranks := st.job.plan.Priority > g.passedOverBy.job.plan.Priority
	return outranks || s.idleSpent <= idleShare*float64(s.offer.CPUs)*idleSaved.Seconds()
}

// expectRoom estimates when the executor will have room for one more task of the group, if nothing that was assigned
// after `since` is in the way. It is not possible if the group's own attempts leave too little.
func (e *executor) expectRoom(g *group, since time.Time) (readyAt time.Time, possible bool) {
	room, reserve := e.machine.Offer(), g.need.reserve(e)
	var others []*attempt
	for _, a := range e.attempts {
		switch {
		case !a.needsSlot():
		case a.task.group == g:
			room = room.Minus(a.reserved)
		case !a.started.After(since):
			room, others = room.Minus(a.reserved), append(others, a)
		}
	}
	slices.SortStableFunc(others, func(a, b *attempt) int { return cmp.Compare(a.expectedLeft(), b.expectedLeft()) })
	readyAt = e.sched.now
	for _, a := range others {
		if room.Covers(reserve) {
			break
		}
		room, readyAt = room.Plus(a.reserved), e.sched.now.Add(a.expectedLeft())
	}
	return readyAt, room.Covers(reserve)
}

// expectedLeft guesses how much longer an attempt will run: until the mean of its finished peers or, once past that, half
// as long again as it has overrun.
func (a *attempt) expectedLeft() time.Duration {
	if !a.wanted() {
		return 0
	}
	var usual time.Duration
	if timing := &a.task.group.timing; timing.Tasks > 0 {
		usual = timing.mean()
	}
	left := usual - a.runningFor()
	return max(left, -left/2)
}
