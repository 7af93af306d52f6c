package coordinator

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"sluice/internal/bus"
	"sluice/internal/fault"
	"sluice/internal/output"
	"sluice/internal/plan"
	"sluice/internal/sched"
)

// storeRetryDelay is the wait before trying again while the blobs are out of reach.
const storeRetryDelay = time.Second

// storeResult lists a stage's files for the stages that read them: by folder, and then by task.
func (c *Coordinator) storeResult(ctx context.Context, action sched.StoreResult) {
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

// discard only logs a failure: what is left goes with the staging folder.
func (c *Coordinator) discard(ctx context.Context, action sched.Discard) {
	if err := output.Drop(ctx, action.Staging, action.Parts); err != nil && ctx.Err() == nil {
		c.log.Warn().Err(err).Str("job", action.Job).Msg("could not delete a step's result")
	}
}
