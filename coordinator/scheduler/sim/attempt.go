package sim

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// failureTime is how long a command takes to fail.
const failureTime = 20 * time.Millisecond

type attempt struct {
	protocol.Assignment
	node *node
	job  *job

	phase protocol.AttemptPhase
	// entered is when the phase began, and lasts is how long the running phase takes.
	entered, lasts time.Duration
	outcome        *protocol.AttemptOutcome
	stopping       bool
	grant          protocol.Grant

	// A reduce has read the map log up to position `cursor`, and must still fetch the entries listed in `retry`. The
	// field `has` is a bitset of the maps that it has copied, and `taken` is a hash of their output.
	cursor, copied int
	retry          []int
	has            []uint64
	taken          uint64
}

func (n *node) startAttempt(assignment protocol.Assignment) {
	w := n.world
	if w.started[assignment.ID] {
		w.failf("%s is started twice", assignment.ID)
	}
	w.started[assignment.ID] = true
	a := &attempt{Assignment: assignment, node: n, job: w.jobs[assignment.Job]}
	n.attempts = append(n.attempts, a)
	n.stage(a.StageID)
	a.checkMachine()
	switch a.Kind {
	case protocol.List:
		w.after(failureTime, func() { a.finish(a.job.list) })
	case protocol.Map:
		a.queueForSlot()
	case protocol.Reduce:
		a.phase, a.has = protocol.PhaseCopying, make([]uint64, a.Maps/64+1)
	}
}

// owner returns the stage whose release deletes this map's output.
func (a *attempt) owner() protocol.StageID {
	if a.LoopInvariant {
		return a.AllRounds()
	}
	return a.StageID
}

func (a *attempt) hasSlot() bool { return a.phase == protocol.PhaseRunning }

func (a *attempt) report() protocol.AttemptReport {
	progress := protocol.AttemptProgress{Phase: a.phase, Grant: a.grant}
	if a.hasSlot() {
		progress.Elapsed, progress.InputSize = a.node.world.now-a.entered, a.job.size(a.Stage, a.Index)
		progress.Done = min(1, float64(progress.Elapsed)/float64(max(a.lasts, 1)))
	}
	return protocol.AttemptReport{AttemptID: a.AttemptID, Stopping: a.stopping, Progress: progress, Outcome: a.outcome}
}

func (a *attempt) queueForSlot() {
	a.phase, a.node.waiting = protocol.PhaseWaiting, append(a.node.waiting, a)
	a.node.fillSlots()
}

// fillSlots starts waiting attempts strictly in order, as the real executor does.
func (n *node) fillSlots() {
	for len(n.waiting) > 0 {
		a := n.waiting[0]
		grant, ok := n.ledger.Take(n.machine.Reserve(a.Wants))
		if !ok {
			return
		}
		a.grant, n.waiting = grant, n.waiting[1:]
		a.run()
		n.checkRunning()
	}
}

func (a *attempt) run() {
	n, w, j := a.node, a.node.world, a.job
	j.running++
	j.result.MostRunning = max(j.result.MostRunning, j.running)
	stage := j.Stages[a.Stage]
	usual, work := stage.MapTime, j.runMap
	if a.Kind == protocol.Map {
		j.result.Maps++
	} else {
		usual, work = stage.ReduceTime, j.runReduce
		j.result.Reduces++
	}
	factor := (1 + stage.Spread*(2*w.random.Float64()-1)) * cmp.Or(w.Slowness[n.index], 1) * float64(j.size(a.Stage, a.Index)) / splitSize
	a.phase, a.entered, a.lasts = protocol.PhaseRunning, w.now, time.Duration(factor*float64(usual))
	if a.Kind == protocol.Map && a.Index == 0 && a.Number == 1 {
		a.lasts += stage.Stall
	}
	switch {
	case n.has(Break):
		a.lasts, work = failureTime, failWith(fault.Failed)
	case n.has(FillDisk):
		a.lasts, work = failureTime, failWith(fault.DiskFull)
	}
	w.after(a.lasts, func() { a.finish(work) })
}

func failWith(class fault.Class) func(*attempt) *protocol.AttemptOutcome {
	return func(*attempt) *protocol.AttemptOutcome {
		return &protocol.AttemptOutcome{Error: fault.New(class, "%s", class)}
	}
}

// stop tells the attempt to stop. Its commands may take a while to exit, and may even finish first.
func (a *attempt) stop() {
	switch w := a.node.world; {
	case a.stopping:
	case a.hasSlot() && w.StopTime > 0:
		w.after(w.upTo(w.StopTime), a.kill)
	default:
		a.kill()
	}
	a.stopping = true
}

func (a *attempt) kill() { a.finish(failWith(fault.Killed)) }

// finish ends the attempt with the outcome of work, unless it has already ended.
func (a *attempt) finish(work func(*attempt) *protocol.AttemptOutcome) {
	if a.outcome != nil {
		return
	}
	n := a.node
	a.outcome = work(a)
	n.waiting = slices.DeleteFunc(n.waiting, func(other *attempt) bool { return other == a })
	if a.hasSlot() {
		a.outcome.Took, a.outcome.InputSize = n.world.now-a.entered, a.job.size(a.Stage, a.Index)
		n.ledger.Release(a.grant)
		a.job.running--
		a.noteUse()
	}
	n.fillSlots()
	n.world.after(0, n.wake)
}

func (n *node) copyAll() {
	for _, a := range n.attempts {
		if a.phase == protocol.PhaseCopying && a.outcome == nil {
			a.copy()
		}
	}
}

// copy instantly fetches all reachable map output, and reports a fetch failure for the rest.
func (a *attempt) copy() {
	st, log := a.node.stage(a.StageID), a.job.logs[a.StageID]
	if st.Cursor < a.LogLength {
		return
	}
	settle := func(at int) bool {
		entry := &log[at]
		if withdrawn, ok := st.withdrawnAt[entry.Map]; ok && withdrawn >= at {
			return true
		}
		return a.has[entry.Map/64]&(1<<(entry.Map%64)) != 0 || a.take(entry)
	}
	a.retry = slices.DeleteFunc(a.retry, settle)
	for ; a.cursor < st.Cursor; a.cursor++ {
		if !settle(a.cursor) {
			a.retry = append(a.retry, a.cursor)
		}
	}
	if a.copied == a.Maps {
		a.queueForSlot()
	}
}

// maxFetchFailures bounds the fetch failures in one heartbeat, as the real executor does.
const maxFetchFailures = 512

func (a *attempt) take(entry *logEntry) bool {
	client, server := a.node, entry.node
	reached := client == server || (server.process != nil && !client.has(Silence) && !server.has(Silence) && !client.has(BlockOutbound) && !server.has(BlockInbound))
	if reached && !entry.gone {
		a.has[entry.Map/64] |= 1 << (entry.Map % 64)
		a.copied, a.taken = a.copied+1, a.taken+mix(uint64(entry.Map), entry.content)
		return true
	}
	if len(client.fetchFailures) < maxFetchFailures {
		client.fetchFailures = append(client.fetchFailures, protocol.FetchFailure{Attempt: a.ID, Output: entry.MapOutput, Gone: reached, Cause: "no luck"})
	}
	return false
}
