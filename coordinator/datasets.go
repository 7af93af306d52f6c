package coordinator

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"sluice/internal/bus"
	"sluice/internal/cache"
	"sluice/internal/fault"
	"sluice/internal/output"
	"sluice/internal/plan"
	"sluice/internal/sched"
	"sluice/internal/wire"
)

// storeRetryDelay is the wait before trying again while the blobs are out of reach.
const storeRetryDelay = time.Second

// cacheTimeout is how long a job waits for the sake of its next run.
const cacheTimeout = 5 * time.Second

// storeResult lists a stage's files for the stages that read them: by folder, and then by task.
func (c *Coordinator) storeResult(ctx context.Context, action sched.StoreResult) {
	if action.Key != "" {
		c.cacheResult(ctx, action)
	}
	parts := slices.Clone(action.Parts)
	slices.SortStableFunc(parts, func(a, b plan.Part) int { return cmp.Compare(path.Dir(a.Name), path.Dir(b.Name)) })
	files := make([]plan.File, len(parts))
	for i, part := range parts {
		files[i] = output.File(action.Staging, part)
	}
	name, err := bus.SaveFiles(ctx, c.conn.Blobs, files)
	for err != nil && fault.From(err).Class == fault.Unreachable && ctx.Err() == nil {
		select {
		case <-time.After(storeRetryDelay):
			name, err = bus.SaveFiles(ctx, c.conn.Blobs, files)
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

// cacheResult has the executors note which cached parts make up a stage's result. Only the
// coordinator knows which attempts won, and parts of different runs must never be mixed. It waits
// for one answer, so that the next run finds the note.
func (c *Coordinator) cacheResult(ctx context.Context, action sched.StoreResult) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	step := wire.FinishedStep{Key: action.Key, Note: cache.Note{Counters: action.Counters, Warnings: action.Warnings, Parts: cache.PartsOf(action.Parts)}}
	if err := c.conn.Request(ctx, wire.FinishedStepSubject, step, new(any)); err != nil {
		c.log.Info().Str("job", action.Job).Msg("no executor cached a step's result")
	}
}

// discard only logs a failure: what is left goes with the staging folder.
func (c *Coordinator) discard(ctx context.Context, action sched.Discard) {
	if err := output.Drop(ctx, action.Staging, action.Parts); err != nil && ctx.Err() == nil {
		c.log.Warn().Err(err).Str("job", action.Job).Msg("could not delete a step's result")
	}
}
