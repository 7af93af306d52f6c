package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// Heartbeat applies an executor's report, assigns it new tasks, and returns the reply.
func (s *Scheduler) Heartbeat(now time.Time, beat protocol.Heartbeat) protocol.HeartbeatReply {
	s.now = now
	reply := protocol.HeartbeatReply{Epoch: s.config.Epoch, Refusal: s.refusal(beat)}
	if reply.Refusal != "" {
		return reply
	}
	if beat.Leaving {
		s.leave(beat)
		return reply
	}
	e := s.join(beat)
	e.sequence, e.lastHeartbeat = beat.Sequence, now
	e.adopt(beat.Attempts)
	for _, failure := range beat.FetchFailures {
		if a := e.find(failure.Attempt); a != nil && a.wanted() {
			a.handleFetchFailure(failure)
		}
	}
	e.takeReports(beat.Attempts)
	e.noteReported()
	e.assign()
	if beat.Idle {
		e.retireIfUnneeded(beat.Stages)
	}
	e.fillReply(&reply, beat.Stages)
	e.nudged = false
	return reply
}

func (s *Scheduler) refusal(beat protocol.Heartbeat) string {
	e := s.executorByName[beat.Executor]
	switch {
	case beat.Epoch > s.config.Epoch:
		return "a newer coordinator has taken charge"
	case e != nil && e.live() && beat.Incarnation < e.incarnation:
		return "a newer executor has the same name"
	case e != nil && beat.Incarnation == e.incarnation && beat.Sequence <= e.sequence:
		return "a later heartbeat came first"
	}
	return ""
}

func (e *executor) find(attemptID string) *attempt {
	for _, a := range e.attempts {
		if a.id == attemptID {
			return a
		}
	}
	return nil
}

func (e *executor) takeReports(reports []protocol.AttemptReport) {
	for _, report := range reports {
		if a := e.find(report.ID); a != nil {
			a.takeReport(report)
		}
	}
	for _, a := range slices.Clone(e.attempts) {
		if a.reported == e.sequence || (a.wanted() && a.reported == 0) {
			continue
		}
		// The executor no longer lists the attempt. Either it never started, or it ended and an earlier coordinator
		// acknowledged that.
		if a.wanted() {
			a.task.lost(a, fault.New(fault.Unreachable, "executor %s no longer has the attempt", e.name), maxLosses)
		}
		e.forget(a)
	}
}

func (a *attempt) takeReport(report protocol.AttemptReport) {
	if status := report.Progress.Status; status != a.progress.Status && a.wanted() {
		a.task.stage.message = status
	}
	a.reported, a.progress = a.executor.sequence, report.Progress
	a.noteSlot()
	if a.wanted() {
		a.partition = report.Progress.Partition
	}
	a.ahead = a.ahead && a.progress.Phase != protocol.PhaseRunning
	if report.Outcome == nil {
		return
	}
	if a.wanted() {
		a.noteEnd(report.Outcome)
		a.task.ended(a, report.Outcome)
		a.handOver()
	}
	a.executor.forget(a)
}

// track starts tracking an attempt that the executor may be running.
func (e *executor) track(a *attempt) {
	a.liveState = &liveState{reserved: a.task.group.need.reserve(e)}
	e.attempts = append(e.attempts, a)
	a.task.stage.live++
	a.task.stage.job.live++
}

// forget stops tracking an attempt that is no longer running.
func (e *executor) forget(a *attempt) {
	e.attempts = slices.DeleteFunc(e.attempts, func(other *attempt) bool { return other == a })
	a.liveState = nil
	st, j := a.task.stage, a.task.stage.job
	if st.atCap() {
		e.sched.tasksReady = true
	}
	st.live--
	j.live--
	j.commitOrAbortIfStopped()
}

func (e *executor) fillReply(reply *protocol.HeartbeatReply, held []protocol.StageCursor) {
	for _, a := range e.attempts {
		if !a.wanted() {
			continue
		}
		if a.reported != e.sequence {
			reply.Start = append(reply.Start, a.assignment())
			continue
		}
		reply.Keep = append(reply.Keep, a.id)
		if a.recalled && a.ahead {
			reply.Recall = append(reply.Recall, a.id)
		}
	}
	reply.Pages, reply.More = e.pages(held)
	for _, cursor := range held {
		if !e.sched.needs(cursor.StageID) {
			reply.Release = append(reply.Release, cursor.StageID)
		}
	}
	e.toldToExit = e.toldToExit || (e.draining && !e.needed())
	reply.Exit = e.toldToExit
}

// needs reports whether an executor must keep its files for a job, a stage or a round.
func (s *Scheduler) needs(id protocol.StageID) bool {
	if j := s.jobByID[id.Job]; j != nil && id == protocol.WholeJob(j.id) {
		return j.state == running
	}
	st := s.findStage(id)
	switch {
	case st == nil || st.job.state != running:
		return false
	case id == id.AllRounds():
		return !st.complete()
	default:
		return st.active() && id.Round == st.round
	}
}

func (s *Scheduler) findStage(id protocol.StageID) *stage {
	if j := s.jobByID[id.Job]; j != nil && id.Stage >= 0 && id.Stage < len(j.stages) {
		return j.stages[id.Stage]
	}
	return nil
}

func (e *executor) nudge() {
	if !e.nudged && e.live() {
		e.nudged = true
		e.sched.act(Nudge{e.name})
	}
}
