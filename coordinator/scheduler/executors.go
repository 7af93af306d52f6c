package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// An executor is one incarnation of an executor process: a restart under the same name makes a new one.
type executor struct {
	sched       *Scheduler
	name        string
	incarnation int64
	machine     protocol.Machine
	// locationKeys are its host names and rack, for matching against the locations of splits.
	locationKeys []string

	// lost describes how it was lost. It is empty while the executor is live.
	lost                 string
	draining, toldToExit bool
	// schedulable is set if it may get tasks. unreported is set from a takeover until its first heartbeat.
	schedulable, unreported bool
	health

	sequence      uint64
	lastHeartbeat time.Time
	// nudged is set if a nudge has gone out since the last heartbeat.
	nudged   bool
	attempts []*attempt
	// unknown is what is held by attempts whose job or round the scheduler no longer knows, and which are about to stop.
	unknown protocol.Resources
	// holds starts with the claims. At most one other hold follows them.
	holds     []*hold
	handovers []handover
}

// Nodes lists the known executors, sorted by name.
func (s *Scheduler) Nodes(now time.Time) []protocol.Node {
	nodes := make([]protocol.Node, len(s.executors))
	for i, e := range s.executors {
		inUse := e.inUse()
		node := protocol.Node{Name: e.name, State: protocol.Live, Machine: e.machine, Running: inUse.CPUs, InUse: inUse, Silent: now.Sub(e.lastHeartbeat).Seconds()}
		switch {
		case !e.live():
			node.State, node.Reason = protocol.Lost, e.lost
		case e.draining:
			node.State = protocol.Draining
		case e.excludedFor != "":
			node.State, node.Reason = protocol.Excluded, e.excludedFor
		}
		nodes[i] = node
	}
	return nodes
}

// Retire drains an executor: it gets no new tasks, is told to exit once nothing needs it, and is then removed. A lost
// executor is removed at once.
func (s *Scheduler) Retire(now time.Time, name string) {
	s.now = now
	if e := s.executorByName[name]; e != nil {
		e.draining = true
		e.recordChange()
		e.nudge()
	}
}

func (e *executor) live() bool { return e.lost == "" }

// join finds or adds the executor that sent a heartbeat. It marks the executor as already nudged, because the reply to
// this heartbeat will carry any news for it.
func (s *Scheduler) join(beat protocol.Heartbeat) *executor {
	old := s.executorByName[beat.Executor]
	if old != nil && old.incarnation == beat.Incarnation {
		old.nudged = true
		if !old.live() {
			old.rejoin()
		}
		return old
	}
	entry := NodeRecord{Name: beat.Executor, Incarnation: beat.Incarnation, Machine: beat.Machine}
	if old != nil && old.live() {
		entry.Draining = old.draining && !old.toldToExit
		old.lose("was restarted")
	}
	e := s.register(entry)
	e.nudged = true
	e.recordChange()
	s.failUnmet()
	return e
}

func (s *Scheduler) leave(beat protocol.Heartbeat) {
	if e := s.executorByName[beat.Executor]; e != nil && e.incarnation == beat.Incarnation && e.live() {
		e.sequence, e.lastHeartbeat = beat.Sequence, s.now
		e.lose("was shut down")
	}
}

// register adds an executor, replacing any other of the same name.
func (s *Scheduler) register(entry NodeRecord) *executor {
	s.unregister(entry.Name)
	entry.Slots = max(entry.Slots, 1)
	e := &executor{
		sched: s, name: entry.Name, incarnation: entry.Incarnation, machine: entry.Machine,
		locationKeys: locationKeys(entry.Name, entry.Machine), lost: entry.Lost, draining: entry.Draining, lastHeartbeat: s.now,
	}
	at, _ := slices.BinarySearchFunc(s.executors, e, func(a, b *executor) int { return cmp.Compare(a.name, b.name) })
	s.executors = slices.Insert(s.executors, at, e)
	s.executorByName[e.name] = e
	return e
}

func (s *Scheduler) unregister(name string) {
	if e := s.executorByName[name]; e != nil {
		s.executors = slices.DeleteFunc(s.executors, func(other *executor) bool { return other == e })
		delete(s.executorByName, name)
	}
}

func (e *executor) nodeRecord() *NodeRecord {
	return &NodeRecord{
		Name: e.name, Incarnation: e.incarnation, Machine: e.machine,
		Lost: e.lost, Draining: e.draining, Removed: e.draining && !e.live(),
	}
}

// recordChange journals the executor's state.
func (e *executor) recordChange() {
	s, entry := e.sched, e.nodeRecord()
	s.record(JournalRecord{Kind: NodeChanged, Node: entry})
	if entry.Removed {
		s.unregister(e.name)
		e.schedulable = false
	}
	s.updateSchedulable()
}

// updateSchedulable decides which executors get tasks: the healthy ones, or the excluded ones if none is healthy.
func (s *Scheduler) updateSchedulable() {
	anyHealthy := slices.ContainsFunc(s.executors, (*executor).healthy)
	if s.schedulable == 0 {
		s.emptyUntil = s.now
	}
	s.schedulable, s.offer = 0, protocol.Resources{}
	for _, e := range s.executors {
		e.schedulable = e.healthy() || (!anyHealthy && e.live() && !e.draining)
		if e.schedulable {
			s.schedulable++
			s.offer = s.offer.Plus(e.machine.Offer())
		}
	}
	s.membership++
	s.tasksReady = true
}

func (e *executor) healthy() bool { return e.live() && !e.draining && e.excludedFor == "" }

func (s *Scheduler) loseSilent() {
	// A gap between ticks means that the coordinator itself was paused, so the executors' silence proves nothing.
	wasAway := !s.lastTick.IsZero() && s.now.Sub(s.lastTick) > s.config.LostAfter/2
	for _, e := range slices.Clone(s.executors) {
		switch {
		case !e.live():
		case wasAway:
			e.lastHeartbeat = s.now
		case s.now.Sub(e.lastHeartbeat) >= s.config.LostAfter:
			e.lose("stopped answering")
		}
	}
}

// lose marks the executor as lost, requeues its attempts and withdraws its map output.
func (e *executor) lose(how string) {
	e.lost, e.unknown = how, protocol.Resources{}
	e.recordChange()
	cause := fault.New(fault.Unreachable, "executor %s %s", e.name, how)
	for _, a := range slices.Clone(e.attempts) {
		if a.wanted() {
			a.task.lost(a, cause, maxLosses)
		}
		e.forget(a)
	}
	for st := range e.sched.activeStages {
		st.withdrawAllOn(e, cause)
	}
	e.noteReported()
}

// rejoin brings back a lost executor, and reinstates its map output where the map has not finished again elsewhere.
func (e *executor) rejoin() {
	e.lost = ""
	e.recordChange()
	for st := range e.sched.activeStages {
		for t := range st.outputsOn(e) {
			if !t.done && t.winner.executorLost {
				st.reinstate(t)
			}
		}
	}
}

// needed reports whether a job would lose work, input or output if the executor exited.
func (e *executor) needed() bool {
	s := e.sched
	if len(e.attempts) > 0 || s.unreported > 0 {
		return true
	}
	for st := range s.activeStages {
		for t := range st.outputsOn(e) {
			if t.done {
				return true
			}
		}
		if st.state == executing && st.maps.queue.dependsOn(e) {
			return true
		}
	}
	return slices.ContainsFunc(s.jobs, func(j *job) bool { return strings.HasPrefix(j.plan.Output.Location, "node://"+e.name+"/") })
}
