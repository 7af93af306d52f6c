package scheduler

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// How much each phase counts toward the progress of a step that has a shuffle.
const (
	mapShare    = 0.6
	copyShare   = 0.1
	reduceShare = 0.3
)

// status describes a live job. The result shares no memory with the job.
func (j *job) status(now time.Time) protocol.Status {
	status := protocol.Status{
		ID: j.id, Name: j.plan.Name, State: protocol.Running, Owner: j.plan.Owner, Pool: j.pool.name, Output: j.plan.Output.Location,
		Counters: j.totals(), Warnings: j.warnings.list(),
		Elapsed: now.Sub(j.submitted), CommandTime: j.commandTime, Spent: j.spent,
		RunTime: j.plan.RunTime, WaitingFor: j.waitingFor(now),
	}
	status.Warnings = warnOfSkipped(status.Warnings, status.Counters, j.plan.Output)
	if !j.started {
		status.State = protocol.Queued
	}
	for _, st := range j.stages {
		status.Reserved = status.Reserved.Plus(st.inUse())
		if st.plan.Auxiliary {
			continue
		}
		skew := st.skew
		if st.state == executing {
			skew = cmp.Or(st.skewWarning(), skew)
		}
		if skew != "" {
			status.Warnings = append(status.Warnings, skew)
		}
		status.Warnings = append(status.Warnings, st.unseenColumnWarnings()...)
		step, progress := st.status()
		if l := st.loop; l != nil {
			step, progress = l.status(st, step, progress)
		}
		wait := st.wait(now)
		step.Preempted, step.WaitReason, step.WaitingFor = st.preempted, wait.reason, wait.what
		status.Steps = append(status.Steps, step)
		status.Progress += progress
	}
	// Stay below 100%: progress measures input consumed, and a command may run long after reading it all.
	status.Progress = min(status.Progress/float64(max(len(status.Steps), 1)), 0.99)
	return status
}

// inUse adds up what the stage's attempts hold, leaving out those that wait on their executors.
func (st *stage) inUse() (sum protocol.Resources) {
	for _, g := range [...]*group{st.maps, st.reduces} {
		for a := range g.running {
			if a.hasSlot() || (a.needsSlot() && !a.ahead && a.progress.Phase != protocol.PhaseWaiting) {
				sum = sum.Plus(a.reserved)
			}
		}
	}
	return sum
}

func (j *job) finalStatus(state protocol.State) protocol.Status {
	status := j.status(j.sched.now)
	status.State, status.Error, status.WaitingFor = state, j.failure, ""
	status.UpToDate, status.Removed = j.provenance.UpToDate, j.removed
	if j.failure == nil {
		status.Progress = 1
	}
	for i := range status.Steps {
		if step := &status.Steps[i]; step.State == protocol.Running || state == protocol.Skipped {
			step.State = state
		}
	}
	return status
}

func (st *stage) status() (step protocol.StepStatus, progress float64) {
	step = protocol.StepStatus{Name: st.plan.Name, State: protocol.Running, Retries: st.retries, Message: st.message}
	step.Lost = st.lost
	for _, earlier := range st.reads {
		if !earlier.plan.Auxiliary {
			step.Reads = append(step.Reads, earlier.plan.Name)
		}
	}
	if st.state == waiting && !slices.ContainsFunc(st.reads, func(r *stage) bool { return r.plan.Auxiliary && r.state != waiting }) {
		step.State = protocol.Queued
	}
	if st.state < executing {
		return step, 0
	}
	if st.job.plan.Incremental || st.job.plan.Resume || st.job.plan.Output.IfExists == plan.Update {
		step.RerunReason = st.listing.RerunReason
		step.Reused, step.Cached = int(st.counters.round.total(counter.MapReused)), st.listing.Restored != nil
	}
	running := func(a *attempt) (float64, bool) { return a.doneIn(protocol.PhaseRunning), false }
	step.Map, step.Reduce = st.maps.phase(running), st.reduces.phase(running)
	step.Copy = st.reduces.phase(func(a *attempt) (float64, bool) { return a.doneIn(protocol.PhaseCopying), !a.copying() })
	step.Reduce.Running -= step.Copy.Running
	step.ReduceLines = st.reduceLines()
	if step.ReduceLines > 0 {
		step.Reduce.Progress = min(1, float64(st.linesReduced(step.ReduceLines))/float64(step.ReduceLines))
	}

	switch {
	case st.state > executing:
		// Count every map as done, even if its output was lost after the reducers had fetched it.
		step.State, step.Map.Done, step.Map.Progress = protocol.Succeeded, step.Map.Total, 1
		return step, 1
	case st.shuffles():
		return step, mapShare*step.Map.Progress + copyShare*step.Copy.Progress + reduceShare*step.Reduce.Progress
	default:
		return step, step.Map.Progress
	}
}

// linesReduced returns how many of their total lines the round's reducers have read. Skew makes that a better measure of
// progress than the number of tasks. A partition that has not been measured yet counts as an average one.
func (st *stage) linesReduced(total int64) int64 {
	read := st.counters.round.total(counter.ReduceInputLines)
	for a := range st.reduces.running {
		if a != a.task.running[0] {
			continue
		}
		lines := total / int64(len(st.reduces.tasks))
		if a.partition != nil {
			lines = a.partition.Lines
		}
		read += int64(a.doneIn(protocol.PhaseRunning) * float64(lines))
	}
	return read
}

// status extends a stage's status from one round to the whole loop, assuming that the loop runs its maximum of rounds.
func (l *loop) status(st *stage, step protocol.StepStatus, progress float64) (protocol.StepStatus, float64) {
	step.Round, step.MaxRounds = st.round, l.Max
	if st.endsLoop() {
		step.LoopFrom = l.stages[0].visible().plan.Name
	}
	if l.Over {
		return step, progress
	}
	if st.round > 1 || step.State == protocol.Succeeded {
		step.State = protocol.Running
	}
	return step, (float64(st.round-1) + progress) / float64(max(l.Max, 1))
}

// phase summarizes a group. measure returns how much of the phase an attempt has done, or that it is past the phase.
func (g *group) phase(measure func(*attempt) (done float64, past bool)) protocol.PhaseStatus {
	// Sum in integer millionths, so that the map's iteration order cannot change the result.
	const million = 1e6
	phase := protocol.PhaseStatus{Done: g.done, Total: len(g.tasks)}
	var underWay int64
	for a := range g.running {
		if a.ahead || a != a.task.running[0] {
			continue
		}
		done, past := measure(a)
		if past {
			phase.Done++
			done = 1
		} else {
			phase.Running++
		}
		underWay += int64(done * float64(a.task.weight) / float64(g.weight) * million)
	}
	if g.weight > 0 {
		phase.Progress = min(1, float64(g.doneWeight)/float64(g.weight)+float64(underWay)/million)
	}
	return phase
}

// doneIn returns the fraction of a phase that the attempt has done, or 0 if it is in another phase.
func (a *attempt) doneIn(phase protocol.AttemptPhase) float64 {
	if a.progress.Phase != phase {
		return 0
	}
	return a.progress.Done
}
