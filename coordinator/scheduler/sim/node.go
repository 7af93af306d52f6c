package sim

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/protocol"
)

const (
	heartbeatInterval = time.Second
	heartbeatTimeout  = 3 * time.Second
)

// A node is a machine. Its process is nil while the executor is down.
type node struct {
	world       *world
	index       int
	name, rack  string
	machine     protocol.Machine
	incarnation int64
	// faults counts the active faults of each kind.
	faults [FaultKinds]int
	*process
}

// A process is one incarnation of an executor.
type process struct {
	sequence, epoch uint64
	// asking is the sequence number of the heartbeat that awaits a reply. woken is set if another heartbeat should
	// follow that reply at once.
	asking uint64
	woken  bool

	attempts, waiting []*attempt
	ledger            *protocol.Ledger
	stages            []*heldStage
	fetchFailures     []protocol.FetchFailure
}

// A heldStage is an executor's map output and map log for one stage.
type heldStage struct {
	protocol.StageCursor
	// withdrawnAt gives, for each map, the position of its latest withdrawal in the log.
	withdrawnAt map[int]int
	outputs     []*output
}

func (w *world) addNode(index int) {
	n := &node{world: w, index: index, name: fmt.Sprint("node-", index)}
	if w.Racks > 0 {
		n.rack = fmt.Sprint("rack-", index%w.Racks)
	}
	n.machine.Slots = w.Slots
	if len(w.Machines) > 0 {
		n.machine = w.Machines[index%len(w.Machines)]
	}
	n.machine.Address, n.machine.Rack = "http://"+n.name+":7071", n.rack
	w.nodes, w.byName[n.name] = append(w.nodes, n), n
	n.start()
}

func (n *node) start() {
	p := &process{ledger: protocol.NewLedger(n.machine)}
	n.process = p
	n.incarnation++
	var tick func()
	tick = func() {
		if n.process == p {
			n.copyAll()
			n.wake()
			n.world.after(heartbeatInterval, tick)
		}
	}
	n.world.after(0, n.wake)
	n.world.after(n.world.upTo(heartbeatInterval), tick)
}

func (n *node) stop() {
	n.dropOutputs()
	n.waiting = nil
	for _, a := range n.attempts {
		a.kill()
	}
	n.process = nil
}

func (n *node) dropOutputs() {
	if n.process == nil {
		return
	}
	for _, st := range n.stages {
		for _, o := range st.outputs {
			o.gone = true
		}
	}
}

func (n *node) has(kind FaultKind) bool { return n.faults[kind] > 0 }

func (n *node) identity() protocol.Heartbeat {
	n.sequence++
	return protocol.Heartbeat{
		Executor: n.name, Incarnation: n.incarnation, Sequence: n.sequence, Epoch: n.epoch,
		Machine: n.machine,
	}
}

// wake sends a heartbeat, now or once the last has been answered or has timed out.
func (n *node) wake() {
	w, p := n.world, n.process
	if p == nil {
		return
	}
	p.woken = p.asking != 0
	if p.woken {
		return
	}
	beat := n.identity()
	for _, a := range p.attempts {
		beat.Attempts = append(beat.Attempts, a.report())
	}
	for _, st := range p.stages {
		beat.Stages = append(beat.Stages, st.StageCursor)
	}
	beat.FetchFailures, p.fetchFailures, p.asking = p.fetchFailures, nil, beat.Sequence

	answer := func(reply protocol.HeartbeatReply) {
		if n.process != p || p.asking != beat.Sequence {
			return
		}
		if reply.Epoch > 0 && !n.has(Silence) {
			n.applyReply(beat, reply)
		}
		p.asking = 0
		if p.woken {
			n.wake()
		}
	}
	w.after(heartbeatTimeout, func() { answer(protocol.HeartbeatReply{}) })
	if n.has(Silence) {
		return
	}
	w.send(func() { w.heartbeat(beat, answer) })
	if w.random.Float64() < w.Network.Repeat {
		w.after(w.upTo(2*LostAfter), func() { w.heartbeat(beat, answer) })
	}
}

func (n *node) applyReply(sent protocol.Heartbeat, reply protocol.HeartbeatReply) {
	forget, stop, err := sent.Reconcile(reply, func(id string) bool {
		return slices.ContainsFunc(n.attempts, func(a *attempt) bool { return a.ID == id && a.hasSlot() })
	})
	if err != nil {
		return
	}
	n.epoch, n.woken = reply.Epoch, n.woken || reply.More
	n.attempts = slices.DeleteFunc(n.attempts, func(a *attempt) bool { return slices.Contains(forget, a.ID) })
	n.waiting = slices.DeleteFunc(n.waiting, func(a *attempt) bool { return slices.Contains(stop, a.ID) })
	for _, a := range n.attempts {
		if slices.Contains(stop, a.ID) {
			a.stop()
		}
	}
	for _, page := range reply.Pages {
		n.read(page)
	}
	for _, assignment := range reply.Start {
		n.startAttempt(assignment)
	}
	for _, id := range reply.Release {
		n.release(id)
	}
	n.copyAll()
	if reply.Exit {
		n.exit()
	}
}

func (n *node) exit() {
	w, beat := n.world, n.identity()
	beat.Leaving = true
	n.stop()
	w.result.Exited = append(w.result.Exited, n.index)
	w.send(func() { w.heartbeat(beat, func(protocol.HeartbeatReply) {}) })
}

func (n *node) stage(id protocol.StageID) *heldStage {
	at := slices.IndexFunc(n.stages, func(st *heldStage) bool { return st.StageID == id })
	if at < 0 {
		at, n.stages = len(n.stages), append(n.stages, &heldStage{StageCursor: protocol.StageCursor{StageID: id}, withdrawnAt: map[int]int{}})
	}
	return n.stages[at]
}

func (n *node) release(id protocol.StageID) {
	if slices.ContainsFunc(n.attempts, func(a *attempt) bool { return a.StageID == id || a.owner() == id }) {
		return
	}
	for _, o := range n.stage(id).outputs {
		o.gone = true
	}
	n.stages = slices.DeleteFunc(n.stages, func(st *heldStage) bool { return st.StageID == id })
}

// read applies a page of a map log, and checks that every executor sees the same log from every coordinator.
func (n *node) read(page protocol.MapLogPage) {
	w, st := n.world, n.stage(page.StageID)
	j := w.jobs[page.Job]
	if page.Cursor != st.Cursor {
		w.failf("%s has %d entries of a log, and is sent those from %d", n.name, st.Cursor, page.Cursor)
		return
	}
	log := j.logs[page.StageID]
	for _, entry := range page.Entries {
		if st.Cursor == len(log) {
			log = append(log, j.logged(entry))
		}
		if known := log[st.Cursor].MapOutput; known != entry {
			w.failf("entry %d of a log was %v, and is now %v", st.Cursor, known, entry)
		}
		if entry.ID == "" {
			st.withdrawnAt[entry.Map] = st.Cursor
		}
		st.Cursor++
	}
	j.logs[page.StageID] = log
}
