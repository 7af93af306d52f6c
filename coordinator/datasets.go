package coordinator

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// storeRetryDelay is the wait before trying again while the blobs are out of reach.
const storeRetryDelay = time.Second

// cacheTimeout is how long a job waits for the sake of its next run.
const cacheTimeout = 5 * time.Second

// storeResult lists a stage's files for the stages that read them: by folder, and then by task.
func (c *Coordinator) storeResult(ctx context.Context, action scheduler.StoreResult) {
	if action.Entry.Key != "" {
		// Only the coordinator knows which attempts won, and parts of different runs must never be mixed.
		c.tellExecutors(ctx, protocol.CacheNotice{
			StageID: action.StageID, Event: protocol.StepFinished, Entry: action.Entry,
			Counters: action.Counters, Warnings: action.Warnings, Parts: action.Parts,
		})
	}
	parts := slices.Clone(action.Parts)
	slices.SortStableFunc(parts, func(a, b plan.Part) int { return cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)) })
	files := make([]plan.File, len(parts))
	for i, part := range parts {
		files[i] = output.StagedFile(action.Staging, part)
	}
	name, err := blob.SaveFiles(ctx, c.conn.Blobs, files)
	for err != nil && fault.From(err).Class == fault.Unreachable && ctx.Err() == nil {
		select {
		case <-time.After(storeRetryDelay):
			name, err = blob.SaveFiles(ctx, c.conn.Blobs, files)
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return // The next coordinator will be asked again.
	}
	c.post(ctx, func(now time.Time) func() {
		c.scheduler.Stored(now, action.StageID, name, err)
		return nil
	})
}

// tellExecutors waits for one answer, so that a run which follows at once finds the work as it should be.
func (c *Coordinator) tellExecutors(ctx context.Context, news protocol.CacheNotice) {
	if news.Entry.Progress == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	var err error
	if news.Event == protocol.RunBegan || news.Event == protocol.RunResumed { // An executor that takes part finds that out by itself.
		err = c.conn.Publish(ctx, protocol.CacheNoticeSubject, news)
	} else {
		err = c.conn.Request(ctx, protocol.CacheNoticeSubject, news, new(any))
	}
	if err != nil {
		c.log.Debug().Err(err).Str("job", news.Job).Msg("no executor updated its kept work")
	}
}

// discard only logs a failure: what is left goes with the staging folder.
func (c *Coordinator) discard(ctx context.Context, action scheduler.Discard) {
	if err := output.RemoveAttempts(ctx, action.Staging, action.Parts); err != nil && ctx.Err() == nil {
		c.log.Warn().Err(err).Str("job", action.Job).Msg("could not delete a step's result")
	}
}
