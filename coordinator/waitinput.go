package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/watch"
	"sluice/internal/data/output"
	"sluice/internal/fault"
)

// Late input is checked more slowly the longer a job has waited, within these bounds.
const shortestInputPoll, longestInputPoll = 250 * time.Millisecond, 5 * time.Second

// awaitInput runs an AwaitInput action. waitCtx ends early if the job is killed.
func (c *Coordinator) awaitInput(ctx, waitCtx context.Context, action scheduler.AwaitInput) {
	arrival, reason := listing.FindLate(waitCtx, action.Plan)
	var err error
	if reason != nil {
		// Lock the output before waiting. A run that would be skipped or refused then ends at once, and later runs for
		// the same output do not pile up behind this one.
		var staging *output.Staging
		staging, err = output.Claim{Output: action.Plan.Output, Job: action.Job, Epoch: c.epoch}.Begin(waitCtx)
		if err == nil {
			err = c.pollInput(waitCtx, action, arrival, reason)
			_ = staging.Abort() // Nothing is staged yet, and the next Begin clears what is left.
		}
	}
	if ctx.Err() != nil {
		return // The next coordinator waits for the rest of the time.
	}
	c.report(ctx, func(now time.Time) {
		if errors.Is(err, output.ErrSkipped) {
			c.scheduler.Skipped(now, action.Job)
		} else {
			c.scheduler.InputAwaited(now, action.Job, err)
		}
	})
}

// pollInput returns nil once the input has arrived.
func (c *Coordinator) pollInput(ctx context.Context, action scheduler.AwaitInput, arrival *listing.Arrival, reason error) error {
	// Input that is still arriving at the deadline gets a few more checks, in case it is about to be complete.
	started, reported, checksLeft := time.Now(), "", 8
	for took := time.Duration(0); reason != nil; {
		left, arriving := time.Until(action.Deadline), errors.Is(reason, listing.ErrArriving)
		switch {
		case left > 0:
		case arriving && checksLeft > 0:
			left, checksLeft = shortestInputPoll, checksLeft-1
		default:
			failure := fault.From(fmt.Errorf("waited %s for input: %w", asWritten(action.Plan.WaitForInput), reason))
			failure.Class, failure.Next = fault.Refused, "check the path and whatever writes it, and run the job again once it is there; or raise wait_for_input"
			if arriving {
				failure.Next = "raise wait_for_input; or, if this is a log that keeps growing, set live = true"
			}
			return failure
		}
		if text := reason.Error(); text != reported {
			reported = text
			c.report(ctx, func(now time.Time) { c.scheduler.InputMissing(now, action.Job, text) })
		}
		pause := min(max(time.Since(started)/20, shortestInputPoll), longestInputPoll)
		if arriving {
			pause = shortestInputPoll
		}
		if !watch.Sleep(ctx, min(max(pause, 10*took), left)) {
			return ctx.Err()
		}
		checked := time.Now()
		reason = arrival.Check(ctx)
		took = time.Since(checked)
	}
	return nil
}

// asWritten formats a duration as a job file would have it: 6h, not 6h0m0s.
func asWritten(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}
