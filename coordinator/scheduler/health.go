package scheduler

import (
	"fmt"
	"slices"
	"time"
)

const (
	// maxStrikes is how many tasks in a row an executor may fail that others then manage.
	maxStrikes = 3
	// After probationFailures failures in a row it waits for others to try those tasks, or it would fail
	// the whole queue before they had managed one.
	probationFailures  = 8
	rememberedFailures = 64
	// A benching lasts firstExclusion, doubled for each earlier one since a clean hour.
	firstExclusion      = time.Minute
	maxDoublings        = 4
	exclusionResetAfter = time.Hour
)

// health is how an executor has done lately. It is not journalled: a new coordinator judges afresh.
type health struct {
	// failed holds the latest attempts that failed since it last succeeded, and strikes counts those
	// whose tasks then succeeded elsewhere.
	failed  []string
	strikes int
	// excludedFor says why it gets no work until benchedUntil.
	excludedFor   string
	excludedUntil time.Time
	exclusions    int
	// slowUntil is when its last straggler is forgiven.
	slowUntil time.Time
}

func (c *health) noteFailure(a *attempt) {
	c.failed = append(c.failed[max(0, len(c.failed)-rememberedFailures+1):], a.id)
}

// suspect reports whether the executor keeps failing, though that may yet prove the tasks' fault.
func (c *health) suspect() bool { return len(c.failed) >= maxStrikes }

// onProbation reports whether the executor should start nothing new while tasks await a retry.
func (e *executor) onProbation() bool {
	return len(e.failed) >= probationFailures && slices.ContainsFunc(e.sched.executors, func(other *executor) bool { return other.schedulable && !other.suspect() })
}

// updateHealth clears the executor that managed a task, and counts a strike against those that did not.
func (t *task) updateHealth(winner *executor) {
	winner.failed, winner.strikes = nil, 0
	for _, a := range t.past {
		e := a.executor
		at := slices.Index(e.failed, a.id)
		if at < 0 {
			continue
		}
		e.failed[at] = ""
		if e.strikes++; e.strikes == maxStrikes {
			e.exclude(fmt.Sprintf("failed %d tasks that then succeeded elsewhere: %s", maxStrikes, a.cause))
		}
	}
}

func (e *executor) exclude(reason string) {
	now := e.sched.now
	if e.excludedFor != "" {
		return
	}
	if now.Sub(e.excludedUntil) > exclusionResetAfter {
		e.exclusions = 0
	}
	e.excludedFor, e.excludedUntil = reason, now.Add(firstExclusion<<min(e.exclusions, maxDoublings))
	e.exclusions++
	e.sched.updateSchedulable()
}

func (s *Scheduler) endExclusions() {
	for _, e := range s.executors {
		if e.excludedFor != "" && !s.now.Before(e.excludedUntil) {
			e.excludedFor, e.failed, e.strikes = "", nil, 0
			s.updateSchedulable()
		}
	}
}

// A placementPenalty is a reason to run a task again on some other executor. A higher one is stronger.
type placementPenalty int

const (
	noPenalty placementPenalty = iota
	failsOtherTasks
	failedThisTask
	failedThisTaskLast
)

func (t *task) placementPenalty(e *executor) placementPenalty {
	penalty := noPenalty
	if e.suspect() {
		penalty = failsOtherTasks
	}
	for _, a := range t.past {
		if !a.failedOrLost() {
			continue
		}
		if a.executor == e {
			penalty = failedThisTaskLast
		} else {
			penalty = min(penalty, failedThisTask)
		}
	}
	return penalty
}

// suitsRetry reports whether no working executor is a better place to try a task again.
func (e *executor) suitsRetry(t *task) bool {
	own := t.placementPenalty(e)
	return own == noPenalty || !slices.ContainsFunc(e.sched.executors, func(other *executor) bool {
		return other.schedulable && t.placementPenalty(other) < own
	})
}
