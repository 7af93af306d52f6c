// Package scheduler makes every decision about what runs where, and what a failure leads to.
//
// A Scheduler is a pure state machine, with no clock, goroutine or I/O: the same events always give
// the same result. Its owner calls a method for each event, and then Drain for what to record and do.
// Records must be stored before any later action, order or status goes out.
//
// Its state grows with maps plus reducers, never their product, and a heartbeat costs in proportion
// to its own size and the number of live stages.
package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// keptEnded is how many ended jobs can still be asked about, and savedEnded how many of those a
// snapshot holds.
const (
	keptEnded  = 1000
	savedEnded = 100
)

// Config is what a Scheduler is told at the start.
type Config struct {
	// Epoch is higher than that of any earlier Scheduler of the cluster.
	Epoch uint64
	// LostAfter is how long an executor may be silent.
	LostAfter time.Duration
}

// A Scheduler holds the state of all jobs and executors. It is not safe for concurrent use.
type Scheduler struct {
	config   Config
	now      time.Time
	lastTick time.Time

	// Whatever is walked through is also in a slice, so that the order never varies.
	jobs      []*job
	jobByID   map[string]*job
	ended     []string
	endedByID map[string]protocol.Status

	// executors is the register, by name, with those that are lost.
	executors      []*executor
	executorByName map[string]*executor
	// schedulable counts the executors that are given tasks, and slots their slots. Membership rises
	// whenever those may have changed.
	schedulable, slots, membership int
	// unreported counts the executors that were live before a takeover and have not been heard since.
	unreported int

	// attempts counts all that were assigned in this epoch.
	attempts int
	// replaying says that the events are old ones, whose consequences are among the records.
	replaying bool

	// tasksReady says that a task has become ready since idle executors were last nudged.
	tasksReady bool
	out        Effects
}

// New returns a Scheduler with no jobs and no executors.
func New(config Config) *Scheduler {
	return &Scheduler{
		config:         config,
		jobByID:        map[string]*job{},
		endedByID:      map[string]protocol.Status{},
		executorByName: map[string]*executor{},
	}
}

// Drain returns what the events since the last call ask for.
func (s *Scheduler) Drain() Effects {
	if s.tasksReady {
		s.tasksReady = false
		s.nudgeIdle()
	}
	out := s.out
	s.out = Effects{}
	return out
}

// Submit accepts a job, unless it already has.
func (s *Scheduler) Submit(now time.Time, submission protocol.Submission, jobPlan *plan.Job) error {
	s.now = now
	if _, known := s.Status(now, submission.ID); known {
		return nil
	}
	j, err := s.addJob(submission, jobPlan)
	if err != nil {
		return err
	}
	j.record(JournalRecord{Kind: JobSubmitted, Plan: submission.Plan, Notify: j.notify})
	j.askToBegin()
	return nil
}

// Kill stops a job. It reports false if that is too late, or there is no such job.
func (s *Scheduler) Kill(now time.Time, jobID string) bool {
	s.now = now
	j := s.jobByID[jobID]
	if j == nil {
		return s.endedByID[jobID].State == protocol.Killed
	}
	j.fail(fault.New(fault.Killed, "killed"))
	return j.state != committing && (j.notifying == nil || j.notifying.State == protocol.Killed)
}

// Tick notices what the passing of time brings. It should come several times within LostAfter.
func (s *Scheduler) Tick(now time.Time) {
	s.now = now
	s.loseSilent()
	s.endExclusions()
	s.lastTick = now
	for _, j := range s.jobs {
		j.tick()
	}
}

// Status returns the status of a job that is live or ended lately.
func (s *Scheduler) Status(now time.Time, jobID string) (protocol.Status, bool) {
	if j := s.jobByID[jobID]; j != nil {
		return j.status(now), true
	}
	status, ok := s.endedByID[jobID]
	return status, ok
}

// Live returns the status of each job that has not ended.
func (s *Scheduler) Live(now time.Time) []protocol.Status {
	statuses := make([]protocol.Status, len(s.jobs))
	for i, j := range s.jobs {
		statuses[i] = j.status(now)
	}
	return statuses
}

// Blobs names those that live jobs and schedules need.
func (s *Scheduler) Blobs() []string {
	var names []string
	for _, j := range s.jobs {
		names = append(names, j.planName, j.plan.Bundle)
		for _, st := range j.stages {
			names = append(names, st.listing.Layout, st.result)
		}
		for _, l := range j.loops {
			names = append(names, l.feedback)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// moveToEnded keeps only the last status of a job that has ended.
func (s *Scheduler) moveToEnded(status protocol.Status) {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool { return j.id == status.ID })
	delete(s.jobByID, status.ID)
	s.endedByID[status.ID] = status
	if s.ended = append(s.ended, status.ID); len(s.ended) > keptEnded {
		delete(s.endedByID, s.ended[0])
		s.ended = s.ended[1:]
	}
}

// activeStages yields the stages whose tasks may run.
func (s *Scheduler) activeStages(yield func(*stage) bool) {
	for _, j := range s.jobs {
		for _, st := range j.stages {
			if st.active() && !yield(st) {
				return
			}
		}
	}
}

func (s *Scheduler) record(record JournalRecord) {
	record.Time = s.now
	s.out.Records = append(s.out.Records, record)
}

func (s *Scheduler) act(action Action) { s.out.Actions = append(s.out.Actions, action) }
