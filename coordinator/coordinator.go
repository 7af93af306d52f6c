// Package coordinator accepts jobs, hands their tasks to executors and publishes their output.
//
// It decides nothing itself. One goroutine owns a scheduler and feeds it events; what the scheduler
// records goes to the journal; and only then are its actions carried out and requests answered.
// Everything that can block runs on other goroutines, and comes back as an event.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/bus"
	"sluice/internal/sched"
	"sluice/internal/wire"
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
	// LostAfter is how long an executor may be silent before its work is redone. Zero means 10 s.
	LostAfter time.Duration
	Log       zerolog.Logger
}

// A Coordinator runs jobs from Start until Close.
type Coordinator struct {
	conn    *bus.Conn
	log     zerolog.Logger
	outputs outputs

	// scheduler belongs to the goroutine of run. Others reach it through events.
	scheduler *sched.Scheduler
	events    chan event
	steps     chan step

	stop    context.CancelFunc
	workers sync.WaitGroup
	err     error // Why the journal stopped. It is read after workers.Wait.
}

// An event is applied to the scheduler. It returns nil, or what to do once all that has happened
// so far is in the journal.
type event func(now time.Time) (then func())

// Start takes charge of the cluster. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Coordinator, error) {
	journal, err := takeOver(ctx, options.Bus)
	if err != nil {
		return nil, err
	}
	requests := make(chan *bus.Message, backlog)
	unsubscribe, err := options.Bus.Subscribe(wire.RequestSubjects, requests)
	if err != nil {
		return nil, err
	}
	// Executors that started first need not wait for their next heartbeat.
	if err := errors.Join(options.Bus.Publish(ctx, wire.NudgeAllSubject, nil), options.Bus.Flush()); err != nil {
		unsubscribe()
		return nil, err
	}
	c := &Coordinator{
		conn:      options.Bus,
		log:       options.Log,
		scheduler: sched.New(sched.Config{Epoch: journal.epoch, LostAfter: cmp.Or(options.LostAfter, defaultLostAfter)}),
		events:    make(chan event),
		steps:     make(chan step, backlog),
	}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.workers.Go(func() {
		defer unsubscribe()
		c.run(ctx, requests)
	})
	c.workers.Go(func() { c.writeSteps(ctx, journal) })
	return c, nil
}

// Close stops the coordinator. It lets a commit finish, and removes what other jobs had staged.
func (c *Coordinator) Close() error {
	c.stop()
	c.workers.Wait()
	return errors.Join(c.err, c.outputs.abortAll())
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
	case c.steps <- step{c.scheduler.Drain(), then}:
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

func (c *Coordinator) tick(ctx context.Context) event {
	return func(now time.Time) func() {
		c.scheduler.Tick(now)
		statuses := c.scheduler.Live(now)
		return func() {
			for _, status := range statuses {
				c.announce(ctx, status)
			}
		}
	}
}
