package executor

import (
	"context"
	"time"

	"sluice/executor/task"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	housekeepingInterval = 10 * time.Second
	// bundleAge is longer than the gap between two runs of a weekly job.
	bundleAge   = 8 * 24 * time.Hour
	keptBundles = 32
)

// housekeep moves logs to the history and deletes old bundles, until ctx ends.
func (e *Executor) housekeep(ctx context.Context) {
	ticker := time.NewTicker(housekeepingInterval)
	defer ticker.Stop()
	for {
		e.runner.EvictBundles(time.Now().Add(-bundleAge), keptBundles)
		timed, cancel := context.WithTimeout(ctx, housekeepingInterval)
		if err := e.uploadLeftoverLogs(timed); err != nil {
			e.options.Log.Debug().Err(err).Msg("could not store a log")
		}
		cancel()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// runMakingRoom runs an attempt with its bundle protected from eviction. If the attempt fails on a full
// disk, and deleting caches then frees space, the attempt is reported as lost instead of failed. Its retry then counts
// against neither the task nor this executor.
func (e *Executor) runMakingRoom(ctx context.Context, attempt task.Attempt) (protocol.TaskResult, error) {
	defer e.runner.PinBundle(attempt.Plan.Bundle)()
	result, err := e.runner.Run(ctx, attempt)
	if err != nil && task.RanOutOfDisk(err) && e.runner.EvictBundles(time.Now(), 0)+e.freeCacheSpace(attempt.Plan.CheckpointName()) > 0 {
		e.options.Log.Warn().Err(err).Msg("deleted cached files to make room")
		return result, fault.New(fault.Unreachable, "%v; cached files were deleted to make room", err)
	}
	return result, err
}
