package sched

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/wire"
)

// An executor is one incarnation, from its first heartbeat until it is lost. If it is heard from
// after that, it joins afresh, and its orders stop whatever it was still running.
type executor struct {
	sched       *Scheduler
	name        string
	incarnation int64
	address     string
	slots       int

	sequence uint64
	heard    time.Time
	// nudged says that a nudge has gone out since the last heartbeat.
	nudged   bool
	attempts []*attempt
}

// Heartbeat takes in an executor's state, and returns its orders.
func (s *Scheduler) Heartbeat(now time.Time, beat wire.Heartbeat) wire.Orders {
	s.now = now
	orders := wire.Orders{Epoch: s.config.Epoch}
	if orders.Refusal = s.refusal(beat); orders.Refusal != "" {
		return orders
	}
	e := s.join(beat)
	if beat.Leaving {
		e.lose("was shut down")
		return orders
	}
	// It is about to get its orders, so nothing that happens until then need nudge it.
	e.sequence, e.heard, e.nudged = beat.Sequence, now, true
	for _, complaint := range beat.Complaints {
		if a := e.find(complaint.Attempt); a != nil && a.wanted() {
			a.complain(complaint)
		}
	}
	e.takeReports(beat.Attempts)
	e.assign()
	e.fillOrders(&orders, beat.Stages)
	e.nudged = false
	return orders
}

func (s *Scheduler) refusal(beat wire.Heartbeat) string {
	e := s.executorByName[beat.Executor]
	switch {
	case beat.Epoch > s.config.Epoch:
		return "a newer coordinator has taken charge"
	case e != nil && beat.Incarnation < e.incarnation:
		return "a newer executor has the same name"
	case e != nil && beat.Incarnation == e.incarnation && beat.Sequence <= e.sequence:
		return "a later heartbeat came first"
	}
	return ""
}

// join finds the executor that sent a heartbeat, or adds it.
func (s *Scheduler) join(beat wire.Heartbeat) *executor {
	if e := s.executorByName[beat.Executor]; e != nil {
		if e.incarnation == beat.Incarnation {
			return e
		}
		e.lose("was restarted")
	}
	e := &executor{sched: s, name: beat.Executor, incarnation: beat.Incarnation, address: beat.Address, slots: max(beat.Slots, 1)}
	s.executors = append(s.executors, e)
	s.executorByName[e.name] = e
	s.slots += e.slots
	return e
}

func (e *executor) find(attemptID string) *attempt {
	for _, a := range e.attempts {
		if a.id == attemptID {
			return a
		}
	}
	return nil
}

func (e *executor) takeReports(reports []wire.AttemptReport) {
	for _, report := range reports {
		a := e.find(report.ID)
		if a == nil {
			continue // Its outcome came before, or it was given up for lost.
		}
		if status := report.Progress.Status; status != a.progress.Status && a.wanted() {
			a.work.stage.message = status
		}
		a.reported, a.progress = e.sequence, report.Progress
		if report.Outcome != nil {
			if a.detach() {
				a.work.ended(a, report.Outcome)
			}
			e.forget(a)
		}
	}
	for _, a := range slices.Clone(e.attempts) {
		if !a.wanted() && a.reported != e.sequence {
			e.forget(a) // It never started, and now never will.
		}
	}
}

// forget drops an attempt that no longer runs.
func (e *executor) forget(a *attempt) {
	e.attempts = slices.DeleteFunc(e.attempts, func(other *attempt) bool { return other == a })
	a.progress.Status, a.unreached = "", nil
	j := a.work.stage.job
	j.live--
	j.settleIfQuiet()
}

func (e *executor) fillOrders(orders *wire.Orders, held []wire.StageCursor) {
	for _, a := range e.attempts {
		if !a.wanted() {
			continue
		}
		if a.reported == e.sequence {
			orders.Keep = append(orders.Keep, a.id)
		} else {
			orders.Start = append(orders.Start, a.assignment())
		}
	}
	orders.Pages, orders.More = e.pages(held)
	for _, cursor := range held {
		j := e.sched.jobByID[cursor.Job]
		if j == nil || cursor.Stage >= len(j.stages) || !j.stages[cursor.Stage].active() {
			orders.Release = append(orders.Release, cursor.StageID)
		}
	}
}

func (e *executor) nudge() {
	if !e.nudged {
		e.nudged = true
		e.sched.act(Nudge{e.name})
	}
}

func (s *Scheduler) loseSilent() {
	// After a gap in its own ticks it was the coordinator that was away, not the executors.
	wasAway := !s.lastTick.IsZero() && s.now.Sub(s.lastTick) > s.config.LostAfter/2
	for _, e := range slices.Clone(s.executors) {
		if wasAway {
			e.heard = s.now
		} else if s.now.Sub(e.heard) >= s.config.LostAfter {
			e.lose("stopped answering")
		}
	}
}

// lose gives up on the executor, its attempts and the map output that it holds.
func (e *executor) lose(how string) {
	s := e.sched
	s.executors = slices.DeleteFunc(s.executors, func(other *executor) bool { return other == e })
	delete(s.executorByName, e.name)
	s.slots -= e.slots
	s.newWork = true // The others' shares have grown.
	e.nudged = true

	cause := fault.New(fault.Unreachable, "executor %s %s", e.name, how)
	for _, a := range slices.Clone(e.attempts) {
		if a.detach() {
			a.work.lost(a, cause, maxLosses)
		}
		e.forget(a)
	}
	for st := range s.activeStages {
		st.withdrawAllOn(e, cause)
	}
}
