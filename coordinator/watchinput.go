package coordinator

import (
	"context"
	"time"

	"sluice/coordinator/cron"
	"sluice/internal/cluster/blob"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/watch"
	"sluice/internal/frontend/template"
)

// watchInput runs a Watch action until ctx ends.
func (c *Coordinator) watchInput(ctx context.Context, action cron.Watch) {
	const retryAfter = 10 * time.Second
	for {
		err := c.reportVersions(ctx, action)
		if ctx.Err() != nil {
			return
		}
		c.Log.Error().Err(err).Str("schedule", action.Schedule).Msg("could not watch a schedule's input")
		c.report(ctx, func(now time.Time) { c.schedules.InputSeen(now, action, "", err.Error()) })
		if !sleep(ctx, retryAfter) {
			return
		}
	}
}

func (c *Coordinator) reportVersions(ctx context.Context, action cron.Watch) error {
	unbound, err := blob.LoadPlan(ctx, c.Bus.Blobs, action.Plan)
	if err != nil {
		return err
	}
	watcher := watch.New()
	defer watcher.Close()
	for reported := ""; ctx.Err() == nil; watcher.Wait(ctx, unbound.MinIntervalOrDefault()) {
		job, err := template.Bind(unbound, time.Now())
		if err != nil {
			return err
		}
		version, missing := watcher.Version(ctx, job), ""
		// Missing input starts no run, unless the job has wait_for_input: then the run waits, and notifies if the
		// input stays missing.
		if err := watcher.Err(); listing.IsLate(err) && job.WaitForInput == 0 {
			missing = err.Error()
		}
		if version+missing != reported && ctx.Err() == nil {
			reported = version + missing
			c.report(ctx, func(now time.Time) { c.schedules.InputSeen(now, action, version, missing) })
		}
	}
	return ctx.Err()
}
