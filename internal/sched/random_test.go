package sched

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/task"
	"sluice/internal/wire"
)

// A model is a cluster that runs one job. Its mapper gives different output each time, and its
// reducers remember which they took.
type model struct {
	t         testing.TB
	random    *rand.Rand
	scheduler *Scheduler
	now       time.Time
	nodes     []*node
	// faults is how many more things will go wrong.
	faults int
	// outputs holds the digest of each map output that can still be copied, by attempt.
	outputs map[string]string
	// taken holds what each reduce attempt copied: digests, by map.
	taken  map[string]map[int]string
	commit *Commit
}

type node struct {
	beat     wire.Heartbeat
	attempts []*modelAttempt
	log      []task.MapOutput
	held     []string
	// awake says that the node has a reason to send a heartbeat. The model has no timers.
	awake bool
}

type modelAttempt struct {
	wire.Assignment
	report wire.AttemptReport
}

const (
	modelMaps     = 12
	modelReducers = 5
)

// Whatever goes wrong, the job ends without a timer's help, counts each task once, and publishes
// parts that were all made from the same output of each map.
func TestRandomFaultsLeaveOneConsistentAnswer(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := newModel(t, seed)
			m.run()
			parts := m.commit.Parts
			if len(parts) != modelReducers || m.commit.Counters[counter.InputLines] != modelMaps {
				t.Fatalf("committed %+v", m.commit)
			}
			for _, part := range parts {
				if !maps.Equal(m.taken[part.Staged], m.taken[parts[0].Staged]) {
					t.Fatalf("reducers took different output:\n%v\n%v", m.taken[part.Staged], m.taken[parts[0].Staged])
				}
			}
		})
	}
}

func newModel(t testing.TB, seed uint64) *model {
	m := &model{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), scheduler: New(Config{Epoch: 1, LostAfter: time.Minute}),
		faults: maxLosses - 1, outputs: map[string]string{}, taken: map[string]map[int]string{},
	}
	for i := range 1 + m.random.IntN(4) {
		m.nodes = append(m.nodes, &node{beat: wire.Heartbeat{Executor: fmt.Sprint(i), Machine: wire.Machine{Slots: 1 + m.random.IntN(3)}}, awake: true})
	}
	startJob(t, m.scheduler)
	return m
}

func startJob(t testing.TB, s *Scheduler) {
	if err := s.Submit(time.Time{}, wire.Submission{ID: "j"}, &plan.Job{Attempts: maxLosses, Stages: make([]plan.Stage, 1)}); err != nil {
		t.Fatal(err)
	}
	s.Began(time.Time{}, "j", "staging")
}

func (m *model) run() {
	for step := 0; m.commit == nil; step++ {
		if step > 20_000 {
			status, _ := m.scheduler.Status(m.now, "j")
			m.t.Fatalf("stuck at %+v", status)
		}
		n := m.nodes[m.random.IntN(len(m.nodes))]
		switch {
		case m.goesWrong(100):
			m.restart(n)
		case n.awake && m.random.IntN(2) == 0:
			m.heartbeat(n)
		case len(n.attempts) > 0:
			m.work(n, n.attempts[m.random.IntN(len(n.attempts))])
		}
	}
}

func (m *model) goesWrong(oneIn int) bool {
	if m.faults == 0 || m.random.IntN(oneIn) > 0 {
		return false
	}
	m.faults--
	return true
}

func (m *model) restart(n *node) {
	for _, id := range n.held {
		delete(m.outputs, id)
	}
	*n = node{beat: wire.Heartbeat{Executor: n.beat.Executor, Machine: n.beat.Machine, Incarnation: n.beat.Incarnation + 1}, awake: true}
}

func (m *model) work(n *node, a *modelAttempt) {
	if a.report.Outcome != nil {
		return
	}
	outcome := &wire.Outcome{}
	switch {
	case m.goesWrong(60):
		outcome.Error = fault.New(fault.Failed, "failed")
	case a.Kind == task.List:
		outcome.Listing = wire.Listing{Sizes: make([]int64, modelMaps), Reducers: modelReducers}
	case a.Kind == task.Map:
		outcome.Result = task.Result{Digest: fmt.Sprint(m.random.IntN(3)), Counters: counter.Set{counter.InputLines: 1}}
		m.outputs[a.ID], n.held = outcome.Result.Digest, append(n.held, a.ID)
	case len(m.taken[a.ID]) < a.Maps:
		m.copy(n, a)
		return
	default:
		outcome.Result.Parts = []plan.Part{{Staged: a.ID}}
	}
	a.report.Outcome, n.awake = outcome, true
}

func (m *model) copy(n *node, a *modelAttempt) {
	if len(n.log) < a.LogLength {
		return
	}
	latest := make([]task.MapOutput, a.Maps)
	for _, entry := range n.log {
		latest[entry.Map] = entry
	}
	for _, output := range latest {
		if _, has := m.taken[a.ID][output.Map]; has || output.ID == "" {
			continue
		}
		if m.goesWrong(60) {
			delete(m.outputs, output.ID)
		}
		if digest, ok := m.outputs[output.ID]; ok {
			m.taken[a.ID][output.Map] = digest
		} else {
			n.beat.Complaints, n.awake = append(n.beat.Complaints, wire.Complaint{Attempt: a.ID, Output: output, Gone: true}), true
		}
	}
	if len(m.taken[a.ID]) == a.Maps {
		a.report.Progress.Phase = task.Running
	}
}

func (m *model) heartbeat(n *node) {
	n.beat.Sequence++
	beat := n.beat
	n.beat.Complaints = nil
	beat.Stages = []wire.StageCursor{{StageID: wire.StageID{Job: "j", Round: 1}, Cursor: len(n.log)}}
	for _, a := range n.attempts {
		beat.Attempts = append(beat.Attempts, a.report)
	}
	orders := m.scheduler.Heartbeat(m.now, beat)
	if lost := m.random.IntN(5) == 0; !lost {
		m.obey(n, orders)
	}
	for _, action := range m.scheduler.Drain().Actions {
		switch action := action.(type) {
		case Nudge:
			m.nodes[slices.IndexFunc(m.nodes, func(n *node) bool { return n.beat.Executor == action.Executor })].awake = true
		case Commit:
			m.commit = &action
		}
	}
}

func (m *model) obey(n *node, orders wire.Orders) {
	n.awake = orders.More
	n.attempts = slices.DeleteFunc(n.attempts, func(a *modelAttempt) bool { return a.report.Outcome != nil })
	for _, a := range n.attempts {
		if !slices.Contains(orders.Keep, a.ID) {
			a.report.Outcome, n.awake = &wire.Outcome{Error: fault.New(fault.Killed, "stopped")}, true
		}
	}
	for _, assignment := range orders.Start {
		if m.taken[assignment.ID] != nil {
			m.t.Fatalf("%s was started twice", assignment.ID)
		}
		m.taken[assignment.ID] = map[int]string{}
		n.attempts = append(n.attempts, &modelAttempt{assignment, wire.AttemptReport{Ticket: assignment.Ticket}})
	}
	for _, page := range orders.Pages {
		n.log = append(n.log, page.Entries...)
	}
}

// BenchmarkLargeJob runs 100,000 maps and 1,000 reducers on 2,000 executors, and reports the
// scheduler's memory when the job commits.
func BenchmarkLargeJob(b *testing.B) {
	const executors, mapTasks, reducers = 2000, 100_000, 1000
	counters := counter.Set{}
	for i := range 12 {
		counters[fmt.Sprint("counter", i)] = 1
	}
	for b.Loop() {
		s := New(Config{Epoch: 1, LostAfter: time.Minute})
		startJob(b, s)
		beats := make([]wire.Heartbeat, executors)
		for i := range beats {
			beats[i] = wire.Heartbeat{Executor: fmt.Sprint(i), Machine: wire.Machine{Slots: 4}, Stages: []wire.StageCursor{{StageID: wire.StageID{Job: "j", Round: 1}}}}
		}
		sent := 0
		for ; s.jobs[0].state == running; sent++ {
			beat := &beats[sent%executors]
			beat.Sequence++
			orders := s.Heartbeat(time.Time{}, *beat)
			s.Drain()
			for _, page := range orders.Pages {
				beat.Stages[0].Cursor += len(page.Entries)
			}
			beat.Attempts = nil
			for _, a := range orders.Start { // A reduce that is left unreported is assigned again.
				report := wire.AttemptReport{Ticket: a.Ticket, Outcome: &wire.Outcome{Result: task.Result{Counters: counters}}}
				if a.Kind == task.List {
					report.Outcome.Listing = wire.Listing{Sizes: make([]int64, mapTasks), Reducers: reducers}
				}
				if a.Kind != task.Reduce || beat.Stages[0].Cursor == mapTasks {
					beat.Attempts = append(beat.Attempts, report)
				}
			}
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB")
		b.ReportMetric(float64(sent), "heartbeats")
		runtime.KeepAlive(s)
	}
}
