// Package coordinator accepts jobs, hands their tasks to executors and publishes their output.
//
// It decides nothing itself. One goroutine owns a scheduler and feeds it events; what the scheduler
// records goes to the journal; and only then are its actions carried out and requests answered.
// Everything that can block runs on other goroutines, and comes back as an event.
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
	"sluice/internal/cluster/history"
	"sluice/internal/protocol"
)

const (
	// tickInterval is how often progress goes out and time limits are checked.
	tickInterval = 200 * time.Millisecond
	// defaultLostAfter allows for several missed heartbeats.
	defaultLostAfter = 10 * time.Second
	// backlog is how many requests or steps may wait: more than a heartbeat from every executor.
	backlog = 4096
)

// Options configure a Coordinator.
type Options struct {
	// Bus is the connection to the cluster. The Coordinator does not close it.
	Bus *bus.Conn
	// History keeps the jobs. With nil, nothing does.
	History *history.Store
	// Keep bounds the history.
	Keep history.Limits
	// Lasting says that the journal outlives this coordinator, and with it the jobs.
	Lasting bool
	// InCharge, if set, is asked before acting. Once it says no, the coordinator stops.
	InCharge func() bool
	// LostAfter is how long an executor may be silent before its work is redone. Zero means 10 s.
	LostAfter time.Duration
	Log       zerolog.Logger
}

// A Coordinator runs jobs from Start until Close, or until it is replaced.
type Coordinator struct {
	options Options
	conn    *bus.Conn
	log     zerolog.Logger
	outputs outputs

	// scheduler belongs to the goroutine of run. Others reach it through events.
	scheduler *scheduler.Scheduler
	schedules *cron.Table
	events    chan event
	steps     chan step
	// snapshotWanted has room for the one request that can be outstanding.
	snapshotWanted chan struct{}
	// attemptsDue is when local runs' attempts are next written to history. It too belongs to run.
	attemptsDue time.Time

	// These belong to the goroutine of writeSteps, on which an event's second half runs.
	journal *journal
	ledger  ledger

	stop    context.CancelFunc
	stopped <-chan struct{}
	workers sync.WaitGroup
	err     error // Why the journal stopped. It is read after workers.Wait.
}

// An event is applied to the scheduler. It returns nil, or what to do once all that has happened
// so far is in the journal.
type event func(now time.Time) (then func())

// Start takes charge of the cluster, and resumes the jobs in its journal. The context bounds only
// the start, but its values reach all work on storage.
func Start(ctx context.Context, options Options) (*Coordinator, error) {
	c := &Coordinator{
		options: options,
		conn:    options.Bus,
		log:     options.Log,
		events:  make(chan event),
		steps:   make(chan step, backlog),
		ledger:  ledger{},

		snapshotWanted: make(chan struct{}, 1),
	}
	if err := c.restore(ctx); err != nil {
		return nil, err
	}
	requests := make(chan *bus.Message, backlog)
	unsubscribe, err := options.Bus.Subscribe(protocol.RequestSubjects, requests)
	if err != nil {
		return nil, err
	}
	// Executors that started first need not wait for their next heartbeat.
	if err := errors.Join(options.Bus.Publish(ctx, protocol.NudgeAllSubject, nil), options.Bus.Flush()); err != nil {
		unsubscribe()
		return nil, err
	}
	c.steps <- step{Effects: c.schedules.Drain(time.Now())}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.stopped = ctx.Done()
	c.workers.Go(func() {
		defer unsubscribe()
		c.run(ctx, requests)
	})
	c.workers.Go(func() { c.writeSteps(ctx) })
	if options.Lasting && options.History != nil {
		c.workers.Go(func() { c.expire(ctx) })
	}
	return c, nil
}

// Stopped is closed if the coordinator stops by itself. Close then says why.
func (c *Coordinator) Stopped() <-chan struct{} { return c.stopped }

// Close stops the coordinator, and lets a commit finish. What other jobs have staged is left for
// the next coordinator if the journal lasts, and otherwise removed.
func (c *Coordinator) Close() error {
	c.stop()
	c.workers.Wait()
	return errors.Join(c.err, c.outputs.close())
}

func (c *Coordinator) run(ctx context.Context, requests <-chan *bus.Message) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case request := <-requests:
			c.workers.Go(func() { c.serve(ctx, request) })
		case e := <-c.events:
			c.apply(ctx, e)
		case <-c.snapshotWanted:
			c.takeSnapshot(ctx)
		case <-ticker.C:
			c.apply(ctx, c.tick(ctx))
		case <-ctx.Done():
			return
		}
	}
}

func (c *Coordinator) apply(ctx context.Context, e event) {
	then := e(time.Now())
	select {
	case c.steps <- step{Effects: c.schedules.Drain(time.Now()), then: then}:
	case <-ctx.Done():
	}
}

// post hands an event to the scheduler's goroutine. It is dropped if the coordinator is stopping.
func (c *Coordinator) post(ctx context.Context, e event) {
	select {
	case c.events <- e:
	case <-ctx.Done():
	}
}

// await applies an event, and returns once its second half has run or the coordinator is stopping.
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

func (c *Coordinator) tick(ctx context.Context) event {
	return func(now time.Time) func() {
		c.scheduler.Tick(now)
		c.schedules.Tick(now)
		statuses := c.scheduler.Live(now)
		attempts := c.dueAttempts(now, statuses)
		return func() {
			c.noteAttempts(ctx, attempts)
			for _, status := range statuses {
				c.announce(ctx, status)
				c.note(ctx, status)
				if !c.options.Lasting && c.options.History != nil && c.options.History.KillRequested(status.ID) {
					c.workers.Go(func() { c.post(ctx, func(now time.Time) func() { c.scheduler.Kill(now, status.ID); return nil }) })
				}
			}
		}
	}
}
