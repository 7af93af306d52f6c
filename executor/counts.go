package executor

import (
	"sync"
	"time"

	"sluice/internal/protocol"
)

// Counts say what an Executor has done since it started.
type Counts struct {
	// Active includes the attempts that are copying their input or waiting for a slot.
	Active, Succeeded, Failed, Stopped int
	// CommandTime is the processor time that the commands of successful attempts took.
	CommandTime time.Duration
}

// Counts gives the Executor's counts so far.
func (e *Executor) Counts() Counts {
	e.counts.mu.Lock()
	defer e.counts.mu.Unlock()
	return e.counts.Counts
}

type counts struct {
	mu sync.Mutex
	Counts
}

func (c *counts) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Active++
}

// end takes a nil outcome for an attempt that did not succeed.
func (c *counts) end(outcome *protocol.AttemptOutcome, stopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Active--
	switch {
	case outcome != nil:
		c.Succeeded++
		c.CommandTime += outcome.Result.CommandTime
	case stopped:
		c.Stopped++
	default:
		c.Failed++
	}
}
