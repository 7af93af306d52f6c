package coordinator

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"time"

	"sluice/coordinator/journal"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/history"
	"sluice/internal/data/input/watch"
	"sluice/internal/protocol"
)

// A History keeps jobs for later inspection: a ClusterHistory, a LocalHistory or NoHistory. The exported methods are
// those of history.Store.
type History interface {
	Put(ctx context.Context, job protocol.Job) error
	Finish(ctx context.Context, job protocol.Job, attempts []protocol.Attempt, from blob.Store) error
	Job(ctx context.Context, id string) (protocol.Job, error)
	// maintain does the history's background work until ctx ends.
	maintain(ctx context.Context, c *Coordinator)
}

// ClusterHistory is a cluster's history. It deletes the jobs beyond Keep, and the blobs that nothing needs.
type ClusterHistory struct {
	*history.Store
	Keep history.Limits
	// Journal is asked which blobs it needs.
	Journal *journal.Durable
}

func (h ClusterHistory) maintain(ctx context.Context, c *Coordinator) {
	// The pause between two cleanup passes is the last pass's duration multiplied by the constant `rest`, within these
	// bounds.
	const rest, shortestPause, longestPause = 20, 10 * time.Second, time.Minute
	started, grace := time.Now(), max(blob.GracePeriod, 3*c.LostAfter)
	interval := min(shortestPause, cmp.Or(h.Keep.Age, shortestPause))
	for took := time.Duration(0); watch.Sleep(ctx, min(max(interval, rest*took), longestPause)); {
		// Delete no blob soon after a takeover: an executor may not yet have reported one that it stored earlier.
		var before time.Time
		now := time.Now()
		if now.Sub(started) > grace {
			before = now.Add(-grace)
		}
		var inUse []string
		err := c.await(ctx, func(time.Time) func() {
			jobs, schedules := c.scheduler.Blobs(), c.schedules.Blobs()
			return func() { inUse = slices.Concat(jobs, schedules, h.Journal.Blobs()) }
		})
		if err == nil {
			err = h.Expire(ctx, h.Keep, before, inUse)
		}
		took = time.Since(now)
		c.Log.Debug().Stringer("took", took).Msg("looked for old jobs")
		if err != nil && ctx.Err() == nil {
			c.Log.Warn().Err(err).Msg("could not delete old jobs")
		}
	}
}

// LocalHistory is the history of local runs. Other processes can reach such a run only through it, so it also carries
// live jobs' progress and attempts, and requests to kill them.
type LocalHistory struct{ *history.Store }

func (h LocalHistory) maintain(ctx context.Context, c *Coordinator) {
	// The list of attempts is saved once a second. Each attempt in it lengthens that interval by restPerAttempt, so
	// that saving a long list does not slow the job.
	const restPerAttempt = 250 * time.Microsecond
	var attemptsDue time.Time
	for watch.Sleep(ctx, tickInterval) {
		c.post(ctx, func(now time.Time) func() {
			attempts, count, due := map[string][]protocol.Attempt{}, 0, !now.Before(attemptsDue)
			for _, status := range c.scheduler.Live(now) {
				attempts[status.ID] = nil
				if due {
					attempts[status.ID] = c.scheduler.Attempts(status.ID)
					count += len(attempts[status.ID])
					attemptsDue = now.Add(max(time.Second, time.Duration(count)*restPerAttempt))
				}
			}
			return func() {
				for id, list := range attempts {
					h.share(ctx, c, id, list)
				}
			}
		})
	}
}

func (h LocalHistory) share(ctx context.Context, c *Coordinator, jobID string, attempts []protocol.Attempt) {
	if c.live[jobID] == nil {
		return
	}
	c.live[jobID].changed = true
	if h.KillRequested(jobID) {
		c.workers.Go(func() { c.report(ctx, func(now time.Time) { c.scheduler.Kill(now, jobID) }) })
	}
	if attempts == nil {
		return
	}
	if err := h.PutAttempts(ctx, jobID, attempts); err != nil {
		c.Log.Debug().Err(err).Str("job", jobID).Msg("could not write a job's attempts to history")
	}
}

// NoHistory keeps nothing.
type NoHistory struct{}

// Put does nothing.
func (NoHistory) Put(context.Context, protocol.Job) error { return nil }

// Finish does nothing.
func (NoHistory) Finish(context.Context, protocol.Job, []protocol.Attempt, blob.Store) error {
	return nil
}

// Job finds nothing.
func (NoHistory) Job(context.Context, string) (protocol.Job, error) {
	return protocol.Job{}, fs.ErrNotExist
}

func (NoHistory) maintain(context.Context, *Coordinator) {}
