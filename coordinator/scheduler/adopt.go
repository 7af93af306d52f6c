package scheduler

import (
	"slices"

	"sluice/internal/protocol"
)

// adopt takes over the attempts that an executor has and the scheduler does not know of: those of
// an earlier coordinator, and those given up when the executor was lost. One that is of no use is
// held, unwanted, until it has stopped.
func (e *executor) adopt(reports []protocol.AttemptReport) {
	for _, report := range reports {
		if e.find(report.ID) != nil {
			continue
		}
		w := e.sched.findWork(report.AttemptID)
		if w == nil {
			continue
		}
		useful := w.canUse(e, report)
		a := w.newAttempt(e, report.AttemptID)
		e.hold(a)
		a.progress = report.Progress
		if useful {
			a.attach()
			w.stage.redoMissing()
		}
	}
}

// findWork returns the task that a ticket is for, unless a later round has replaced it.
func (s *Scheduler) findWork(ticket protocol.AttemptID) *work {
	st := s.findStage(ticket.StageID)
	if st == nil {
		return nil
	}
	for _, g := range st.groups() {
		if g.kind == ticket.Kind && g.round == ticket.Round && ticket.Index >= 0 && ticket.Index < len(g.tasks) {
			return g.tasks[ticket.Index]
		}
	}
	return nil
}

// canUse reports whether an attempt that is not the task's should become so.
func (w *work) canUse(e *executor, report protocol.AttemptReport) bool {
	st, j := w.stage, w.stage.job
	if report.Stopping || w.done || !st.active() || !slices.Contains(st.openGroups(), w.group) {
		return false
	}
	if w.group.kind == protocol.Reduce && report.LogLength < st.cleanFrom {
		return false
	}
	at := slices.IndexFunc(w.past, func(a *attempt) bool { return a.id == report.ID })
	givenUp := at >= 0 && (w.past[at].state == protocol.AttemptLost || w.past[at].state == protocol.AttemptStopped)
	switch {
	case report.Outcome != nil && report.Outcome.Error != nil:
		return at < 0 // Or else the failure has been counted.
	case at >= 0 && !givenUp:
		return false
	case report.Outcome != nil:
		return true
	default:
		return !j.atCap() && (len(w.running) == 0 || (len(w.running) == 1 && j.plan.Speculate && w.running[0].executor != e))
	}
}

// answerRoll notes that the executor's attempts are known. Once all are, restored jobs go on.
func (e *executor) answerRoll() {
	if !e.awaited {
		return
	}
	e.awaited = false
	if e.sched.awaited--; e.sched.awaited == 0 {
		e.sched.endRollCall()
	}
}

func (s *Scheduler) endRollCall() {
	s.newWork = true
	for st := range s.activeStages {
		st.redoMissing()
	}
	for _, j := range s.jobs {
		j.settleIfQuiet()
	}
}

// held reports whether executors may be running attempts of the job that are not known yet.
func (j *job) held() bool { return j.restored && j.sched.awaited > 0 }
