package scheduler

import (
	"fmt"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// This file has the events for an owner that starts its own executors, and so knows more of them than heartbeats tell.

// An expectation says whether more executors will join.
type expectation int

const (
	unknownExecutors expectation = iota // Any may join at any time, as on a standing cluster.
	moreExecutors
	noMoreExecutors
)

// ExpectExecutors says whether executors will join beyond the live ones. While none will, a job fails if it needs
// something that no live executor has.
func (s *Scheduler) ExpectExecutors(now time.Time, more bool) {
	s.now, s.expected = now, noMoreExecutors
	if more {
		s.expected = moreExecutors
	}
	s.failUnmet()
}

// ExecutorGone loses an executor without waiting for its silence. how continues a sentence that starts with its name.
func (s *Scheduler) ExecutorGone(now time.Time, name, how string) {
	s.now = now
	if e := s.executorByName[name]; e != nil && e.live() {
		e.lose(how)
	}
}

// Fail makes a live job fail, unless it has already failed or is committing.
func (s *Scheduler) Fail(now time.Time, jobID string, failure *fault.Error) {
	s.now = now
	if j := s.jobByID[jobID]; j != nil {
		j.fail(failure)
	}
}

// Warn adds a warning to a live job. The warning is not journaled.
func (s *Scheduler) Warn(jobID, text string) {
	if j := s.jobByID[jobID]; j != nil {
		j.warnings.add(text)
	}
}

// failUnmet fails the jobs that would otherwise wait for ever. With no live executor at all, that is left to the owner.
func (s *Scheduler) failUnmet() {
	if s.expected != noMoreExecutors || s.schedulable == 0 {
		return
	}
	for _, j := range s.jobs {
		if failure := j.unmetNeed(); failure != nil {
			j.fail(failure)
		}
	}
}

var unmetAdvice = map[string]string{
	"task_cpus": "lower task_cpus, or offer more processors with --slots",
	"task_gpus": "lower task_gpus, or name the GPUs with --gpus",
	"needs":     "take it out of needs, or give the label with --label",
}

func (j *job) unmetNeed() *fault.Error {
	for _, st := range j.stages {
		for _, n := range [...]*need{&st.mapNeed, &st.reduceNeed} {
			mapsOver := n == &st.mapNeed && st.state >= executing && st.loop == nil && st.mapsDone()
			if st.complete() || mapsOver || n.supply().tasks > 0 || n.metByAny(j.sched) {
				continue
			}
			key, what := n.unmet()
			failure := fault.New(fault.Failed, "%sa task%s needs %s, %s", st.plan.Resources.Positions.Prefix(key), st.ofStep(), what, n.shortfall(key))
			if !j.started {
				failure.Class, failure.InJobFile = fault.Refused, true
			}
			return failure.WithNext(unmetAdvice[key])
		}
	}
	return nil
}

// shortfall ends the sentence about a need that no live executor meets, given the key that is most to blame.
func (n *need) shortfall(key string) string {
	var most protocol.Resources
	for _, e := range n.sched.executors {
		if e.live() {
			most.CPUs, most.GPUs = max(most.CPUs, e.machine.Slots), max(most.GPUs, len(e.machine.GPUs))
		}
	}
	switch {
	case key == "task_cpus" && n.CPUs > most.CPUs:
		return fmt.Sprintf("but no machine of this run offers more than %d", most.CPUs)
	case key == "task_gpus" && n.GPUs > most.GPUs && most.GPUs > 0:
		return fmt.Sprintf("but no machine of this run offers more than %d", most.GPUs)
	}
	return "which no machine of this run offers"
}
