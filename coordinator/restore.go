package coordinator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"sluice/coordinator/cron"
	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// restore takes over the journal, and rebuilds the state machines from it.
func (c *Coordinator) restore(ctx context.Context) error {
	epoch, records, err := c.Journal.Recover(ctx)
	if err != nil {
		return err
	}
	c.epoch = epoch
	c.scheduler = scheduler.New(scheduler.Config{
		Epoch: epoch, LostAfter: cmp.Or(c.LostAfter, defaultLostAfter), Pools: c.Pools, PreemptAfter: cmp.Or(c.PreemptAfter, defaultPreemptAfter),
	})
	c.schedules = cron.NewTable(c.scheduler)
	if len(records) == 0 {
		return nil
	}
	plans := map[string]*plan.Job{}
	for _, name := range append(scheduler.Plans(records), cron.Plans(records)...) {
		job, err := c.loadPlan(ctx, name)
		if err == nil {
			plans[name] = job
		} else if ctx.Err() != nil || fault.From(err).Class == fault.Unreachable {
			return err
		} else {
			c.Log.Error().Err(err).Msg("a job cannot be resumed")
		}
	}
	if err := c.restoreLiveJobs(ctx, records, plans); err != nil {
		return err
	}
	return errors.Join(c.scheduler.Restore(time.Now(), records, plans), c.schedules.Restore(records, plans))
}

// restoreLiveJobs rebuilds c.live from the journal. It reads each job's example assignments from the history, since
// the journal lacks them.
func (c *Coordinator) restoreLiveJobs(ctx context.Context, records []scheduler.JournalRecord, plans map[string]*plan.Job) error {
	for _, record := range records {
		c.live.apply(record)
	}
	for id, live := range c.live {
		if job := plans[live.Plan]; job != nil {
			live.Bundle, live.Watch = job.Bundle, job.WatchName()
		}
		past, err := c.History.Job(ctx, id)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.Log.Warn().Err(err).Msg("could not read a job's history")
		}
		live.Samples, live.changed, live.archived = past.Samples, false, past.Status.State.Ended()
	}
	return nil
}

// loadPlan loads the plan of a run. JSON keeps only the offset of its RunTime, so this restores the zone for messages.
func (c *Coordinator) loadPlan(ctx context.Context, name string) (*plan.Job, error) {
	job, err := blob.LoadPlan(ctx, c.Bus.Blobs, name)
	if err != nil {
		return nil, err
	}
	if zone, err := time.LoadLocation(job.Timezone); err == nil && !job.RunTime.IsZero() {
		job.RunTime = job.RunTime.In(zone)
	}
	return job, nil
}
