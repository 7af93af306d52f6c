package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// This file stops attempts to make room for a job of higher priority, or for one whose named pool is below its share.
//
// Attempts give way only if that lets a waiting task start on their executor. The room becomes a claim, which is a hold
// (see holds.go), so that nothing else takes it while they exit. A reducer that copies while maps run holds no room, and
// so never gives way.

const (
	// maxPreemptions is how often one task gives way, so that a job still finishes on a cluster that is always contested.
	maxPreemptions = 2
	// searchInterval spaces the searches for a group that is still waiting, as each reads every running attempt.
	searchInterval = time.Second
	// tolerance absorbs rounding errors when loads are compared.
	tolerance = 1e-9
)

// preempt makes room for the groups that have waited for Config.PreemptAfter, one task at a time and in turn.
func (s *Scheduler) preempt() {
	lowest, anyRuns := 0, false
	for _, j := range s.jobs {
		if j.held.CPUs > 0 && (!anyRuns || j.plan.Priority < lowest) {
			lowest, anyRuns = j.plan.Priority, true
		}
	}
	var searches []*search
	for st := range s.activeStages {
		g := st.backlog()
		if g == nil || !anyRuns || (st.job.plan.Priority <= lowest && !g.belowShare()) {
			st.deniedSince = time.Time{}
			continue
		}
		if st.deniedSince.IsZero() {
			st.deniedSince = s.now
		}
		if s.now.Sub(st.deniedSince) >= s.config.PreemptAfter && s.now.Sub(st.searched) >= searchInterval {
			st.searched, searches = s.now, append(searches, newSearch(g))
		}
	}
	for len(searches) > 0 {
		next := slices.MinFunc(searches, func(a, b *search) int { return compareTurns(a.group.stage, b.group.stage) })
		if !next.makeRoom() {
			searches = slices.DeleteFunc(searches, func(other *search) bool { return other == next })
		}
	}
}

// belowShare reports whether the group's job names a pool, and another pool has so much more that it owes it a task.
func (g *group) belowShare() bool {
	j := g.stage.job
	return slices.ContainsFunc(j.sched.pools, func(p *pool) bool {
		taken := g.stage.nextReserve()
		taken.CPUs = max(taken.CPUs, p.smallestTask)
		return g.owedBy(p, p.held, taken)
	})
}

// owedBy reports whether a pool that holds so much should give up `taken` for one more task of the group. It should if
// it still has as much of its share afterwards as the group's pool will. It also should if it is above its share, and the
// group's pool will not be. In neither case can it then take the room back.
//
// The second case spares a pool that is catching up. One whose tasks are larger than its share can have that share only
// by turns, and would never get it if it gave way during its turn.
func (g *group) owedBy(other *pool, held, taken protocol.Resources) bool {
	j, next := g.stage.job, g.stage.nextReserve()
	if j.plan.Pool == "" || other == j.pool {
		return false
	}
	shared := protocol.Resources{CPUs: 1, Memory: min(next.Memory, taken.Memory), GPUs: min(next.GPUs, taken.GPUs)}
	after := j.pool.load(j.pool.held.Plus(next), shared)
	catchingUp := j.sched.mixedSizes && other.service < j.pool.service
	return other.load(held.Minus(taken), shared) >= after-tolerance || (after <= 1+tolerance && other.load(held, shared) > 1+tolerance && !catchingUp)
}

// mayGiveWay reports whether the attempt can be preempted at all.
func (a *attempt) mayGiveWay() bool {
	t := a.task
	if !a.wanted() || !a.needsSlot() || a.ahead || t.stage.plan.Resources.NotPreemptible || t.stage.job.plan.Attempts <= 1 {
		return false
	}
	return t.timesPreempted() < maxPreemptions
}

func (t *task) timesPreempted() int {
	return countFunc(t.past, func(a *attempt) bool { return a.state == protocol.AttemptPreempted })
}

// A search looks for room for a group's waiting tasks.
type search struct {
	group *group
	// unchecked holds the executors that may have room coming without any further victim.
	unchecked []*executor
	// lower holds the possible victims of lower priority, and equal those of equal priority, by pool. The youngest is last.
	lower []*attempt
	equal map[*pool][]*attempt
	// picked holds, youngest first, the victims that are not yet enough to make room on their executor.
	picked map[*executor][]*attempt
}

func newSearch(g *group) *search {
	j := g.stage.job
	f := &search{group: g, equal: map[*pool][]*attempt{}, picked: map[*executor][]*attempt{}}
	var candidates []*attempt
	for _, e := range j.sched.executors {
		if g.wouldUse(e) {
			f.unchecked, candidates = append(f.unchecked, e), append(candidates, e.attempts...)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(a *attempt) bool {
		return !a.mayGiveWay() || a.task.stage.job == j || a.task.stage.job.plan.Priority > j.plan.Priority
	})
	slices.SortStableFunc(candidates, func(a, b *attempt) int { return cmp.Compare(b.runningFor(), a.runningFor()) })
	for _, a := range candidates {
		if other := a.task.stage.job; other.plan.Priority < j.plan.Priority {
			f.lower = append(f.lower, a)
		} else {
			f.equal[other.pool] = append(f.equal[other.pool], a)
		}
	}
	return f
}

// makeRoom claims room for one more task, and reports whether it could.
func (f *search) makeRoom() bool {
	g, st := f.group, f.group.stage
	if st.claims >= st.startable(g.queue.length) || (len(f.lower) == 0 && !g.belowShare()) {
		return false
	}
	for ; len(f.unchecked) > 0; f.unchecked = f.unchecked[1:] {
		if e := f.unchecked[0]; e.roomComing().Covers(g.need.reserve(e)) {
			f.claim(e)
			return true
		}
	}
	for a := f.nextVictim(); a != nil; a = f.nextVictim() {
		if !a.wanted() || !f.allows([]*attempt{a}) {
			continue
		}
		e := a.executor
		f.picked[e] = append(slices.DeleteFunc(f.picked[e], func(a *attempt) bool { return !a.wanted() }), a)
		victims := e.fewestToFit(g, f.picked[e])
		if len(victims) == 0 || !f.allows(victims) {
			continue
		}
		for _, victim := range victims {
			victim.giveWay(f.reason(victim))
		}
		f.claim(e)
		st.job.hasPreempted = true
		f.unchecked = append(f.unchecked, e)
		return true
	}
	return false
}

// nextVictim returns the youngest attempt of lower priority or, after those, the youngest of the pool that is furthest
// above its share.
func (f *search) nextVictim() (youngest *attempt) {
	if last := len(f.lower) - 1; last >= 0 {
		youngest, f.lower = f.lower[last], f.lower[:last]
		return youngest
	}
	var richest *pool
	next := f.group.stage.nextReserve()
	for _, p := range f.group.stage.job.sched.pools {
		if len(f.equal[p]) > 0 && (richest == nil || p.load(p.held, next) > richest.load(richest.held, next)) {
			richest = p
		}
	}
	if richest == nil {
		return nil
	}
	last := len(f.equal[richest]) - 1
	youngest, f.equal[richest] = f.equal[richest][last], f.equal[richest][:last]
	return youngest
}

// allows reports whether all the victims may give way together.
func (f *search) allows(victims []*attempt) bool {
	taken := map[*pool]protocol.Resources{}
	for _, a := range victims {
		other, p := a.task.stage.job, a.task.stage.job.pool
		if other.plan.Priority == f.group.stage.job.plan.Priority && !f.group.owedBy(p, p.held.Minus(taken[p]), a.reserved) {
			return false
		}
		taken[p] = taken[p].Plus(a.reserved)
	}
	return true
}

// claim holds room for a task. If the group then has more holds than waiting tasks, the next tick releases the rest.
func (f *search) claim(e *executor) {
	e.addHold(&hold{group: f.group, claim: true, readyAt: e.sched.now})
}

func (f *search) reason(victim *attempt) *fault.Error {
	j := f.group.stage.job
	name := cmp.Or(j.plan.Name, j.id)
	if j.plan.Priority > victim.task.stage.job.plan.Priority {
		return fault.New(fault.Killed, "gave way to job %s, which has priority %d", name, j.plan.Priority)
	}
	return fault.New(fault.Killed, "gave way to job %s, whose pool %s was below its share", name, j.pool.name)
}

// roomComing returns what will be free soon, and is not claimed.
func (e *executor) roomComing() protocol.Resources {
	room := e.freeSoon()
	for _, h := range e.holds {
		if h.claim {
			room = room.Minus(h.reserve)
		}
	}
	return room
}

// fewestToFit returns those of the victims, which are youngest first, that must go for a task of the group to fit. It
// spares the oldest that it can. It returns none if all of them would not be enough.
func (e *executor) fewestToFit(g *group, victims []*attempt) (needed []*attempt) {
	room, reserve := e.roomComing(), g.need.reserve(e)
	for _, a := range victims {
		room = room.Plus(a.reserved)
	}
	if !room.Covers(reserve) {
		return nil
	}
	for _, a := range slices.Backward(victims) {
		if without := room.Minus(a.reserved); without.Covers(reserve) {
			room = without
		} else {
			needed = append(needed, a)
		}
	}
	return needed
}

// giveWay stops the attempt and queues its task again. That counts neither as a failure nor as a loss.
func (a *attempt) giveWay(reason *fault.Error) {
	a.end(protocol.AttemptPreempted, JournalRecord{Kind: AttemptPreempted, Error: reason})
	a.task.stage.preempted++
	a.task.requeue()
	a.executor.nudge()
}
