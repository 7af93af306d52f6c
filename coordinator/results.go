package coordinator

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// cacheTimeout is how long a job waits for an executor to update its cache for later runs.
const cacheTimeout = 5 * time.Second

// storeResult stores the list of a stage's files, sorted by folder and then by task, for the stages that read them.
func (c *Coordinator) storeResult(ctx context.Context, action scheduler.StoreResult) {
	if action.Entry.Key != "" {
		// Executors hold parts from every attempt, and only the coordinator knows which attempts won. So it tells them
		// which parts make up the cached result.
		c.notifyCaches(ctx, protocol.CacheNotice{
			StageID: action.StageID, Event: protocol.StepFinished, Entry: action.Entry,
			Counters: action.Counters, Warnings: action.Warnings, Parts: action.Cached,
		})
	}
	parts := slices.Clone(action.Parts)
	slices.SortStableFunc(parts, func(a, b plan.Part) int { return cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)) })
	files := make([]plan.File, len(parts))
	for i, part := range parts {
		files[i] = output.StagedFile(action.Staging, part)
	}
	name, err := backoff.Retry(ctx, func() (string, error) {
		name, err := blob.SaveFiles(ctx, c.Bus.Blobs, files)
		if err != nil && fault.From(err).Class != fault.Unreachable {
			err = backoff.Permanent(err)
		}
		return name, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
	if ctx.Err() != nil {
		return // The next coordinator repeats the action.
	}
	c.report(ctx, func(now time.Time) { c.scheduler.Stored(now, action.StageID, name, err) })
}

// notifyCaches sends a notice to all executors. It waits for one reply, so that an immediate rerun finds the cache updated.
func (c *Coordinator) notifyCaches(ctx context.Context, notice protocol.CacheNotice) {
	if notice.Entry.Progress == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	var err error
	if notice.Event == protocol.RunBegan || notice.Event == protocol.RunResumed { // Do not wait for these events: an executor also infers them from the job's first assignment.
		err = c.Bus.Publish(ctx, protocol.CacheNoticeSubject, notice)
	} else {
		err = c.Bus.Request(ctx, protocol.CacheNoticeSubject, notice, new(any))
	}
	if err != nil {
		c.Log.Debug().Err(err).Str("job", notice.Job).Msg("no executor updated its cache")
	}
}

// discard only logs a failure, because the files are removed with the staging folder anyway.
func (c *Coordinator) discard(ctx context.Context, action scheduler.Discard) {
	if err := output.RemoveAttempts(ctx, action.Staging, action.Parts); err != nil && ctx.Err() == nil {
		c.Log.Warn().Err(err).Str("job", action.Job).Msg("could not delete a step's result")
	}
}
