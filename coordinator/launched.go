package coordinator

import (
	"context"
	"time"

	"sluice/internal/data/output"
	"sluice/internal/fault"
)

// These methods are for a caller that starts the executors itself, as a local run does. Each takes effect before any
// request that arrives after it returns, and does nothing once the coordinator has stopped.

// ExpectExecutors says whether executors will join beyond the live ones. While none will, a job that needs something that
// no live executor has is refused, or fails if it has started. Until the first call, such a job waits.
func (c *Coordinator) ExpectExecutors(ctx context.Context, more bool) {
	c.tell(ctx, func(now time.Time) { c.scheduler.ExpectExecutors(now, more) })
}

// ExecutorGone loses an executor at once. how continues a sentence that starts with its name, such as "was disconnected".
func (c *Coordinator) ExecutorGone(ctx context.Context, name, how string) {
	c.tell(ctx, func(now time.Time) { c.scheduler.ExecutorGone(now, name, how) })
}

// FailJob makes a live job fail, unless it has already failed or is committing.
func (c *Coordinator) FailJob(ctx context.Context, jobID string, failure *fault.Error) {
	c.tell(ctx, func(now time.Time) { c.scheduler.Fail(now, jobID, failure) })
}

// Warn adds a warning to a live job's status, unless it already has the same.
func (c *Coordinator) Warn(ctx context.Context, jobID, text string) {
	c.tell(ctx, func(time.Time) { c.scheduler.Warn(jobID, text) })
}

func (c *Coordinator) tell(ctx context.Context, apply func(now time.Time)) {
	select {
	case c.events <- func(now time.Time) func() { apply(now); return nil }:
	case <-c.stopped:
	case <-ctx.Done():
	}
}

// Staging returns a job's staging folder, or "" if the job has not locked its output, is committing or has ended.
func (c *Coordinator) Staging(jobID string) string {
	if staging, ok := c.stagings.Load(jobID); ok {
		return staging.(*output.Staging).Location()
	}
	return ""
}
