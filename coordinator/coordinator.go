// Package coordinator is the daemon that accepts jobs, hands their tasks to executors and publishes their output. Call
// Start, and Close when done. A local run starts one in its own process, with no journal.
//
// It does the I/O, and leaves every decision to two state machines: package scheduler (what runs where, and when a
// failed task is retried) and package cron (when scheduled jobs run). Each event passes through three places:
//
//  1. The event goroutine (run) applies it to the state machines, which return records and actions.
//  2. The transition goroutine (runTransitions) writes the records to the Journal, and only then starts the actions
//     and answers the request.
//  3. An action that can block runs on a goroutine of its own, and reports its result as a new event.
package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/coordinator/cron"
	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/bus"
	"sluice/internal/data/output"
	"sluice/internal/protocol"
)

const (
	// tickInterval is how often progress is published and time limits are checked.
	tickInterval = 200 * time.Millisecond
	// defaultLostAfter allows for several missed heartbeats.
	defaultLostAfter = 10 * time.Second
	// defaultPreemptAfter lets short tasks end by themselves, so that no work is lost.
	defaultPreemptAfter = 15 * time.Second
	// backlog is how many requests or transitions may wait: more than one heartbeat from every executor.
	backlog = 4096
)

// Options configure a Coordinator.
type Options struct {
	// Bus is the connection to the cluster. The Coordinator does not close it.
	Bus     *bus.Conn
	Journal Journal
	History History
	// InCharge, if set, is called before each batch of actions. The coordinator stops once it returns false.
	InCharge func() bool
	// LostAfter is how long an executor may be silent before its tasks are rerun. Zero means 10 s.
	LostAfter time.Duration
	// Pools and PreemptAfter are as in scheduler.Config, except that a zero PreemptAfter means 15 s.
	Pools        map[string]float64
	PreemptAfter time.Duration
	Log          zerolog.Logger
}

// A Coordinator runs jobs from Start until Close, or until it is replaced.
type Coordinator struct {
	Options
	epoch uint64
	// stagings maps each live job's ID to its *output.Staging, which holds the lock on its output.
	stagings sync.Map

	// These belong to the event goroutine.
	scheduler *scheduler.Scheduler
	schedules *cron.Table
	// These belong to the transition goroutine. compacting is set from when a snapshot is requested until it arrives.
	live       liveJobs
	compacting bool
	cancels    map[string]context.CancelFunc

	events         chan event
	transitions    chan transition
	snapshotWanted chan struct{}

	stop    context.CancelFunc
	stopped <-chan struct{}
	workers sync.WaitGroup
	err     error // Why the coordinator stopped by itself. Read it only after workers.Wait.
}

// An event is applied on the event goroutine. It may return a callback, which runs on the transition goroutine once
// the event's records are in the journal.
type event func(now time.Time) (then func())

// Start takes charge of the cluster, and resumes the jobs in its journal. ctx bounds only the start, but its values
// reach all later calls to storage.
func Start(ctx context.Context, options Options) (*Coordinator, error) {
	c := &Coordinator{
		Options: options, live: liveJobs{}, cancels: map[string]context.CancelFunc{},
		events: make(chan event), transitions: make(chan transition, backlog), snapshotWanted: make(chan struct{}, 1),
	}
	if err := c.restore(ctx); err != nil {
		return nil, err
	}
	requests := make(chan *bus.Message, backlog)
	unsubscribe, err := options.Bus.Subscribe(protocol.RequestSubjects, requests)
	if err != nil {
		return nil, err
	}
	// Ask executors that are already running for a heartbeat now, rather than at their next interval.
	if err := errors.Join(options.Bus.Publish(ctx, protocol.NudgeAllSubject, nil), options.Bus.Flush()); err != nil {
		unsubscribe()
		return nil, err
	}
	c.transitions <- transition{Effects: c.schedules.Drain(time.Now())}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.stopped = ctx.Done()
	c.workers.Go(func() {
		defer unsubscribe()
		c.run(ctx, requests)
	})
	c.workers.Go(func() { c.runTransitions(ctx) })
	c.workers.Go(func() { c.History.maintain(ctx, c) })
	return c, nil
}

// Stopped is closed if the coordinator stops by itself. Close then says why.
func (c *Coordinator) Stopped() <-chan struct{} { return c.stopped }

// Close waits for any commit in progress, and stops the coordinator. It leaves the staging folders of unfinished jobs
// for the next coordinator.
func (c *Coordinator) Close() error { return c.close((*output.Staging).Release) }

// Abort is like Close, but removes unfinished jobs' staging. Use it when no coordinator will take over.
func (c *Coordinator) Abort() error { return c.close((*output.Staging).Abort) }

func (c *Coordinator) close(dispose func(*output.Staging) error) error {
	c.stop()
	c.workers.Wait()
	err := c.err
	for _, staging := range c.stagings.Range {
		err = errors.Join(err, dispose(staging.(*output.Staging)))
	}
	return err
}

func (c *Coordinator) run(ctx context.Context, requests <-chan *bus.Message) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case request := <-requests:
			c.workers.Go(func() { c.serve(ctx, request) })
		case e := <-c.events:
			c.emit(ctx, transition{then: e(time.Now())})
		case <-c.snapshotWanted:
			c.emit(ctx, transition{snapshot: c.schedules.Snapshot(time.Now())})
		case <-ticker.C:
			c.emit(ctx, transition{then: c.tick(ctx, time.Now())})
		case <-ctx.Done():
			return
		}
	}
}

// emit adds the state machines' pending effects to a transition, and queues it.
func (c *Coordinator) emit(ctx context.Context, t transition) {
	t.Effects = c.schedules.Drain(time.Now())
	select {
	case c.transitions <- t:
	case <-ctx.Done():
	}
}

// post queues an event. The event is dropped if the coordinator is stopping.
func (c *Coordinator) post(ctx context.Context, e event) {
	select {
	case c.events <- e:
	case <-ctx.Done():
	}
}

// report posts the result of an action.
func (c *Coordinator) report(ctx context.Context, apply func(now time.Time)) {
	c.post(ctx, func(now time.Time) func() { apply(now); return nil })
}

// await posts an event, and waits until the event's callback has run or ctx ends.
func (c *Coordinator) await(ctx context.Context, e event) error {
	done := make(chan struct{})
	c.post(ctx, func(now time.Time) func() {
		then := e(now)
		return func() { then(); close(done) }
	})
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Coordinator) tick(ctx context.Context, now time.Time) (then func()) {
	c.scheduler.Tick(now)
	c.schedules.Tick(now)
	statuses := c.scheduler.Live(now)
	return func() {
		for _, status := range statuses {
			c.announce(ctx, status)
			c.saveIfChanged(ctx, status)
		}
	}
}

// Attempts lists a live job's attempts. For a caller in this process, it avoids a message that grows with the job.
func (c *Coordinator) Attempts(ctx context.Context, jobID string) []protocol.Attempt {
	answer := make(chan []protocol.Attempt, 1)
	select {
	case c.events <- func(time.Time) func() { answer <- c.scheduler.Attempts(jobID); return nil }:
		return <-answer
	case <-c.stopped:
	case <-ctx.Done():
	}
	return nil
}
