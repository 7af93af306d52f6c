package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sluice/internal/protocol"
)

// This file decides whose turn it is: the highest priority first, then the pool that is furthest below its share, then
// that pool's job with the fewest processors, and then that job's stage with the fewest.
//
// Shares are seldom a whole number of tasks. Two pools with weights 3 and 1 are due 4.5 and 1.5 of six slots, and always
// rounding one way would give them 4 and 2 for ever. So each account also adds up what it has had while it wanted more.
// Of two accounts, the one that has had more is judged as if it already ran its next task. They then alternate between
// 4:2 and 5:1, and are never more than one task from their shares.

// Service is measured in seconds at a full share.
const (
	// maxArrears bounds how far an account's service can fall behind its rivals'.
	maxArrears = 30 * 60
	// Where tasks differ in size, a pool can gain more than one task's worth: by filling gaps, or through holds. It is
	// then judged as if it ran a further task for each leadPerTask by which it is ahead, up to maxLeadTasks.
	leadPerTask  = 15
	maxLeadTasks = 4
)

// An account is what a pool, a job or a stage has of the cluster. It is not journaled.
type account struct {
	// held is what its attempts reserve, with what preempted attempts are leaving to it. promised is what its other holds
	// keep for it. backlogged is set if it has tasks that wait for room. Scheduler.tally computes all three.
	held, promised protocol.Resources
	backlogged     bool
	// service is what it has held while it was backlogged, summed over time.
	service float64
}

func (a *account) add(part *account) {
	a.held, a.promised, a.backlogged = a.held.Plus(part.held), a.promised.Plus(part.promised), a.backlogged || part.backlogged
}

func (a *account) reset() { *a = account{service: a.service} }

// A pool is a set of jobs that share the cluster with other pools by weight. It exists while it has a live job.
type pool struct {
	account
	name   string
	weight float64
	jobs   []*job
	// uses adds up what it holds and what its waiting tasks want. Only which amounts are above zero matters.
	uses protocol.Resources
	// smallestTask is the fewest processors that it frees by stopping an attempt.
	smallestTask int
	// share is how much of each resource it is due, among the pools that use that resource.
	share amounts
}

// amounts holds a number for each resource: processors, memory and GPUs.
type amounts [3]float64

func amountsOf(r protocol.Resources) amounts {
	return amounts{float64(r.CPUs), float64(r.Memory), float64(r.GPUs)}
}

// load returns how much of its share the pool would have if it held so much: 1 is exactly its share. Of the resources that
// are above zero in `among`, the one with the highest load counts, as in dominant resource fairness.
func (p *pool) load(held, among protocol.Resources) (load float64) {
	counted := amountsOf(among)
	for r, amount := range amountsOf(held) {
		if counted[r] > 0 && p.share[r] > 0 {
			load = max(load, amount/p.share[r])
		}
	}
	return load
}

// joinPool adds a new job to its pool. A newcomer starts level with the account that has had the most, so that a stream
// of new jobs or pools cannot stay ahead of one that waits.
func (j *job) joinPool() {
	s, name := j.sched, j.plan.PoolName()
	at := slices.IndexFunc(s.pools, func(p *pool) bool { return p.name == name })
	if at < 0 {
		p := &pool{name: name, weight: cmp.Or(s.config.Pools[name], 1)}
		p.service = mostService(s.pools)
		at, s.pools = len(s.pools), append(s.pools, p)
	}
	j.pool = s.pools[at]
	j.service = mostService(j.pool.jobs)
	j.pool.jobs = append(j.pool.jobs, j)
}

func (j *job) leavePool() {
	s, p := j.sched, j.pool
	p.jobs = slices.DeleteFunc(p.jobs, func(other *job) bool { return other == j })
	s.pools = slices.DeleteFunc(s.pools, func(p *pool) bool { return len(p.jobs) == 0 })
}

// slotGroup returns the group whose tasks get slots now: the maps until all are done, and then the reduces.
func (st *stage) slotGroup() *group {
	if st.mapsDone() {
		return st.reduces
	}
	return st.maps
}

// backlog returns the stage's group whose queued tasks lack nothing but room, or nil.
func (st *stage) backlog() *group {
	if !st.active() || st.state != executing || st.job.awaitsReports() {
		return nil
	}
	if g := st.slotGroup(); st.startable(g.queue.length) > 0 && g.need.supply().tasks > 0 {
		return g
	}
	return nil
}

// backlogs yields the backlog of each stage that has one.
func (s *Scheduler) backlogs(yield func(*group) bool) {
	for st := range s.activeStages {
		if g := st.backlog(); g != nil && !yield(g) {
			return
		}
	}
}

// tally brings every account, and the pools' shares, up to date. Call it before comparing turns.
func (s *Scheduler) tally() {
	for _, j := range s.jobs {
		for _, st := range j.stages {
			st.reset()
			st.claims, st.holds = 0, 0
		}
	}
	for _, h := range s.holds {
		h.count()
	}
	var size protocol.Resources
	s.mixedSizes = false
	for g := range s.backlogs {
		next := g.stage.nextReserve()
		size, s.mixedSizes = next, s.mixedSizes || (size.CPUs > 0 && size != next)
	}
	var weights amounts
	for _, p := range s.pools {
		p.tally()
		for r, used := range amountsOf(p.uses) {
			if used > 0 {
				weights[r] += p.weight
			}
		}
	}
	for _, p := range s.pools {
		for r, total := range amountsOf(s.offer) {
			p.share[r] = total * p.weight / max(weights[r], p.weight)
		}
	}
}

func (p *pool) tally() {
	p.reset()
	p.uses, p.smallestTask = protocol.Resources{}, 0
	for _, j := range p.jobs {
		j.reset()
		for _, st := range j.stages {
			if g := st.slotGroup(); len(g.running) > 0 {
				each := g.reserved.CPUs / len(g.running)
				st.held, p.smallestTask = st.held.Plus(g.reserved), min(each, cmp.Or(p.smallestTask, each))
			}
			if g := st.backlog(); g != nil {
				st.backlogged, p.uses = true, p.uses.Plus(g.need.supply().each)
			}
			j.add(&st.account)
		}
		p.add(&j.account)
	}
	p.uses = p.uses.Plus(p.held)
}

// An accounted is a pool, a job or a stage.
type accounted interface{ ownAccount() *account }

func (a *account) ownAccount() *account { return a }

func mostService[T accounted](rivals []T) (most float64) {
	for _, rival := range rivals {
		most = max(most, rival.ownAccount().service)
	}
	return most
}

// addService adds what each of some rivals has had since the last tick. One that wants nothing more saves up no claim.
func addService[T accounted](rivals []T, had func(T) float64) {
	for _, rival := range rivals {
		if a := rival.ownAccount(); a.backlogged {
			a.service += had(rival)
		}
	}
	most := mostService(rivals)
	for _, rival := range rivals {
		a := rival.ownAccount()
		a.service = max(a.service, most-maxArrears)
		if !a.backlogged {
			a.service = most
		}
	}
}

func (s *Scheduler) countService(elapsed time.Duration) {
	perCPU := elapsed.Seconds() / float64(max(s.offer.CPUs, 1))
	addService(s.pools, func(p *pool) float64 { return elapsed.Seconds() * p.load(p.held, p.held) })
	for _, p := range s.pools {
		addService(p.jobs, func(j *job) float64 { return perCPU * float64(j.held.CPUs) })
		for _, j := range p.jobs {
			addService(j.stages, func(st *stage) float64 { return perCPU * float64(st.held.CPUs) })
		}
	}
}

// nextReserve returns what the stage's next task reserves on a typical executor. A listing reserves nothing.
func (st *stage) nextReserve() protocol.Resources {
	if st.state != executing {
		return protocol.Resources{}
	}
	return st.slotGroup().need.supply().each
}

// compareTurns is negative if the next task of a should start before that of b.
func compareTurns(a, b *stage) int {
	j, k := a.job, b.job
	nextA, nextB := a.nextReserve(), b.nextReserve()
	if j == k {
		return compareCPUs(&a.account, &b.account, nextA, nextB)
	}
	if order := cmp.Compare(k.plan.Priority, j.plan.Priority); order != 0 {
		return order
	}
	return cmp.Or(
		comparePools(j.pool, k.pool, nextA, nextB, j.sched.mixedSizes),
		compareCPUs(&j.account, &k.account, nextA, nextB),
		cmp.Compare(j.lastAssigned, k.lastAssigned))
}

// comparePools orders two pools by their judged loads. These are equal if one pool has exactly its share and the other
// lacks one task, so the real loads decide then. Otherwise the second would have to preempt to get that task back.
func comparePools(p, q *pool, nextP, nextQ protocol.Resources, mixedSizes bool) int {
	if p == q {
		return 0
	}
	if gap := p.judgedLoad(q, nextP, mixedSizes) - q.judgedLoad(p, nextQ, mixedSizes); math.Abs(gap) > tolerance {
		return cmp.Compare(gap, 0)
	}
	return cmp.Compare(p.load(p.held, nextP), q.load(q.held, nextQ))
}

// compareCPUs orders two jobs or stages by their processors. With tasks of one size they simply take turns, so what
// they have had before does not count.
func compareCPUs(a, b *account, nextA, nextB protocol.Resources) int {
	if nextA.CPUs == nextB.CPUs {
		nextA, nextB = protocol.Resources{}, protocol.Resources{}
	}
	return cmp.Compare(a.judged(b, nextA).CPUs, b.judged(a, nextB).CPUs)
}

// judged returns what the account counts as having when it is compared with a rival.
func (a *account) judged(rival *account, next protocol.Resources) protocol.Resources {
	has := a.held.Plus(a.promised)
	if a.service > rival.service {
		return has.Plus(next)
	}
	return has
}

// judgedLoad returns the load that the pool counts as having when it is compared with a rival.
func (p *pool) judgedLoad(rival *pool, next protocol.Resources, mixedSizes bool) float64 {
	has := p.judged(&rival.account, next)
	if mixedSizes {
		for range min(int((p.service-rival.service)/leadPerTask), maxLeadTasks) {
			has = has.Plus(next)
		}
	}
	return p.load(has, next)
}

// rivals reports whether two jobs are divided by pool or by priority, and so must not get round each other's turns.
func rivals(j, k *job) bool { return j.pool != k.pool || j.plan.Priority != k.plan.Priority }

// contested reports whether any two live jobs are rivals.
func (s *Scheduler) contested() bool {
	return slices.ContainsFunc(s.jobs, func(j *job) bool { return rivals(j, s.jobs[0]) })
}

// wantedBy reports whether a job that matches has tasks that wait for room and could run on the executor.
func (e *executor) wantedBy(matches func(*job) bool) bool {
	for g := range e.sched.backlogs {
		if matches(g.stage.job) && g.need.runsOn(e) {
			return true
		}
	}
	return false
}

// rebalance does the part of sharing that depends on time.
func (s *Scheduler) rebalance(elapsed time.Duration) {
	s.expireHandovers()
	if s.unreported > 0 {
		return // Too little is known of what runs.
	}
	s.releaseUselessHolds()
	s.tally()
	s.countService(elapsed)
	if s.contested() {
		s.recallWaiting()
		s.preempt()
	}
	s.chargeIdleCPUs(elapsed)
	s.placeHolds()
}
