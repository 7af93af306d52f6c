package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/protocol"
)

const (
	// minStraggle is how long an attempt must run before it can count as a straggler.
	minStraggle = 5 * time.Second
	// An attempt is a straggler once it has run for lateFactor times its expected duration, unless its progress shows
	// that it is nearly done. After hopelessFactor times that duration, its progress no longer matters.
	lateFactor     = 1.5
	hopelessFactor = 2.5
	// slowFor is how long an executor that had a straggler is avoided for speculative attempts.
	slowFor = 10 * time.Minute
)

// taskTiming sums the durations and input sizes of a group's finished tasks.
type taskTiming struct {
	Tasks     int           `json:"tasks"`
	Took      time.Duration `json:"took"`
	InputSize int64         `json:"load"`
}

func (p *taskTiming) add(took time.Duration, load int64) {
	p.Tasks, p.Took, p.InputSize = p.Tasks+1, p.Took+took, p.InputSize+load
}

func (p *taskTiming) mean() time.Duration { return p.Took / time.Duration(p.Tasks) }

// expected returns how many seconds a task should take: the mean, scaled up if the task has more input than average. It is
// never scaled down, because starting a task takes time too.
func (p *taskTiming) expected(load int64) float64 {
	return p.mean().Seconds() * max(1, float64(load)*float64(p.Tasks)/float64(max(p.InputSize, 1)))
}

// inputSize returns the size of a task's input. For a reduce, only its executor's report has it.
func (t *task) inputSize(reported int64) int64 {
	if t.group.kind == protocol.Reduce {
		return reported
	}
	return t.weight
}

// findStragglers lists the attempts that a new attempt would probably overtake. It finds none while tasks are queued.
func (g *group) findStragglers(s *Scheduler) {
	g.stragglers = nil
	if g.queue.length > 0 || g.timing.Tasks == 0 || s.schedulable == 0 {
		return
	}
	for a := range g.running {
		if !a.canSpeculate() || !a.slow() {
			continue
		}
		if a.slowSince.IsZero() {
			a.slowSince, s.tasksReady = s.now, true
		}
		a.executor.slowUntil = s.now.Add(slowFor)
		g.stragglers = append(g.stragglers, a)
	}
	slices.SortFunc(g.stragglers, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.progress.Done, b.progress.Done), cmp.Compare(a.index, b.index))
	})
}

// noteIfSlow marks an executor as slow if its attempt succeeded but took far too long.
func (a *attempt) noteIfSlow(outcome *protocol.AttemptOutcome) {
	p, e := &a.task.group.timing, a.executor
	if p.Tasks > 0 && outcome.Took >= minStraggle && outcome.Took.Seconds() > hopelessFactor*p.expected(a.task.inputSize(outcome.InputSize)) {
		e.slowUntil = e.sched.now.Add(slowFor)
	}
}

func (a *attempt) canSpeculate() bool {
	return a.wanted() && len(a.task.running) == 1 && !a.task.speculated
}

func (a *attempt) slow() bool {
	t, ran := a.task, a.runningFor()
	if ran < minStraggle {
		return false
	}
	elapsed, expected, done := ran.Seconds(), t.group.timing.expected(t.inputSize(a.progress.InputSize)), a.progress.Done
	// Progress measures input consumed, so 0 and 1 say nothing about the time left.
	if done <= 0 || done >= 1 {
		return elapsed > lateFactor*expected
	}
	left := elapsed * (1 - done) / done
	return elapsed > hopelessFactor*expected || (elapsed > expected/2 && left > lateFactor*expected)
}

// nextSpeculative returns a straggling task for the executor to attempt as well, or nil. An executor that is slow itself
// first waits, to give faster ones a chance.
func (g *group) nextSpeculative(e *executor) *task {
	now := e.sched.now
	for _, a := range g.stragglers {
		if !a.canSpeculate() || a.executor == e || a.task.placementPenalty(e) != noPenalty {
			continue
		}
		if now.After(e.slowUntil) || now.Sub(a.slowSince) >= max(minStraggle, g.timing.mean()) {
			return a.task
		}
	}
	return nil
}
