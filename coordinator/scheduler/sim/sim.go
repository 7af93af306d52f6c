// Package sim runs the real scheduler against a simulated cluster, in simulated time. Describe the cluster, jobs and faults
// in a Config and call Run. The same Config always gives the same run.
//
// Executors, storage and the journal are modeled only as far as the scheduler can observe them. Data is represented by
// hashes, so a part made from the wrong input, or from two versions of it, is detected.
package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Config describes a cluster, its jobs and what goes wrong.
type Config struct {
	Seed             uint64
	Executors, Slots int
	// Machines, if set, are what the executors offer in place of Slots. A list that is too short is repeated.
	Machines []protocol.Machine
	// StopTime is the longest that an attempt's commands take to exit once they are told to stop.
	StopTime time.Duration
	// Pools and PreemptAfter configure the scheduler. A zero PreemptAfter means 15 s.
	Pools        map[string]float64
	PreemptAfter time.Duration
	// Racks is how many racks the executors are spread over, if any.
	Racks int
	// Slowness multiplies the time that tasks take, by executor.
	Slowness map[int]float64

	Jobs    []Job
	Network Network
	Faults  []Fault
	// Sync is how long a journal write takes. If SnapshotEvery is set, a snapshot is taken after that many records.
	Sync          time.Duration
	SnapshotEvery int
	// KillAt, if set, is when the jobs that are left are killed.
	KillAt time.Duration
	// Limit is the simulated time after which a run counts as hung.
	Limit time.Duration

	// KeepRuns fills in each JobResult's Runs and Attempts.
	KeepRuns bool
	// Watch, if set, is called after each scheduler event, with the records since the last snapshot. An error ends the run.
	Watch func(now time.Time, s *scheduler.Scheduler, records []scheduler.JournalRecord) error
}

// Network describes how unreliable messages are.
type Network struct {
	// Loss is the probability that a message is lost, and Repeat that a heartbeat is delivered again much later.
	Loss, Repeat float64
	// Delay is the longest time that a message takes.
	Delay time.Duration
}

// A Job is a plan, submitted at At, with the behavior of each stage.
type Job struct {
	ID     string
	At     time.Duration
	Plan   *plan.Job
	Stages []Stage
	// Random makes each run of a map give different output.
	Random bool
}

// A Stage describes a stage's simulated tasks.
type Stage struct {
	// Maps is the number of splits of each source.
	Maps, Reducers int
	// Replicas is how many executors hold each split.
	Replicas int
	// Each task's duration varies randomly by up to the fraction Spread.
	MapTime, ReduceTime time.Duration
	Spread              float64
	// Heavy multiplies the input, and so the time, of the first map and the first reduce.
	Heavy float64
	// Stall is added to the duration of the first map's first attempt.
	Stall time.Duration
	// SettlesAt is the round from which the counter Moved is zero.
	SettlesAt int
}

// Maps returns a job of one stage without a shuffle, whose maps each take about so long and need so much.
func Maps(id string, count int, each time.Duration, needs plan.Needs) Job {
	stage := plan.Stage{Name: id, Sources: []plan.Source{{Mapper: &plan.Command{}}}, Resources: plan.Resources{Map: needs}}
	return Job{
		ID: id, At: time.Second, Plan: &plan.Job{Name: id, Attempts: 4, Stages: []plan.Stage{stage}},
		Stages: []Stage{{Maps: count, MapTime: each, Spread: 0.5}},
	}
}

// Moved is a counter for until_zero, reported by every task that writes a part.
const Moved = "sim.moved"

// A Result describes a finished simulation.
type Result struct {
	Jobs  map[string]*JobResult
	Nodes []protocol.Node
	// Exited lists the executors that were told to exit.
	Exited []int
	// LargestJournal is the most records that the journal held.
	LargestJournal int
}

// A JobResult describes a finished job.
type JobResult struct {
	Status protocol.Status
	// Ended is the time from the start of the run.
	Ended time.Duration
	// Published holds the content of each file.
	Published map[string]uint64
	// Maps and Reduces count the attempts that got a slot. MostRunning and MostStaged are the peak numbers of running
	// attempts and of staged parts.
	Maps, Reduces, MostRunning, MostStaged int
	// Runs are the attempts that got a slot, as their executors saw them. Attempts are the scheduler's record of all.
	Runs     []SlotUse
	Attempts []protocol.Attempt
}

var epoch = time.Unix(0, 0).UTC()

// A world is the state of one simulation.
type world struct {
	Config
	random *rand.Rand
	now    time.Duration
	events events
	err    error

	coordinator
	nodes  []*node
	byName map[string]*node
	jobs   map[string]*job
	// started holds the ID of every attempt.
	started map[string]bool
	result  Result
}

// Run simulates the jobs to their end. It returns an error if an invariant is violated.
func Run(config Config) (Result, error) {
	w := &world{
		Config: config, random: rand.New(rand.NewPCG(config.Seed, 0)),
		byName: map[string]*node{}, jobs: map[string]*job{}, started: map[string]bool{},
		result: Result{Jobs: map[string]*JobResult{}},
	}
	for index := range config.Executors {
		w.addNode(index)
	}
	w.takeOver()
	for _, spec := range config.Jobs {
		w.addJob(spec)
	}
	for _, f := range config.Faults {
		w.after(f.At, func() { w.inject(f) })
	}
	for w.err == nil && !w.over() {
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.do()
		if w.now > config.Limit && w.scheduler != nil {
			w.failf("not over: %+v on %+v", w.scheduler.Live(w.clock()), w.scheduler.Nodes(w.clock()))
		}
	}
	if w.scheduler != nil {
		w.result.Nodes = w.scheduler.Nodes(w.clock())
	}
	return w.result, w.err
}

// over reports whether all jobs have ended, and left nothing on an executor.
func (w *world) over() bool {
	if len(w.result.Jobs) < len(w.Jobs) {
		return false
	}
	for _, n := range w.nodes {
		if n.process != nil && (len(n.attempts) > 0 || len(n.stages) > 0) {
			return false
		}
	}
	return true
}

func (w *world) clock() time.Time { return epoch.Add(w.now) }

func (w *world) failf(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("at %s: %w", w.now, fmt.Errorf(format, args...))
	}
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

// send delivers a message after a random delay, unless the network loses it.
func (w *world) send(arrive func()) {
	if w.random.Float64() >= w.Network.Loss {
		w.after(w.upTo(w.Network.Delay), arrive)
	}
}

func (w *world) after(delay time.Duration, do func()) {
	w.events.count++
	heap.Push(&w.events, event{w.now + delay, w.events.count, do})
}

type event struct {
	at     time.Duration
	number int
	do     func()
}

// events is a heap, ordered by time and then by creation.
type events struct {
	heap  []event
	count int
}

func (e *events) Len() int      { return len(e.heap) }
func (e *events) Swap(i, j int) { e.heap[i], e.heap[j] = e.heap[j], e.heap[i] }
func (e *events) Push(x any)    { e.heap = append(e.heap, x.(event)) }

func (e *events) Less(i, j int) bool {
	a, b := &e.heap[i], &e.heap[j]
	return a.at < b.at || (a.at == b.at && a.number < b.number)
}

func (e *events) Pop() any {
	last := e.heap[len(e.heap)-1]
	e.heap = e.heap[:len(e.heap)-1]
	return last
}
