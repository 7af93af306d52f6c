package sim

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	tickInterval = 200 * time.Millisecond
	// LostAfter is how long an executor may be silent.
	LostAfter = 10 * time.Second
)

// coordinator simulates the scheduler's owner and the journal.
type coordinator struct {
	// scheduler is nil while the coordinator is down.
	scheduler *scheduler.Scheduler
	// deposed is a replaced coordinator that keeps answering until it tries to write to the journal.
	deposed *scheduler.Scheduler
	epoch   uint64

	// journal holds the records that have been synced. The field `given` holds those and the ones still being written,
	// whose write ends at syncedAt.
	journal, given []scheduler.JournalRecord
	syncedAt       time.Duration
	sinceSnapshot  int
	// announcing counts the pending Announce actions, which a snapshot must wait for.
	announcing int
}

// PlansOf returns the jobs' plans, under the names by which they are submitted.
func PlansOf(jobs []Job) map[string]*plan.Job {
	plans := map[string]*plan.Job{}
	for _, j := range jobs {
		plans[j.ID] = j.Plan
	}
	return plans
}

// takeOver starts a new coordinator from the journal, passing the records through JSON as a real one does.
func (w *world) takeOver() {
	w.epoch++
	s := scheduler.New(scheduler.Config{Epoch: w.epoch, LostAfter: LostAfter, Pools: w.Pools, PreemptAfter: cmp.Or(w.PreemptAfter, 15*time.Second)})
	var records []scheduler.JournalRecord
	stored, err := json.Marshal(w.journal)
	if err == nil {
		err = json.Unmarshal(stored, &records)
	}
	if err == nil {
		err = s.Restore(w.clock(), records, PlansOf(w.Jobs))
	}
	if err != nil {
		w.failf("%w", err)
		return
	}
	w.scheduler, w.given, w.syncedAt, w.announcing = s, slices.Clone(w.journal), w.now, 0
	w.tick(s)
	for _, n := range w.nodes {
		w.send(n.wake)
	}
}

func (w *world) tick(s *scheduler.Scheduler) {
	w.apply(s, func() { s.Tick(w.clock()) }, nil)
	if w.scheduler == s {
		w.after(tickInterval, func() { w.tick(s) })
	}
}

// apply feeds an event to s, if s is still the active scheduler. After the simulated journal write, it runs the event's
// actions and calls the callback `then`. A crash can come before that write, or between it and the actions.
func (w *world) apply(s *scheduler.Scheduler, event, then func()) {
	if s == nil || s != w.scheduler {
		return
	}
	event()
	out := s.Drain()
	w.given = append(w.given, out.Records...)
	ended := 0 // Count the jobs that this event ended. Each has one Announce action.
	for _, action := range out.Actions {
		if _, ok := action.(scheduler.Announce); ok {
			ended++
		}
	}
	w.announcing += ended
	w.sinceSnapshot += len(out.Records)
	if w.announcing == 0 && w.SnapshotEvery > 0 && w.sinceSnapshot >= w.SnapshotEvery {
		w.given, w.sinceSnapshot = s.Snapshot(w.clock()), 0
	}
	if w.Watch != nil {
		if err := w.Watch(w.clock(), s, w.given); err != nil {
			w.failf("%w", err)
		}
	}
	if len(out.Records) > 0 {
		given := w.given
		w.syncedAt = w.now + w.Sync
		w.whileInCharge(s, w.Sync/2, func() {
			w.journal, w.result.LargestJournal = given, max(w.result.LargestJournal, len(given))
		})
	}
	w.whileInCharge(s, max(w.syncedAt-w.now, 0), func() {
		for _, action := range out.Actions {
			w.carryOut(s, action)
		}
		w.announcing -= ended
		if then != nil {
			then()
		}
	})
}

func (w *world) whileInCharge(s *scheduler.Scheduler, delay time.Duration, do func()) {
	w.after(delay, func() {
		if w.scheduler == s {
			do()
		}
	})
}

func (w *world) carryOut(s *scheduler.Scheduler, action scheduler.Action) {
	answer := func(event func()) { w.after(w.upTo(w.Network.Delay), func() { w.apply(s, event, nil) }) }
	switch action := action.(type) {
	case scheduler.Nudge:
		w.send(w.byName[action.Executor].wake)
	case scheduler.Begin:
		answer(func() { s.Began(w.clock(), action.Job, "staging") })
	case scheduler.Resume:
		answer(func() { s.Began(w.clock(), action.Job, "staging") })
	case scheduler.StoreResult:
		blob := w.jobs[action.Job].store(action.Parts)
		answer(func() { s.Stored(w.clock(), action.StageID, blob, nil) })
	case scheduler.Discard:
		w.jobs[action.Job].discard(action.Parts)
	case scheduler.Commit:
		w.jobs[action.Job].commit(action.Parts)
		answer(func() { s.Settled(w.clock(), action.Job, nil) })
	case scheduler.Abort:
		answer(func() { s.Settled(w.clock(), action.Job, nil) })
	case scheduler.Announce:
		w.jobs[action.Status.ID].end(action)
	}
}

// heartbeat delivers a heartbeat to a coordinator, and its reply, if any, to answer.
func (w *world) heartbeat(beat protocol.Heartbeat, answer func(protocol.HeartbeatReply)) {
	var reply protocol.HeartbeatReply
	send := func() { w.send(func() { answer(reply) }) }
	if w.deposed == nil || w.random.IntN(2) == 0 {
		s := w.scheduler
		w.apply(s, func() { reply = s.Heartbeat(w.clock(), beat) }, send)
		return
	}
	reply = w.deposed.Heartbeat(w.clock(), beat)
	if len(w.deposed.Drain().Records) > 0 {
		w.deposed = nil
		return
	}
	send()
}

// retryRequest makes a client's request every second until a coordinator has acknowledged it.
func (w *world) retryRequest(request func(*scheduler.Scheduler)) {
	acknowledged := false
	var try func()
	try = func() {
		if s := w.scheduler; !acknowledged {
			w.apply(s, func() { request(s) }, func() { acknowledged = true })
			w.after(time.Second, try)
		}
	}
	try()
}
