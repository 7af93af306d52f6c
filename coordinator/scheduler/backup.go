package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/protocol"
)

const (
	// minStraggle is how long any attempt may run before it can be called slow.
	minStraggle = 5 * time.Second
	// An attempt is late at lateFactor times what it should take. At hopelessFactor times, it is no
	// longer believed when its progress says that it is nearly done.
	lateFactor     = 1.5
	hopelessFactor = 2.5
	// slowFor is how long an executor with a straggler is passed over for back-ups.
	slowFor = 10 * time.Minute
)

// pace is how long a group's finished tasks took, and for how much input.
type pace struct {
	Tasks int           `json:"tasks"`
	Took  time.Duration `json:"took"`
	Load  int64         `json:"load"`
}

func (p *pace) add(took time.Duration, load int64) {
	p.Tasks, p.Took, p.Load = p.Tasks+1, p.Took+took, p.Load+load
}

func (p *pace) mean() time.Duration { return p.Took / time.Duration(p.Tasks) }

// expected is how many seconds a task should take. One with more input than most gets longer, since
// a second attempt would be no faster. One with less does not get shorter: starting takes time too.
func (p *pace) expected(load int64) float64 {
	return p.mean().Seconds() * max(1, float64(load)*float64(p.Tasks)/float64(max(p.Load, 1)))
}

// inputSize measures a task's input. A reduce's is known from its executor's report.
func (w *work) inputSize(reported int64) int64 {
	if w.group.kind == protocol.Reduce {
		return reported
	}
	return w.weight
}

// findStragglers lists the attempts that a fresh one would beat, once none of the group is queued.
func (g *group) findStragglers(s *Scheduler) {
	g.stragglers = nil
	if g.queue.length > 0 || g.pace.Tasks == 0 || s.working == 0 {
		return
	}
	for a := range g.running {
		if !a.canBeBackedUp() || !a.slow() {
			continue
		}
		if a.straggles.IsZero() {
			a.straggles, s.newWork = s.now, true
		}
		a.executor.slowUntil = s.now.Add(slowFor)
		g.stragglers = append(g.stragglers, a)
	}
	slices.SortFunc(g.stragglers, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.progress.Done, b.progress.Done), cmp.Compare(a.index, b.index))
	})
}

// noteIfSlow remembers an executor whose attempt finished, but took far too long.
func (a *attempt) noteIfSlow(outcome *protocol.AttemptOutcome) {
	p, e := &a.work.group.pace, a.executor
	if p.Tasks > 0 && outcome.Took >= minStraggle && outcome.Took.Seconds() > hopelessFactor*p.expected(a.work.inputSize(outcome.InputSize)) {
		e.slowUntil = e.sched.now.Add(slowFor)
	}
}

func (a *attempt) canBeBackedUp() bool {
	return a.wanted() && len(a.work.running) == 1 && !a.work.backedUp
}

func (a *attempt) slow() bool {
	w, e := a.work, a.executor
	ran := a.progress.Elapsed + e.sched.now.Sub(e.heard)
	if a.progress.Phase != protocol.PhaseRunning || ran < minStraggle {
		return false
	}
	elapsed, expected, done := ran.Seconds(), w.group.pace.expected(w.inputSize(a.progress.InputSize)), a.progress.Done
	// Progress is input taken, so none or all of it says nothing about the time that is left.
	if done <= 0 || done >= 1 {
		return elapsed > lateFactor*expected
	}
	left := elapsed * (1 - done) / done
	return elapsed > hopelessFactor*expected || (elapsed > expected/2 && left > lateFactor*expected)
}

// backUp returns a straggling task for the executor to try as well, or nil. One that is slow itself
// first leaves the others time to offer.
func (g *group) backUp(e *executor) *work {
	now := e.sched.now
	for _, a := range g.stragglers {
		if !a.canBeBackedUp() || a.executor == e || a.work.misgiving(e) != noMisgiving {
			continue
		}
		if now.After(e.slowUntil) || now.Sub(a.straggles) >= max(minStraggle, g.pace.mean()) {
			return a.work
		}
	}
	return nil
}
