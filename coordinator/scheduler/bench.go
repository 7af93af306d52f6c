package scheduler

import (
	"fmt"
	"slices"
	"time"
)

const (
	// maxStrikes is how many tasks in a row an executor may fail that others then manage.
	maxStrikes = 3
	// After maxUnjudged failures in a row it waits for others to try those tasks, or it would fail
	// the whole queue before they had managed one.
	maxUnjudged        = 8
	rememberedFailures = 64
	// A benching lasts firstBenching, doubled for each earlier one since a clean hour.
	firstBenching = time.Minute
	maxDoublings  = 4
	cleanSlate    = time.Hour
)

// conduct is how an executor has done lately. It is not journalled: a new coordinator judges afresh.
type conduct struct {
	// failed holds the latest attempts that failed since it last succeeded, and strikes counts those
	// whose tasks then succeeded elsewhere.
	failed  []string
	strikes int
	// benched says why it gets no work until benchedUntil.
	benched      string
	benchedUntil time.Time
	benchings    int
	// slowUntil is when its last straggler is forgiven.
	slowUntil time.Time
}

func (c *conduct) noteFailure(a *attempt) {
	c.failed = append(c.failed[max(0, len(c.failed)-rememberedFailures+1):], a.id)
}

// doubted reports whether the executor keeps failing, though that may yet prove the tasks' fault.
func (c *conduct) doubted() bool { return len(c.failed) >= maxStrikes }

// awaitsJudgement reports whether the executor should start nothing new while tasks await a retry.
func (e *executor) awaitsJudgement() bool {
	return len(e.failed) >= maxUnjudged && slices.ContainsFunc(e.sched.executors, func(other *executor) bool { return other.working && !other.doubted() })
}

// judge clears the executor that managed a task, and counts a strike against those that did not.
func (w *work) judge(winner *executor) {
	winner.failed, winner.strikes = nil, 0
	for _, a := range w.past {
		e := a.executor
		at := slices.Index(e.failed, a.id)
		if at < 0 {
			continue
		}
		e.failed[at] = ""
		if e.strikes++; e.strikes == maxStrikes {
			e.bench(fmt.Sprintf("failed %d tasks that others then managed: %s", maxStrikes, a.cause))
		}
	}
}

func (e *executor) bench(reason string) {
	now := e.sched.now
	if e.benched != "" {
		return
	}
	if now.Sub(e.benchedUntil) > cleanSlate {
		e.benchings = 0
	}
	e.benched, e.benchedUntil = reason, now.Add(firstBenching<<min(e.benchings, maxDoublings))
	e.benchings++
	e.sched.recount()
}

func (s *Scheduler) endBenchings() {
	for _, e := range s.executors {
		if e.benched != "" && !s.now.Before(e.benchedUntil) {
			e.benched, e.failed, e.strikes = "", nil, 0
			s.recount()
		}
	}
}

// A misgiving is a reason to run a task again on some other executor. A higher one is stronger.
type misgiving int

const (
	noMisgiving misgiving = iota
	failsOthers
	letItDown
	letItDownLast
)

func (w *work) misgiving(e *executor) misgiving {
	found := noMisgiving
	if e.doubted() {
		found = failsOthers
	}
	for _, a := range w.past {
		if !a.setback() {
			continue
		}
		if a.executor == e {
			found = letItDownLast
		} else {
			found = min(found, letItDown)
		}
	}
	return found
}

// suits reports whether no working executor is a better place to try a task again.
func (e *executor) suits(w *work) bool {
	own := w.misgiving(e)
	return own == noMisgiving || !slices.ContainsFunc(e.sched.executors, func(other *executor) bool {
		return other.working && w.misgiving(other) < own
	})
}
