package sim

import (
	"time"

	"sluice/coordinator/scheduler"
)

// A Fault starts at At and lasts for For.
type Fault struct {
	Kind    FaultKind
	At, For time.Duration
	// Executor is the index of the executor that it hits. Faults of the coordinator ignore it.
	Executor int
}

// A FaultKind is a kind of Fault.
type FaultKind int

// The kinds of fault.
const (
	Crash         FaultKind = iota // The executor dies, and starts again with nothing.
	Silence                        // It keeps running, but can neither send nor receive.
	Corrupt                        // Its map output is deleted.
	BlockInbound                   // Other executors cannot reach it.
	BlockOutbound                  // It cannot reach other executors.
	Break                          // Its commands fail.
	FillDisk                       // Its disk is full.
	Drain                          // It is retired.
	Restart                        // The coordinator dies, and starts again.
	Depose                         // Another coordinator takes over, and the old one does not notice.
	FaultKinds                     // The number of kinds.
)

func (w *world) inject(f Fault) {
	n := w.nodes[f.Executor]
	switch f.Kind {
	case Crash:
		if n.process != nil {
			n.stop()
			w.after(f.For, n.start)
		}
	case Corrupt:
		n.dropOutputs()
	case Drain:
		w.retryRequest(func(s *scheduler.Scheduler) { s.Retire(w.clock(), n.name) })
	case Restart:
		if w.scheduler != nil {
			w.scheduler = nil
			w.after(f.For, w.takeOver)
		}
	case Depose:
		if w.scheduler == nil {
			return
		}
		if w.syncedAt < w.now { // Replace the coordinator only between journal writes. With one in flight, it would learn of its replacement at once.
			w.deposed = w.scheduler
		}
		w.takeOver()
	default:
		n.faults[f.Kind]++
		w.after(f.For, func() { n.faults[f.Kind]-- })
	}
}
