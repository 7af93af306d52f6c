package scheduler

import (
	"fmt"
	"slices"
	"time"
)

const (
	// An executor is excluded after failing maxStrikes tasks in a row that then succeed elsewhere.
	maxStrikes = 3
	// After probationFailures failures in a row, an executor gets no new task until other executors have retried the
	// failed ones. Otherwise a broken executor could fail the whole queue before the first retry had finished.
	probationFailures  = 8
	rememberedFailures = 64
	// The first exclusion lasts firstExclusion. Each further one within exclusionResetAfter doubles that.
	firstExclusion      = time.Minute
	maxDoublings        = 4
	exclusionResetAfter = time.Hour
)

// health tracks an executor's recent failures. It is not journaled, so a new coordinator starts with none.
type health struct {
	// failed holds the IDs of attempts that failed since its last success. strikes counts those whose tasks then succeeded
	// elsewhere.
	failed  []string
	strikes int
	// excludedFor is the reason why it gets no tasks until excludedUntil. It is empty if the executor is not excluded.
	excludedFor   string
	excludedUntil time.Time
	exclusions    int
	// Until slowUntil, other executors are preferred for speculative attempts.
	slowUntil time.Time
}

func (c *health) noteFailure(a *attempt) {
	c.failed = append(c.failed[max(0, len(c.failed)-rememberedFailures+1):], a.id)
}

// suspect reports whether the executor keeps failing. The tasks may still turn out to be at fault.
func (c *health) suspect() bool { return len(c.failed) >= maxStrikes }

// onProbation reports whether the executor should start no new task while retries are queued.
func (e *executor) onProbation() bool {
	return len(e.failed) >= probationFailures && slices.ContainsFunc(e.sched.executors, func(other *executor) bool { return other.schedulable && !other.suspect() })
}

// updateHealth resets the health of the executor where the task succeeded, and gives a strike to each where it failed.
func (t *task) updateHealth(winner *executor) {
	winner.failed, winner.strikes = nil, 0
	for _, a := range t.past {
		e := a.executor
		at := slices.Index(e.failed, a.id)
		if at < 0 {
			continue
		}
		e.failed[at] = ""
		e.strikes++
		if e.strikes == maxStrikes {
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

// A placementPenalty ranks the executors for a task's retry. The lowest is best.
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

// suitsRetry reports whether the executor can run the task, and no other that can has a lower penalty.
func (e *executor) suitsRetry(t *task) bool {
	need := t.group.need
	if !need.runsOn(e) {
		return false
	}
	own := t.placementPenalty(e)
	return own == noPenalty || !slices.ContainsFunc(e.sched.executors, func(other *executor) bool {
		return need.runsOn(other) && t.placementPenalty(other) < own
	})
}
