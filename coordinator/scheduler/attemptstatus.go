package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// maxPastAttempts is how many attempts of its earlier rounds a stage keeps.
const maxPastAttempts = 500

// Attempts lists a live job's attempts, by stage, round and task.
func (s *Scheduler) Attempts(jobID string) []protocol.Attempt {
	if j := s.jobByID[jobID]; j != nil {
		return j.listAttempts()
	}
	return nil
}

func (j *job) listAttempts() []protocol.Attempt {
	var list []protocol.Attempt
	for _, st := range j.stages {
		step := st.visible().plan.Name
		list = append(list, st.pastRounds...)
		for t := range st.tasks {
			for _, a := range slices.Concat(t.past, t.running) {
				list = append(list, a.status(step))
			}
		}
	}
	return list
}

// archive keeps the attempts of groups that a new round is about to replace, except those that it carries over. Beyond
// maxPastAttempts it drops the oldest, and those that failed or were lost only after all others.
func (st *stage) archive(carried []carriedMap, groups ...*group) {
	isCarried := map[*attempt]bool{}
	for _, k := range carried {
		isCarried[k.winner.attempt] = true
	}
	for _, g := range groups {
		for _, t := range g.tasks {
			for _, a := range t.past {
				if !isCarried[a] {
					st.pastRounds = append(st.pastRounds, a.status(st.visible().plan.Name))
				}
			}
		}
	}
	excess := len(st.pastRounds) - maxPastAttempts
	if excess <= 0 {
		return
	}
	st.pastRounds = slices.DeleteFunc(st.pastRounds, func(a protocol.Attempt) bool {
		drop := excess > 0 && a.Error == ""
		if drop {
			excess--
		}
		return drop
	})
	st.pastRounds = slices.Delete(st.pastRounds, 0, excess)
}

func (a *attempt) status(step string) protocol.Attempt {
	t := a.task
	status := protocol.Attempt{
		ID: a.id, Step: step, Stage: t.stage.index, Round: a.round, Kind: t.group.kind, Index: a.index, Number: a.number,
		Executor: a.executor.name, Address: a.executor.machine.Address, State: a.state, Error: a.cause, Assigned: a.started.UTC(),
		Sample: t.stage.plan.Samples != "",
	}
	if a.state == protocol.AttemptSucceeded && a.cause != "" {
		status.State = protocol.AttemptLost
	}
	if size := a.partition; size != nil {
		status.Lines, status.HotKey, status.Estimated = size.Lines, size.HotKey, size.Estimated
	}
	if a.waited != 0 || status.Kind == protocol.List { // A listing takes no slot, so it starts at once.
		status.Started = status.Assigned.Add(a.waited)
	}
	if a.wanted() {
		status.Phase, status.Progress, status.Status = a.progress.Phase, a.progress.Done, a.progress.Status
		if grant := a.progress.Grant; grant.CPUs > 0 {
			status.Grant = &grant
		}
	} else {
		status.Ended = status.Assigned.Add(a.lasted)
	}
	if won := t.winner; won != nil && won.attempt == a {
		status.HotKey = won.hotKey
		lines, bytes := counter.InputLines, counter.InputBytes
		if status.Kind == protocol.Reduce {
			lines, bytes = counter.ReduceInputLines, counter.ShuffleBytes
		}
		status.Lines, status.Bytes = valueOf(won.counters, lines), valueOf(won.counters, bytes)
	}
	return status
}

// noteSlot records when the attempt got its slot. waited may be negative if an earlier coordinator assigned the
// attempt.
func (a *attempt) noteSlot() {
	if a.waited == 0 && a.wanted() && a.progress.Phase == protocol.PhaseRunning {
		a.waited = cmp.Or(a.executor.sched.now.Sub(a.started)-a.progress.Elapsed, time.Nanosecond)
	}
}

// noteEnd records how long the attempt lasted, unless that is known. The executor's own figures are preferred: they omit
// the heartbeat's delay, and any time for which no coordinator ran.
func (a *attempt) noteEnd(outcome *protocol.AttemptOutcome) {
	if a.lasted != 0 {
		return
	}
	a.lasted = a.executor.sched.now.Sub(a.started)
	switch {
	case outcome == nil:
	case outcome.Took > 0 && a.waited != 0:
		a.lasted = min(a.lasted, a.waited+outcome.Took)
	case outcome.Lasted > 0:
		a.lasted = min(a.lasted, outcome.Lasted)
	}
}
