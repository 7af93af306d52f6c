package coordinator

import (
	"context"
	"errors"
	"time"

	"sluice/coordinator/retention"
	"sluice/coordinator/scheduler"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// takeStaging removes and returns the staging of a job that has begun.
func (c *Coordinator) takeStaging(jobID string) *output.Staging {
	staging, _ := c.stagings.LoadAndDelete(jobID)
	return staging.(*output.Staging)
}

func (c *Coordinator) begin(ctx context.Context, action scheduler.Begin) {
	staging, err := output.Claim{Output: action.Output, Job: action.Job, Epoch: c.epoch}.Begin(ctx)
	if err == nil {
		notice := protocol.CacheNotice{StageID: protocol.WholeJob(action.Job), Event: protocol.RunBegan, Entry: plan.StageKey{Progress: action.Checkpoint}}
		if action.Resumes {
			notice.Event = protocol.RunResumed
		}
		c.notifyCaches(ctx, notice)
	}
	c.began(ctx, action.Job, staging, err)
}

func (c *Coordinator) resume(ctx context.Context, action scheduler.Resume) {
	staging, err := output.Claim{Output: action.Output, Job: action.Job, Epoch: c.epoch}.Resume(ctx)
	c.began(ctx, action.Job, staging, err)
}

// commit publishes a job's output, and is not interrupted when the coordinator stops. If it fails during a stop, the
// staging folder is kept for the next coordinator to try again.
func (c *Coordinator) commit(ctx context.Context, action scheduler.Commit) {
	staging := c.takeStaging(action.Job)
	staging.Provenance = output.Provenance{LeftOut: action.LeftOut, Series: retention.SeriesOf(action.Plan), Origin: action.Origin}
	err := staging.Commit(context.WithoutCancel(ctx), action.Parts, action.Counters)
	switch {
	case err == nil:
		c.notifyCaches(ctx, protocol.CacheNotice{StageID: protocol.WholeJob(action.Job), Event: protocol.RunSucceeded, Entry: plan.StageKey{Progress: action.Checkpoint}})
		removed, warnings := retention.Sweep(ctx, action.Plan, action.Job, time.Now())
		for _, location := range removed {
			c.Log.Info().Str("job", action.Job).Str("output", location).Msg("removed an expired output")
		}
		c.report(ctx, func(now time.Time) {
			c.scheduler.Swept(action.Job, removed, warnings)
			c.scheduler.Settled(now, action.Job, nil)
		})
		return
	case ctx.Err() != nil:
		c.stagings.Store(action.Job, staging)
		return
	default:
		err = errors.Join(err, staging.Abort())
	}
	c.settle(ctx, action.Job, err)
}

func (c *Coordinator) began(ctx context.Context, jobID string, staging *output.Staging, err error) {
	if err == nil {
		c.stagings.Store(jobID, staging)
	}
	c.report(ctx, func(now time.Time) {
		switch {
		case errors.Is(err, output.ErrSkipped):
			c.scheduler.Skipped(now, jobID)
		case err != nil:
			c.scheduler.Settled(now, jobID, err)
		default:
			c.scheduler.Began(now, jobID, staging.Location())
		}
	})
}

func (c *Coordinator) settle(ctx context.Context, jobID string, err error) {
	c.report(ctx, func(now time.Time) { c.scheduler.Settled(now, jobID, err) })
}
