// Package scheduler decides which task runs where, and what happens when something fails.
//
// A Scheduler is a deterministic state machine with no clock, goroutine or I/O. Its owner, package coordinator, calls a
// method for each event (Submit, Heartbeat, Tick, Kill, or the answer to an action), and then Drain. The owner must journal
// the drained records before it runs the actions or sends any reply. Restore rebuilds the state from the records.
//
// A job has stages, a stage has groups of tasks (one listing, then maps and reduces), and a task has attempts.
//
//	task.go          a failed or lost task is retried here: task.failed, task.lost
//	placement.go     which job and task get a free slot; queue.go and locality.go order the tasks
//	resources.go     what tasks need, and what is free on an executor
//	shares.go        whose turn it is: priorities, pools and their weights
//	holds.go         keeping room for a large task, so that small ones do not starve it
//	preemption.go    stopping attempts for a job that has waited too long; handover.go lets it keep the room
//	shuffle.go       the map log, and rerunning maps whose output is lost
//	fetchfailure.go  which executor is to blame when a reducer cannot fetch
//	waiting.go       wait_for_input and retry_wait; waitreason.go explains every wait in the status
//	health.go        excluding executors that keep failing
//	speculation.go   speculative attempts for stragglers
//
// The state grows with maps plus reducers, never with their product. A heartbeat costs time in proportion to its own size
// and the number of live stages.
package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// The scheduler remembers the final status of keptEnded jobs. A snapshot holds the last savedEnded of them.
const (
	keptEnded  = 1000
	savedEnded = 100
)

// maxTick is the most time that one tick counts for, so that a pause of the coordinator is not charged to anyone.
const maxTick = time.Second

// Config configures a Scheduler.
type Config struct {
	// Epoch is higher than that of any earlier Scheduler of the cluster.
	Epoch uint64
	// LostAfter is how long an executor may be silent before it counts as lost.
	LostAfter time.Duration
	// Pools gives the weight of each pool that a job may name. If it is empty, a job may name any, with weight 1.
	Pools map[string]float64
	// PreemptAfter is how long a job that is due more room waits before other jobs' attempts give way.
	PreemptAfter time.Duration
}

// A Scheduler holds the state of all jobs and executors. It is not safe for concurrent use.
type Scheduler struct {
	config   Config
	now      time.Time
	lastTick time.Time

	// Iteration uses slices, never maps, so that every decision is deterministic.
	jobs      []*job
	jobByID   map[string]*job
	ended     []string
	endedByID map[string]protocol.Status

	// executors is sorted by name, and includes lost ones.
	executors      []*executor
	executorByName map[string]*executor
	// schedulable counts the executors that may get tasks, and offer adds up their resources. membership increases whenever
	// that set may have changed.
	schedulable, membership int
	offer                   protocol.Resources
	// emptyUntil is when an executor last joined a cluster that had none, and expected says whether more will join.
	emptyUntil time.Time
	expected   expectation
	// unreported counts the executors that were live before a takeover and have sent no heartbeat since.
	unreported int

	pools []*pool
	holds []*hold
	// mixedSizes is set by tally if the tasks that wait for room differ in what they reserve.
	mixedSizes bool
	// idleSpent is the processor time, in seconds, that holds have left idle beyond their ration.
	idleSpent float64

	// attempts counts the attempts assigned in this epoch.
	attempts int
	// replaying is set during Restore. An event then triggers no further decisions, because the journal's later
	// records already hold those that were made.
	replaying bool

	// tasksReady is set if a task has become ready since idle executors were last nudged.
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

// Drain returns the effects of all events since the last call.
func (s *Scheduler) Drain() Effects {
	if s.tasksReady {
		s.tasksReady = false
		s.nudgeIdle()
	}
	out := s.out
	s.out = Effects{}
	return out
}

// Submit accepts a job. Submitting the same ID again does nothing.
func (s *Scheduler) Submit(now time.Time, submission protocol.Submission, jobPlan *plan.Job) error {
	s.now = now
	if _, known := s.Status(now, submission.ID); known {
		return nil
	}
	j, err := s.addJob(submission, jobPlan)
	if err != nil {
		return err
	}
	j.record(JournalRecord{Kind: JobSubmitted, Plan: submission.Plan, Bundle: jobPlan.Bundle, Watch: jobPlan.WatchName(), Notify: j.notify})
	if failure := protocol.CheckPool(jobPlan, s.config.Pools); failure != nil { // A schedule's pool may have been removed. Its run must fail visibly, and notify.
		j.fail(failure)
	}
	j.start()
	s.failUnmet()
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

// Tick handles timeouts, silent executors and stragglers. Call it several times within LostAfter.
func (s *Scheduler) Tick(now time.Time) {
	s.now = now
	s.loseSilent()
	s.endExclusions()
	elapsed := min(max(now.Sub(s.lastTick), 0), maxTick)
	s.lastTick = now
	s.failUnmet()
	for _, j := range s.jobs {
		j.tick()
	}
	s.rebalance(elapsed)
}

// Status returns the status of a live or recently ended job.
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

// Blobs returns the names of the blobs that live jobs need.
func (s *Scheduler) Blobs() []string {
	var names []string
	for _, j := range s.jobs {
		names = append(names, j.planName, j.plan.Bundle)
		for _, st := range j.stages {
			names = append(names, st.listing.Layout, st.result)
		}
		for _, l := range j.loops {
			names = append(names, l.Feedback)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// moveToEnded drops all of an ended job's state except its final status.
func (s *Scheduler) moveToEnded(status protocol.Status) {
	if j := s.jobByID[status.ID]; j != nil {
		j.leavePool()
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool { return j.id == status.ID })
	delete(s.jobByID, status.ID)
	s.endedByID[status.ID] = status
	s.ended = append(s.ended, status.ID)
	if len(s.ended) > keptEnded {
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
