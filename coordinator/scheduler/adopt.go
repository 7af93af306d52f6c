package scheduler

import (
	"slices"

	"sluice/internal/protocol"
)

// adopt starts tracking attempts that an executor reports but the scheduler does not know of. An earlier coordinator
// assigned them, or this one gave them up while the executor seemed lost. An attempt whose result is no longer useful
// is tracked only until it has stopped.
func (e *executor) adopt(reports []protocol.AttemptReport) {
	e.unknown = protocol.Resources{}
	for _, report := range reports {
		if e.find(report.ID) != nil {
			continue
		}
		t := e.sched.findTask(report.AttemptID)
		if t == nil {
			if report.Outcome == nil {
				e.unknown = e.unknown.Plus(report.Progress.Grant.Resources())
			}
			continue
		}
		useful := t.canAdopt(e, report)
		a := t.newAttempt(e, report.AttemptID)
		e.track(a)
		a.started, a.progress = a.started.Add(-report.Age), report.Progress
		if useful {
			a.attach()
			t.stage.redoMissing()
		}
	}
}

// findTask returns an attempt's task, or nil if its job or round is over.
func (s *Scheduler) findTask(id protocol.AttemptID) *task {
	st := s.findStage(id.StageID)
	if st == nil {
		return nil
	}
	for _, g := range st.groups() {
		if g.kind == id.Kind && g.round == id.Round && id.Index >= 0 && id.Index < len(g.tasks) {
			return g.tasks[id.Index]
		}
	}
	return nil
}

// canAdopt reports whether an untracked attempt is still useful to the task.
func (t *task) canAdopt(e *executor, report protocol.AttemptReport) bool {
	st, j := t.stage, t.stage.job
	if report.Stopping || t.done || !st.active() || !slices.Contains(st.openGroups(), t.group) {
		return false
	}
	if t.group.kind == protocol.Reduce && report.LogLength < st.cleanFrom {
		return false
	}
	at := slices.IndexFunc(t.past, func(a *attempt) bool { return a.id == report.ID })
	givenUp := at >= 0 && (t.past[at].state == protocol.AttemptLost || t.past[at].state == protocol.AttemptStopped)
	switch {
	case report.Outcome != nil && report.Outcome.Error != nil:
		return at < 0 // Adopt a failure only if it is not in t.past, where it has already been counted.
	case at >= 0 && !givenUp:
		return false
	case report.Outcome != nil:
		return true
	default:
		return !st.atCap() && (len(t.running) == 0 || (len(t.running) == 1 && j.plan.Speculate && t.running[0].executor != e))
	}
}

// noteReported marks the executor as heard from since the takeover. When all are, restored jobs continue.
func (e *executor) noteReported() {
	if !e.unreported {
		return
	}
	e.unreported = false
	e.sched.unreported--
	if e.sched.unreported == 0 {
		e.sched.resumeScheduling()
	}
}

func (s *Scheduler) resumeScheduling() {
	s.tasksReady = true
	for st := range s.activeStages {
		st.redoMissing()
	}
	for _, j := range s.jobs {
		j.commitOrAbortIfStopped()
	}
}

// awaitsReports reports whether executors that have not reported since the takeover may be running the job's attempts.
func (j *job) awaitsReports() bool { return j.restored && j.sched.unreported > 0 }
