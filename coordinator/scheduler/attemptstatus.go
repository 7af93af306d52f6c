package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// Attempts lists a live job's attempts, by stage and task. For a loop it lists only each stage's latest round.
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
		for t := range st.tasks {
			for _, a := range slices.Concat(t.past, t.running) {
				list = append(list, a.status(step))
			}
		}
	}
	return list
}

func (a *attempt) status(step string) protocol.Attempt {
	t := a.task
	status := protocol.Attempt{
		ID: a.id, Step: step, Stage: t.stage.index, Round: a.round, Kind: t.group.kind, Index: a.index, Number: a.number,
		Executor: a.executor.name, Address: a.executor.machine.Address, State: a.state, Error: a.cause, Assigned: a.started.UTC(),
	}
	if a.waited != 0 {
		status.Started = status.Assigned.Add(a.waited)
	}
	if a.wanted() {
		status.Phase, status.Progress, status.Status = a.progress.Phase, a.progress.Done, a.progress.Status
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

// noteEnd records how long the attempt lasted. The executor's own figure is preferred: it omits the heartbeat's delay.
func (a *attempt) noteEnd(outcome *protocol.AttemptOutcome) {
	a.lasted = a.executor.sched.now.Sub(a.started)
	if outcome != nil && outcome.Took > 0 && a.waited != 0 {
		a.lasted = min(a.lasted, a.waited+outcome.Took)
	}
}
